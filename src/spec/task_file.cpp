#include "spec/task_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <set>

#include "spec/code_names.hpp"
#include "spec/parallel_bench.hpp"
#include "spec/statements.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/hash.hpp"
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
  // After a plain `Model = Net`, both names mean one class, and `build` needs the one in its definition.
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

bool is_multi_rank(std::string_view source) {
  return defines(source, "solution") && (!defines(source, "get_init_inputs") || guess_entry_point(source).empty());
}

std::string context_of(const Task& task) {
  if (!task.modules) return task.entry_point;
  std::string context = task.entry_point;
  for (const auto& [path, source] : *task.modules) context = hash_hex({context, path, source});
  return context;
}

Task read_task_file(const fs::path& file) {
  Task task{file.string(), read_python_file(file)};
  if (!is_multi_rank(task.source)) {
    task.entry_point = guess_entry_point(task.source, file.stem().string());
  } else if (const auto problem = problem_number(file.stem().string()); problem && !looks_like_task(task.source)) {
    if (auto modules = find_benchmark_modules(fs::absolute(file).parent_path())) {
      return benchmark_task(std::move(task.name), task.source, *problem, std::move(modules));
    }
  }
  return task;
}

std::vector<fs::path> find_python_files(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  fs::recursive_directory_iterator it(folder, fs::directory_options::skip_permission_denied, error);
  for (; !error && it != fs::recursive_directory_iterator(); it.increment(error)) {
    std::error_code ignored;
    if (it->path().filename().string().starts_with('.')) {
      it.disable_recursion_pending();
    } else if (it->path().extension() == ".py" && it->is_regular_file(ignored)) {
      files.push_back(it->path().lexically_relative(folder));
    }
  }
  if (error) throw UserError(fmt::format("cannot read {}: {}", folder.string(), error.message()));
  std::ranges::sort(files, [](const fs::path& a, const fs::path& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; });
  return files;
}

}  // namespace kettlecorn
