#include "mine/experience.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "mine/diagnosis.hpp"

namespace kettlecorn::mine {
namespace {

// Some failures yield to just one value among many of a kind, as a window does to an image's side.
constexpr int kLongestDelay = 6;

// The place and the first words, without the sizes.
std::string kind_of_failure(const Trial& trial) {
  constexpr std::size_t kLetters = 40;
  std::string words = trial.message;
  std::erase_if(words, [](unsigned char letter) { return std::isalpha(letter) == 0; });
  return fmt::format("{} {} {}", fmt::join(trial.lines, ","), trial.type, words.substr(0, kLetters));
}

// Names the arguments and axes that differ, and says nothing of their values.
void describe_change(const Value& before, const Value& after, const std::string& place, std::set<std::string>& parts) {
  if (before == after) return;
  if (before.sort != after.sort || before.text != after.text || before.shape.size() != after.shape.size()) {
    const std::int64_t width = after.shape.size() > 1 ? after.shape[1] : 0;
    parts.insert(
        fmt::format("{}>{} {} {} {}", place, static_cast<int>(after.sort), after.text, after.shape.size(), width));
  } else if (before.is(Value::Sort::Tensor)) {
    if (before.fill != after.fill || before.number != after.number) parts.insert(place + " fill");
    for (std::size_t axis = 0; axis < after.shape.size(); ++axis) {
      const std::size_t group = after.shape.size() > 3 ? std::min<std::size_t>(axis, 2) : axis;
      if (before.shape[axis] != after.shape[axis]) parts.insert(fmt::format("{}:{}", place, group));
    }
  } else if (before.items.empty() && after.items.empty()) {
    parts.insert(after.is(Value::Sort::String) ? place + after.text : place);
  } else if (after.is_sequence()) {
    if (before.items.size() != after.items.size()) parts.insert(place + " length");
    for (std::size_t index = 0; index < std::min(before.items.size(), after.items.size()); ++index)
      describe_change(before.items[index], after.items[index], fmt::format("{}[{}]", place, index), parts);
  } else {
    static const Value kAbsent;
    std::set<std::string> keys(before.keys.begin(), before.keys.end());
    keys.insert(after.keys.begin(), after.keys.end());
    for (const std::string& key : keys) {
      const auto item = [&](const Value& of) -> const Value& {
        return of.find(key) == nullptr ? kAbsent : *of.find(key);
      };
      describe_change(item(before), item(after), fmt::format("{}.{}", place, key), parts);
    }
  }
}

std::string kind_of_change(const Plan& before, const Plan& after) {
  std::set<std::string> parts;
  describe_change(before.model, after.model, "model", parts);
  if (before.inputs && after.inputs) describe_change(list(*before.inputs), list(*after.inputs), "inputs", parts);
  return fmt::format("{}", fmt::join(parts, " "));
}

}  // namespace

bool came_closer(const Trial& trial, const Trial& earlier) {
  const auto gap = [](const Trial& failure) {
    const auto sizes = diagnose(failure).mismatches;
    return sizes.empty()
               ? 0
               : std::abs(std::log(static_cast<double>(sizes[0].first) / static_cast<double>(sizes[0].second)));
  };
  return trial.lines == earlier.lines && trial.places == earlier.places && gap(trial) > 0 &&
         gap(trial) < 0.7 * gap(earlier);
}

bool is_same_failure(const Trial& trial, const Trial& earlier) {
  if (trial.lines != earlier.lines || trial.places > earlier.places || trial.type != earlier.type) return false;
  if (trial.line.comparisons != earlier.line.comparisons) return false;
  const Diagnosis diagnosis = diagnose(trial);
  if (diagnosis.misses_by_one() && trial.cost.elements > earlier.cost.elements) return false;
  const auto& mismatches = diagnosis.mismatches;
  if (kind_of_failure(trial) != kind_of_failure(earlier)) return false;
  return trial.message == earlier.message || (!mismatches.empty() && mismatches == diagnose(earlier).mismatches);
}

int Experience::delay(const Trial& failure, const Plan& before, const Plan& after) const {
  const auto found = delays_.find({kind_of_failure(failure), kind_of_change(before, after)});
  return found == delays_.end() ? 0 : std::min(found->second, kLongestDelay);
}

void Experience::note(const Trial& failure, const Plan& before, const Plan& after, const Trial& result) {
  if (result.stage == Trial::Stage::Built || result.type == "TooLarge") return;
  int& delay = delays_[{kind_of_failure(failure), kind_of_change(before, after)}];
  if (result.got_further_than(failure) || came_closer(result, failure)) {
    delay = 0;
  } else if (failure.operation == "linear" && !is_same_failure(result, failure)) {
    return;  // Sides that flatten to a layer's width take several tries.
  } else if (const Diagnosis wanted = diagnose(failure);
             wanted.symptom != Symptom::TooSmall && !wanted.misses_by_one()) {
    delay += is_same_failure(result, failure) ? 4 : (failure.got_further_than(result) ? 2 : 1);
  }
}

bool Experience::is_new(const Trial& failure) { return failures_.insert(kind_of_failure(failure)).second; }

}  // namespace kettlecorn::mine
