#include "export/render.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sources/spdx.hpp"
#include "util/error.hpp"
#include "util/text.hpp"

namespace kettlecorn::exporting {
namespace {

int64_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xc0U) != 0x80; });
}

bool all_among(const std::vector<std::string>& licences, const std::vector<std::string>& allowed) {
  return !licences.empty() && std::ranges::all_of(licences, [&](const std::string& licence) {
    return std::ranges::find(allowed, to_lower(licence), to_lower) != allowed.end();
  });
}

}  // namespace

Renderer::Renderer(const Options& options, Parser& parser, bool raw)
    : options_(&options), parser_(&parser), style_(options.style) {
  if (!options.prompt_template.empty()) template_.emplace(options.prompt_template, parser);
  if (style_ == Style::Auto && options.format->unit == Unit::Conversation) style_ = Style::Chat;
  if (style_ == Style::Auto) style_ = (template_ ? template_->is_raw() : raw) ? Style::Completion : Style::Chat;
}

// An answer may not break the rules that its prompt states.
bool Renderer::needs_purity(const Entry& entry) const {
  return options_->pure || options_->rules.value_or(entry.judge.rules) == Rules::Strict;
}

std::string Renderer::filter_reason(const Entry& entry, const Solution& solution) const {
  if (!solution.fault.empty()) return solution.fault;
  const bool is_to_be_judged = !solution.judged && options_->judge;
  if (needs_purity(entry) && solution.pure != true && !is_to_be_judged) return "not_pure";
  const std::vector<std::string> licences = entry.licences.value_or(std::vector<std::string>());
  if (options_->permissive && !is_permissive(licences)) return "license";
  if (!options_->licences.empty() && !all_among(licences, options_->licences)) return "license";
  return "";
}

std::string Renderer::judge(const Entry& entry, const Task& task, const std::string& code) const {
  const Verdict verdict = options_->judge(task, code);
  if (verdict.status == Status::InternalError && !options_->partial) {
    throw InternalError(
        fmt::format("row {} could not be judged ({}); the same command tries again, and --partial goes on without it",
                    entry.task.problem, verdict.message));
  }
  if (verdict.status != Status::Correct) return fault_of(verdict);
  return needs_purity(entry) && verdict.pure != true ? "not_pure" : "";
}

std::string Renderer::prompt_for(const Entry& entry, const Task& task) const {
  if (template_) return template_->fill(task.source());
  JudgeOptions judge = entry.judge;
  judge.rules = options_->rules.value_or(judge.rules);
  return entry.prompt.empty() || judge.rules != entry.judge.rules ? llm::task_prompt(task, *entry.language, judge)
                                                                  : entry.prompt;
}

std::optional<std::string> Renderer::answer_for(const Entry& entry, const StandardForm& form,
                                                const Solution& solution) const {
  const bool shows_own_prompt = !template_ && options_->rules.value_or(entry.judge.rules) == entry.judge.rules;
  return entry.keeps_names && shows_own_prompt ? solution.code : form.answer(solution.code, *parser_);
}

bool Renderer::is_too_long(std::string_view text) const {
  return options_->max_chars > 0 && count_characters(text) > options_->max_chars;
}

std::string Renderer::reply_for(const Solution& solution, const std::string& code) const {
  return with_reasoning(solution, options_->bare ? code : llm::fenced(code));
}

std::string Renderer::with_reasoning(const Solution& solution, const std::string& answer) const {
  if (!options_->reasoning || solution.reasoning.empty()) return answer;
  return fmt::format("<think>\n{}\n</think>\n\n{}", replace_all(trim(solution.reasoning), "</think>", ""), answer);
}

Rendered Renderer::render(const Entry& entry) const {
  const Unit unit = options_->format->unit;
  return unit == Unit::Solution       ? render_solutions(entry)
         : unit == Unit::Conversation ? render_conversations(entry)
                                      : render_preferences(entry);
}

Rendered Renderer::render_solutions(const Entry& entry) const {
  Rendered result;
  std::optional<StandardForm> form;
  std::string prompt;
  const bool as_task = options_->format->holds_tasks();
  const auto take = [&](const Solution& solution) -> std::string {
    if (std::string reason = filter_reason(entry, solution); !reason.empty()) return reason;
    if (std::ssize(result.records) >= (as_task ? 1 : std::max(options_->best, 1))) return "not_best";
    if (!form) form = StandardForm::of(entry.task, *parser_);
    const auto code = form ? answer_for(entry, *form, solution) : std::nullopt;
    if (!form || !code) return "malformed";
    if (prompt.empty()) prompt = prompt_for(entry, form->task());
    const std::string reply = reply_for(solution, *code);
    if (is_too_long(prompt + reply)) return "too_long";
    if (!entry.compared_with_benchmarks && options_->matches_benchmark && options_->matches_benchmark(form->task()))
      return "excluded";
    // A folder of tasks holds no answer, so a verdict matters only to a filter.
    if (!solution.judged && options_->judge && (!as_task || needs_purity(entry))) {
      if (std::string reason = judge(entry, form->task(), *code); !reason.empty()) return reason;
    } else if (!solution.judged && !as_task) {
      ++result.unjudged;
    }
    const std::string& system = options_->system.empty() ? entry.system : options_->system;
    result.records.push_back(options_->format->record({entry, solution, form->task(), system, prompt, reply, style_}));
    if (options_->reasoning && solution.reasoning.empty()) ++result.without_reasoning;
    return "";
  };
  for (const Solution& solution : entry.solutions) {
    if (std::string reason = take(solution); !reason.empty()) result.dropped.push_back(std::move(reason));
  }
  return result;
}

}  // namespace kettlecorn::exporting
