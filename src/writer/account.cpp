#include "writer/account.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "util/prose.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"

namespace kettlecorn::writer {
namespace {

constexpr size_t kMostSentences = 5;
constexpr size_t kMostOperators = 6;

void add_tensor_cores(const Style& style, Account& account) {
  if (!style.uses(Technique::TensorCores)) return;
  const char* operands = !style.is_float32   ? "with its 16-bit operands as they are"
                         : style.allows_tf32 ? "in TF32"
                                             : "with three TF32 products for each, to stay near float32";
  account.decisions.push_back(
      {Technique::TensorCores, fmt::format("let `tl.dot` run on the tensor cores, {}", operands), account.launcher});
}

}  // namespace

std::vector<std::string> operators_of(const Launcher& launcher) {
  std::vector<std::string> names;
  for (const size_t index : launcher.domain.operations) {
    const Operation& operation = launcher.graph.operations[index];
    const bool is_named = operation.role == Operation::Role::Computes || operation.name == "cat";
    if (is_named && !operation.name.empty() && std::ranges::count(names, operation.name) == 0)
      names.push_back(operation.name);
  }
  return names;
}

Account account_of(const Launcher& launcher, const std::string& name, bool is_gradient) {
  const Family family = launcher.domain.family;
  const std::vector<std::string> operators = operators_of(launcher);
  const bool is_fused = launcher.domain.operations.size() > 1;
  const std::string work = is_gradient                   ? "a part of the backward pass"
                           : family == Family::Attention ? "attention"
                           : operators.empty()           ? "a cast"
                                                         : listed(in_backticks(operators), kMostOperators);
  Account account = {name, fmt::format("`{}` computes {}: {}.", name, work, launcher.method), launcher.decisions,
                     launcher.cost};
  if (is_fused && !is_gradient && family == Family::Attention) {
    account.decisions.push_back(
        {Technique::RunningStatistics,
         "keep a running maximum and sum while the keys stream past, so that the scores never reach memory"});
  } else if (is_fused && !is_gradient && !operators.empty()) {
    account.decisions.push_back(
        {Technique::Fusion, operators.size() > 1 ? fmt::format("compute {} in one pass", work)
                                                 : fmt::format("join several steps around {} in one pass", work)});
  }
  if (family == Family::Product || family == Family::Attention || family == Family::Convolution)
    add_tensor_cores(launcher.style, account);
  for (Decision& decision : account.decisions) decision.launcher = name;
  return account;
}

Account account_of_recurrence(const Style& style, const std::string& name) {
  Account account = {
      .launcher = name,
      .sentence = fmt::format("`{}` runs the recurrent layer: a loop launches one kernel for each step's gates.", name),
      .cost = INFINITY};
  add_tensor_cores(style, account);
  return account;
}

std::string plan_text(const std::vector<Account>& accounts) {
  std::vector<const Account*> by_cost = transformed(accounts, [](const Account& account) { return &account; });
  std::ranges::stable_sort(by_cost, std::greater{}, &Account::cost);
  if (by_cost.size() > kMostSentences) by_cost.resize(kMostSentences - 1);
  std::vector<std::string> sentences;
  std::vector<std::string> rest;
  for (const Account& account : accounts) {
    if (std::ranges::count(by_cost, &account) > 0) {
      sentences.push_back(account.sentence);
    } else {
      rest.push_back(account.launcher);
    }
  }
  if (!rest.empty()) sentences.push_back(fmt::format("The rest goes to {}.", listed(in_backticks(rest), SIZE_MAX)));
  return join(sentences, "\n");
}

}  // namespace kettlecorn::writer
