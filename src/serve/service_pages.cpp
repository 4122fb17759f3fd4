#include <fmt/core.h>

#include <algorithm>

#include "serve/call.hpp"
#include "serve/protocol.hpp"
#include "util/version.hpp"

namespace kettlecorn::env {
namespace {

constexpr const char* kDescription = "Write GPU kernels that compute what a PyTorch module does, faster.";
// Of OpenEnv's HTTP interface, not of Kettlecorn.
constexpr const char* kInterfaceVersion = "1.0.0";

Json describe(const Problem& problem) {
  return {{"task_id", problem.task.name}, {"split", kSplits.of(problem.split)}, {"level", problem.task.level}};
}

const std::vector<std::shared_ptr<Problem>>& tasks_in_split(const TaskPool& task_pool, const Json& data) {
  return task_pool.in(read_split(data).value_or(Split::All));
}

Json body_schema(const std::string& path) {
  const Json text = {{"type", "string"}};
  const Json integer = {{"type", "integer"}};
  const Json number = {{"type", "number"}};
  const Json action = schemas()["action"];
  const Json bodies = {
      {"/reset",
       {{"seed", integer},
        {"task_id", text},
        {"split", text},
        {"language", text},
        {"episode_id", text},
        {"max_turns", integer}}},
      {"/step", {{"action", action}, {"episode_id", text}, {"request_id", text}, {"timeout_s", number}}},
      {"/close", {{"episode_id", text}}},
      {"/judge", {{"code", text}, {"task_id", text}, {"task", text}, {"entry_point", text}, {"timeout_s", number}}}};
  return {{"type", "object"}, {"properties", bodies.value(path, Json::object())}};
}

}  // namespace

const std::vector<Service::Route>& Service::routes() {
  static const std::string ours = fmt::format("/{}/", kEnvironmentName);
  static const std::vector<Route> table = {
      {"GET", "/ws", "A WebSocket that plays one episode at a time", nullptr},
      {"POST", "/reset", "Begin an episode", &Service::reset},
      {"POST", "/step", "Judge an answer", &Service::step},
      {"GET", "/state", "The state of the episode that ?episode_id= names", &Service::state},
      {"POST", "/close", "Forget an episode", &Service::close},
      {"POST", "/judge", "Judge an answer outside any episode", &Service::judge},
      {"GET", "/health", "Whether the server takes work", nullptr},
      {"GET", "/metrics", "Metrics for Prometheus", nullptr},
      {"GET", "/", "The same as /metadata", &Service::metadata},
      {"GET", "/metadata", "The environment's name and description", &Service::metadata},
      {"GET", "/schema", "JSON schemas of the action, the observation and the state", &Service::schema},
      {"GET", "/openapi.json", "This description", &Service::openapi},
      {"POST", "/mcp", "JSON-RPC, with no tools", nullptr},
      {"GET", "/list_environments", "The name that the task routes take", &Service::list_environments},
      {"GET", ours + "splits", "The splits", &Service::splits},
      {"POST", ours + "tasks", "A split's tasks", &Service::tasks},
      {"POST", ours + "task_range", "A split's tasks from `start` to before `stop`", &Service::tasks},
      {"POST", ours + "num_tasks", "How many tasks a split has", &Service::task_count},
      {"POST", ours + "task", "A split's task at `index`", &Service::task},
  };
  return table;
}

void Service::metadata(const Call& call, const Json& /*data*/) {
  call.send("", {{"name", kEnvironmentName}, {"description", kDescription}, {"version", version()}});
}

void Service::schema(const Call& call, const Json& /*data*/) { call.send("", schemas()); }

void Service::openapi(const Call& call, const Json& /*data*/) {
  Json paths;
  for (const Route& route : routes()) {
    Json& operation = paths[route.path][route.method == "GET" ? "get" : "post"];
    operation["summary"] = route.summary;
    operation["responses"]["200"]["description"] = "Done";
    operation["responses"]["default"]["description"] = "An error, with message, code, reason and retry_after";
    if (route.method == "POST")
      operation["requestBody"]["content"]["application/json"]["schema"] = body_schema(route.path);
  }
  const Json info = {{"title", "Kettlecorn"}, {"description", kDescription}, {"version", kInterfaceVersion}};
  call.send("", {{"openapi", "3.1.0"}, {"info", info}, {"paths", paths}});
}

void Service::list_environments(const Call& call, const Json& /*data*/) {
  call.send("", Json::array({kEnvironmentName}));
}

void Service::splits(const Call& call, const Json& /*data*/) {
  call.send("", Json::parse(R"([{"name": "train", "type": "train"}, {"name": "eval", "type": "validation"}])"));
}

void Service::tasks(const Call& call, const Json& data) {
  const auto& problems = tasks_in_split(environment_.task_pool(), data);
  const int64_t count = std::ssize(problems);
  const auto bound = [&](const char* name, int64_t otherwise) {
    const int64_t index = read_integer(data, name).value_or(otherwise);
    return std::clamp<int64_t>(index < 0 ? index + count : index, 0, count);
  };
  Json list = Json::array();
  for (int64_t i = bound("start", 0), stop = bound("stop", count); i < stop; ++i)
    list.push_back(describe(*problems[i]));
  call.send("", {{"tasks", list}, {"env_name", kEnvironmentName}});
}

void Service::task_count(const Call& call, const Json& data) {
  call.send("", {{"num_tasks", tasks_in_split(environment_.task_pool(), data).size()}});
}

void Service::task(const Call& call, const Json& data) {
  const auto& problems = tasks_in_split(environment_.task_pool(), data);
  const int64_t index = read_integer(data, "index").value_or(-1);
  if (index < 0 || index >= std::ssize(problems)) {
    throw Refusal{ErrorKind::Invalid, fmt::format("`index` must be at least 0 and below {}", problems.size())};
  }
  call.send("", {{"task", describe(*problems[index])}});
}

}  // namespace kettlecorn::env
