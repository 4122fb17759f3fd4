#include "llm/prompts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>

#include "llm/definition_text.hpp"
#include "llm/examples.hpp"
#include "spec/split.hpp"
#include "util/text.hpp"

namespace kettlecorn::llm {
namespace {

// By Rules.
constexpr std::array<std::string_view, 3> kModuleRules = {
    "Any operator may stay in PyTorch.",
    "Some operators may stay in PyTorch, but `forward` must launch your kernels, and its output must depend on their "
    "work. A kernel that only copies does not count.",
    "All arithmetic on the inputs must run in your kernels. In `forward`, PyTorch may only allocate, fill, view, copy, "
    "cast, concatenate, pad and repeat. cuBLAS, cuDNN, ATen's operators and `torch.compile` count as PyTorch."};

constexpr std::array<std::string_view, 3> kRanksRules = {
    "Any operator or collective may stay in PyTorch.",
    "PyTorch's collectives and some of its operators may stay, but `solution` must launch your kernels, and its output "
    "must depend on their work.",
    "All arithmetic on the inputs must run in your kernels, and PyTorch's collectives may not carry the data: exchange "
    "it through symmetric memory. PyTorch may only allocate, fill, view, copy, cast, concatenate, pad and repeat."};

// By Precision.
constexpr std::array<std::string_view, 3> kTypes = {"float32", "float16", "bfloat16"};

constexpr std::string_view kModulePrompt =
    R"(Rewrite a PyTorch module so that it computes the same outputs faster on a GPU, using your own {kernels}.

- Write one whole Python file, with its imports, that defines `ModelNew`. Its `__init__` and `forward` take the same arguments as those of `{name}`.
- {rules}
- The weights of `{name}` are changed at random and copied into `ModelNew` after both are built, by their names in `state_dict()`. So keep its parameters and buffers, with their names and shapes, and read them in `forward`: whatever `__init__` computes from them goes stale.
- Both run in {mode} mode{gradients}, on several inputs, among them negative and large ones. The outputs must agree in shape, type and value. {precision}
{backward}{workloads})";

constexpr std::string_view kBackwardRule =
    "- The gradients of every input and parameter must agree too, for random output gradients that may not be "
    "contiguous. Call your kernels through a `torch.autograd.Function`, and write its `backward` with kernels as well: "
    "the "
    "rule above holds for both passes, and both are timed.\n";
constexpr std::string_view kWorkloadsRule =
    "- It must also be right with the globals of each entry of `WORKLOADS`, so read sizes from the tensors.\n";

constexpr std::string_view kFunctionPrompt =
    R"(Rewrite a PyTorch function so that it computes the same outputs faster on a GPU, using your own {kernels}.

- Write one whole Python file, with its imports, that defines `{name}`. It takes the same arguments, and returns the same outputs.
- {rules}
- It is called on several inputs, among them negative and large ones. The outputs must agree in shape, type and value. {precision}
{backward}{workloads})";

constexpr std::string_view kAxesRule =
    "- It must be right for any sizes of the variable axes, so read those from the tensors.\n";

constexpr std::string_view kRanksPrompt =
    R"(Rewrite a distributed PyTorch function so that it computes the same outputs faster on GPUs, using your own {kernels}.

- Write one whole Python file, with its imports, that defines `solution` with the same arguments. There are no weights but those among them.
- It runs at once on {ranks}, with that rank's inputs on that rank's GPU. The default process group is ready: do not start or destroy it.
- {rules}
- It is called on several inputs. On every rank the outputs must agree in shape, type and value.{inputs} All ranks must communicate in the same order, or they deadlock.
)";

constexpr std::string_view kExampleAndTask = R"(
For example, this {noun}:

{example_task}

can be rewritten{in_language} as:

{example_answer}

Here is the {noun} to rewrite:

{task}
{details}
Answer with the whole file in one Python code block, without tests.
)";

constexpr const char* kAskAgain = " Answer with the whole file in one Python code block.\n";

template <class Enum, size_t N>
std::string_view text_for(const std::array<std::string_view, N>& texts, Enum value) {
  return texts.at(static_cast<size_t>(value));
}

std::string precision_text(const JudgeOptions& options) {
  const std::string_view type = text_for(kTypes, options.precision);
  if (options.allow_lower_precision) return fmt::format("Floats are {}.", type);
  return fmt::format("Floats are {}: compute in nothing narrower{}.", type,
                     options.precision == Precision::Fp32 ? " than TF32" : "");
}

std::string module_instructions(const Task& task, const Language& language, const JudgeOptions& options) {
  return fmt::format(kModulePrompt, fmt::arg("kernels", language.description),
                     fmt::arg("name", task.entry_point().empty() ? "Model" : task.entry_point()),
                     fmt::arg("rules", text_for(kModuleRules, options.rules)),
                     fmt::arg("mode", options.mode == Mode::Eval ? "evaluation" : "training"),
                     fmt::arg("gradients", options.backward ? "" : " without gradients"),
                     fmt::arg("backward", options.backward ? kBackwardRule : ""),
                     fmt::arg("workloads", task.outline().has_workloads ? kWorkloadsRule : ""),
                     fmt::arg("precision", precision_text(options)));
}

