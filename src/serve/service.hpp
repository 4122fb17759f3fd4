#pragma once

#include <atomic>

#include "serve/environment.hpp"
#include "serve/guard.hpp"
#include "serve/readers.hpp"
#include "util/json_fwd.hpp"

namespace kettlecorn::env {

// OpenEnv's routes and messages, over an Environment. A reader's thread parses each message, and
// posts to the event loop only what touches an episode or the queue.
class Service : public Handler {
 public:
  // Starts the event loop, and stops it at the end.
  Service(EventLoop& loop, Scheduler& scheduler, Environment& environment, Metrics& metrics, Guard guard,
          double deadline_seconds);
  ~Service() override;

  std::optional<Response> check_head(const Request& head) override;
  void request(Request request, std::function<void(Response)> respond) override;
  void message(const Request& opening, std::string text, std::function<void(std::string)> reply) override;
  void closed(uint64_t connection) override;
  Response refuse_request(const Refusal& refusal) override;
  std::string refuse_message(const Refusal& refusal) override;
  void drain(std::function<void()> done) override;

 private:
  struct Call;
  struct Route;
  struct Reading;
  static const std::vector<Route>& routes();

  // These two turn what the work throws into a refusal.
  void read(size_t bytes, const Call& call, std::function<void()> work);
  void on_loop(const Call& call, std::function<void()> work);
  void disconnect(uint64_t connection);

  // On the event loop.
  void refuse_if_draining() const;
  Responder<EpisodePtr> observe(const Call& call) const;
  EpisodePtr episode_of(const Caller& caller, const std::optional<std::string>& id) const;
  void keep(const Caller& caller, const EpisodePtr& episode);
  void tick();

  // On a reader's thread.
  Caller caller_of(const Call& call, const Json& data) const;
  void reset(const Call& call, const Json& data);
  void step(const Call& call, const Json& data);
  void state(const Call& call, const Json& data);
  void close(const Call& call, const Json& data);
  void judge(const Call& call, const Json& data);
  void dispatch_message(const Call& call, Json message);

  // In service_pages.cpp: what only describes the server.
  void metadata(const Call& call, const Json& data);
  void schema(const Call& call, const Json& data);
  void openapi(const Call& call, const Json& data);
  void list_environments(const Call& call, const Json& data);
  void splits(const Call& call, const Json& data);
  void tasks(const Call& call, const Json& data);
  void task_count(const Call& call, const Json& data);
  void task(const Call& call, const Json& data);

  EventLoop& loop_;
  Scheduler& scheduler_;
  Environment& environment_;
  Metrics& metrics_;
  Guard guard_;
  double deadline_seconds_;
  std::atomic<bool> draining_ = false;
  std::function<void()> drained_;
  std::map<uint64_t, EpisodePtr> by_connection_;        // those on WebSockets
  std::map<std::string, EpisodePtr> by_id_;             // those over HTTP
  std::map<uint64_t, std::weak_ptr<Reading>> reading_;  // by connection; for the network's thread
  Readers readers_;
};

}  // namespace kettlecorn::env
