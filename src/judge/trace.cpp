#include "judge/trace.hpp"

#include <algorithm>

namespace kettlecorn {

bool Trace::reads_weight(const std::string& name) const {
  const auto found = weights.find(name);
  return found != weights.end() && std::ranges::any_of(events, [&](const Event& event) {
           return std::ranges::count(event.reads, found->second);
         });
}

std::vector<const Trace::Event*> Trace::writers_of(size_t output) const {
  std::vector<const Event*> writers;
  if (output >= outputs.size()) return writers;
  for (const Event& event : events) {
    if (std::ranges::count(event.writes, outputs[output], &Write::memory) > 0) writers.push_back(&event);
  }
  return writers;
}

}  // namespace kettlecorn
