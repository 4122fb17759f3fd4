#include "mine/options.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kettlecorn::mine {
namespace {

std::string destination(const Node& call) {
  if (const Node* dest = syntax::keyword_argument(call, "dest")) return dest->is(Kind::string) ? dest->text() : "";
  std::string name;
  for (const Node* flag : call.children(Field::args)) {
    if (flag->is(Kind::string) && (name.empty() || (flag->text().starts_with("--") && !name.starts_with("--")))) {
      name = flag->text();
    }
  }
  name.erase(0, name.find_first_not_of('-'));
  std::ranges::replace(name, '-', '_');
  return name.find_first_of(". ") == std::string::npos ? name : "";
}

std::string default_source(const Unit& unit, const Node& call, const Node* value) {
  if (value == nullptr) {
    const Node* action = syntax::keyword_argument(call, "action");
    if (action != nullptr && action->is(Kind::string, "store_true")) return "False";
    return action != nullptr && action->is(Kind::string, "store_false") ? "True" : "None";
  }
  if (!syntax::free_names(*value).empty()) return {};
  const Node* type = syntax::keyword_argument(call, "type");
  std::string source(unit.tree.source(*value));
  if (source.find('\n') != std::string::npos) source = "(" + source + ")";
  if (type == nullptr || !value->is(Kind::string) || type->is(Kind::name, "str")) return source;
  // argparse passes a default that is a string through the option's type.
  const bool is_number = type->is(Kind::name, "int") || type->is(Kind::name, "float");
  return is_number ? fmt::format("{}({})", type->text(), source) : "";
}

Option& entry_for(std::vector<Option>& options, const std::string& name) {
  const auto found = std::ranges::find(options, name, &Option::name);
  return found != options.end() ? *found : options.emplace_back(Option{name, nullptr, "None"});
}

}  // namespace

std::vector<Option> command_line_options(const Unit& unit) {
  std::vector<Option> options;
  for (const Node& call : unit.tree.root().walk()) {
    if (callee_name(call) == "add_argument") {
      const std::string name = destination(call);
      if (name.empty()) continue;
      Option& option = entry_for(options, name);
      const Node* value = syntax::keyword_argument(call, "default");
      if (option.source == "None") option = {name, value, default_source(unit, call, value)};
    } else if (callee_name(call) == "set_defaults") {
      for (const Node* keyword : call.children(Field::keywords)) {
        const Node* value = keyword->child(Field::value);
        if (keyword->text().empty()) continue;
        entry_for(options, keyword->text()) = {keyword->text(), value, default_source(unit, call, value)};
      }
    }
  }
  return options;
}

bool parses_command_line(const Node& call) {
  return (callee_name(call) == "parse_args" || callee_name(call) == "parse_known_args") &&
         call.child(Field::func)->is(Kind::attribute) && call.children().size() == 1;
}

bool binds_parsed_options(const Binding& binding) {
  const Node& statement = *binding.statement;
  if (!statement.is(Kind::assign) || !parses_command_line(*statement.child(Field::value))) return false;
  const Node* target = statement.child(Field::targets);
  return binding.node ==
         (callee_name(*statement.child(Field::value)) == "parse_args" ? target : target->child(Field::elts));
}

}  // namespace kettlecorn::mine
