#include "writer/given_code.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "inductor/own_names.hpp"
#include "inductor/python_text.hpp"
#include "syntax/docstrings.hpp"
#include "util/text.hpp"
#include "writer/candidate_file.hpp"
#include "writer/source_edits.hpp"

namespace kettlecorn::writer {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::NameSet;
using syntax::Node;
using syntax::Tree;

constexpr std::string_view kDefinition = R"(def {}(module, classes):
    """A caller's module with the same weights, but with these classes in place of the original's of the same names."""
    if not isinstance(module, nn.Module):
        return module
    module = copy.deepcopy(module, {{id(weight): weight for weight in (*module.parameters(), *module.buffers())}})
    by_name = {{cls.__name__: cls for cls in classes}}
    for layer in module.modules():
        if not type(layer).__module__.startswith("torch."):
            layer.__class__ = by_name.get(type(layer).__name__, type(layer))
    return module


)";

struct Argument {
  std::string parameter;
  const Node* value;
  NameSet reached{};
  std::vector<std::string> modules{};  // the classes among those that have a `forward`
};

// Of a class, or else of its first base in the file.
const Node* find_method(const Tree& task, const std::string& owner, std::string_view name) {
  for (const Node* definition = syntax::find_definition(task.root(), owner);
       definition != nullptr && definition->is(Kind::class_def);) {
    if (const Node* method = syntax::find_definition(*definition, name)) return method;
    const Node* base = definition->child(Field::bases);
    base = base != nullptr && base->is(Kind::name) ? syntax::find_definition(task.root(), base->text()) : nullptr;
    definition = base < definition ? base : nullptr;
  }
  return nullptr;
}

// From `return [a, b]` or `return [[a], {"b": b}]`.
std::vector<Argument> arguments_of(const Node& maker, const Node& constructor) {
  const Node& last = *maker.children(Field::body).back();
  if (!last.is(Kind::return_stmt) || last.child(Field::value) == nullptr) return {};
  std::vector<const Node*> positional = last.child(Field::value)->children(Field::elts);
  std::vector<const Node*> keys;
  if (positional.size() == 2 && positional[0]->is(Kind::list) && positional[1]->is(Kind::dict)) {
    keys = positional[1]->children(Field::keys);
    positional = positional[0]->children(Field::elts);
  }
  std::vector<Argument> arguments;
  const std::vector<const Node*> by_position = constructor.children(Field::args);
  for (size_t i = 0; i < positional.size() && i + 1 < by_position.size() && !positional[i]->is(Kind::starred); ++i)
    arguments.push_back({by_position[i + 1]->text(), positional[i]});
  for (const Node* key : keys) {
    if (key->is(Kind::string) && std::ranges::count(syntax::parameters(constructor), key->text(), &Node::text) > 0)
      arguments.push_back({key->text(), key + 1});
  }
  return arguments;
}

bool is_class_or_module(const Tree& task, const Node& value) {
  if (value.is(Kind::name)) return syntax::find_definition(task.root(), value.text()) != nullptr;
  const auto makes_module = [](const Node* node) {
    return node->is(Kind::call) && !node->child(Field::func)->text().ends_with("Namespace");
  };
  return value.is(Kind::list) ? std::ranges::all_of(value.children(), makes_module) : makes_module(&value);
}

std::vector<Argument> adopted_arguments(const Tree& task, const std::string& entry_point) {
  const Node* maker = syntax::find_definition(task.root(), "get_init_inputs");
  const Node* constructor = find_method(task, entry_point, "__init__");
  if (maker == nullptr || constructor == nullptr || !starts_its_line(task, *constructor->child(Field::body))) return {};
  std::vector<Argument> arguments = arguments_of(*maker, *constructor);
  for (Argument& argument : arguments) {
    argument.reached = inductor::names_reached(task, syntax::free_names(*argument.value));
    std::ranges::copy_if(argument.reached, std::back_inserter(argument.modules),
                         [&](const std::string& name) { return find_method(task, name, "forward") != nullptr; });
  }
  std::erase_if(arguments, [&](const Argument& argument) {
    const auto is_hidden = [&](const std::string& name) {
      return syntax::scope_of(name, *constructor->child(Field::body)) != nullptr;
    };
    return argument.modules.empty() || argument.reached.contains(entry_point) ||
           !is_class_or_module(task, *argument.value) || std::ranges::any_of(argument.modules, is_hidden);
  });
  return arguments;
}

std::string exchange(const Argument& argument, const std::string& function) {
  const std::string& name = argument.parameter;
  if (argument.value->is(Kind::name)) {
    return fmt::format(
        "if getattr({0}, \"__name__\", None) == \"{1}\":\n    {0} = {1}  # this file's, which has the kernels", name,
        argument.value->text());
  }
  const std::string classes = fmt::format("[{}]", fmt::join(argument.modules, ", "));
  return argument.value->is(Kind::list)
             ? fmt::format("{0} = [{1}(module, {2}) for module in {0}]", name, function, classes)
             : fmt::format("{0} = {1}({0}, {2})", name, function, classes);
}

}  // namespace

bool adopt_arguments(const Tree& task, const std::string& entry_point, syntax::Edits& edits) {
  const std::vector<Argument> arguments = adopted_arguments(task, entry_point);
  if (arguments.empty()) return false;
  const Node& constructor = *find_method(task, entry_point, "__init__");
  const Node& first = syntax::first_statement(constructor);
  const std::string margin = syntax::indentation(task, first);
  const std::string function = inductor::Namer(names_in(task)).take("with_kernels");
  for (const Argument& argument : arguments) {
    edits.insert(task.with_comments(first).begin,
                 margin + replace_all(exchange(argument, function), "\n", "\n" + margin) + "\n");
  }
  if (std::ranges::all_of(arguments, [](const Argument& argument) { return argument.value->is(Kind::name); }))
    return false;
  edits.insert(task.with_comments(*constructor.parent()).begin, fmt::format(kDefinition, function));
  return true;
}

NameSet adopted_names(const Tree& task, const std::string& entry_point) {
  NameSet names;
  for (Argument& argument : adopted_arguments(task, entry_point)) names.merge(argument.reached);
  return names;
}

}  // namespace kettlecorn::writer
