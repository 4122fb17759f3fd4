#include "mcp/server.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <iostream>
#include <list>

#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/loose_json.hpp"
#include "util/text.hpp"
#include "util/units.hpp"
#include "util/version.hpp"

namespace kettlecorn::mcp {
namespace {

// The newest first. They agree in all that is used here. 2025-03-26 alone demands batches.
constexpr std::array kVersions = {"2025-11-25", "2025-06-18", "2024-11-05"};
constexpr size_t kMostBytes = 8 << 20;
constexpr size_t kMostCalls = 64;
constexpr auto kProgressEvery = std::chrono::seconds(1);

enum class Code : int16_t { Parse = -32700, Request = -32600, Method = -32601, Parameters = -32602 };

// JSON Schema counts 2.0 as an integer, and some models write it so.
bool is_whole(const Json& value) {
  constexpr double kMostExact = 1e15;
  return value.is_number() && value <= kMostExact && std::trunc(value.get<double>()) == value.get<double>();
}

void check_arguments(const Tool& tool, const Json& arguments) {
  for (const std::string& name : tool.required) {
    if (!arguments.contains(name)) throw UserError(fmt::format("{} needs `{}`", tool.name, name));
  }
  for (const auto& [name, value] : arguments.items()) {
    if (!tool.arguments.contains(name)) throw UserError(fmt::format("{} takes no `{}`", tool.name, shorten(name, 100)));
    const Json& schema = tool.arguments.at(name);
    const bool fits = schema.at("type") == "string"    ? value.is_string()
                      : schema.at("type") == "boolean" ? value.is_boolean()
                                                       : is_whole(value) && value >= schema.at("minimum");
    if (!fits || (schema.contains("enum") && std::ranges::count(schema.at("enum"), value) == 0))
      throw UserError(fmt::format("`{}` does not fit {}", name, dump_json(schema)));
  }
}

Json content_of(const std::string& text) { return Json::array({{{"type", "text"}, {"text", text}}}); }

// A failure is a result too, so that the model sees it and can try again.
Json call(const Tool& tool, const Json& given, const std::stop_token& stop) {
  try {
    Json arguments = Json::object();
    for (const auto& [name, value] : given.items()) {
      if (!value.is_null()) arguments[name] = value;
    }
    check_arguments(tool, arguments);
    const ToolResult result = tool.run(arguments, stop);
    return {{"content", content_of(result.text)}, {"structuredContent", result.data}, {"isError", false}};
  } catch (const std::exception& error) {
    return {{"content", content_of(error.what())}, {"isError", true}};
  }
}

Json greeting(const Json& parameters) {
  const auto* const asked =
      std::ranges::lower_bound(kVersions, text_at(parameters, "protocolVersion"), std::greater<std::string>());
  return {{"protocolVersion", asked == kVersions.end() ? kVersions.front() : *asked},
          {"capabilities", {{"tools", Json::object()}}},
          {"serverInfo", {{"name", "kettlecorn"}, {"version", version()}}}};
}

class Server {
 public:
  explicit Server(const std::vector<Tool>& tools) : tools_(tools) {}

  void take(const std::string& line) {
    std::erase_if(calls_, [](const Call& one) {
      return one.done.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    const std::optional<Json> message = parse_json(to_standard_json(line));
    if (!message) return refuse(nullptr, Code::Parse, "the line is not JSON");
    if (message->contains("result") || message->contains("error")) return;
    const Json id = message->is_object() ? message->value("id", Json()) : Json();
    const std::string method = text_at(*message, "method");
    if (method.empty()) return refuse(id, Code::Request, "a message is an object with a method");
    if (line.size() > kMostBytes) return refuse(id, Code::Request, "a message may have " + format_bytes(kMostBytes));
    const Json parameters = message->value("params", Json()).is_object() ? message->at("params") : Json::object();
    if (!id.is_null()) return answer(id, method, parameters);
    for (Call& one : calls_) {
      if (method == "notifications/cancelled" && one.id == parameters.value("requestId", Json()))
        one.stop.request_stop();
    }
  }

 private:
  struct Call {
    Json id;
    std::stop_source stop;
    std::future<void> done;  // which waits when it is destroyed
  };

  void send(Json message) {
    message["jsonrpc"] = "2.0";
    const std::scoped_lock lock(mutex_);
    fmt::print("{}\n", dump_json(message));
    std::fflush(stdout);
  }
  void reply(const Json& id, const Json& result) { send({{"id", id}, {"result", result}}); }
  void refuse(const Json& id, Code code, const std::string& why) {
    send({{"id", id}, {"error", {{"code", static_cast<int>(code)}, {"message", why}}}});
  }

  Json list() const {
    Json all = Json::array();
    for (const Tool& tool : tools_) {
      const Json schema = {{"type", "object"},
                           {"properties", tool.arguments},
                           {"required", tool.required},
                           {"additionalProperties", false}};
      all.push_back({{"name", tool.name}, {"description", tool.description}, {"inputSchema", schema}});
    }
    return {{"tools", all}};
  }

  void answer(const Json& id, const std::string& method, const Json& parameters) {
    if (method == "initialize") return reply(id, greeting(parameters));
    if (method == "ping") return reply(id, Json::object());
    if (method == "tools/list") return reply(id, list());
    if (method != "tools/call") return refuse(id, Code::Method, "there is no method " + shorten(method, 100));
    const auto tool = std::ranges::find(tools_, text_at(parameters, "name"), &Tool::name);
    if (tool == tools_.end()) return refuse(id, Code::Parameters, "there is no such tool");
    const Json arguments = parameters.value("arguments", Json());
    if (!arguments.is_object() && !arguments.is_null())
      return refuse(id, Code::Parameters, "the arguments are not an object");
    if (calls_.size() == kMostCalls) return refuse(id, Code::Request, fmt::format("{} calls are running", kMostCalls));
    const Json meta = parameters.value("_meta", Json());
    const Json token = meta.is_object() ? meta.value("progressToken", Json()) : Json();
    Call& started = calls_.emplace_back(Call{id});
    started.done = std::async(
        std::launch::async, [=, this, stop = started.stop.get_token()] { attend(id, *tool, arguments, token, stop); });
  }

  // A call that was cancelled gets no reply.
  void attend(const Json& id, const Tool& tool, const Json& arguments, const Json& token, const std::stop_token& stop) {
    const Stopwatch watch;
    std::future<Json> result = std::async(std::launch::async, [&] { return call(tool, arguments, stop); });
    while (result.wait_for(kProgressEvery) != std::future_status::ready) {
      if (token.is_null() || stop.stop_requested()) continue;
      const std::string words = fmt::format("{} has run for {}", tool.name, format_duration(watch.seconds()));
      send({{"method", "notifications/progress"},
            {"params", {{"progressToken", token}, {"progress", watch.seconds()}, {"message", words}}}});
    }
    if (!stop.stop_requested()) reply(id, result.get());
  }

  const std::vector<Tool>& tools_;
  std::mutex mutex_;
  std::list<Call> calls_;
};

}  // namespace

void serve(const std::vector<Tool>& tools) {
  Server server(tools);
  for (std::string line; std::getline(std::cin, line);) {
    if (!trim(line).empty()) server.take(line);
  }
}

}  // namespace kettlecorn::mcp
