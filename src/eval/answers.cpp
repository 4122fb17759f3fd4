#include "eval/answers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "eval/reply_field.hpp"
#include "eval/traces.hpp"
#include "llm/trajectory.hpp"
#include "spec/definition.hpp"
#include "spec/fields.hpp"
#include "spec/formats/solution_names.hpp"
#include "spec/imported_files.hpp"
#include "spec/python_file.hpp"
#include "spec/reply.hpp"
#include "spec/solution.hpp"
#include "store/row_ids.hpp"
#include "util/error.hpp"
#include "util/file_format.hpp"
#include "util/files.hpp"
#include "util/json.hpp"
#include "util/records.hpp"
#include "util/text.hpp"
#include "util/text_file.hpp"

namespace kettlecorn {
namespace {

class TaskIndex {
 public:
  explicit TaskIndex(const std::vector<Task>& tasks) {
    for (size_t i = 0; i < tasks.size(); ++i) {
      const std::string& id = tasks[i].name;
      levels_.insert(tasks[i].level);
      by_number_[{tasks[i].level, tasks[i].problem}] = i;
      by_name_[id] = i;
      const std::string stem = id.substr(id.rfind('/') + 1);
      by_stem_.emplace(stem, i);
      if (const TaskDefinition* defined = tasks[i].definition(); defined != nullptr && defined->name != stem)
        by_stem_.emplace(defined->name, i);
      const std::string suffix = "_" + tasks[i].entry_point();
      if (id.ends_with(suffix)) by_uuid_[id.substr(0, id.size() - suffix.size())] = i;
    }
  }

  // A set without levels answers to any level.
  std::optional<size_t> find(std::optional<int64_t> level, int64_t problem) const {
    if (!level && levels_.size() > 1) throw UserError(R"(the set has several levels, so "level" is needed)");
    if (!level || levels_ == std::set<int64_t>{0}) level = *levels_.begin();
    const auto found = by_number_.find({*level, problem});
    return found == by_number_.end() ? std::nullopt : std::optional(found->second);
  }

  // An id; or its last part, or a definition's name, where only one task has that.
  std::optional<size_t> find(std::string name) const {
    if (name.ends_with(".py")) name.resize(name.size() - 3);
    if (const auto found = by_name_.find(name); found != by_name_.end()) return found->second;
    return by_stem_.count(name) == 1 ? std::optional(by_stem_.find(name)->second) : std::nullopt;
  }

