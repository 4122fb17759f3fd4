// What a pair's launchers do, in words.
#pragma once

#include <string>
#include <vector>

#include "writer/launcher.hpp"

namespace kettlecorn::writer {

// The names of the task's operators that it computes, each once.
std::vector<std::string> operators_of(const Launcher& launcher);

struct Account {
  std::string launcher;
  std::string method;  // a clause
  std::string fused;   // the operators that it does in one pass, if they are several
  std::vector<Decision> decisions;
  double cost = 0;
};

// Once its family has written it. One for a backward pass `is_gradient`.
Account account_of(const Launcher& launcher, const std::string& name, bool is_gradient);
Account account_of_recurrence(const Style& style, const std::string& name);

// A few sentences on what is fused and on how the kernels work. The first accounts are told first.
std::string plan_text(const std::vector<Account>& accounts);

}  // namespace kettlecorn::writer
