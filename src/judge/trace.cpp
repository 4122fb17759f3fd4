#include "judge/trace.hpp"

#include <algorithm>
#include <ranges>

#include "util/json.hpp"
#include "util/names.hpp"

namespace kettlecorn {
namespace {

using Kind = Trace::Event::Kind;
constexpr auto kKinds = names_of<Kind>("operator", "kernel", "native", "unseen", "join");

Trace::Event event_from(const Json& json) {
  Trace::Event event{.kind = kKinds.find(json.at("kind").get<std::string>()).value_or(Kind::Unseen),
                     .line = json.at("line"),
                     .side_stream = json.at("side_stream"),
                     .reads = json.at("reads")};
  for (const Json& write : json.at("writes")) {
    event.writes.push_back(
        {write.at("id"), write.value("whole", false), write.value("fresh", false), write.value("bits", 0)});
  }
  event.resembles = json.value("resembles", std::vector<double>());
  switch (event.kind) {
    case Kind::Operator:
      event.call = OperatorCall::from_json(json);
      event.fingerprint = event.call.name + json.at("numbers").get<std::string>();
      break;
    case Kind::Kernel:
      event.call.name = json.at("name");
      event.fingerprint = event.call.name + json.at("numbers").get<std::string>();
      event.computes = json.at("computes");
      event.narrowest = json.at("narrowest");
      break;
    case Kind::Native:
      event.computes = !json.at("own").empty();
      event.call.name = event.computes ? json.at("own").at(0) : "";
      event.foreign = json.at("foreign");
      event.narrowest = json.at("narrowest");
      break;
    case Kind::Unseen:
      event.fingerprint = json.at("digest").dump();
      event.tiny = json.at("tiny");
      break;
    case Kind::Join:
      break;
  }
  return event;
}

}  // namespace

Trace Trace::from_json(const Json& json) {
  Trace trace{.inputs = json.at("inputs"), .outputs = json.at("outputs"), .weights = json.at("weights")};
  for (const Json& event : json.at("events")) trace.events.push_back(event_from(event));
  return trace;
}

bool Trace::reads_weight(const std::string& name) const {
  const auto found = weights.find(name);
  return found != weights.end() && std::ranges::any_of(events, [&](const Event& event) {
           return std::ranges::count(event.reads, found->second);
         });
}

const Trace::Event* Trace::writer_of(size_t output) const {
  if (output >= outputs.size()) return nullptr;
  const auto found = std::find_if(events.rbegin(), events.rend(), [&](const Event& event) {
    return std::ranges::count(event.writes, outputs[output], &Write::memory) > 0;
  });
  return found != events.rend() ? &*found : nullptr;
}

}  // namespace kettlecorn
