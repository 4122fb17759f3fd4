#include "llm/wire.hpp"

#include <algorithm>
#include <array>

#include "spec/reply.hpp"
#include "util/json.hpp"
#include "util/loose_json.hpp"
#include "util/text.hpp"

namespace kettlecorn::llm {
namespace {

constexpr std::array<std::string_view, 6> kStartTokens = {"<|begin_of_text|>",       "<s>",  "<bos>", "<|startoftext|>",
                                                          "<｜begin▁of▁sentence｜>", "[BOS]"};

// By how they start, as in Gemini's "content_filter: RECITATION". Any other reason for stopping means that the reply is
// whole.
constexpr std::array<std::pair<std::string_view, Finish>, 10> kStops = {{
    {"length", Finish::CutOff},
    {"max_tokens", Finish::CutOff},
    {"model_length", Finish::CutOff},
    {"model_context_window_exceeded", Finish::CutOff},
    {"repetition", Finish::CutOff},
    {"content_filter", Finish::Refused},
    {"refusal", Finish::Refused},
    {"abort", Finish::Failed},
    {"error", Finish::Failed},
    {"insufficient_system_resource", Finish::Failed},
}};

// Servers leave fields out, or make them null, freely.
const Json& field(const Json& object, const char* key) {
  static const Json null;
  return object.is_object() && object.contains(key) ? object.at(key) : null;
}

std::string text_of(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }

int64_t count_of(const Json& value) {
  return value.is_number() ? static_cast<int64_t>(std::clamp(value.get<double>(), 0.0, 1e12)) : 0;
}

// A reply that was cut off may end in part of a character.
std::string valid_utf8(std::string_view text) { return Json::parse(dump_json(text)); }

// Content is a string, null, or a list of blocks.
void read_content(const Json& content, std::string& text, std::string& reasoning) {
  text += text_of(content);
  if (!content.is_array()) return;
  for (const Json& block : content) {
    text += text_of(field(block, "text"));
    read_content(field(block, "thinking"), reasoning, reasoning);
  }
}

Finish finish_of(const Json& stop) {
  const std::string reason = to_lower(text_of(stop));
  const auto* found = std::ranges::find_if(kStops, [&](const auto& row) { return reason.starts_with(row.first); });
  return found == kStops.end() ? Finish::Complete : found->second;
}

std::optional<Completion> read_anthropic(const Json& body) {
  if (!field(body, "content").is_array() && field(body, "stop_reason").is_null()) return std::nullopt;
  Completion reply = {.finish = finish_of(field(body, "stop_reason"))};
  read_content(field(body, "content"), reply.text, reply.reasoning);
  const Json& usage = field(body, "usage");
  for (const char* key : {"input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"}) {
    reply.usage.input += count_of(field(usage, key));
  }
  reply.usage.output = count_of(field(usage, "output_tokens"));
  return reply;
}

std::optional<Completion> read_openai(const Json& body) {
  const Json& choices = field(body, "choices");
  if (!choices.is_array() || choices.empty()) return std::nullopt;
  const Json& message = field(choices[0], "message");
  Completion reply = {.finish = finish_of(field(choices[0], "finish_reason"))};
  reply.reasoning = text_of(field(message, "reasoning"));
  if (reply.reasoning.empty()) reply.reasoning = text_of(field(message, "reasoning_content"));
  read_content(message.is_null() ? field(choices[0], "text") : field(message, "content"), reply.text, reply.reasoning);
  reply.error = text_of(field(message, "refusal"));
  if (!reply.error.empty()) reply.finish = Finish::Refused;
  const Json& usage = field(body, "usage");
  reply.usage.input = count_of(field(usage, "prompt_tokens"));
  // Some servers count reasoning in the total alone.
  reply.usage.output =
      std::max(count_of(field(usage, "completion_tokens")), count_of(field(usage, "total_tokens")) - reply.usage.input);
  return reply;
}

// A prompt that has its own start token asks the server to add none. If the server refuses that field, the
// prompt's token is removed instead.
void add_raw_prompt(std::string prompt, const RefusedFields& refused, Json& body) {
  const std::string_view token = start_token(prompt);
  if (!token.empty() && refused.contains("add_special_tokens")) {
    prompt.erase(0, prompt.find(token) + token.size());
  } else if (!token.empty()) {
    body["add_special_tokens"] = false;
  }
  body["prompt"] = std::move(prompt);
}

}  // namespace

std::string_view start_token(std::string_view prompt) {
  const auto* token = std::ranges::find_if(kStartTokens, [&](auto start) { return trim(prompt).starts_with(start); });
  return token == kStartTokens.end() ? "" : *token;
}

std::string raw_prompt(const std::string& system, const std::vector<Message>& messages) {
  std::string prompt = system;
  for (const Message& message : messages) {
    prompt += (message.role == Role::User && !prompt.empty() ? "\n\n" : "") + message.text;
  }
  return prompt;
}

Json request_body(const ClientOptions& options, const Request& request, const RefusedFields& refused) {
  Json body = {{"model", options.model}, {"max_tokens", options.max_tokens}};
  if (options.api == Api::Completions) {
    add_raw_prompt(raw_prompt(options.system, request.messages), refused, body);
  } else {
    Json messages = Json::array();
    if (!options.system.empty() && options.api == Api::Anthropic) body["system"] = options.system;
    if (!options.system.empty() && options.api == Api::Chat) {
      messages.push_back({{"role", "system"}, {"content", options.system}});
    }
    for (const Message& message : request.messages) {
      // Anthropic refuses a blank message.
      const std::string text = trim(message.text).empty() ? "(no answer)" : message.text;
      messages.push_back({{"role", kRoles.of(message.role)}, {"content", text}});
    }
    body["messages"] = std::move(messages);
  }
  // Both limits are sent: some servers silently ignore one, and those that refuse one name it, so it can be dropped.
  if (options.api == Api::Chat) body["max_completion_tokens"] = options.max_tokens;
  if (options.temperature) body["temperature"] = *options.temperature;
  if (options.top_p) body["top_p"] = *options.top_p;
  if (request.seed && options.api != Api::Anthropic) body["seed"] = *request.seed & INT32_MAX;
  for (const std::string& name : refused) body.erase(name);
  if (!options.extra_body.empty()) body.merge_patch(Json::parse(options.extra_body));
  return body;
}

std::string field_to_drop(const Json& body, std::string_view error) {
  const bool two_limits = body.contains("max_tokens") && body.contains("max_completion_tokens");
  for (const std::string_view name : {"add_special_tokens", "seed", "max_tokens", "max_completion_tokens"}) {
    if (body.contains(name) && contains(error, name) && (two_limits || !name.starts_with("max_"))) {
      return std::string(name);
    }
  }
  return "";
}

std::optional<Completion> read_reply(Api api, std::string_view body) {
  auto json = parse_json(body);
  if (!json) json = parse_json(to_standard_json(valid_utf8(body)));
  if (!json) return std::nullopt;
  auto reply = api == Api::Anthropic ? read_anthropic(*json) : read_openai(*json);
  if (!reply || reply->finish == Finish::Failed) return std::nullopt;
  const auto [reasoning, answer] = split_reasoning(reply->text);
  reply->reasoning += reasoning;
  if (answer.size() < reply->text.size()) {
    reply->text = std::string(answer.substr(std::min(answer.find_first_not_of(" \r\n"), answer.size())));
  }
  if (reply->finish == Finish::Complete && trim(reply->text).empty()) reply->finish = Finish::Empty;
  return reply;
}

bool ignores_add_special_tokens(std::string_view body) {
  const Json parsed = parse_json(valid_utf8(body)).value_or(Json());
  const Json& choices = field(parsed, "choices");
  const bool is_llama_cpp = field(field(parsed, "timings"), "prompt_n").is_number();
  const bool is_sglang = choices.is_array() && !choices.empty() && choices[0].contains("matched_stop");
  return is_llama_cpp || is_sglang;
}

}  // namespace kettlecorn::llm
