#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <tuple>

#include "serve/call.hpp"
#include "serve/protocol.hpp"
#include "util/encoding.hpp"
#include "util/hash.hpp"
#include "util/http.hpp"
#include "util/loose_json.hpp"
#include "util/text.hpp"

namespace kettlecorn::env {
namespace {

// HTTP has no way to tell that a client has left its episode, so beyond this many the longest idle one is forgotten.
constexpr size_t kMostHttpEpisodes = 16384;
// A finished one is kept this long, for its state and for a repeat of its last step.
constexpr double kFinishedSeconds = 120;
constexpr size_t kLongestClientName = 64;
constexpr size_t kBytesToListATask = 64;

const Refusal kDraining{ErrorKind::Draining, "the server is shutting down. No turn was used; retry on another", 1};

Caller caller_at(const Request& request, bool on_websocket) {
  return {.connection = request.connection,
          .client = request.address + " " + request.header("x-kettlecorn-client").substr(0, kLongestClientName),
          .on_websocket = on_websocket};
}

Json read_query(std::string_view query) {
  Json data = Json::object();
  for (const std::string_view pair : split(query, '&')) {
    const size_t equals = pair.find('=');
    if (equals == std::string_view::npos) continue;
    data[std::string(pair.substr(0, equals))] = percent_decode(replace_all(pair.substr(equals + 1), "+", " "));
  }
  return data;
}

double resident_bytes() {
  double size = 0;
  double pages = 0;
  std::ifstream("/proc/self/statm") >> size >> pages;
  return pages * static_cast<double>(::sysconf(_SC_PAGESIZE));
}

void run_or_refuse(const std::function<void()>& work, const std::function<void(const Refusal&)>& refuse) {
  try {
    work();
  } catch (const Refusal& refusal) {
    refuse(refusal);
  } catch (const std::exception& error) {
    refuse({ErrorKind::Internal, error.what()});
  }
}

// A WebSocket has its one episode.
std::optional<std::string> episode_id_in(const Json& data, const Caller& caller) {
  return caller.on_websocket ? std::nullopt : read_text(data, "episode_id");
}

}  // namespace

// Lives while a message is read. If its connection closes meanwhile, the event loop must handle the disconnection after
// the message.
struct Service::Reading {
  Service& service;
  uint64_t connection;
  std::atomic<bool> closed = false;

