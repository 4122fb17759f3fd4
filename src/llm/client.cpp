#include "llm/client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cmath>

#include "llm/endpoint.hpp"
#include "llm/throttle.hpp"
#include "llm/wire.hpp"
#include "store/store.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn::llm {
namespace {

constexpr const char* kReplyFormat = "reply 1";
constexpr const char* kSpentKey = "tokens spent";
constexpr int kMostFailuresInARow = 3;
constexpr double kLongestPauseSeconds = 3600;
constexpr double kNotableSeconds = 5;
constexpr int64_t kLeastRoom = 256;  // tokens for a reply
constexpr size_t kErrorBytes = 400;
constexpr int64_t kBytesPerToken = 3;  // low for prose, and about right for code

bool is_transient(long status) {
  return status == 0 || status == 408 || status == 409 || status == 429 || status >= 500;
}

double backoff_seconds(int attempt) {
  const double jitter = 0.75 + static_cast<double>(random_seed() % 1000) / 4000;
  return std::min(std::ldexp(0.5, attempt), 60.0) * jitter;
}

int64_t estimate_tokens(size_t bytes) { return static_cast<int64_t>(bytes) / kBytesPerToken + 1; }

std::string describe(const HttpExchange& exchange) {
  if (exchange.status == 0) return exchange.failure;
  const std::string text = shorten(error_text(exchange.body), kErrorBytes);
  return fmt::format("HTTP {}{}{}{}", exchange.status, exchange.status == 200 ? " without a reply" : "",
                     text.empty() ? "" : ": ", text);
}

}  // namespace

class Client::State {
 public:
  State(const ClientOptions& given, Store& store, std::function<void(std::string_view)> note)
      : options(resolve(given)),
        endpoint_(options),
        store_(&store),
        note_(std::move(note)),
        spent_(parse_integer(store.get(kSpentKey).value_or("")).value_or(0)),
        throttle_(options.concurrency, options.budget, spent_) {
    if (options.drop_start_token) refused_.insert("add_special_tokens");
  }

  std::optional<Completion> stored(const Request& request) {
    const auto text = store_->get(key_of(request));
    if (!text) return std::nullopt;
    const Json json = Json::parse(*text);
    Completion reply = completion_from_json(json);
    if (reply.finish == Finish::CutOff && json.at("max_tokens") < options.max_tokens) return std::nullopt;
    reply.reused = true;
    const std::scoped_lock lock(mutex_);
    ++totals_.reused;
    return reply;
  }

  std::optional<std::string> stored_follow_up(const Request& request) { return store_->get(follow_up_key(request)); }

  Completion ask(const Request& request) {
    const int64_t prompt_tokens = estimate_tokens(raw_prompt(options.system, request.messages).size());
    const int64_t most = prompt_tokens + options.max_tokens;
    int64_t cost = 0;
    throttle_.enter(most);
    const std::shared_ptr<void> leave(nullptr, [&](void*) { throttle_.leave(most, cost); });
    Completion reply = exchange(request);
    if (reply.finish == Finish::Failed || reply.finish == Finish::TooLong) return reply;
    if (reply.usage.total() == 0)
      reply.usage = {prompt_tokens, estimate_tokens(reply.text.size() + reply.reasoning.size())};
    cost = reply.usage.total();
    keep(request, reply);
    return reply;
  }

  Totals totals() {
    const std::scoped_lock lock(mutex_);
    return totals_;
  }

  const ClientOptions options;

 private:
  // The server's address is no part of it, since a model may be served from another one after a restart.
  std::string key_of(const Request& request) const {
    ClientOptions unlimited = options;
    unlimited.max_tokens = 0;
    const Json body = request_body(unlimited, request, {});
    return hash_hex({kReplyFormat, kApis.of(options.api), request.id, dump_json(body)});
  }

  std::string follow_up_key(const Request& request) const { return hash_hex({"follow-up", key_of(request)}); }

