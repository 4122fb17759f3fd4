#include "synth/statistics.hpp"

#include <fmt/core.h>

#include "util/json.hpp"
#include "util/table.hpp"
#include "util/text.hpp"

namespace kettlecorn::synth {
namespace {

constexpr int64_t kDroppedKept = 1000;
constexpr size_t kUnusedNamed = 12;

}  // namespace

Statistics::Statistics(const Catalogue& catalogue, int64_t requested) : requested_(requested) {
  for (const Row& row : catalogue.rows()) {
    if (row.weight > 0) tasks_with_[row.name] = 0;
  }
}

void Statistics::add(int64_t number, const Sample& sample) {
  ++samples_;
  std::set<std::string> names;
  for (const OperatorUse& use : sample.plan.operators) names.insert(use.row->name);
  const Checked& checked = sample.draft.checked;
  if (!checked.rejection) {
    ++written_;
    mended_ += sample.draft.replies > 1 ? 1 : 0;
    outlines_.insert(checked.graph.outline);
    for (const std::string& name : names) ++tasks_with_[name];
    return;
  }
  ++dropped_[checked.rejection->fault];
  if (samples_ - written_ > kDroppedKept) return;
  dropped_lines_ += dump_json({{"number", number},
                               {"reason", kFaults.of(checked.rejection->fault)},
                               {"message", checked.rejection->message},
                               {"operators", names},
                               {"source", sample.draft.source}}) +
                    "\n";
}

std::vector<std::string> Statistics::unused() const {
  std::vector<std::string> names;
  for (const auto& [name, count] : tasks_with_) {
    if (count == 0) names.push_back(name);
  }
  return names;
}

Json Statistics::summary() const {
  Json dropped = Json::object();
  for (const auto& [fault, count] : dropped_) dropped[std::string(kFaults.of(fault))] = count;
  return {{"requested", requested_},
          {"samples", samples_},
          {"written", written_},
          {"dropped", dropped},
          {"mended", mended_},
          {"distinct_outlines", outlines_.size()},
          {"operators_used", tasks_with_.size() - unused().size()},
          {"operators", tasks_with_}};
}

std::string Statistics::describe() const {
  const auto line = [&](std::string_view label, int64_t count) -> std::vector<std::string> {
    return {std::string(label), std::to_string(count), fmt::format("{:.1f}%", 100.0 * count / samples_)};
  };
  Table table = {{"samples", std::to_string(samples_), ""}, line("tasks", written_)};
  if (mended_ > 0) table.push_back(line("  after another try", mended_));
  for (const auto& [fault, count] : dropped_)
    table.push_back(line(fmt::format("dropped: {}", kFaults.of(fault)), count));
  const std::vector<std::string> absent = unused();
  std::string text = format_table(table);
  text += fmt::format("{} of {} operators are used", tasks_with_.size() - absent.size(), tasks_with_.size());
  if (!absent.empty() && absent.size() <= kUnusedNamed) text += "; not " + join(absent, ", ");
  return text + "\n";
}

}  // namespace kettlecorn::synth
