#include "inductor/candidate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "inductor/adapt.hpp"
#include "inductor/call.hpp"
#include "inductor/forward.hpp"
#include "inductor/model_class.hpp"
#include "syntax/edits.hpp"
#include "util/text.hpp"

namespace kettlecorn::inductor {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;

void refuse_internals(const syntax::Tree& model) {
  for (const Node& node : model.root().walk()) {
    std::string name = node.is(Kind::attribute) ? syntax::dotted_name(node) : "";
    if (node.is(Kind::alias))
      name = node.parent()->is(Kind::import_from) ? node.parent()->text() + "." + node.text() : node.text();
    if (name.starts_with("torch._") && !name.starts_with("torch.__")) {
      throw CannotEmitClass(fmt::format("the constructor needs `{}`, which is private to torch", name));
    }
  }
}

// In the usual groups and order. Star imports come first, so that they hide nothing.
std::string imports_text(const std::set<std::string>& imports, const syntax::NameSet& standard_modules) {
  std::map<int, std::map<std::tuple<bool, bool, std::string>, std::string>> groups;
  for (const std::string& line : imports) {
    const std::string_view module = split(split(line, ' ').at(1), '.').front();
    const int group = module == "__future__" ? 0 : standard_modules.contains(module) ? 1 : 2;
    groups[group][{!line.ends_with('*'), line.starts_with("from"), line}] = line;
  }
  std::vector<std::string> blocks;
  for (const auto& [group, lines] : groups) {
    std::string& block = blocks.emplace_back();
    for (const auto& [order, line] : lines) block += line + '\n';
  }
  return join(blocks, "\n");
}

}  // namespace

std::string write_candidate(const syntax::Tree& original, const Trace& trace, const syntax::Tree& inductor_module,
                            const syntax::Tree& helper_library, const LaunchPicks& picks, Parser& parser) {
  const std::string adapted = adapted_source(original, trace);
  std::optional<syntax::Tree> changed;
  const syntax::Tree& task = adapted == original.source() ? original : changed.emplace(parser.parse_valid(adapted));
  const Forward forward(trace, task);
  const syntax::Tree model = parser.parse_valid(write_model_class(task, trace, forward, parser));
  refuse_internals(model);

  syntax::NameSet bound;
  syntax::NameSet read;
  std::set<std::string> imports;
  std::uint32_t code_begin = 0;
  bool leading = true;
  for (const Node* statement : model.statements()) {
    const syntax::NameSet names = syntax::bound_names(*statement);
    // An import that replaces another's name must stay after it.
    const auto replaces = [&](const std::string& name) { return bound.contains(name) && name != "torch"; };
    leading = leading && is_import(*statement) && std::ranges::none_of(names, replaces);
    if (leading) {
      imports.insert(syntax::import_text(*statement, statement->children(Field::names)));
      code_begin = model.with_comments(*statement).end;
    }
    bound.insert(names.begin(), names.end());
    read.merge(syntax::free_names(*statement));
  }

  syntax::NameSet taken = parser.vocabulary().builtins;
  for (const syntax::NameSet& names : {fixed_names(), bound, read}) taken.insert(names.begin(), names.end());
  Namer names(taken);
  CallCode code = write_call(inductor_module, trace, forward.arguments(), helper_library, picks, names, parser);
  imports.merge(code.imports);
  if (read.contains("collections")) imports.insert("import collections");
  if (read.contains("require_value")) code.definitions.emplace(code.definitions.end() - 1, require_value_definition());
  if (read.contains("require_mode")) code.definitions.emplace(code.definitions.end() - 1, require_mode_definition());
  code.definitions.push_back(fmt::format("{}\n", trim(std::string_view(model.source()).substr(code_begin))));
  return imports_text(imports, parser.vocabulary().standard_modules) + "\n\n" + join(code.definitions, "\n\n");
}

}  // namespace kettlecorn::inductor
