#include "writer/operator_table.hpp"

#include "util/embedded.hpp"
#include "util/text.hpp"

namespace kettlecorn::writer {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;
using ByName = std::map<std::string, const Node*>;

constexpr EmbeddedFile kFiles[] = {
#include "embedded_files.inc"
};

std::string key_of(std::string_view name) { return to_lower(replace_all(name, "_", "")); }

// An assignment gives a function other names.
ByName functions_of(const syntax::Tree& file) {
  ByName functions;
  for (const Node* statement : file.statements()) {
    if (statement->is(Kind::function_def)) functions[key_of(statement->text())] = statement;
    for (const Node* alias : statement->children(Field::targets)) {
      functions[key_of(alias->text())] = functions.at(key_of(statement->child(Field::value)->text()));
    }
  }
  return functions;
}

const Node* find(const ByName& functions, std::string_view name) {
  const auto found = functions.find(key_of(name));
  return found == functions.end() ? nullptr : found->second;
}

}  // namespace

OperatorTable::OperatorTable(Parser& parser)
    : formulas_(parser.parse_valid(embedded_text(kFiles, "formulas.py"))),
      gradients_(parser.parse_valid(embedded_text(kFiles, "gradients.py"))),
      expansions_(parser.parse_valid(embedded_text(kFiles, "expansions.py"))),
      formula_by_name_(functions_of(formulas_)),
      gradient_by_name_(functions_of(gradients_)),
      expansion_by_name_(functions_of(expansions_)) {}

const Node* OperatorTable::formula(std::string_view name) const { return find(formula_by_name_, name); }

const Node* OperatorTable::gradient(std::string_view name) const { return find(gradient_by_name_, name); }

const Node* OperatorTable::function_expansion(std::string_view name) const {
  const Node* function = find(expansion_by_name_, name);
  return function != nullptr && function->child(Field::args)->text() != "layer" ? function : nullptr;
}

const Node* OperatorTable::layer_expansion(std::string_view name) const {
  const Node* function = find(expansion_by_name_, std::string(name) + "_layer");
  return function != nullptr || function_expansion(name) != nullptr ? function : find(expansion_by_name_, name);
}

}  // namespace kettlecorn::writer
