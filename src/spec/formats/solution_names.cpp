#include "spec/formats/solution_names.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "spec/task_folder.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr std::array<std::string_view, 3> kBackends = {"cuda", "triton", "parallelkittens"};

struct Name {
  std::optional<int64_t> problem;
  std::vector<std::string> words;

  auto operator<=>(const Name&) const = default;
};

Name parse_name(const std::string& stem) {
  Name name{problem_number(stem)};
  for (const std::string_view word : split(stem, '_')) name.words.push_back(to_lower(word));
  if (name.problem) name.words.erase(name.words.begin());
  if (!name.words.empty() && std::ranges::count(kBackends, name.words.back()) > 0) name.words.pop_back();
  return name;
}

Name with_sorted_words(Name name) {
  std::ranges::sort(name.words);
  return name;
}

bool is_renamed(const Name& file, const Name& task) {
  const auto is_shared = [&](const std::string& word) { return std::ranges::count(task.words, word) > 0; };
  return 2 * std::ranges::count_if(file.words, is_shared) >= std::ssize(file.words);
}

}  // namespace

std::vector<std::optional<size_t>> match_solutions(const std::vector<std::string>& files,
                                                   const std::vector<Task>& tasks) {
  std::map<size_t, Name> open;
  std::map<Name, size_t> by_number_and_words;
  std::map<std::vector<std::string>, size_t> by_name;
  for (size_t i = 0; i < tasks.size(); ++i) {
    if (!tasks[i].is_multi_rank()) continue;
    open[i] = {tasks[i].problem, parse_name(std::filesystem::path(tasks[i].name).filename()).words};
    by_number_and_words.emplace(with_sorted_words(open[i]), i);
    if (!open[i].words.empty()) by_name.emplace(open[i].words, i);
  }
  std::vector<Name> names;
  std::vector<std::optional<size_t>> matches(files.size());
  for (size_t i = 0; i < files.size(); ++i) {
    const Name& name = names.emplace_back(parse_name(std::filesystem::path(files[i]).stem()));
    if (const auto exact = by_number_and_words.find(with_sorted_words(name)); exact != by_number_and_words.end()) {
      matches[i] = exact->second;
    } else if (const auto named = by_name.find(name.words); named != by_name.end()) {
      matches[i] = named->second;
    }
    if (matches[i]) open.erase(*matches[i]);
  }
  std::map<std::optional<int64_t>, std::vector<size_t>> open_by_number;
  for (const auto& [task, name] : open) open_by_number[name.problem].push_back(task);
  for (size_t i = 0; i < files.size(); ++i) {
    for (const size_t task : open_by_number[names[i].problem]) {
      if (!matches[i] && is_renamed(names[i], open[task])) matches[i] = task;
    }
  }
  return matches;
}

}  // namespace kettlecorn
