// The JSON of OpenAI's chat and completions APIs, and of Anthropic's.
#pragma once

#include <set>
#include <string_view>

#include "llm/messages.hpp"

namespace kettlecorn::llm {

// Optional fields that we send by default, and that this server has refused.
using RefusedFields = std::set<std::string, std::less<>>;

// The token, such as `<s>`, that a prompt opens with after any white space; empty if there is none.
std::string_view start_token(std::string_view prompt);

// The one text of a raw completion: the system message and the others in turn. A lone message stays as it is.
std::string raw_prompt(const std::string& system, const std::vector<Message>& messages);

Json request_body(const ClientOptions& options, const Request& request, const RefusedFields& refused);

// A field of `body` that the request can do without and that the error names; empty if there is none.
std::string field_to_drop(const Json& body, std::string_view error);

// Nothing if the body is not a reply of that API.
std::optional<Completion> read_reply(Api api, std::string_view body);

// Whether llama.cpp or SGLang wrote this reply. They take that field, and do nothing with it.
bool ignores_add_special_tokens(std::string_view body);

}  // namespace kettlecorn::llm
