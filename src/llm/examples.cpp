// Each folder of examples/ holds a task, and its answers by language. Every language has one in function/, and that
// answer with function/module.py stands in for a missing one in mixed/ or strict/. An answer for many ranks is put
// together from ranks/: one language's kernels, then the `solution` for one set of rules.
#include "llm/examples.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/embedded.hpp"

namespace kettlecorn::llm {
namespace {

constexpr EmbeddedFile kFiles[] = {
#include "embedded_files.inc"
};

std::string_view example_file(std::string_view folder, std::string_view stem) {
  return embedded_text(kFiles, fmt::format("{}/{}.py", folder, stem));
}

std::string_view name_of(Rules rules) { return rules == Rules::Strict ? "strict" : "mixed"; }

bool has_answer(std::string_view folder, const Language& language) {
  return std::ranges::count(kFiles, fmt::format("{}/{}.py", folder, language.name), &EmbeddedFile::name) > 0;
}

Example example_in(std::string_view folder, const Language& language) {
  const Language& shown = has_answer(folder, language) ? language : *all_languages().front();
  return {example_file(folder, "task"), std::string(example_file(folder, shown.name)), &shown};
}

Example multi_rank_example(const Language& language, Rules rules) {
  Example example = example_in("ranks", language);
  example.answer =
      fmt::format("import torch.distributed as dist\n{}{}\n\n{}",
                  rules == Rules::Strict ? "import torch.distributed._symmetric_memory as symmetric_memory\n" : "",
                  example.answer, example_file("ranks", name_of(rules)));
  return example;
}

}  // namespace

Example choose_example(ReferenceKind kind, const Language& language, const JudgeOptions& options) {
  if (kind == ReferenceKind::RankFunction) return multi_rank_example(language, options.rules);
  if (options.backward) return example_in("backward", language);
  if (kind == ReferenceKind::Function) return example_in("function", language);
  if (has_answer(name_of(options.rules), language)) return example_in(name_of(options.rules), language);
  return {example_file("backward", "task"),
          fmt::format("{}\n\n{}", example_file("function", language.name), example_file("function", "module")),
          &language};
}

}  // namespace kettlecorn::llm
