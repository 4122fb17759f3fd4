#include "writer/layers.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "syntax/scopes.hpp"

namespace kettlecorn::writer {

using syntax::Field;
using syntax::Kind;
using syntax::Node;

std::string layer_text(const SourceEdits& edits, const Node& function) {
  if (!function.is(Kind::attribute, "forward")) return edits.text(function);
  const Node& owner = *function.child(Field::value);
  const Node* method = function.enclosing(Kind::function_def);
  const bool is_super = owner.is(Kind::call) && owner.child(Field::func)->is(Kind::name, "super");
  return is_super && method != nullptr && method->child(Field::args) != nullptr ? method->child(Field::args)->text()
                                                                                : edits.text(owner);
}

void add_own_forward(const syntax::Tree& task, const Node& definition, syntax::Edits& edits) {
  const std::vector<const Node*> bases = definition.children(Field::bases);
  const std::vector<const Node*> members = definition.children(Field::body);
  const auto is_forward = [](const Node& node) {
    return node.text() == "forward" && (node.is(Kind::function_def) || node.stores);
  };
  if (bases.size() != 1 || !starts_its_line(task, *members.front()) ||
      std::ranges::any_of(definition.walk(), is_forward))
    return;
  const std::string& base = bases[0]->text();
  const bool has_one_input = base == "Sequential" || base == "Linear" || base == "Embedding" ||
                             base.starts_with("Conv") || base.find("Norm") != std::string::npos;
  if (!has_one_input || !syntax::dotted_name(*bases[0]).ends_with("nn." + base)) return;
  edits.insert(task.with_comments(*members.back()).end,
               fmt::format("\n\n{0}def forward(self, input):\n{0}{0}return super().forward(input)",
                           syntax::indentation(task, *members.front())));
}

}  // namespace kettlecorn::writer
