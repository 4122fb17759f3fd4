// The records that hold more than one answer: conversations, and preferences.
#include <algorithm>
#include <set>

#include "export/render.hpp"
#include "util/text.hpp"

namespace kettlecorn::exporting {
namespace {

// Smaller differences between two measurements are mostly noise.
constexpr double kClearGain = 1.05;

// Why one right answer is better than another, or an empty string.
std::string_view advantage(const Solution& one, const Solution& other) {
  const bool is_timed = one.speedup && other.speedup;
  if (one.rung > other.rung && other.rung >= 0) return is_timed ? "speed" : "counts";
  return is_timed && *one.speedup >= kClearGain * *other.speedup ? "speed" : "";
}

}  // namespace

Rendered Renderer::render_conversations(const Entry& entry) const {
  Rendered result;
  for (const Conversation& conversation : entry.conversations) {
    std::vector<Exchange> turns;
    std::vector<std::pair<size_t, const Solution*>> learned;  // each with its number of turns
    std::vector<const Solution*> earlier;                     // that are fit to learn
    std::string reason;
    for (const auto& [reply, feedback, solution] : conversation.turns) {
      const std::string fault = filter_reason(entry, solution);
      if (reason.empty() || solution.fault.empty()) reason = fault;
      const auto is_beaten = [&](const Solution* other) {
        return !advantage(solution, *other).empty() || (solution.pure == true && other->pure != true);
      };
      const bool improves = fault.empty() && std::ranges::all_of(earlier, is_beaten);
      if (fault.empty()) earlier.push_back(&solution);
      // A ladder's first answer is slow on purpose.
      turns.push_back({with_reasoning(solution, reply), feedback, improves && solution.rung != 0});
      if (turns.back().is_learned) learned.emplace_back(turns.size(), &solution);
    }
    if (learned.empty()) result.dropped.push_back(reason.empty() ? "not_correct" : reason);
    if (style_ == Style::Chat && !learned.empty()) learned = {{turns.size(), learned.back().second}};
    for (const auto& [count, solution] : learned) {
      const Example example = {.entry = entry,
                               .solution = *solution,
                               .task = entry.task,
                               .system = options_->system.empty() ? conversation.system : options_->system,
                               .prompt = conversation.prompt,
                               .style = style_,
                               .turns = {turns.begin(), turns.begin() + static_cast<ptrdiff_t>(count)}};
      std::string text = example.prompt;
      for (const Exchange& turn : example.turns)
        text += turn.reply + (&turn == &example.turns.back() ? "" : turn.feedback);
      if (is_too_long(text)) {
        result.dropped.emplace_back("too_long");
      } else {
        result.records.push_back(options_->format->record(example));
      }
    }
  }
  return result;
}

Rendered Renderer::render_preferences(const Entry& entry) const {
  Rendered result;
  const auto is_fit = [&](const Solution& one) { return filter_reason(entry, one).empty(); };
  const auto chosen = std::ranges::find_if(entry.solutions, is_fit);
  const std::optional<StandardForm> form = StandardForm::of(entry.task, *parser_);
  const std::optional<std::string> code =
      form && chosen != entry.solutions.end() ? answer_for(entry, *form, *chosen) : std::nullopt;
  std::set<std::string_view> taken;
  const auto take = [&](const Solution& other) -> std::string {
    if (chosen == entry.solutions.end()) return filter_reason(entry, other);
    if (!form || !code) return "malformed";
    if (other.fault != "not_correct" && !other.fault.empty()) return other.fault;
    const std::string_view chosen_for = other.fault.empty() ? advantage(*chosen, other) : "correctness";
    if (chosen_for.empty()) return "not_worse";
    if (trim(other.code) == trim(chosen->code) || !taken.insert(trim(other.code)).second) return "duplicate";
    if (options_->best > 0 && std::ssize(result.records) >= options_->best) return "not_best";
    // An answer that does not parse, or lacks its class, is as bad as it stands.
    const Example example = {.entry = entry,
                             .solution = *chosen,
                             .task = form->task(),
                             .system = options_->system.empty() ? entry.system : options_->system,
                             .prompt = prompt_for(entry, form->task()),
                             .reply = reply_for(*chosen, *code),
                             .style = style_,
                             .rejected = reply_for(other, answer_for(entry, *form, other).value_or(other.code)),
                             .chosen_for = chosen_for};
    if (is_too_long(example.prompt + example.reply) || is_too_long(example.prompt + example.rejected))
      return "too_long";
    result.records.push_back(options_->format->record(example));
    return "";
  };
  for (auto other = entry.solutions.begin(); other != entry.solutions.end(); ++other) {
    if (std::string reason = other == chosen ? "" : take(*other); !reason.empty())
      result.dropped.push_back(std::move(reason));
  }
  if (chosen != entry.solutions.end() && entry.solutions.size() == 1) result.dropped.emplace_back("no_other_answer");
  return result;
}

}  // namespace kettlecorn::exporting
