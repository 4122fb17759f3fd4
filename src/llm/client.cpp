#include "llm/client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include "llm/endpoint.hpp"
#include "llm/faults.hpp"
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
constexpr const char* kTooLargeAdvice =
    " (one request is more than the account or a proxy allows: lower --max-tokens, or have that limit raised)";
constexpr int kMostFailuresInARow = 3;
constexpr double kLongestPauseSeconds = 3600;
constexpr double kFirstWaitSeconds = 0.5;
constexpr double kFirstRateWaitSeconds = 2;  // so that the default retries outlast a minute's allowance
constexpr double kNotableSeconds = 5;
constexpr size_t kErrorBytes = 400;
constexpr int64_t kBytesPerToken = 3;  // low for prose, and about right for code

double backoff_seconds(double first, int attempt) {
  const double jitter = 0.75 + static_cast<double>(random_seed() % 1000) / 4000;
  return std::min(std::ldexp(first, attempt), 60.0) * jitter;
}

int64_t estimate_tokens(size_t bytes) { return static_cast<int64_t>(bytes) / kBytesPerToken + 1; }

std::string describe(const HttpExchange& exchange) {
  if (exchange.status == 0) return exchange.failure;
  const std::string text = shorten(error_text(exchange.body), kErrorBytes);
  return fmt::format("HTTP {}{}{}{}", exchange.status, exchange.status == 200 ? " without a reply" : "",
                     text.empty() ? "" : ": ", text);
}

double seconds_asked(const HttpExchange& answer) {
  return answer.retry_after > 0 ? answer.retry_after : seconds_in_body(answer.body);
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
        throttle_(options.concurrency, options.budget, spent_),
        cap_(options.max_tokens) {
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
    if (!body.contains("add_special_tokens") || !ignores_add_special_tokens(answer.body)) return false;
    std::call_once(counted_start_token_, [&] {
      const std::string prompt = body.value("prompt", "");
      if (start_token(prompt).empty()) return;
      const Json lone = {{"model", options.model}, {"max_tokens", 1}, {"prompt", start_token(prompt)}};
      const auto reply = read_reply(options.api, endpoint_.post(dump_json(lone)).body);
      if (!reply || reply->usage.input != 1) leave_out("add_special_tokens");
    });
    return refused_fields().contains("add_special_tokens");
  }

  void stop_if_hopeless(const HttpExchange& answer, Fault fault) {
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
    const bool may_pass = fault == Fault::Passing || fault == Fault::RateLimit;
    if (const double seconds = seconds_asked(answer); may_pass && seconds > kLongestPauseSeconds) {
      throttle_.close(fmt::format("{} asks for a pause of {}; after it the same command resumes", name,
                                  format_duration(std::min(seconds, 1e9))));
    }
    const bool is_page = answer.status == 200 && trim(answer.body).starts_with('<') && served_ == 0;
    if (is_page || answer.status == 404 || answer.status == 405) {
      throttle_.close(fmt::format("{} answered {} (check --base-url, --api and --model)", name, describe(answer)));
    }
    if (!may_pass) {
      throttle_.close(fmt::format("{} answered {}{}", name, describe(answer),
                                  fault == Fault::LimitTooLarge ? " (lower --max-tokens)" : ""));
    }
  }

  void wait_to_retry(const HttpExchange& answer, Fault fault, int attempt) {
    const double asked = seconds_asked(answer);
    const bool is_blind = fault == Fault::RateLimit && asked == 0;
    const double backoff = backoff_seconds(is_blind ? kFirstRateWaitSeconds : kFirstWaitSeconds, attempt);
    // A body may name a few milliseconds, which would use up the retries at once.
    const double seconds = answer.retry_after > 0 ? asked : std::max(asked, backoff);
    if (asked > 0 || is_blind) throttle_.pause(seconds);
    {
      const std::scoped_lock lock(mutex_);
      ++totals_.retries;
    }
    if (seconds >= kNotableSeconds && note_) {
      note_(fmt::format("trying again in {}, after {}", format_duration(seconds), describe(answer)));
    }
    throttle_.wait(seconds);
  }

  Completion give_up(const HttpExchange& answer, std::string_view advice = "") {
    const std::string error = describe(answer) + std::string(advice);
    if (!answer.connected || ++failures_in_a_row_ >= kMostFailuresInARow) {
      throttle_.close(fmt::format("{} keeps failing, with {}; the same command resumes", endpoint_.name(), error));
    }
    return {.finish = Finish::Failed, .error = error};
  }

  // Returns whether to ask again. The model's own cap holds for every later request; the room in its context does not.
  bool fit_limit(int64_t& limit, Fault fault, const HttpExchange& answer) {
    if (fault != Fault::TooLong && fault != Fault::LimitTooLarge) return false;
    const auto lower = lower_limit(fault, answer.body, limit);
    if (!lower) return false;
    limit = *lower;
    const std::scoped_lock lock(mutex_);
    if (fault == Fault::LimitTooLarge && limit < cap_) {
      cap_ = limit;
      if (note_) note_(fmt::format("--max-tokens is lowered to {}, after {}", limit, describe(answer)));
    } else if (fault == Fault::TooLong && !std::exchange(lowered_, true) && note_) {
      note_("--max-tokens is lowered where it does not fit the model's context");
    }
    return true;
  }

  Completion exchange(const Request& request) {
    ClientOptions fitted = options;
    int64_t served_before = served_;
    for (int attempt = 0;;) {
      throttle_.wait(0);
      fitted.max_tokens = std::min(fitted.max_tokens, cap_.load());
      const RefusedFields left_out = refused_fields();
      const Json body = request_body(fitted, request, left_out);
      const HttpExchange answer = endpoint_.post(dump_json(body));
      if (answer.connected) reached_ = true;
      if (auto reply = answer.status == 200 ? read_reply(options.api, answer.body) : std::nullopt) {
        ++served_;
        failures_in_a_row_ = 0;
        if (!left_out.contains("add_special_tokens") && doubled_start_token(body, answer)) continue;
        return std::move(*reply);
      }
      const Fault fault = fault_of(answer);
      if (fit_limit(fitted.max_tokens, fault, answer)) continue;
      if (fault == Fault::TooLong) return {.finish = Finish::TooLong, .error = describe(answer)};
      if (fault == Fault::Filtered) return {.finish = Finish::Refused, .error = describe(answer)};
      // Fitting the limit to an account would cut replies short, and lower the model's score for it.
      if (fault == Fault::TooLarge) return give_up(answer, kTooLargeAdvice);
      if (fault == Fault::Other && adapt(body, answer, left_out)) continue;
      stop_if_hopeless(answer, fault);
      // While other requests are answered, this one has only lost the race for the allowance.
      const int64_t served = served_;
      if (std::exchange(served_before, served) < served && fault == Fault::RateLimit) attempt = 0;
      if (attempt == options.retries) return give_up(answer);
      wait_to_retry(answer, fault, attempt++);
    }
  }

  const Endpoint endpoint_;
  Store* store_;
  std::function<void(std::string_view)> note_;
  int64_t spent_;
  Throttle throttle_;
  std::atomic<int64_t> cap_;
  std::atomic<bool> reached_ = false;
  std::atomic<int64_t> served_ = 0;
  std::atomic<int> failures_in_a_row_ = 0;
  std::once_flag counted_start_token_;
  std::mutex mutex_;
  bool lowered_ = false;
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
