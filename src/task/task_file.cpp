#include "task/task_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "task/parallel_bench.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/hash.hpp"
#include "util/text.hpp"
#include "util/text_file.hpp"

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

}  // namespace

std::string guess_entry_point(std::string_view source, std::string_view file_stem) {
  const size_t digits = file_stem.find_first_not_of("0123456789");
  if (digits > 0 && digits < file_stem.size() && file_stem[digits] == '_') file_stem.remove_prefix(digits + 1);
  const std::set<std::string_view> used = used_names(source);
  std::set<std::string_view> modules;
  std::string_view best;
  std::array<bool, 4> best_rank{};
  for (std::string_view line : split_lines(source)) {
    if (!line.starts_with("class ")) continue;
    line = line.substr(6);
    const std::string_view name = trim(line.substr(0, line.find_first_of("(:[")));
    if (name.ends_with("New") || !contains(line, "(")) continue;
    const std::string_view bases = line.substr(line.find('(') + 1);
    const bool is_module = contains(bases, "nn.") || contains(bases, "Module") ||
                           modules.contains(trim(bases.substr(0, bases.find_first_of(",)"))));
    if (is_module) modules.insert(name);
    const std::array rank = {name == "Model", name == file_stem, is_module, !used.contains(name)};
    if (rank >= best_rank) std::tie(best, best_rank) = std::pair(name, rank);
  }
  return std::string(best);
}

bool looks_like_task(std::string_view source) {
  return defines(source, "get_inputs") && (defines(source, "solution") || !guess_entry_point(source).empty());
}

bool defines(std::string_view source, std::string_view name) {
  return std::ranges::any_of(split_lines(source), [&](std::string_view line) {
    if (line.starts_with("def ")) line = trim(line.substr(4));
    return line.starts_with(name) && line.substr(name.size(), 1).find_first_of("(=:,[ \t") == 0;
  });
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

std::string read_python_file(const fs::path& file) { return read_text_file(file); }

}  // namespace kettlecorn
