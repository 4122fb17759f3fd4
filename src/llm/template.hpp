#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "syntax/parser.hpp"

namespace kettlecorn::llm {

// A user's own prompt, with placeholders for the task.
class Template {
 public:
  // A text in which `{task}` is the placeholder; or a Python file such as KernelLLM's, which is never run, whose
  // PROMPT_TEMPLATE is a string for `format`. Throws a UserError if it has no placeholder.
  Template(const std::filesystem::path& file, Parser& parser);

  std::string fill(std::string_view task) const;
  // Whether it is meant as a raw completion: it came from a Python file, or has a start token.
  bool is_raw() const { return raw_; }

 private:
  std::vector<std::string> pieces_;  // the task goes between them
  bool raw_ = false;
};

}  // namespace kettlecorn::llm
