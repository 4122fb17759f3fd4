#include "spec/init_arguments.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "spec/code_names.hpp"
#include "syntax/scopes.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;
using Nodes = std::vector<const Node*>;
using Keywords = std::vector<std::pair<std::string, const Node*>>;

bool is_sequence(const Node& node) { return node.is(Kind::list) || node.is(Kind::tuple); }

const Node* returned_value(const syntax::Tree& task) {
  const Node* function = syntax::find_definition(task.root(), "get_init_inputs");
  if (function == nullptr) return nullptr;
  const Node& last = *function->children(Field::body).back();
  const bool is_only =
      last.is(Kind::return_stmt) && std::ranges::count(function->walk(), Kind::return_stmt, &Node::kind) == 1;
  return is_only ? last.child(Field::value) : nullptr;
}

std::optional<Keywords> read_keywords(const Node& dict) {
  const Nodes keys = dict.children(Field::keys);
  const Nodes values = dict.children(Field::values);
  if (keys.size() != values.size()) return std::nullopt;
  Keywords keywords;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!keys[i]->is(Kind::string) || !std::ranges::all_of(keys[i]->text(), is_name_char)) return std::nullopt;
    keywords.emplace_back(keys[i]->text(), values[i]);
  }
  return keywords;
}

// A default that means the same wherever it is written.
bool is_literal(const Node& value) {
  return std::ranges::none_of(value.walk(), [](const Node& node) { return node.is(Kind::name); });
}

// The arguments in the order of the class's own constructor, with its defaults in the gaps.
std::optional<Nodes> by_position(const Node* model, Nodes arguments, const Keywords& listed) {
  if (listed.empty()) return arguments;
  std::multimap<std::string, const Node*> keywords(listed.begin(), listed.end());
  const Node* constructor = model == nullptr ? nullptr : syntax::find_definition(*model, "__init__");
  if (constructor == nullptr || constructor->child(Field::decorator_list) != nullptr) return std::nullopt;
  const Nodes parameters = constructor->children(Field::args);
  while (!keywords.empty() && arguments.size() + 1 < parameters.size()) {
    const Node& parameter = *parameters[arguments.size() + 1];
    const Node* fallback = parameter.child(Field::default_value);
    if (const auto given = keywords.find(parameter.text()); given != keywords.end()) {
      arguments.push_back(given->second);
      keywords.erase(given);
    } else if (fallback != nullptr && is_literal(*fallback)) {
      arguments.push_back(fallback);
    } else {
      break;
    }
  }
  return keywords.empty() ? std::optional(arguments) : std::nullopt;
}

std::string adapter_text(size_t positional, const Keywords& keywords) {
  std::vector<std::string> parameters;
  for (size_t i = 1; i <= positional; ++i) parameters.push_back(fmt::format("argument_{}", i));
  std::vector<std::string> passed = parameters;
  for (const auto& [name, value] : keywords) {
    parameters.push_back(name);
    passed.push_back(name + "=" + name);
  }
  return fmt::format("    def __init__(self, {}):\n        super().__init__({})\n", join(parameters, ", "),
                     join(passed, ", "));
}

}  // namespace

std::optional<FlatArguments> flatten_init_arguments(const syntax::Tree& task, const std::string& entry_point) {
  const Node* value = returned_value(task);
  const Nodes pair = value != nullptr && is_sequence(*value) ? value->children(Field::elts) : Nodes();
  if (pair.size() != 2 || !is_sequence(*pair[0]) || !pair[1]->is(Kind::dict)) return std::nullopt;
  Nodes arguments = pair[0]->children(Field::elts);
  const auto keywords = read_keywords(*pair[1]);
  if (!keywords || std::ranges::count(arguments, Kind::starred, &Node::kind) > 0) return std::nullopt;
  // These names may be renamed, and that edit would not reach the text that replaces this value.
  const syntax::NameSet read = syntax::free_names(*value);
  if (read.contains(entry_point) || read.contains("Model")) return std::nullopt;

  FlatArguments flat = {.span = value->span};
  if (const auto ordered = by_position(syntax::find_definition(task.root(), entry_point), arguments, *keywords)) {
    arguments = *ordered;
  } else {
    flat.adapter = adapter_text(arguments.size(), *keywords);
    for (const auto& [name, argument] : *keywords) arguments.push_back(argument);
  }
  // Such a list would be read as `[args, kwargs]` again.
  if (arguments.size() == 2 && is_sequence(*arguments[0]) && arguments[1]->is(Kind::dict)) return std::nullopt;
  std::vector<std::string> texts;
  for (const Node* argument : arguments) texts.emplace_back(task.source(*argument));
  flat.text = "[" + join(texts, ", ") + "]";
  return flat;
}

}  // namespace kettlecorn
