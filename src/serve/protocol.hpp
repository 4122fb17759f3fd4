// OpenEnv's messages, with kernel-env's fields. A function that reads throws a Refusal that names what is wrong.
#pragma once

#include "serve/environment.hpp"
#include "util/json_fwd.hpp"

namespace kettlecorn::env {

// The name under which OpenEnv's task routes know this environment.
inline constexpr std::string_view kEnvironmentName = "kettlecorn";

// No text at all is an empty object.
Json read_object(std::string_view text);
// Nothing where the field is absent or null.
std::optional<std::string> read_text(const Json& object, const char* name, size_t limit = SIZE_MAX);
std::optional<int64_t> read_integer(const Json& object, const char* name);
std::optional<Split> read_split(const Json& object);
// `timeout_s`, in the object or in its `metadata`.
std::optional<double> read_timeout(const Json& object);

ResetArguments read_reset(const Json& data);
// The action's `code`.
std::string read_action(const Json& action);

// {"observation", "reward", "done"} for the episode's last step, or for its start.
Json observation_of(const Episode& episode, const JudgeOptions& options);
// `episode` may be null.
Json state_of(const Episode* episode);
Json error_of(const Refusal& refusal);

// What /schema gives.
Json schemas();

// The answer to a JSON-RPC request of the Model Context Protocol. There are no tools.
Json answer_mcp(const std::optional<Json>& request);

}  // namespace kettlecorn::env
