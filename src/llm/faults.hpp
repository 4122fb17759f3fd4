// What a server's error means. Providers agree on neither statuses nor codes, so its words are read too.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "util/http.hpp"

namespace kettlecorn::llm {

enum class Fault : uint8_t {
  Passing,        // the same request may succeed soon
  RateLimit,      // the same request may succeed once the account's allowance is renewed
  NoCredit,       // no request will succeed
  TooLarge,       // for the account's whole allowance, or for a proxy, which says nothing about the model
  LimitTooLarge,  // the model never writes as many tokens as were asked for
  TooLong,        // for the model's context
  Filtered,       // the prompt was refused by a filter
  Other,
};

// For an exchange that gave no reply.
Fault fault_of(const HttpExchange& answer);

// The message in an error's body, on one line.
std::string error_text(std::string_view body);

// The wait that the body asks for, as in "try again in 1m26.4s" or `"retryDelay": "36s"`; zero if it names none.
double seconds_in_body(std::string_view body);

// For LimitTooLarge and TooLong: the limit to try in place of the refused one, if a lower one may help.
std::optional<int64_t> lower_limit(Fault fault, std::string_view body, int64_t limit);

}  // namespace kettlecorn::llm
