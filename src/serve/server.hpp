// HTTP and WebSocket on one thread, which never waits for anything else: pings and /health are answered at any load.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "serve/refusal.hpp"

namespace kettlecorn::env {

struct Request {
  uint64_t connection = 0;
  std::string address;  // the client's
  std::string method;
  std::string path;
  std::string query;
  std::map<std::string, std::string> headers;  // by lower-case name
  std::string body;

  std::string header(const std::string& name) const;
};

struct Response {
  int status = 200;
  std::string body;
  std::string content_type = "application/json";
  std::map<std::string, std::string> headers;
};

// Handles the server's requests. It is called on the server's thread, and may call back on any.
class Handler {
 public:
  virtual ~Handler() = default;

  // Sees every request before its body is read. A response ends the request there.
  virtual std::optional<Response> check_head(const Request& head) = 0;
  virtual void request(Request request, std::function<void(Response)> respond) = 0;
  // A WebSocket's next message comes after the reply to this one. An empty reply closes it.
  virtual void message(const Request& opening, std::string text, std::function<void(std::string)> reply) = 0;
  virtual void closed(uint64_t connection) = 0;

  virtual Response refuse_request(const Refusal& refusal) = 0;
  virtual std::string refuse_message(const Refusal& refusal) = 0;

  // After a signal: calls `done` when all that was accepted has been answered.
  virtual void drain(std::function<void()> done) = 0;
};

struct ServerOptions {
  std::string host = "127.0.0.1";
  int port = 8000;
  int max_message_kib = 1024;
  int max_connections = 4096;
};

class Server {
 public:
  // Takes the port, and does not listen yet. Throws a UserError if it cannot.
  explicit Server(const ServerOptions& options);
  ~Server();

  bool on_loopback() const;
  std::string url() const;

  // Listens, calls `ready`, and serves until SIGTERM or SIGINT and the drain after it. A second signal ends the drain.
  void run(Handler& handler, const std::function<void()>& ready);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace kettlecorn::env