std::string function_instructions(const Task& task, const Language& language, const JudgeOptions& options) {
  const bool is_defined = task.definition() != nullptr;
  const std::string name = "`" + task.entry_point() + "`";
  return fmt::format(kFunctionPrompt, fmt::arg("kernels", language.description), fmt::arg("name", task.entry_point()),
                     fmt::arg("rules", replace_all(text_for(kModuleRules, options.rules), "`forward`", name)),
                     fmt::arg("backward", options.backward ? kBackwardRule : ""),
                     fmt::arg("workloads", is_defined                     ? kAxesRule
                                           : task.outline().has_workloads ? kWorkloadsRule
                                                                          : ""),
                     fmt::arg("precision", !is_defined ? precision_text(options)
                                           : options.allow_lower_precision
                                               ? "The types are listed below."
                                               : "Compute in nothing narrower than the types listed below."));
}

// The sentences of the costliest kernels.
std::string profile_text(const Verdict& verdict) {
  constexpr size_t kShown = 5;
  if (!verdict.profile || verdict.profile->empty()) return "";
  std::string text = "\nWhat limits it:\n";
  for (const KernelProfile& kernel : std::span(*verdict.profile).first(std::min(kShown, verdict.profile->size()))) {
    text += "- " + kernel.sentence;
    if (kernel.time_share) text += fmt::format(" It takes {:.0f}% of the time", 100 * *kernel.time_share);
    if (kernel.roofline_share) text += fmt::format(", at {:.0f}% of the roofline", 100 * *kernel.roofline_share);
    text += kernel.time_share ? ".\n" : "\n";
  }
  return text;
}

std::string ranks_instructions(const Language& language, const JudgeOptions& options) {
  const std::string ranks =
      options.ranks > 0 ? fmt::format("each of {} ranks", options.ranks) : "each of any number of ranks";
  std::string inputs = options.shape.empty() ? "" : fmt::format(" The inputs' base shape is ({}).", options.shape);
  if (options.precision_given) inputs += " " + precision_text(options);
  return fmt::format(kRanksPrompt, fmt::arg("kernels", language.description), fmt::arg("ranks", ranks),
                     fmt::arg("rules", text_for(kRanksRules, options.rules)), fmt::arg("inputs", inputs));
}

std::string asking_again(const std::string& finding, const Verdict& verdict) {
  if (verdict.printed.empty()) return finding + kAskAgain;
  return fmt::format("{}\n\nIt printed:\n\n    {}\n\n{}\n", finding, replace_all(verdict.printed, "\n", "\n    "),
                     trim(kAskAgain));
}

// By NextGoal.
constexpr std::array<std::string_view, 3> kGoals = {"", "Make it faster", "Move more of the work into your kernels"};

// By Status.
constexpr std::array<std::string_view, 9> kOutcomes = {"is correct",
                                                       "gives wrong results",
                                                       "breaks a rule",
                                                       "does not compile",
                                                       "fails when it runs",
                                                       "takes too long",
                                                       "cannot be checked on this device",
                                                       "cannot be checked, through a fault in the task",
                                                       "cannot be checked, through a fault in the judge"};
static_assert(kOutcomes.size() == kStatuses.names.size());

}  // namespace

std::string fenced(std::string_view code) {
  size_t longest = 2;
  for (size_t run = 0; const char c : code) {
    run = c == '`' ? run + 1 : 0;
    longest = std::max(longest, run);
  }
  const std::string fence(longest + 1, '`');
  return fmt::format("{0}python\n{1}\n{0}", fence, trim(code));
}

std::string task_prompt(const Task& task, const Language& language, const JudgeOptions& options) {
  const Example example = choose_example(task.kind(), language, options);
  const TaskDefinition* definition = task.definition();
  const std::string instructions = task.is_multi_rank() ? ranks_instructions(language, options)
                                   : task.is_function() ? function_instructions(task, language, options)
                                                        : module_instructions(task, language, options);
  return instructions +
         fmt::format(
             kExampleAndTask, fmt::arg("noun", task.kind() == ReferenceKind::Module ? "module" : "function"),
             fmt::arg("example_task", fenced(example.task)), fmt::arg("example_answer", fenced(example.answer)),
             fmt::arg("in_language",
                      example.language == &language ? "" : fmt::format(", here in {},", example.language->title)),
             fmt::arg("task", fenced(definition != nullptr ? definition->reference : shown_to_model(task.source()))),
             fmt::arg("details", definition != nullptr ? "\n" + describe_definition(*definition) : ""));
}

std::string correct_answer_text(const Verdict& verdict, std::string_view remarks, NextGoal goal) {
  const std::string speed =
      verdict.speedup ? fmt::format(", and runs at {:.2f} times the reference's speed", *verdict.speedup) : "";
  std::string text = fmt::format("Your answer is correct{}.{}\n{}", speed, remarks, profile_text(verdict));
  if (goal == NextGoal::Nothing) return text;
  return asking_again(fmt::format("{}\n{}, and keep it correct.", text, text_for(kGoals, goal)), verdict);
}

std::string feedback_text(const Verdict& verdict) {
  if (verdict.status == Status::Correct)
    return correct_answer_text(verdict, "",
                               verdict.speedup || verdict.has_remedy() ? NextGoal::Faster : NextGoal::Nothing);
  const std::string finding =
      fmt::format("Your answer {}:\n\n{}\n\n{}", text_for(kOutcomes, verdict.status), trim(verdict.message),
                  is_about_candidate(verdict.status) ? "Mend it." : "Try again.");
  return asking_again(finding, verdict);
}

std::string no_answer_text(bool cut_off) {
  return std::string(cut_off ? "Your reply was cut off at the limit on its length, so be briefer."
                             : "Your reply holds no code.") +
         kAskAgain;
}

}  // namespace kettlecorn::llm