  // A row's uuid, where those are text.
  std::optional<size_t> find_uuid(const std::string& uuid) const {
    const auto found = by_uuid_.find(uuid);
    return found == by_uuid_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  std::set<int64_t> levels_;
  std::map<std::string, size_t> by_uuid_;
  std::map<std::pair<int64_t, int64_t>, size_t> by_number_;
  std::map<std::string, size_t> by_name_;
  std::multimap<std::string, size_t> by_stem_;
};

std::optional<int64_t> number_field(const Json& record, const std::string& key) {
  const auto found = record.find(key);
  if (found == record.end() || found->is_null()) return std::nullopt;
  if (const auto number = whole_number(*found, key)) return number;
  throw UserError(fmt::format(R"("{}" is {}, not a whole number)", key, shorten(dump_json(*found), 60)));
}

std::optional<size_t> find_task(const Json& record, const TaskIndex& index) {
  const auto by_name = [&](const char* key) {
    return record.contains(key) && record.at(key).is_string()
               ? index.find(std::string(trim(record.at(key).get_ref<const std::string&>())))
               : std::nullopt;
  };
  for (const char* key : {"task_id", "id"}) {
    if (const auto task = by_name(key)) return task;
  }
  if (const Json uuid = record.value("uuid", Json()); uuid.is_string() && !record.contains("problem_id")) {
    if (const auto task = index.find_uuid(uuid); task || !whole_number(uuid)) return task;
  }
  const Json task_id = record.value("task_id", Json());
  const bool numbered = task_id.is_number() || whole_number(task_id);
  for (const char* key : {"problem_id", numbered ? "task_id" : "problem_id", "uuid"}) {
    if (const auto problem = number_field(record, key)) return index.find(number_field(record, "level"), *problem);
  }
  for (const char* key : {"task", "definition", "name"}) {
    if (const auto task = by_name(key)) return task;
  }
  for (const char* key : {"task_id", "id"}) {
    const Json id = record.value(key, Json());
    if (const auto task = id.is_string() ? index.find_uuid(id) : std::nullopt) return task;
  }
  for (const char* key : {"task_id", "id", "task", "definition", "name"}) {
    if (record.contains(key)) return std::nullopt;
  }
  throw UserError(R"(it names no task: give "task_id", "level" and "problem_id", or "uuid")");
}

const Json& reply_field(const Json& record, const std::string& field) {
  if (record.contains(field)) return record.at(field);
  const Json::json_pointer path("/" + replace_all(replace_all(field, "~", "~0"), ".", "/"));
  if (record.contains(path)) return record.at(path);
  std::vector<std::string> keys;
  for (const auto& item : record.items()) keys.push_back(item.key());
  throw UserError(fmt::format(R"(there is no field "{}"; it has {})", field, shorten(one_line(join(keys, ", ")), 200)));
}

constexpr const char* kNoKernel = "there is no kernel to judge: ";

// Samples without code count as unsolved: leaving them out would flatter a model that runs out of tokens on the hard
// tasks.
void add_unanswered(const fs::path& folder, const TaskIndex& index, Answers& answers) {
  for (const llm::SampleName& name : llm::list_trajectories(folder)) {
    const auto task = index.find(name.level, name.problem);
    if (!task || fs::exists(folder / name.kernel_file())) continue;
    const llm::Turn turn = llm::read_trajectory(folder, name).chosen();
    if (!turn.code.empty()) continue;
    const Verdict verdict = {.candidate = name.trajectory_file(),
                             .status = Status::CompileError,
                             .reason = std::string(turn.outcome()),
                             .message = kNoKernel + turn.shortfall()};
    answers.matched.push_back({.task = *task, .sample = name.sample, .name = verdict.candidate, .unanswered = verdict});
  }
}

// Its sample number follows those of the task's other answers.
void add_next_sample(Answer answer, Answers& answers) {
  for (const Answer& other : answers.matched) {
    if (other.task == answer.task) answer.sample = std::max(answer.sample, other.sample + 1);
  }
  answers.matched.push_back(std::move(answer));
}

// A solution answers the definition that it names. Of several with that name, it answers the one in its folder.
void add_json_solution(const fs::path& file, const std::string& name, const std::vector<Task>& tasks,
                       Answers& answers) {
  std::string definition;
  try {
    const std::string text = read_text_file(file);
    if (!is_solution(text)) return;
    definition = required_text(parse_object(text), "definition");
  } catch (const UserError& error) {
    return fmt::print(stderr, "kettlecorn: skipped {}: {}\n", one_line(name), one_line(error.what()));
  }
  std::vector<size_t> named;
  for (size_t i = 0; i < tasks.size(); ++i) {
    if (tasks[i].definition() != nullptr && tasks[i].definition()->name == definition) named.push_back(i);
  }
  const std::string folder = fs::absolute(file).lexically_normal().parent_path();
  if (named.size() > 1) std::erase_if(named, [&](size_t i) { return !folder.ends_with("/" + tasks[i].name); });
  if (named.size() != 1) return answers.unmatched.push_back(name);
  add_next_sample({.task = named.front(), .name = name, .file = file}, answers);
}

void add_json_solutions(const fs::path& folder, const std::vector<Task>& tasks, Answers& answers) {
  if (std::ranges::none_of(tasks, &Task::definition)) return;
  for (const fs::path& file : find_files(folder, ".json")) {
    const bool is_ours = *file.begin() == kTraceFolder || file.filename().string().starts_with("eval_");
    if (!is_ours && read_start(folder / file, 1) != "[") add_json_solution(folder / file, file, tasks, answers);
  }
}

// Files named as in ParallelKernelBench's solution folders.
void add_solutions(const fs::path& folder, std::vector<std::string> files, const std::vector<Task>& tasks,
                   Answers& answers) {
  std::ranges::sort(files);
  const std::vector<std::optional<size_t>> matches = match_solutions(files, tasks);
  if (std::ranges::none_of(matches, &std::optional<size_t>::has_value)) {
    answers.misnamed.insert(answers.misnamed.end(), files.begin(), files.end());
    return;
  }
  for (size_t i = 0; i < files.size(); ++i) {
    if (const auto task = matches[i]) {
      add_next_sample({*task, 0, files[i], folder / files[i]}, answers);
    } else {
      answers.unmatched.push_back(files[i]);
    }
  }
}

Answers sorted(Answers answers) {
  const auto key = [](const Answer& answer) { return std::pair(answer.task, answer.sample); };
  std::ranges::stable_sort(answers.matched, {}, key);
  if (const auto twin = std::ranges::adjacent_find(answers.matched, {}, key); twin != answers.matched.end()) {
    throw UserError(
        fmt::format("{} and {} are both sample {} of one task", twin->name, (twin + 1)->name, twin->sample));
  }
  std::ranges::sort(answers.unmatched);
  std::ranges::sort(answers.misnamed);
  return answers;
}

// One sample must not pass by importing another. A multi-rank answer may have any name, so its text decides.
bool is_an_answer(const fs::path& file) {
  return llm::parse_kernel_file(file.filename().string()) || TaskOutline(read_python_file(file)).has_solution;
}

}  // namespace

bool is_unanswered(const Verdict& verdict) {
  return verdict.reason == kUnreadable || verdict.reason == llm::kNoCode || llm::kFinishes.find(verdict.reason);
}

Candidate Answer::candidate() const {
  return is_solution(code) && !unanswered ? parse_solution(name, code) : Candidate(name, code, modules);
}

void read_code(Answer& answer) {
  const bool is_file = !answer.file.empty();
  try {
    if (is_file) answer.code = read_python_file(answer.file);
    if (is_solution(answer.code)) {
      parse_solution(answer.name, answer.code);
    } else if (is_file) {
      answer.modules = read_imported_files(answer.file, answer.code, is_an_answer);
    }
  } catch (const UserError& error) {
    answer.unanswered = {
        .candidate = answer.name,
        .status = Status::CompileError,
        .reason = kUnreadable,
        .message = kNoKernel + (is_file ? replace_all(error.what(), answer.file.string(), answer.name) : error.what())};
  }
}

Answers read_answer_folder(const fs::path& folder, const std::vector<Task>& tasks) {
  const TaskIndex index(tasks);
  Answers answers;
  std::vector<std::string> others;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename().string();
    const auto parsed = llm::parse_kernel_file(name);
    if (!parsed && to_lower(name).ends_with(".py") && !name.starts_with('.')) others.push_back(name);
    if (!parsed && to_lower(name).ends_with(".py.txt")) answers.misnamed.push_back(name);
    if (!parsed) continue;
    if (const auto task = index.find(parsed->level, parsed->problem)) {
      answers.matched.push_back({*task, parsed->sample, name, entry.path()});
    } else {
      answers.unmatched.push_back(name);
    }
  }
  if (error) throw UserError(fmt::format("cannot read {}: {}", folder.string(), error.message()));
  add_unanswered(folder, index, answers);
  add_solutions(folder, std::move(others), tasks, answers);
  add_json_solutions(folder, tasks, answers);
  if (answers.matched.empty() && answers.unmatched.empty()) {
    throw UserError(folder.string() +
                    " has no file named level_<L>_problem_<P>_sample_<S>_kernel.py or after a multi-rank task, no "
                    "solution's JSON, and --answers is not given");
  }
  return sorted(std::move(answers));
}

Answers read_answer_file(const fs::path& file, std::string field, const std::vector<Task>& tasks) {
  const TaskIndex index(tasks);
  Answers answers;
  if (file.extension() == ".json" && field.empty() && is_plain_file(file) && fs::file_size(file) <= kMaxTextFileBytes) {
    add_json_solution(file, file.filename(), tasks, answers);
    if (!answers.matched.empty() || !answers.unmatched.empty()) return answers;
  }
  if (field.empty()) {
    field = find_reply_field(file);
    if (!field.empty()) fmt::print(stderr, "kettlecorn: the replies are taken from --field {}\n", one_line(field));
  }
  std::map<size_t, int64_t> next_sample;
  for_each_record(file, [&](const Json& record, size_t line) {
    const std::string name = fmt::format("{}:{}", file.filename().string(), line);
    const Json& value = reply_field(record, field);
    const auto task = find_task(record, index);
    if (!task) return answers.unmatched.push_back(name);
    int64_t& next = next_sample[*task];
    next = number_field(record, "sample_id").value_or(next);
    for (const Json& reply : value.is_array() ? value : Json::array({value})) {
      // A server that gave no content gave a failed answer.
      if (!reply.is_string() && !reply.is_null())
        throw UserError(fmt::format(R"("{}" is not text, or a list of texts)", field));
      const std::string code = reply.is_null() ? "" : extract_code(reply.get_ref<const std::string&>());
      answers.matched.push_back({*task, next++, name, {}, code});
    }
  });
  if (answers.matched.empty() && answers.unmatched.empty()) throw UserError(file.string() + " holds no answer");
  return sorted(std::move(answers));
}

}  // namespace kettlecorn