  void keep(const Request& request, const Completion& reply) {
    if (request.messages.size() > 1) {
      Request before = request;
      before.messages.pop_back();
      store_->put(follow_up_key(before), request.messages.back().text);
    }
    Json json = completion_to_json(reply);
    json["max_tokens"] = options.max_tokens;
    store_->put(key_of(request), dump_json(json));
    const std::scoped_lock lock(mutex_);
    spent_ += reply.usage.total();
    store_->put(kSpentKey, std::to_string(spent_));
    ++totals_.replies;
    totals_.usage += reply.usage;
  }

  RefusedFields refused_fields() {
    const std::scoped_lock lock(mutex_);
    return refused_;
  }

  void leave_out(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    if (refused_.insert(name).second && name == "add_special_tokens" && note_) {
      note_("the server does not take add_special_tokens, so the prompt goes without its own start token");
    }
  }

  // Whether the request is worth sending again without a field that the server named.
  bool adapt(const Json& body, const HttpExchange& answer, const RefusedFields& left_out) {
    const std::string name = answer.status == 400 || answer.status == 422 ? field_to_drop(body, answer.body) : "";
    if (name.empty() || left_out.contains(name)) return false;
    leave_out(name);
    return true;
  }

  // Whether the server put a start token before the prompt's own. If so, a prompt of that token alone counts as two.
  bool doubled_start_token(const Json& body, const HttpExchange& answer) {
    if (!body.contains("add_special_tokens") || !is_from_llama_cpp(answer.body)) return false;
    std::call_once(counted_start_token_, [&] {
      const std::string prompt = body.value("prompt", "");
      if (start_token(prompt).empty()) return;
      const Json lone = {{"model", options.model}, {"max_tokens", 1}, {"prompt", start_token(prompt)}};
      const auto reply = read_reply(options.api, endpoint_.post(dump_json(lone)).body);
      if (!reply || reply->usage.input != 1) leave_out("add_special_tokens");
    });
    return refused_fields().contains("add_special_tokens");
  }

  void stop_if_hopeless(const HttpExchange& answer) {
    const std::string& name = endpoint_.name();
    if (!answer.connected && !reached_) throttle_.close(fmt::format("cannot reach {}: {}", name, answer.failure));
    // The server's own words are left out, since they may quote part of the key.
    if (answer.status == 401) throttle_.close(fmt::format("{} answered HTTP 401: {}", name, endpoint_.advice_on_key()));
    if (answer.status == 403) {
      throttle_.close(fmt::format("{} answered {} (perhaps {})", name, describe(answer), endpoint_.advice_on_key()));
    }
    if (!answer.redirect.empty()) {
      throttle_.close(
          fmt::format("{} redirects to {}, where the request and its key are not sent: if you trust that "
                      "address, give it as --base-url",
                      name, shorten(one_line(answer.redirect), kErrorBytes)));
    }
    if (answer.retry_after > kLongestPauseSeconds) {
      throttle_.close(fmt::format("{} asks for a pause of {}; after it the same command resumes", name,
                                  format_duration(std::min(answer.retry_after, 1e9))));
    }
    const bool out_of_credit = answer.status == 429 && contains(answer.body, "insufficient_quota");
    const bool is_page = answer.status == 200 && trim(answer.body).starts_with('<') && !served_;
    if (out_of_credit || is_page || (answer.status != 200 && !is_transient(answer.status))) {
      const bool lost = is_page || answer.status == 404 || answer.status == 405;
      throttle_.close(fmt::format("{} answered {}{}", name, describe(answer),
                                  lost ? " (check --base-url, --api and --model)" : ""));
    }
  }

