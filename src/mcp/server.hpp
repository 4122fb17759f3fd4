// The Model Context Protocol over standard input and output: a line of JSON-RPC for each message.
#pragma once

#include <functional>
#include <stop_token>
#include <vector>

#include "util/json.hpp"

namespace kettlecorn::mcp {

struct ToolResult {
  std::string text;  // for a model to read
  Json data;         // an object
};

struct Tool {
  std::string name;
  std::string description;
  // JSON Schema for each argument, with the type "string" or "integer", and perhaps an `enum` or a `minimum`.
  Json arguments;
  std::vector<std::string> required;
  // Gets arguments that fit. The message of a UserError or an InternalError goes to the model. Must be thread-safe.
  std::function<ToolResult(const Json& arguments, const std::stop_token& stop)> run;
};

// Each call runs on a thread of its own. Returns once the input has ended and the calls have been answered.
void serve(const std::vector<Tool>& tools);

}  // namespace kettlecorn::mcp