  Reading(Service& owner, uint64_t of) : service(owner), connection(of) {}
  ~Reading() {
    if (closed) service.disconnect(connection);
  }
};

Service::Service(EventLoop& loop, Scheduler& scheduler, Environment& environment, Metrics& metrics, Guard guard,
                 double deadline_seconds)
    : loop_(loop),
      scheduler_(scheduler),
      environment_(environment),
      metrics_(metrics),
      guard_(std::move(guard)),
      deadline_seconds_(deadline_seconds) {
  loop.start([this] { tick(); });
}

Service::~Service() { loop_.stop(); }

Response Service::refuse_request(const Refusal& refusal) {
  metrics_.add(Metric::Refusals, 1, info_of(refusal.kind).reason);
  Json body = error_of(refusal);
  body["detail"] = refusal.message;  // where clients of OpenEnv's own server look
  Response response{info_of(refusal.kind).http_status, dump_json(body)};
  if (refusal.retry_after_seconds > 0) response.headers["Retry-After"] = std::to_string(refusal.retry_after_seconds);
  if (refusal.kind == ErrorKind::Unauthorised) response.headers["WWW-Authenticate"] = "Bearer";
  return response;
}

std::string Service::refuse_message(const Refusal& refusal) {
  metrics_.add(Metric::Refusals, 1, info_of(refusal.kind).reason);
  return dump_json({{"type", "error"}, {"data", error_of(refusal)}});
}

std::optional<Response> Service::check_head(const Request& head) {
  if (const auto refusal = guard_.check(head)) return refuse_request(*refusal);
  const auto route = std::ranges::find(routes(), head.path, &Route::path);
  if (route == routes().end()) {
    return refuse_request(
        {ErrorKind::NotFound, fmt::format("there is no {}: see /openapi.json", shorten(head.path, 100))});
  }
  if (route->method != (head.method == "HEAD" ? "GET" : head.method)) {
    Response response =
        refuse_request({ErrorKind::WrongMethod, fmt::format("{} takes {}", route->path, route->method)});
    response.headers["Allow"] = route->method;
    return response;
  }
  if (head.path == "/health") {
    if (draining_ || !environment_.health().is_good()) return Response{503, R"({"status":"unhealthy"})"};
    return Response{200, R"({"status":"healthy"})"};
  }
  if (head.path == "/metrics") {
    metrics_.set(Metric::ResidentBytes, resident_bytes());
    return Response{200, metrics_.text(), "text/plain; version=0.0.4; charset=utf-8"};
  }
  if (head.path == "/ws" && draining_) return refuse_request(kDraining);
  return std::nullopt;
}

void Service::read(size_t bytes, const Call& call, std::function<void()> work) {
  const auto reading = std::make_shared<Reading>(*this, call.caller.connection);
  reading_[call.caller.connection] = reading;
  readers_.post(
      bytes, [reading, work = std::move(work), refuse = call.refuse] { run_or_refuse(work, refuse); },
      [refuse = call.refuse] {
        refuse({ErrorKind::Busy, "the server is busy reading other messages. No turn was used; retry in 1 s", 1});
      });
}

void Service::on_loop(const Call& call, std::function<void()> work) {
  loop_.post([work = std::move(work), refuse = call.refuse] { run_or_refuse(work, refuse); });
}

void Service::request(Request request, std::function<void(Response)> respond) {
  if (request.path == "/ws") return respond(refuse_request({ErrorKind::Invalid, "/ws is for WebSockets"}));
  Call call{.caller = caller_at(request, false),
            .send =
                [respond](const char*, const Json& data) {
                  respond({200, dump_json(data)});
                },
            .refuse = [this, respond](const Refusal& refusal) { respond(refuse_request(refusal)); }};
  const auto serve = std::ranges::find(routes(), request.path, &Route::path)->serve;
  const size_t listed = serve == &Service::tasks ? environment_.task_pool().in(Split::All).size() : 0;
  const size_t bytes = request.body.size() + listed * kBytesToListATask;
  read(bytes, call, [this, serve, call, request = std::move(request)] {
    if (request.path == "/mcp") return call.send("mcp", answer_mcp(parse_json(to_standard_json(request.body))));
    (this->*serve)(call, request.method == "POST" ? read_object(request.body) : read_query(request.query));
  });
}

void Service::message(const Request& opening, std::string text, std::function<void(std::string)> reply) {
  if (const auto refusal = guard_.count(opening.address)) return reply(refuse_message(*refusal));
  Call call{.caller = caller_at(opening, true),
            .send =
                [reply](const char* type, const Json& data) {
                  reply(type == nullptr ? "" : dump_json({{"type", type}, {"data", data}}));
                },
            .refuse = [this, reply](const Refusal& refusal) { reply(refuse_message(refusal)); }};
  const size_t bytes = text.size();
  read(bytes, call, [this, call, text = std::move(text)] { dispatch_message(call, read_object(text)); });
}

void Service::dispatch_message(const Call& call, Json message) {
  const std::string type = read_text(message, "type").value_or("");
  const auto found = message.find("data");
  const Json data = found == message.end() || found->is_null() ? Json::object() : std::move(*found);
  if (!data.is_object()) throw Refusal{ErrorKind::Invalid, "`data` must be an object"};
  if (type == "reset") return reset(call, data);
  if (type == "step") return step(call, data);
  if (type == "state") return state(call, data);
  if (type == "mcp") return call.send("mcp", answer_mcp(data));
  if (type == "close") return call.send(nullptr, {});
  throw Refusal{ErrorKind::UnknownType,
                fmt::format("unknown message type '{}': use reset, step, state or close", shorten(type, 100))};
}

void Service::closed(uint64_t connection) {
  if (const auto entry = reading_.extract(connection)) {
    if (const std::shared_ptr<Reading> reading = entry.mapped().lock()) reading->closed = true;
  }
  disconnect(connection);
}

void Service::disconnect(uint64_t connection) {
  loop_.post([this, connection] {
    scheduler_.disconnect(connection);
    by_connection_.erase(connection);
  });
}

void Service::drain(std::function<void()> done) {
  draining_ = true;
  metrics_.set(Metric::Draining, 1);
  loop_.post([this, done = std::move(done)] { drained_ = done; });
}

void Service::tick() {
  readers_.expire(deadline_seconds_);
  scheduler_.tick();
  if (!draining_) environment_.health().tick();
  std::erase_if(by_id_, [](const auto& entry) { return has_expired(*entry.second, kFinishedSeconds); });
  const auto is_open = [](const auto& entry) { return !entry.second->done(); };
  metrics_.set(Metric::OpenEpisodes, static_cast<double>(std::ranges::count_if(by_id_, is_open) +
                                                         std::ranges::count_if(by_connection_, is_open)));
  if (drained_ && !scheduler_.has_callers() && !environment_.is_storing()) std::exchange(drained_, {})();
}

void Service::refuse_if_draining() const {
  if (draining_) throw Refusal(kDraining);
}

Caller Service::caller_of(const Call& call, const Json& data) const {
  Caller caller = call.caller;
  std::optional<double> timeout = read_timeout(data);
  if (!timeout && data.contains("action")) timeout = read_timeout(data["action"]);
  caller.deadline_seconds = timeout.value_or(deadline_seconds_);
  return caller;
}

Responder<EpisodePtr> Service::observe(const Call& call) const {
  return [this, send = call.send, refuse = call.refuse](const std::variant<EpisodePtr, Refusal>& outcome) {
    if (const auto* refusal = std::get_if<Refusal>(&outcome)) return refuse(*refusal);
    send("observation", observation_of(*std::get<EpisodePtr>(outcome), environment_.judge_options()));
  };
}

EpisodePtr Service::episode_of(const Caller& caller, const std::optional<std::string>& id) const {
  if (caller.on_websocket) {
    const auto found = by_connection_.find(caller.connection);
    return found == by_connection_.end() ? nullptr : found->second;
  }
  if (!id) return nullptr;
  if (const auto found = by_id_.find(*id); found != by_id_.end()) return found->second;
  throw Refusal{ErrorKind::NoEpisode, fmt::format("there is no episode '{}': call reset", shorten(*id, 100))};
}

void Service::keep(const Caller& caller, const EpisodePtr& episode) {
  if (caller.on_websocket) {
    by_connection_[caller.connection] = episode;
    return;
  }
  if (by_id_.size() >= kMostHttpEpisodes) {
    by_id_.erase(std::ranges::max_element(by_id_, {}, [](const auto& entry) {
      return std::tuple(!entry.second->stepping, entry.second->done(), entry.second->idle.seconds());
    }));
  }
  by_id_[episode->id] = episode;
}

void Service::reset(const Call& call, const Json& data) {
  // If this reset fails, an answer meant for the new task must not be judged against the old.
  loop_.post([this, caller = call.caller, id = episode_id_in(data, call.caller).value_or("")] {
    caller.on_websocket ? by_connection_.erase(caller.connection) : by_id_.erase(id);
  });
  on_loop(call, [this, call, arguments = read_reset(data), caller = caller_of(call, data)] {
    refuse_if_draining();
    environment_.reset(arguments, caller,
                       [this, caller, respond = observe(call)](const std::variant<EpisodePtr, Refusal>& outcome) {
                         if (const auto* episode = std::get_if<EpisodePtr>(&outcome)) keep(caller, *episode);
                         respond(outcome);
                       });
  });
}

void Service::step(const Call& call, const Json& data) {
  const bool on_websocket = call.caller.on_websocket;
  if (!on_websocket && !data.contains("action")) throw Refusal{ErrorKind::Invalid, "a step needs an `action`"};
  const auto submission = std::make_shared<const Submission>(read_action(on_websocket ? data : data["action"]));
  const Caller caller = caller_of(call, data);
  const std::string request_id = read_text(data, "request_id", 255).value_or("");
  on_loop(call, [=, this, id = episode_id_in(data, caller)] {
    const EpisodePtr episode = episode_of(caller, id);
    if (!episode) {
      throw Refusal{ErrorKind::NoEpisode, on_websocket
                                              ? "call reset before step: this connection has no episode"
                                              : "call reset before step, and send its `metadata.episode_id` as "
                                                "`episode_id` beside `action`"};
    }
    refuse_if_draining();
    environment_.step(episode, submission, request_id, caller, observe(call));
  });
}

void Service::state(const Call& call, const Json& data) {
  on_loop(call, [this, call, id = episode_id_in(data, call.caller)] {
    call.send("state", state_of(episode_of(call.caller, id).get()));
  });
}

void Service::close(const Call& call, const Json& data) {
  on_loop(call, [this, call, id = read_text(data, "episode_id").value_or("")] {
    call.send("", {{"closed", by_id_.erase(id) > 0}});
  });
}

void Service::judge(const Call& call, const Json& data) {
  const std::optional<std::string> id = read_text(data, "task_id");
  const std::optional<std::string> source = read_text(data, "task");
  const std::optional<std::string> entry_point = read_text(data, "entry_point");
  if (id.has_value() == source.has_value()) {
    throw Refusal{ErrorKind::Invalid, "give either `task_id`, or a task's source as `task`"};
  }
  if (id && entry_point) throw Refusal{ErrorKind::Invalid, "`entry_point` goes with `task`, and not with `task_id`"};
  const auto submission = std::make_shared<const Submission>(read_action(data));
  std::shared_ptr<Problem> problem;
  if (id) {
    problem = environment_.problem_named(*id);
  } else {
    Task task{{"task-" + hash_hex({*source}).substr(0, 12)}, decode_text(*source), entry_point.value_or("")};
    problem = std::make_shared<Problem>(std::move(task), environment_.task_pool().rules());
  }
  on_loop(call, [=, this, caller = caller_of(call, data)] {
    refuse_if_draining();
    environment_.step(environment_.single_turn(problem), submission, "", caller, observe(call));
  });
}

}  // namespace kettlecorn::env
