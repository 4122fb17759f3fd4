// The prompts and feedback that generate, export and serve all use.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "judge/options.hpp"
#include "judge/verdict.hpp"
#include "languages/language.hpp"
#include "spec/task.hpp"

namespace kettlecorn::llm {

// The job, the rules that these options set, how weights are bound, one worked example, and the task.
std::string task_prompt(const Task& task, const Language& language, const JudgeOptions& options);

// What a model is asked for after a correct answer.
enum class NextGoal : uint8_t { Nothing, Faster, MoreInKernels };

// For a correct answer. `remarks` are whole sentences, each after a space.
std::string correct_answer_text(const Verdict& verdict, std::string_view remarks, NextGoal goal);

// What the judge said of an answer, and a request for the next one unless it is correct and was not timed.
std::string feedback_text(const Verdict& verdict);

// The same for a reply that had no code to judge.
std::string no_answer_text(bool cut_off);

// A Python code block, whatever backticks the code holds.
std::string fenced(std::string_view code);

}  // namespace kettlecorn::llm
