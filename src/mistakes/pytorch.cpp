// Kernels that are written, and then not called: a function of the model is the task's own again.
#include <algorithm>

#include "mistakes/finder.hpp"
#include "syntax/scopes.hpp"
#include "util/prose.hpp"

namespace kettlecorn::mistakes {
namespace {

// A function of the model that calls launchers, and what it was in the task.
struct Caller {
  std::string name;
  const Node* function = nullptr;
  const Node* original = nullptr;
  syntax::NameSet launchers;
};

syntax::NameSet names_bound(const syntax::Tree& file) {
  syntax::NameSet names;
  for (const Node* statement : file.statements()) names.merge(syntax::bound_names(*statement));
  return names;
}

std::vector<Caller> callers_of(const Pair& pair) {
  const syntax::NameSet of_task = names_bound(pair.task);
  std::vector<Caller> callers;
  for (const Node& function : pair.candidate.root().walk()) {
    if (!function.is(Kind::function_def)) continue;
    const Node& owner = *function.parent();
    const Node* original = &pair.task.root();
    if (!owner.is(Kind::module))
      original = syntax::find_definition(*original, owner.text() == "ModelNew" ? "Model" : owner.text());
    if (original != nullptr) original = syntax::find_definition(*original, function.text());
    if (original == nullptr) continue;
    Caller caller = {owner.is(Kind::module) ? function.text() : owner.text() + "." + function.text(), &function,
                     original};
    for (const std::string& name : syntax::free_names(function)) {
      const Node* called = syntax::find_definition(pair.candidate.root(), name);
      if (called != nullptr && called->is(Kind::function_def) && !of_task.contains(name)) caller.launchers.insert(name);
    }
    if (!caller.launchers.empty()) callers.push_back(std::move(caller));
  }
  return callers;
}

// The task's statements that `code` needs, and that `bound` lacks.
std::string needed_by(const Node& code, const syntax::Tree& task, syntax::NameSet& bound) {
  std::string text;
  for (const std::string& name : syntax::free_names(code)) {
    for (const Node* statement : task.statements()) {
      if (bound.contains(name) || !syntax::bound_names(*statement).contains(name)) continue;
      bound.merge(syntax::bound_names(*statement));
      text += needed_by(*statement, task, bound);
      text += fmt::format("{}\n\n\n", task.source(*statement));
    }
  }
  return text;
}

void leave_to_torch(Finder& f, const std::vector<Caller>& callers) {
  syntax::NameSet bound = names_bound(f.pair.candidate);
  std::vector<Change> changes;
  std::vector<std::string> names;
  syntax::NameSet launchers;
  std::string needed;
  for (const Caller& caller : callers) {
    changes.push_back({caller.function->span, std::string(f.pair.task.source(*caller.original))});
    needed += needed_by(*caller.original, f.pair.task, bound);
    names.push_back(caller.name);
    launchers.insert(caller.launchers.begin(), caller.launchers.end());
  }
  const Nodes statements = f.pair.candidate.statements();
  const uint32_t start =
      (*std::ranges::find_if_not(statements, [](const Node* one) { return syntax::is_import(*one); }))->span.begin;
  changes.push_back({{start, start}, needed});
  constexpr size_t kNamed = 4;
  f.add(changes, fmt::format("I wrote the kernels, but {} still ran the task's PyTorch code. Now {} {}.",
                             listed(in_backticks(names), kNamed), names.size() == 1 ? "it calls" : "they call",
                             listed(in_backticks({launchers.begin(), launchers.end()}), kNamed)));
}

void unused_kernels(Finder& f) {
  const std::vector<Caller> callers = callers_of(f.pair);
  if (!callers.empty() && f.pair.rules != Rules::None) leave_to_torch(f, callers);
}

void step_in_torch(Finder& f) {
  const std::vector<Caller> callers = callers_of(f.pair);
  if (callers.size() < 2 || f.pair.rules != Rules::Strict) return;
  for (const Caller& caller : callers) leave_to_torch(f, {caller});
}

}  // namespace

Kinds torch_kinds() {
  const std::vector<Reason> rules = {Reason::NoKernelWork, Reason::TorchDidWork};
  return {{"unused_kernels", rules, unused_kernels}, {"step_in_torch", rules, step_in_torch}};
}

}  // namespace kettlecorn::mistakes
