#include "inductor/dead_code.hpp"

#include <algorithm>

#include "util/text.hpp"

namespace kettlecorn::inductor {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;

bool has_effect(const Node& statement) {
  return std::ranges::any_of(statement.walk(), [](const Node& node) {
    return node.is(Kind::attribute) && (node.text().starts_with("atomic_") || contains(node.text(), "assert"));
  });
}

void count_reads(const Node& code, int change, std::map<std::string, int>& reads) {
  for (const Node& node : code.walk()) {
    if (!node.is(Kind::name) || (node.stores && !node.parent()->is(Kind::aug_assign))) continue;
    if ((reads[node.text()] += change) == 0) reads.erase(node.text());
  }
}

}  // namespace

const Node* assigned_name(const Node& statement) {
  if (!statement.is(Kind::assign) && !statement.is(Kind::ann_assign)) return nullptr;
  const std::vector<const Node*> targets =
      statement.children(statement.is(Kind::assign) ? Field::targets : Field::target);
  return targets.size() == 1 && targets.front()->is(Kind::name) ? targets.front() : nullptr;
}

Liveness find_dead_code(const Node& function) {
  Liveness liveness;
  for (const Node* statement : function.children(Field::body)) count_reads(*statement, 1, liveness.reads);
  std::vector<const Node*> candidates;
  for (const Node& node : function.walk()) {
    if (assigned_name(node) != nullptr && !has_effect(node)) candidates.push_back(&node);
  }
  std::ranges::reverse(candidates);  // readers come after what they read, so one pass finds nearly all
  const auto bury = [&](const Node* statement) {
    if (liveness.reads.contains(assigned_name(*statement)->text())) return false;
    count_reads(*statement, -1, liveness.reads);
    liveness.dead.push_back(statement);
    return true;
  };
  while (std::erase_if(candidates, bury) > 0) {
  }
  return liveness;
}

}  // namespace kettlecorn::inductor
