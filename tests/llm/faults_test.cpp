// The messages are in the forms that the named providers send.
#include "llm/faults.hpp"

#include <gtest/gtest.h>

namespace kettlecorn::llm {
namespace {

std::string body(const std::string& message) { return R"({"error": {"code": 400, "message": ")" + message + "\"}}"; }

Fault fault(long status, const std::string& message) { return fault_of({.status = status, .body = body(message)}); }

std::optional<int64_t> next_limit(const std::string& message) {
  return lower_limit(fault(400, message), body(message), 20000);
}

TEST(Faults, ADelayIsReadFromTheBody) {
  EXPECT_DOUBLE_EQ(seconds_in_body(R"({"message": "Please retry in 36.5s.", "retryDelay": "36s"})"), 36.5);  // Gemini
  EXPECT_DOUBLE_EQ(seconds_in_body(R"({"message": "{\"retryDelay\": \"26s\"}"})"), 26);       // through a gateway
  EXPECT_DOUBLE_EQ(seconds_in_body("Please try again in 1m26.5s. Need more tokens?"), 86.5);  // Groq
  EXPECT_DOUBLE_EQ(seconds_in_body("Please try again in 250ms. Visit"), 0.25);                // OpenAI
  EXPECT_DOUBLE_EQ(seconds_in_body("Please retry after 6 seconds. Please go here"), 6);       // Azure
  EXPECT_DOUBLE_EQ(seconds_in_body(R"({"retry_after": 7, "limit": 60})"), 7);
  for (const char* none : {"Please try again later.", "try again after 2026-01-02", "retry in", "retry in a minute"})
    EXPECT_EQ(seconds_in_body(none), 0) << none;
}

TEST(Faults, ARateLimitIsNeverTakenForALongPrompt) {
  EXPECT_EQ(fault(429, "Too many tokens per minute: reduce the length of the prompt"), Fault::RateLimit);
  EXPECT_EQ(fault(413, "Rate limit reached: Limit 6000, Used 5034, Requested 1443"), Fault::RateLimit);
  EXPECT_EQ(fault(413, "Request too large on tokens per minute (TPM): Limit 6000, Requested 9000"), Fault::TooLarge);
  EXPECT_EQ(fault(413, "Request Entity Too Large"), Fault::TooLarge);
  EXPECT_EQ(fault(413, "The prompt exceeds the context length"), Fault::TooLong);
  EXPECT_EQ(fault(498, "Flex tier capacity exceeded"), Fault::Passing);
  EXPECT_EQ(fault_of({.status = 200, .body = R"({"error": {"code": 429}})"}), Fault::RateLimit);
}

TEST(Faults, TheCapThatAnErrorNamesIsTaken) {
  for (const char* message : {
           "max_completion_tokens is too large: 20000.This model supports at most 4096 completion tokens.",  // SGLang
           "max_tokens: 20000 > 4096, which is the maximum allowed number of output tokens for m-8000",   // Anthropic
           "`max_tokens` must be less than or equal to `4096`, which is less than the `context_window`",  // Groq
           "a maxOutputTokens value of 20000 but the range is from 1 (inclusive) to 4097 (exclusive)",    // Gemini
           "max_tokens=20000 cannot be greater than max_model_len=max_total_tokens=4096.",                // vLLM
           "Range of max_tokens should be [1, 4096]",                                                     // Qwen
       }) {
    EXPECT_EQ(next_limit(message), 4096) << message;
  }
  EXPECT_EQ(next_limit("Error code: 400 - max_tokens is too large"), std::nullopt);
  EXPECT_EQ(fault(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."), Fault::Other);
}

TEST(Faults, ThePromptsLengthIsNeverTakenForTheCap) {
  EXPECT_EQ(next_limit("`inputs` tokens + `max_new_tokens` must be <= 20500. Given: 1200 `inputs` tokens"), 17500);
  EXPECT_EQ(next_limit("Please reduce the length of the messages or completion."), 17500);
  EXPECT_EQ(next_limit("Input length (5000 tokens) exceeds the maximum allowed length (4090 tokens)."), std::nullopt);
}

}  // namespace
}  // namespace kettlecorn::llm
