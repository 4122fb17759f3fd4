#include "llm/faults.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <span>
#include <vector>

#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn::llm {
namespace {

constexpr int64_t kLeastRoom = 256;  // tokens for a reply
constexpr int64_t kLeastCap = 1000;  // a smaller number in a message may be a status
constexpr long kGroqOverloaded = 498;

constexpr std::array kRateWords = {"rate limit", "rate_limit", "rate-limit", "tokens per min"};
constexpr std::array kCreditWords = {"insufficient_quota", "limit: 0,"};  // OpenAI's, and Gemini's
constexpr std::array kFilterWords = {"content_filter", "content_policy", "invalid_prompt"};
constexpr std::array kContextWords = {"context_length",        "context length",         "context size",
                                      "context window",        "context limit",          "maximum model length",
                                      "max_model_len",         "prompt is too long",     "input is too long",
                                      "input token count",     "maximum allowed length", "maximum input length",
                                      "maximum prompt length", "`inputs` tokens",        "`inputs` must have less",
                                      "reduce the length"};
constexpr std::array kLimitNames = {"max_tokens", "max_completion_tokens", "max_new_tokens", "max_output_tokens",
                                    "maxoutputtokens"};
constexpr std::array kObjections = {"too large", "at most", "less than", "greater than", "exceed",
                                    "range",     "maximum", " > ",       "<=",           "is limited"};
constexpr std::array kDelayWords = {"retrydelay",  "retry_after",  "retry in",
                                    "retry after", "try again in", "try again after"};
// By how they start. A number with no unit is in seconds.
constexpr std::array<std::pair<std::string_view, double>, 6> kUnits = {
    {{"ms", 0.001}, {"milli", 0.001}, {"s", 1}, {"m", 60}, {"h", 3600}, {"day", 86400}}};

bool has_any(std::string_view text, std::span<const char* const> phrases) {
  return std::ranges::any_of(phrases, [&](const char* words) { return contains(text, words); });
}

bool is_digit(char c) { return std::isdigit(static_cast<unsigned char>(c)) != 0; }

std::string_view after_any(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

// Gemini sends a list of one.
Json error_object(std::string_view body) {
  const Json parsed = parse_json(body).value_or(Json());
  const Json& json = parsed.is_array() && !parsed.empty() ? parsed[0] : parsed;
  if (!json.is_object()) return Json::object();
  return json.contains("error") && json.at("error").is_object() ? json.at("error") : json;
}

// A gateway that has already sent 200 puts the provider's status in the body.
long status_of(const HttpExchange& answer) {
  const Json code = answer.status == 200 ? error_object(answer.body).value("code", Json()) : Json();
  return code.is_number_integer() && code >= 400 && code < 600 ? code.get<long>() : answer.status;
}

// Of a text that starts as "4.77s", "1m26.4s" or "6 seconds" does.
double leading_seconds(std::string_view text) {
  double seconds = 0;
  while (!text.empty() && is_digit(text.front())) {
    double count = 0;
    const char* end = std::from_chars(text.data(), text.data() + text.size(), count, std::chars_format::fixed).ptr;
    text = after_any(text.substr(end - text.data()), " ");
    if (text.starts_with('-') || text.starts_with(':')) return 0;  // a date, or a time of day
    const auto* unit = std::ranges::find_if(kUnits, [&](const auto& row) { return text.starts_with(row.first); });
    seconds += count * (unit == kUnits.end() ? 1 : unit->second);
    text = after_any(after_any(text, "abcdefghijklmnopqrstuvwxyz"), " ");
  }
  return seconds;
}

// Those that stand alone, and so are no part of a model's name.
std::vector<int64_t> numbers_in(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '_'; }, ' ');
  std::vector<int64_t> numbers;
  for (const std::string_view word : split(text, ' ')) {
    int64_t number = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (error == std::errc() && end == word.data() + word.size()) numbers.push_back(number);
  }
  return numbers;
}

}  // namespace

Fault fault_of(const HttpExchange& answer) {
  const long status = status_of(answer);
  if (status == 0 || status == 200 || status == 408 || status == 409 || status == kGroqOverloaded || status >= 500) {
    return Fault::Passing;
  }
  const std::string text = to_lower(answer.body);
  if (status == 429 || ((status == 400 || status == 413) && has_any(text, kRateWords))) {
    if (has_any(text, kCreditWords)) return Fault::NoCredit;
    return contains(text, "request too large") ? Fault::TooLarge : Fault::RateLimit;
  }
  if (status != 400 && status != 413 && status != 416 && status != 422) return Fault::Other;
  const std::string message = error_text(text);
  const bool objects_to_limit = has_any(message, kLimitNames) && has_any(message, kObjections);
  // vLLM names its context when the limit alone passes it.
  if (objects_to_limit && contains(message, "cannot be greater than")) return Fault::LimitTooLarge;
  if (has_any(text, kContextWords)) return Fault::TooLong;
  if (has_any(text, kFilterWords)) return Fault::Filtered;
  if (status == 413) return Fault::TooLarge;
  return objects_to_limit ? Fault::LimitTooLarge : Fault::Other;
}

std::string error_text(std::string_view body) {
  const Json error = error_object(body);
  for (const char* key : {"error", "message", "detail"}) {
    if (error.contains(key) && error.at(key).is_string()) return one_line(error.at(key).get<std::string>());
  }
  return one_line(body);
}

double seconds_in_body(std::string_view body) {
  const std::string text = to_lower(body);
  double seconds = 0;
  // Gemini gives it twice, once rounded down.
  for (const std::string_view words : kDelayWords) {
    const size_t at = text.find(words);
    if (at == std::string::npos) continue;
    const std::string_view rest = std::string_view(text).substr(at + words.size());
    seconds = std::max(seconds, leading_seconds(after_any(rest, R"( :"'\)")));
  }
  return seconds;
}

std::optional<int64_t> lower_limit(Fault fault, std::string_view body, int64_t limit) {
  const std::string text = to_lower(error_text(body));
  const std::vector<int64_t> numbers = numbers_in(text);
  if (fault == Fault::LimitTooLarge) {
    int64_t cap = 0;
    for (const int64_t number : numbers) cap = number < limit ? std::max(cap, number) : cap;
    if (cap >= kLeastCap) return contains(text, "(exclusive)") ? cap - 1 : cap;
  }
  // Each server words the room that a prompt leaves in its own way, and a refusal is free, so it is found by trying.
  const bool is_blamed = std::ranges::count(numbers, limit) > 0 ||
                         (fault == Fault::TooLong && (has_any(text, kLimitNames) || contains(text, "or completion")));
  return is_blamed && limit > kLeastRoom ? std::optional(limit - limit / 8) : std::nullopt;
}

}  // namespace kettlecorn::llm
