#include "spec/task_file.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>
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
std::string name_of_model(const std::vector<SourceStatement>& statements, const Bindings& bindings) {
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

std::vector<std::string> classes_calling_model(const std::vector<SourceStatement>& statements) {
  std::vector<std::string> callers;
  std::string in_class;
  for (const SourceStatement& statement : statements) {
    if (statement.is_global) {
      in_class = is_class(statement) ? statement.bound_names().front() : "";
    } else if (!in_class.empty() && used_names(statement.code).contains("Model")) {
      callers.push_back(in_class);
    }
  }
  return callers;
}

// A function counts as used only by another of these, so that a test or a `main` does not hide it.
std::vector<TaskOutline::Function> functions_in(const std::vector<SourceStatement>& statements) {
  std::vector<TaskOutline::Function> functions;
  std::set<std::string, std::less<>> used;
  std::string inside;
  for (const SourceStatement& statement : statements) {
    if (!statement.is_global) {
      if (inside.empty()) continue;
      for (const std::string& name : read_names({statement.code}).read) {
        if (name != inside) used.insert(name);
      }
      continue;
    }
    const bool defines = leading_name(statement.code) == "def";
    inside = defines || is_class(statement) ? statement.bound_names().front() : "";
    if (inside == "main" || inside.starts_with("test_")) inside.clear();
    if (defines && !inside.empty() && inside != "get_inputs") functions.push_back({inside});
  }
  for (TaskOutline::Function& function : functions) function.is_used = used.contains(function.name);
  return functions;
}

std::string_view without_number(std::string_view file_stem) {
  const size_t digits = file_stem.find_first_not_of("0123456789");
  return digits > 0 && digits < file_stem.size() && file_stem[digits] == '_' ? file_stem.substr(digits + 1) : file_stem;
}

}  // namespace

TaskOutline::TaskOutline(std::string_view source) {
  const std::vector<SourceStatement> statements = split_statements(source);
  const Bindings bindings = bindings_of(statements);
  has_inputs = bindings.contains("get_inputs");
  has_init_inputs = bindings.contains("get_init_inputs");
  has_solution = bindings.contains("solution");
  has_workloads = bindings.contains("WORKLOADS");
  const std::string_view last_line = trim(source).substr(trim(source).rfind('\n') + 1);
  if (last_line.starts_with(kSplitComment)) split_id = last_line.substr(kSplitComment.size());

  model = name_of_model(statements, bindings);
  if (!model.empty() && leading_name(bindings.at("Model").back()->code) == "def")
    model_callers = classes_calling_model(statements);
  if (!model.empty() && model_callers.empty()) return;
  const std::set<std::string_view> used = used_names(source);
  if (has_inputs && !has_init_inputs) functions = functions_in(statements);
  std::set<std::string, std::less<>> modules;
  for (const SourceStatement& statement : statements) {
    if (!is_class(statement)) continue;
    const std::string name = statement.bound_names().front();
    const std::string_view bases = bases_of(statement.code);
    if (name.ends_with("New") || bases.empty()) continue;
    const bool is_module =
        contains(bases, "nn.") || contains(bases, "Module") || modules.contains(first_base(statement.code));
    if (is_module) modules.insert(name);
    classes.push_back({name, is_module, used.contains(name)});
  }
}

std::string TaskOutline::function(std::string_view file_stem) const {
  const auto is_spare_module = [](const Class& one) { return one.is_module && !one.is_used; };
  if (functions.empty() || !model.empty() || std::ranges::any_of(classes, is_spare_module)) return "";
  const auto rank = [&](const Function& one) {
    return std::array{one.name == without_number(file_stem), one.name == "run", !one.is_used,
                      !one.name.starts_with('_')};
  };
  const Function& best = *std::ranges::max_element(functions.rbegin(), functions.rend(), {}, rank);
  return rank(best)[0] || rank(best)[1] || !best.is_used ? best.name : "";
}

std::string TaskOutline::entry_point(std::string_view file_stem) const {
  file_stem = without_number(file_stem);
  // A function `Model` is only a helper if the class that the file is named after calls it.
  if (!model.empty() && std::ranges::count(model_callers, file_stem) == 0) return model;
  const auto rank = [&](const Class& one) { return std::array{one.name == file_stem, one.is_module, !one.is_used}; };
  return classes.empty() ? "" : std::ranges::max_element(classes.rbegin(), classes.rend(), {}, rank)->name;
}

}  // namespace kettlecorn
