#include "inductor/methods.hpp"

#include <algorithm>

#include "syntax/mutations.hpp"
#include "syntax/scopes.hpp"

namespace kettlecorn::inductor {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::NameSet;
using syntax::Node;

// What PyTorch calls on a module outside `forward`.
const NameSet kModuleProtocol = {"train",
                                 "eval",
                                 "to",
                                 "cuda",
                                 "cpu",
                                 "_apply",
                                 "state_dict",
                                 "load_state_dict",
                                 "_load_from_state_dict",
                                 "_save_to_state_dict",
                                 "get_extra_state",
                                 "set_extra_state",
                                 "right_inverse"};

bool is_called_implicitly(const std::string& name) {
  return kModuleProtocol.contains(name) || (name.starts_with("__") && name.ends_with("__") && name != "__call__");
}

// What the code reached so far refers to.
struct Reach {
  NameSet globals;
  NameSet members;

  void add(const Node& code) {
    globals.merge(syntax::free_names(code));
    const bool in_class_body = !code.is(Kind::function_def) && code.parent()->is(Kind::class_def);
    for (const Node& node : code.walk()) {
      const bool names_member =
          node.is(Kind::attribute) || node.is(Kind::string) || (in_class_body && node.is(Kind::name));
      if (names_member && !node.stores) members.insert(node.text());
    }
  }
};

}  // namespace

std::set<const Node*> unneeded_methods(const syntax::Tree& task, const std::string& entry_point,
                                       const std::set<std::string>& ran) {
  Reach reach{{entry_point}, {}};
  std::vector<const Node*> statements = task.statements();
  std::set<const Node*> methods;
  const syntax::Mutations mutations(task);

  const auto take_statement = [&](const Node* statement) {
    NameSet provided = syntax::bound_names(*statement);
    provided.merge(NameSet(mutations.names(*statement)));
    if (std::ranges::none_of(provided, [&](const std::string& name) { return reach.globals.contains(name); }))
      return false;
    if (!statement->is(Kind::class_def)) {
      reach.add(*statement);
      return true;
    }
    for (const Node* part : statement->children()) {
      if (part->is(Kind::function_def) && part->field == Field::body) {
        methods.insert(part);
      } else {
        reach.add(*part);
      }
    }
    return true;
  };
  const auto take_method = [&](const Node* method) {
    const std::string& owner = method->parent()->text();
    const std::string& name = method->text();
    if (owner == entry_point && name == "forward") return false;
    if (!is_called_implicitly(name) && !reach.members.contains(name) && !ran.contains(owner + "." + name)) return false;
    reach.add(*method);
    return true;
  };
  while (std::erase_if(statements, take_statement) + std::erase_if(methods, take_method) > 0) {
  }
  return methods;
}

}  // namespace kettlecorn::inductor
