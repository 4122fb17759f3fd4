#include "writer/account.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "util/prose.hpp"
#include "util/text.hpp"

namespace kettlecorn::writer {
namespace {

constexpr size_t kMostFusions = 3;
constexpr size_t kMostMethods = 4;
constexpr size_t kMostLaunchers = 4;
constexpr size_t kMostOperators = 6;

void add_tensor_cores(const Style& style, Account& account) {
  if (!style.uses(Technique::TensorCores)) return;
  const char* operands = !style.is_float32   ? "with its 16-bit operands as they are"
                         : style.allows_tf32 ? "in TF32"
                                             : "with three TF32 products for each, to stay near float32";
  account.decisions.push_back(
      {Limit::Arithmetic, fmt::format("let `tl.dot` run on the tensor cores, {}", operands), account.launcher});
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
  const std::string work = listed(in_backticks(operators), kMostOperators);
  const bool has_several = !is_gradient && family != Family::Attention && operators.size() > 1;
  Account account = {name, launcher.method, has_several ? work : "", launcher.decisions, launcher.cost};
  if (is_fused && !is_gradient && family == Family::Attention) {
    account.decisions.push_back(
        {Limit::Scores,
         "keep a running maximum and sum while the keys stream past, so that the scores never reach memory"});
  } else if (is_fused && !is_gradient && !operators.empty()) {
    account.decisions.push_back({Limit::Launches, operators.size() > 1
                                                      ? fmt::format("compute {} in one pass", work)
                                                      : fmt::format("join several steps around {} in one pass", work)});
  }
  if (family == Family::Product || family == Family::Attention || family == Family::Convolution)
    add_tensor_cores(launcher.style, account);
  for (Decision& decision : account.decisions) decision.launcher = name;
  return account;
}

Account account_of_recurrence(const Style& style, const std::string& name) {
  Account account = {.launcher = name, .method = "a loop launches one kernel for each step's gates", .cost = INFINITY};
  add_tensor_cores(style, account);
  return account;
}

std::string plan_text(const std::vector<Account>& accounts) {
  std::vector<std::string> sentences;
  std::vector<std::string> methods;
  std::map<std::string, std::vector<std::string>> by_method;
  for (const Account& account : accounts) {
    if (!account.fused.empty() && sentences.size() < kMostFusions)
      sentences.push_back(fmt::format("I fuse {} into `{}`.", account.fused, account.launcher));
    if (!by_method.contains(account.method)) methods.push_back(account.method);
    by_method[account.method].push_back(account.launcher);
  }
  methods.resize(std::min(methods.size(), kMostMethods));
  for (const std::string& method : methods)
    sentences.push_back(fmt::format("In {}, {}.", listed(in_backticks(by_method[method]), kMostLaunchers), method));
  return join(sentences, " ");
}

}  // namespace kettlecorn::writer
