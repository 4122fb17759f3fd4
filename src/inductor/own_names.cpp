#include "inductor/own_names.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "inductor/python_text.hpp"
#include "syntax/scopes.hpp"

namespace kettlecorn::inductor {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;

constexpr std::string_view kDefinition = R"(def {}(value, classes):
    """A caller's object may be of the original's class, which only has the same name as this file's."""
    names = [cls.__name__ for cls in (classes if isinstance(classes, tuple) else [classes])]
    return isinstance(value, classes) or any(base.__name__ in names for base in type(value).__mro__)


)";

constexpr std::string_view kEquality = R"(

{0}def __eq__(self, other):
{0}{0}return str(self) == str(other)  # A caller's member is of the original's class.

{0}def __hash__(self):
{0}{0}return hash(self.name))";

void compare_members_by_name(const syntax::Tree& task, const Node& definition, syntax::Edits& edits) {
  const std::vector<const Node*> bases = definition.children(Field::bases);
  if (bases.size() != 1 || bases[0]->text() != "Enum" || definition.child(Field::body)->line == definition.line) return;
  const auto is_special = [](const Node* member) {
    return member->is(Kind::function_def) && member->text().starts_with("__");
  };
  const std::vector<const Node*> members = definition.children(Field::body);
  if (std::ranges::any_of(members, is_special)) return;
  edits.insert(task.with_comments(*members.back()).end,
               fmt::format(kEquality, syntax::indentation(task, *members.front())));
}

}  // namespace

syntax::NameSet names_reached(const syntax::Tree& task, syntax::NameSet reached) {
  const auto is_reached = [&](const std::string& name) { return reached.contains(name); };
  syntax::NameSet bound;
  for (size_t known = 0; known != reached.size();) {
    known = reached.size();
    for (const Node* statement : task.statements()) {
      if (syntax::is_import(*statement) || std::ranges::none_of(syntax::bound_names(*statement), is_reached)) continue;
      reached.merge(syntax::free_names(*statement));
      bound.merge(syntax::bound_names(*statement));
    }
  }
  return bound;
}

syntax::NameSet given_classes(const syntax::Tree& task) {
  syntax::NameSet classes = names_reached(task, {"get_init_inputs", "get_inputs"});
  std::erase_if(classes, [&](const std::string& name) {
    const Node* definition = syntax::find_definition(task.root(), name);
    return definition == nullptr || !definition->is(Kind::class_def);
  });
  return classes;
}

void compare_given_classes_by_name(const syntax::Tree& task, syntax::Edits& edits) {
  const syntax::NameSet classes = given_classes(task);
  const auto is_given = [&](const Node& node) { return node.is(Kind::name) && classes.contains(node.text()); };
  syntax::NameSet taken;
  for (const Node& node : task.root().walk()) taken.emplace(syntax::binding_name(node));
  const std::string function = Namer(taken).take("is_instance");
  bool is_defined = false;
  for (const Node* statement : task.statements()) {
    if (statement->is(Kind::class_def) && classes.contains(statement->text()))
      compare_members_by_name(task, *statement, edits);
    for (const Node& node : statement->walk()) {
      if (!node.is(Kind::name, "isinstance") || node.field != Field::func) continue;
      if (std::ranges::none_of(node.parent()->children().back()->walk(), is_given)) continue;
      edits.replace(node.span, function);
      if (!is_defined) edits.insert(task.with_comments(*statement).begin, fmt::format(kDefinition, function));
      is_defined = true;
    }
  }
}

void keep_private_names(const Node& definition, syntax::Edits& edits) {
  const std::string& name = definition.text();
  const std::string prefix = "_" + name.substr(std::min(name.find_first_not_of('_'), name.size()));
  const auto is_private = [](const std::string& text) { return text.starts_with("__") && !text.ends_with("__"); };
  for (const Node& node : definition.walk()) {
    if (node.is(Kind::attribute) && is_private(node.text()) && node.enclosing(Kind::class_def) == &definition) {
      edits.insert(node.span.end - static_cast<std::uint32_t>(node.text().size()), prefix);
    }
  }
  for (const Node* member : syntax::local_bindings(definition)) {
    const std::string bound(syntax::binding_name(*member));
    if (is_private(bound)) edits.rename(*member, prefix + bound);
  }
}

}  // namespace kettlecorn::inductor
