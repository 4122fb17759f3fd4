#pragma once

#include <string>
#include <string_view>

#include "llm/prompts.hpp"

namespace kettlecorn::llm {

// A prompt's worked example. The tests judge each under the rules that it is shown with.
struct Example {
  std::string_view task;
  std::string answer;
  const Language* language;
};

// It is in the default language where the one that was asked for has none of this kind.
Example choose_example(ReferenceKind kind, const Language& language, const JudgeOptions& options);

}  // namespace kettlecorn::llm
