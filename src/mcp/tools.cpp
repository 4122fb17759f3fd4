#include "mcp/tools.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <semaphore>

#include "llm/prompts.hpp"
#include "spec/reply.hpp"
#include "spec/split.hpp"
#include "util/error.hpp"
#include "util/text.hpp"

namespace kettlecorn::mcp {
namespace {

constexpr size_t kUsualPage = 100;

Json text_argument(const char* description) { return {{"type", "string"}, {"description", description}}; }

Json choice_argument(const char* description, const std::vector<std::string>& choices) {
  return {{"type", "string"}, {"description", description}, {"enum", choices}};
}

Json count_argument(const char* description, int least) {
  return {{"type", "integer"}, {"description", description}, {"minimum", least}};
}

class Tools {
 public:
  Tools(Judge& judge, std::vector<Task> tasks, int jobs) : judge_(judge), tasks_(std::move(tasks)), slots_(jobs) {}

  ToolResult list_tasks(const Json& arguments) const {
    const std::string part = to_lower(text_at(arguments, "query"));
    const auto offset = arguments.value("offset", size_t{0});
    const auto limit = arguments.value("limit", kUsualPage);
    std::vector<std::string> ids;
    size_t total = 0;
    for (const Task& task : tasks_) {
      if (!contains(to_lower(task.name), part) && !contains(to_lower(task.entry_point()), part)) continue;
      if (total++ >= offset && ids.size() < limit) ids.push_back(task.name);
    }
    return {fmt::format("{} of {} tasks:\n{}", ids.size(), total, join(ids, "\n")),
            {{"task_ids", ids}, {"total", total}}};
  }

  ToolResult get_task(const Json& arguments) const {
    const Task& task = find(text_at(arguments, "task_id"));
    JudgeOptions options = judge_.options();
    options.rules = rules_in(arguments);
    const std::string prompt =
        llm::task_prompt(task, *find_language(text_at(arguments, "language"), &kTriton), options);
    return {prompt, {{"task_id", task.name}, {"task", shown_to_model(task.source())}, {"prompt", prompt}}};
  }

  ToolResult judge(const Json& arguments, const std::stop_token& stop) {
    if (arguments.contains("task_id") == arguments.contains("task")) throw UserError("give either `task_id` or `task`");
    const Task task = arguments.contains("task")
                          ? Task({"task"}, text_at(arguments, "task"), text_at(arguments, "entry_point"))
                          : find(text_at(arguments, "task_id"));
    const Candidate candidate = {"answer", extract_code(text_at(arguments, "code"))};
    slots_.acquire();
    const std::shared_ptr<void> release(nullptr, [this](void*) { slots_.release(); });
    Verdict verdict = judge_.judge(
        task, candidate, {.rules = rules_in(arguments), .stop = stop, .profile = arguments.value("profile", false)});
    if (verdict.status == Status::InternalError)
      throw InternalError("a fault in Kettlecorn left it unjudged: " + verdict.message);
    if (verdict.timing) verdict.timing->candidate_samples_ms.clear();
    const Json data = verdict_to_json(verdict);
    return {dump_json(data), data};
  }

 private:
  const Task& find(const std::string& id) const {
    const auto found = std::ranges::find(tasks_, id, &Task::name);
    if (found == tasks_.end())
      throw UserError(fmt::format("there is no task {}; list_tasks gives the ids", shorten(id, 200)));
    return *found;
  }

  Rules rules_in(const Json& arguments) const {
    return kRules.find(text_at(arguments, "rules")).value_or(judge_.options().rules);
  }

  Judge& judge_;
  std::vector<Task> tasks_;
  std::counting_semaphore<> slots_;
};

}  // namespace

std::vector<Tool> judge_tools(Judge& judge, std::vector<Task> tasks, int jobs) {
  const auto tools = std::make_shared<Tools>(judge, std::move(tasks), jobs);
  const Json id = text_argument("As list_tasks gives it");
  const Json rules =
      choice_argument("How much may stay in PyTorch: anything, some of the work, or no arithmetic", kRules.all());
  return {{"list_tasks",
           "Lists the ids of the PyTorch tasks that GPU kernels can be written for.",
           {{"query", text_argument("Part of an id or a class's name, in any case")},
            {"offset", count_argument("How many to skip", 0)},
            {"limit", count_argument("How many to give; 100 by default", 1)}},
           {},
           [tools](const Json& arguments, const std::stop_token&) { return tools->list_tasks(arguments); }},
          {"get_task",
           "Gives a task's code, the rules that an answer must keep, and a worked example.",
           {{"task_id", id}, {"language", choice_argument("Of the example", language_names())}, {"rules", rules}},
           {"task_id"},
           [tools](const Json& arguments, const std::stop_token&) { return tools->get_task(arguments); }},
          {"judge",
           "Runs an answer against its PyTorch task in a sandbox. The verdict's `status` is `correct`, or its "
           "`message` says what is wrong and on which line. With a GPU, a correct answer also gets a `speedup`.",
           {{"code", text_argument("One whole Python file that defines ModelNew, or the task's function")},
            {"task_id", id},
            {"task", text_argument("In the place of task_id: a Python file with get_inputs(), and a function or else "
                                   "Model and get_init_inputs()")},
            {"entry_point", text_argument("The class or function in `task`, if it cannot be guessed")},
            {"rules", rules},
            {"profile", {{"type", "boolean"}, {"description", "Say what limits each kernel of a correct answer"}}}},
           {"code"},
           [tools](const Json& arguments, const std::stop_token& stop) { return tools->judge(arguments, stop); }}};
}

}  // namespace kettlecorn::mcp
