// The one client for language models. Its flags are in cli/llm_flags.hpp.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "llm/messages.hpp"

namespace kettlecorn {
class Store;
}

namespace kettlecorn::llm {

// What this client has asked for; replies from the store cost nothing.
struct Totals {
  int64_t replies = 0;
  int64_t reused = 0;
  int64_t retries = 0;
  Usage usage;

  // "12 replies (4 more from the store), 9000 tokens in and 700 out, 1 retry"
  std::string describe() const;
};

Json totals_to_json(const Totals& totals);

// Thread-safe: call it from at least `concurrency` threads, and it lets that many requests go at once.
class Client {
 public:
  // `note` is told of long waits. Throws a UserError if the options make no sense.
  Client(const ClientOptions& options, Store& store, std::function<void(std::string_view)> note = {});
  ~Client();

  // The stored reply, or else the server's, which is stored before it is returned. TooLong and Failed are not stored,
  // and a reply that was cut off is asked for again only under a larger `max_tokens`.
  //
  // Throws a UserError, in every thread, when there is no point in going on: the key is refused, the server cannot be
  // reached or keeps failing, it refuses the request as such, or the budget is spent.
  Completion complete(const Request& request);

  // For a request that ends with the model's reply: the next message, if a stored reply answers one. A judge that has
  // changed may word its feedback otherwise, and then every later reply would be paid for again.
  std::optional<std::string> stored_follow_up(const Request& request);

  Totals totals() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace kettlecorn::llm