  void wait_to_retry(const HttpExchange& answer, int attempt) {
    const double seconds = answer.retry_after > 0 ? answer.retry_after : backoff_seconds(attempt);
    if (answer.retry_after > 0) throttle_.pause(seconds);
    {
      const std::scoped_lock lock(mutex_);
      ++totals_.retries;
    }
    if (seconds >= kNotableSeconds && note_) {
      note_(fmt::format("trying again in {}, after {}", format_duration(seconds), describe(answer)));
    }
    throttle_.wait(seconds);
  }

  Completion give_up(const HttpExchange& answer) {
    if (!answer.connected || ++failures_in_a_row_ >= kMostFailuresInARow) {
      throttle_.close(
          fmt::format("{} keeps failing, with {}; the same command resumes", endpoint_.name(), describe(answer)));
    }
    return {.finish = Finish::Failed, .error = describe(answer)};
  }

  // If the prompt fits the context but prompt plus max_tokens does not, every server quotes max_tokens in its error.
  // The rest is worded differently by each, and a refusal is free, so the limit is lowered until it is accepted.
  // Returns whether to ask again.
  bool lower_limit(int64_t& limit, const HttpExchange& answer) {
    if (!contains(answer.body, std::to_string(limit)) || limit <= kLeastRoom) return false;
    limit -= limit / 8;
    if (!lowered_.exchange(true) && note_) note_("--max-tokens is lowered where it does not fit the model's context");
    return true;
  }

  Completion exchange(const Request& request) {
    ClientOptions fitted = options;
    for (int attempt = 0;;) {
      throttle_.wait(0);
      const RefusedFields left_out = refused_fields();
      const Json body = request_body(fitted, request, left_out);
      const HttpExchange answer = endpoint_.post(dump_json(body));
      if (answer.connected) reached_ = true;
      if (auto reply = answer.status == 200 ? read_reply(options.api, answer.body) : std::nullopt) {
        served_ = true;
        failures_in_a_row_ = 0;
        if (!left_out.contains("add_special_tokens") && doubled_start_token(body, answer)) continue;
        return std::move(*reply);
      }
      if (const auto fault = prompt_fault(answer.status, answer.body)) {
        if (fault == Finish::TooLong && lower_limit(fitted.max_tokens, answer)) continue;
        return {.finish = *fault, .error = describe(answer)};
      }
      if (adapt(body, answer, left_out)) continue;
      stop_if_hopeless(answer);
      if (attempt == options.retries) return give_up(answer);
      wait_to_retry(answer, attempt++);
    }
  }

  const Endpoint endpoint_;
  Store* store_;
  std::function<void(std::string_view)> note_;
  int64_t spent_;
  Throttle throttle_;
  std::atomic<bool> reached_ = false;
  std::atomic<bool> served_ = false;
  std::atomic<bool> lowered_ = false;
  std::atomic<int> failures_in_a_row_ = 0;
  std::once_flag counted_start_token_;
  std::mutex mutex_;
  RefusedFields refused_;
  Totals totals_;
};

std::string Totals::describe() const {
  return fmt::format("{}{}, {} tokens in and {} out{}", format_count(replies, "reply", "replies"),
                     reused > 0 ? fmt::format(" ({} more from the store)", reused) : "", usage.input, usage.output,
                     retries > 0 ? ", " + format_count(retries, "retry", "retries") : "");
}

Json totals_to_json(const Totals& totals) {
  return {{"replies", totals.replies},
          {"reused", totals.reused},
          {"retries", totals.retries},
          {"input_tokens", totals.usage.input},
          {"output_tokens", totals.usage.output}};
}

Client::Client(const ClientOptions& options, Store& store, std::function<void(std::string_view)> note)
    : state_(std::make_unique<State>(options, store, std::move(note))) {}

Client::~Client() = default;

std::optional<std::string> Client::stored_follow_up(const Request& request) {
  return state_->stored_follow_up(request);
}

Completion Client::complete(const Request& request) {
  auto reply = state_->stored(request);
  return reply ? std::move(*reply) : state_->ask(request);
}

Totals Client::totals() const { return state_->totals(); }

}  // namespace kettlecorn::llm
