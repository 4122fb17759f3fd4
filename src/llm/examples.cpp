// examples/mixed, strict and backward each hold a task, and its answer in each language. An answer for many ranks is
// put together from examples/ranks: one language's kernels, then the `solution` for one set of rules.
#include "llm/examples.hpp"

#include <fmt/core.h>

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

}  // namespace

Example worked_example(const Language& language, Rules rules) {
  return {example_file(name_of(rules), "task"), std::string(example_file(name_of(rules), language.name))};
}

Example backward_example(const Language& language) {
  return {example_file("backward", "task"), std::string(example_file("backward", language.name))};
}

Example multi_rank_example(const Language& language, Rules rules) {
  return {example_file("ranks", "task"),
          fmt::format("import torch.distributed as dist\n{}{}\n\n{}",
                      rules == Rules::Strict ? "import torch.distributed._symmetric_memory as symmetric_memory\n" : "",
                      example_file("ranks", language.name), example_file("ranks", name_of(rules)))};
}

}  // namespace kettlecorn::llm
