#include "spec/task_file.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "spec/code_names.hpp"
#include "spec/statements.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

// The names that are called, or given as a base, anywhere but in their own `class` statements.
std::set<std::string_view> used_names(std::string_view source) {
  constexpr std::string_view kBetweenNames = " \t\n([{,=:";
  std::set<std::string_view> names;
  for (size_t start = 0, at = 0; at < source.size(); ++at) {
    const bool follows_use = source[at] == '(' || source.substr(at).starts_with("):");
    if (follows_use && !source.substr(0, start).ends_with("class ")) names.insert(source.substr(start, at - start));
    if (kBetweenNames.find(source[at]) != std::string_view::npos) start = at + 1;
  }
  return names;
}

// For each global name, the statements that bind it.
using Bindings = std::map<std::string, std::vector<const SourceStatement*>, std::less<>>;

Bindings bindings_of(const std::vector<SourceStatement>& statements) {
  Bindings bindings;
  for (const SourceStatement& statement : statements) {
    if (!statement.is_global) continue;
    for (const std::string& name : statement.bound_names()) bindings[name].push_back(&statement);
  }
  return bindings;
}

bool is_class(const SourceStatement& statement) {
  return statement.is_global && leading_name(statement.code) == "class";
}

std::string_view bases_of(std::string_view header) {
  return header.substr(std::min(header.find('('), header.size() - 1) + 1);
}

std::string_view first_base(std::string_view header) {
  const std::string_view bases = bases_of(header);
  return trim(bases.substr(0, bases.find_first_of(",)")));
}

// The name under which to take the file's `Model`; empty if it has none of its own.
std::string name_of_model(const std::vector<SourceStatement>& statements) {
  const Bindings bindings = bindings_of(statements);
  const auto model = bindings.find("Model");
  if (model == bindings.end()) return "";
  if (model->second.size() > 1) return "Model";
  const SourceStatement& binding = *model->second.front();
  const auto extends_it = [](const SourceStatement& one) { return is_class(one) && first_base(one.code) == "Model"; };
  if (leading_name(binding.code) == "from" && std::ranges::any_of(statements, extends_it)) return "";
  // After a plain `Model = Net`, `Net` is returned, since `build` rewrites the `class` statement of that name.
  const auto aliased = bindings.find(trim(std::string_view(binding.code).substr(binding.equals + 1)));
  const bool is_alias = binding.equals > 0 && binding.bound_names().size() == 1 && aliased != bindings.end() &&
                        aliased->second.size() == 1 && is_class(*aliased->second.front());
  return is_alias ? aliased->first : "Model";
}

// Whether `Model` is a function that the class which the file is named after calls.
bool is_model_a_helper(const std::vector<SourceStatement>& statements, std::string_view file_stem) {
  bool is_function = false;
  bool is_called = false;
  bool in_class = false;
  for (const SourceStatement& statement : statements) {
    if (statement.is_global) {
      const auto names = statement.bound_names();
      in_class = is_class(statement) && names.front() == file_stem;
      if (std::ranges::find(names, "Model") != names.end()) is_function = leading_name(statement.code) == "def";
    } else if (in_class && used_names(statement.code).contains("Model")) {
      is_called = true;
    }
  }
  return is_function && is_called;
}

}  // namespace

std::string guess_entry_point(std::string_view source, std::string_view file_stem) {
  const std::vector<SourceStatement> statements = split_statements(source);
  const size_t digits = file_stem.find_first_not_of("0123456789");
  if (digits > 0 && digits < file_stem.size() && file_stem[digits] == '_') file_stem.remove_prefix(digits + 1);
  std::string best = is_model_a_helper(statements, file_stem) ? "" : name_of_model(statements);
  if (!best.empty()) return best;
  const std::set<std::string_view> used = used_names(source);
  std::set<std::string, std::less<>> modules;
  std::array<bool, 3> best_rank{};
  for (const SourceStatement& statement : statements) {
    if (!is_class(statement)) continue;
    const std::string name = statement.bound_names().front();
    const std::string_view bases = bases_of(statement.code);
    if (name.ends_with("New") || bases.empty()) continue;
    const bool is_module =
        contains(bases, "nn.") || contains(bases, "Module") || modules.contains(first_base(statement.code));
    if (is_module) modules.insert(name);
    const std::array rank = {name == file_stem, is_module, !used.contains(name)};
    if (rank >= best_rank) std::tie(best, best_rank) = std::pair(name, rank);
  }
  return best;
}

bool looks_like_task(std::string_view source) {
  return defines(source, "get_inputs") && (defines(source, "solution") || !guess_entry_point(source).empty());
}

bool defines(std::string_view source, std::string_view name) {
  return contains(source, name) && bindings_of(split_statements(source)).contains(name);
}

}  // namespace kettlecorn
