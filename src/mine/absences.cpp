#include "mine/absences.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "mine/diagnosis.hpp"
#include "util/text.hpp"

namespace kettlecorn::mine {
namespace {

constexpr std::size_t kMaxFailedStatements = 16;
constexpr int kMaxVainRoundings = 3;

// Whether a float stood where an integer must.
bool wants_an_integer(const Trial& trial) {
  constexpr std::array kPhrases = {"'float' object cannot be interpreted as an integer",
                                   "of type float at pos",
                                   "but got float",
                                   "must be int, not float",
                                   "must be tuple of ints, not float",
                                   "slice indices must be integers",
                                   "indices must be integers or slices, not float",
                                   "empty() received an invalid combination of arguments",
                                   "(float, float)"};
  return trial.type == "TypeError" &&
         std::ranges::any_of(kPhrases, [&](const char* phrase) { return contains(trial.message, phrase); });
}

// Whether a mask among the inputs reached the failure. Another kind of mask is then better than a change of the source.
bool is_guessed_mask(OldUsage usage, const Trial& trial, const Plan& plan) {
  if (usage != OldUsage::MaskComplement && !contains(trial.message, "BoolTensor")) return false;
  Values inputs = plan.inputs.value_or(Values());
  Sources failing = trial.operands.empty() ? 0 : trial.operands.back().sources;
  for (const Value* input : tensors_in(inputs)) {
    if ((failing & 1U) != 0 && (input->fill == Fill::Mask) == (usage == OldUsage::MaskComplement)) return true;
    failing >>= 1U;
  }
  return false;
}

// Whether an object of the slice's own classes lacked an attribute.
bool lacks_member(const Trial& trial) {
  const auto is_named = [&](const auto& entry) { return trial.message.starts_with("'" + entry.second + "' object"); };
  if (trial.type == "NotImplementedError") return contains(trial.message, "missing the required \"forward\"");
  return trial.type == "AttributeError" &&
         (trial.message.starts_with("'super' object") || std::ranges::any_of(trial.slice->names, is_named));
}

// The absence that explains the trial's error, or an empty string.
std::string cause_of(const Trial& trial) {
  const std::map<std::string, std::string>& omitted = trial.slice->omitted;
  if (trial.type == "NameError" && omitted.contains(trial.name)) return omitted.at(trial.name);
  if (trial.type == "AttributeError" || trial.type == "KeyError") {
    for (const auto& [name, cause] : omitted) {
      if (trial.message.ends_with("'" + name + "'") || trial.message == name) return cause;
    }
  }
  if (!lacks_member(trial)) return "";
  const std::vector<std::string_view> words = split(trial.message, '\'');
  const auto member = omitted.find("self." + std::string(words.size() > 3 ? words[3] : ""));
  return member != omitted.end() ? member->second : trial.slice->replaced_base;
}

}  // namespace

bool AbsenceFinder::note(const Trial& trial, const Plan& plan) {
  if (const auto before = std::exchange(before_rounding_, std::nullopt);
      before && std::pair(trial.stage, trial.steps) <= *before) {
    absent_.integer_division = false;
    ++vain_roundings_;
    is_undoing_ = true;
    return true;
  }
  const bool may_round = !std::exchange(is_undoing_, false) && vain_roundings_ < kMaxVainRoundings;
  if (trial.type.empty() || trial.end) return false;
  const auto is_new = [](bool& known) { return !std::exchange(known, true); };
  if (needs_gpu(trial) && is_new(absent_.gpu)) return true;
  if ((trial.type == "FileNotFoundError" || trial.type == "URLError") && is_new(absent_.stored_weights)) return true;
  if (trial.type == "BadOutput" && contains(trial.message, "not initialised")) return is_new(absent_.initial_weights);
  if (contains(trial.message, "Legacy autograd function")) return is_new(absent_.legacy_functions);
  if (trial.type == "NoEvaluationMode") return is_new(absent_.evaluation_mode);
  if (const auto usage = old_usage_behind(trial.message); usage && !is_guessed_mask(*usage, trial, plan)) {
    const auto place = trial.slice->statements.lower_bound(trial.lines.empty() ? 0 : trial.lines.back());
    if (place == trial.slice->statements.end() || absent_.old_usages.size() == kMaxFailedStatements) return false;
    const bool is_general = *usage == OldUsage::ByteMask;
    return absent_.old_usages.insert({*usage, is_general ? "" : trial.line.code, is_general ? nullptr : place->second})
        .second;
  }
  if (may_round && wants_an_integer(trial) && trial.slice->may_round_down && is_new(absent_.integer_division)) {
    before_rounding_ = {trial.stage, trial.steps};
    return true;
  }
  std::string cause = failed_import(trial);
  if (!cause.empty()) {
    failures_.try_emplace(cause, trial);
    if (absent_.imports.insert(cause).second) return true;
  }
  if (trial.stage != Trial::Stage::Load || trial.lines.empty() || absent_.statements.size() == kMaxFailedStatements)
    return false;
  const auto statement = trial.slice->statements.lower_bound(trial.lines.front());
  if (statement == trial.slice->statements.end()) return false;
  if (cause.empty()) cause = cause_of(trial);
  if (cause.empty()) cause = trial.type + ": " + trial.message;
  failures_.try_emplace(cause, trial);
  return absent_.statements.emplace(statement->second, cause).second;
}

void AbsenceFinder::blame(Trial& trial) const {
  if (trial.type.empty() || trial.end) return;
  const auto failure = failures_.find(cause_of(trial));
  if (failure == failures_.end()) return;
  const Trial& cause = failure->second;
  std::tie(trial.type, trial.message, trial.name) = std::tie(cause.type, cause.message, cause.name);
  if (diagnose(cause).symptom == Symptom::Unavailable) return;
  trial.type = "ImportError";
  trial.message = "a statement at the top level failed with " + cause.type + ": " + cause.message;
}

}  // namespace kettlecorn::mine
