#pragma once

#include <string>
#include <string_view>

#include "llm/prompts.hpp"

namespace kettlecorn::llm {

// A prompt's worked example. The tests judge each under the rules that it is shown with.
struct Example {
  std::string_view task;
  std::string answer;
};

Example worked_example(const Language& language, Rules rules);
// It keeps to any rules.
Example backward_example(const Language& language);
Example multi_rank_example(const Language& language, Rules rules);

}  // namespace kettlecorn::llm
