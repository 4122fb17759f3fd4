#include "mine/registered.hpp"

namespace kettlecorn::mine {

const Node& decorator_callee(const Node* decorator) {
  return decorator->is(Kind::call) ? *decorator->child(Field::func) : *decorator;
}

std::vector<const Node*> registrations(const Node& statement) {
  std::vector<const Node*> decorators = statement.children(Field::decorator_list);
  std::erase_if(decorators, [](const Node* decorator) {
    const Node& callee = decorator_callee(decorator);
    const bool is_named = callee.is(Kind::name) || callee.is(Kind::attribute);
    return !is_named || callee.text().find("register") == std::string::npos ||
           syntax::dotted_name(callee).starts_with("torch.");
  });
  return decorators;
}

const Node* configuration_naming(const Node& node) {
  if (!node.is(Kind::string)) return nullptr;
  const Node& parent = *node.parent();
  if (parent.is(Kind::keyword, kRegistryKey))
    return callee_name(*parent.parent()) == "dict" ? parent.parent() : nullptr;
  const Node& key = *(&node - 1);
  return node.field == Field::values && key.field == Field::keys && key.is(Kind::string, kRegistryKey) ? &parent
                                                                                                       : nullptr;
}

std::map<std::string, Registered, std::less<>> index_registered(const std::deque<Unit>& units) {
  std::map<std::string, Registered, std::less<>> index;
  for (const Unit& unit : units) {
    for (const Node* statement : unit.statements) {
      if (unit.is_snippet || !statement->is(Kind::class_def)) continue;
      NameSet keys;
      for (const Node* decorator : registrations(*statement)) {
        keys.insert(statement->text());
        for (const Node& node : decorator->walk()) {
          if (node.is(Kind::string)) keys.insert(node.text());
        }
      }
      for (const std::string& key : keys) index[key].classes.push_back({&unit, statement});
    }
  }
  if (index.empty()) return index;
  for (const Unit& unit : units) {
    for (const Node& node : unit.tree.root().walk()) {
      const Node* configuration = configuration_naming(node);
      const auto named = configuration == nullptr ? index.end() : index.find(node.text());
      if (named != index.end()) named->second.configurations.push_back({&unit, configuration});
    }
  }
  return index;
}

}  // namespace kettlecorn::mine
