// The only file that includes Boost.Beast, which is slow to compile.
#include "serve/server.hpp"

#include <fmt/core.h>
#include <netinet/tcp.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/websocket/stream.hpp>
#include <deque>

#include "util/error.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn::env {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
namespace websocket = boost::beast::websocket;
using namespace std::chrono_literals;
using Error = boost::system::error_code;
using Tcp = asio::ip::tcp;
using Socket = asio::basic_stream_socket<Tcp, asio::io_context::executor_type>;
// One type for every completion, so that each of Beast's operations is compiled once.
using Completion = std::function<void(Error, size_t)>;

constexpr auto kTransferTime = 60s;  // for a request to arrive, or a response to leave
constexpr auto kPartingTime = 2s;
constexpr size_t kChunkBytes = 16 << 10;
constexpr size_t kMostWaitingMessages = 32;
// Beyond the limit, this many connections are still told why they are refused.
constexpr size_t kSpareConnections = 256;

class Connection;

struct Shared {
  asio::io_context io{1};
  ServerOptions options;
  Handler* handler = nullptr;
  std::map<uint64_t, std::shared_ptr<Connection>> connections;
  bool stopping = false;

  size_t max_bytes() const { return static_cast<size_t>(options.max_message_kib) << 10; }
  Refusal too_large() const {
    return {ErrorKind::TooLarge,
            fmt::format("a message may have at most {} (--max-message)", format_bytes(max_bytes()))};
  }
};

std::string format_response(const Response& response, bool with_body, bool keep_alive) {
  std::string text = fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: {}\r\n",
                                 response.status, std::string(http::obsolete_reason(http::status(response.status))),
                                 response.content_type, response.body.size(), keep_alive ? "keep-alive" : "close");
  for (const auto& [name, value] : response.headers) text += fmt::format("{}: {}\r\n", name, value);
  return text + "X-Content-Type-Options: nosniff\r\n\r\n" + (with_body ? response.body : "");
}

// HTTP requests, one after another, until one opens a WebSocket.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Shared& shared, Socket socket, uint64_t id, std::string address)
      : shared_(shared), stream_(std::move(socket)), timer_(shared.io), id_(id), address_(std::move(address)) {}

  void read_head() {
    responding_ = false;
    parser_.emplace().body_limit(shared_.max_bytes());
    request_ = {.connection = id_, .address = address_};
    end_after(kTransferTime);
    http::async_read_header(socket(), buffer_, *parser_, then(&Connection::on_head));
  }

  // Closes the connection once its pending response has been sent.
  void stop() {
    if (upgraded_ && !responding_) close_websocket();
    if (!upgraded_ && !responding_) end();
  }

 private:
  Socket& socket() { return stream_.next_layer(); }

  Completion then(void (Connection::*next)(Error)) {
    return [self = shared_from_this(), next](Error error, size_t) {
      if (!self->ended_) ((*self).*next)(error);
    };
  }

  // For the handler to call on any thread, even after this connection has ended.
  template <class Value>
  std::function<void(Value)> on_our_thread(void (Connection::*next)(Value)) {
    return [&shared = shared_, id = id_, next](Value value) {
      asio::post(shared.io, [&shared, id, next, value = std::move(value)]() mutable {
        const auto found = shared.connections.find(id);
        if (found != shared.connections.end()) ((*std::shared_ptr(found->second)).*next)(std::move(value));
      });
    };
  }

  void end() {
    if (std::exchange(ended_, true)) return;
    const auto self = shared_from_this();
    Error ignored;
    std::ignore = socket().close(ignored);
    timer_.cancel();
    shared_.handler->closed(id_);
    shared_.connections.erase(id_);
    if (shared_.stopping && shared_.connections.empty()) shared_.io.stop();
  }

  void end_after(std::chrono::seconds time) {
    timer_.expires_after(time);
    timer_.async_wait([self = shared_from_this()](Error error) {
      if (!error && self->timer_.expiry() <= std::chrono::steady_clock::now()) self->end();
    });
  }

  void stay() { timer_.expires_at(std::chrono::steady_clock::time_point::max()); }

  void refuse_unread(Error error) {
    const bool is_malformed = error.category() == Error(http::error::bad_target).category() &&
                              error != http::error::end_of_stream && error != http::error::partial_message;
    if (!is_malformed) return end();
    respond(shared_.handler->refuse_request(
        error == http::error::body_limit ? shared_.too_large()
                                         : Refusal{ErrorKind::Invalid, "the request is not HTTP: " + error.message()}));
  }

  void on_head(Error error) {
    if (error) return refuse_unread(error);
    const auto& head = parser_->get();
    const std::string target(head.target());
    const size_t mark = target.find('?');
    request_.method = std::string(head.method_string());
    request_.path = target.substr(0, mark);
    request_.query = mark == std::string::npos ? "" : target.substr(mark + 1);
    for (const auto& field : head) request_.headers[to_lower(std::string(field.name_string()))] = field.value();

    if (auto response = shared_.handler->check_head(request_)) return respond(std::move(*response));
    if (std::cmp_greater(shared_.connections.size(), shared_.options.max_connections)) {
      parser_.reset();
      return respond(shared_.handler->refuse_request(
          {ErrorKind::Busy,
           fmt::format("{} clients are connected (--max-connections)", shared_.options.max_connections), 1}));
    }
    if (websocket::is_upgrade(head) && request_.path == "/ws") return open_websocket();
    if (to_lower(request_.header("expect")) != "100-continue") return read_body({});
    outgoing_ = "HTTP/1.1 100 Continue\r\n\r\n";
    asio::async_write(socket(), asio::buffer(outgoing_), then(&Connection::read_body));
  }

  void read_body(Error error) {
    if (error) return end();
    http::async_read(socket(), buffer_, *parser_, then(&Connection::on_body));
  }

  void on_body(Error error) {
    if (error) return refuse_unread(error);
    responding_ = true;
    stay();
    Request request = request_;
    request.body = std::move(parser_->get().body());
    shared_.handler->request(std::move(request), on_our_thread(&Connection::respond));
    watch_for_hang_up();
  }

  void watch_for_hang_up() {
    socket().async_wait(Socket::wait_read, [self = shared_from_this()](Error error) {
      if (error || self->ended_ || !self->responding_) return;
      char byte = 0;
      const ssize_t count = ::recv(self->socket().native_handle(), &byte, 1, MSG_PEEK | MSG_DONTWAIT);
      if (count < 0 && errno == EAGAIN) return self->watch_for_hang_up();
      // It may have closed only its own half, so it is still told what became of its request.
      if (count <= 0) self->shared_.handler->closed(self->id_);
    });
  }

  void respond(Response response) {  // NOLINT(performance-unnecessary-value-param): as on_our_thread() calls it
    Error ignored;
    std::ignore = socket().cancel(ignored);
    responding_ = true;
    keep_alive_ = parser_ && parser_->is_done() && parser_->keep_alive() && !shared_.stopping;
    outgoing_ = format_response(response, request_.method != "HEAD", keep_alive_);
    end_after(kTransferTime);
    asio::async_write(socket(), asio::buffer(outgoing_), then(&Connection::on_responded));
  }

  void on_responded(Error error) {
    outgoing_ = std::string();
    if (error || shared_.stopping) return end();
    if (keep_alive_) return read_head();
    // Closing with input unread would reset the connection, and the client would never see the response.
    std::ignore = socket().shutdown(Socket::shutdown_send, error);
    responding_ = false;
    end_after(5 * kPartingTime);
    discard(error);
  }

  void discard(Error error) {
    if (error) return end();
    buffer_.clear();
    socket().async_read_some(buffer_.prepare(kChunkBytes), then(&Connection::discard));
  }

  void open_websocket() {
    upgraded_ = responding_ = true;
    stream_.read_message_max(0);  // the limit is kept here, where passing it need not close the socket
    stream_.text(true);
    stream_.async_accept(parser_->get(), [next = then(&Connection::on_opened)](Error error) { next(error, 0); });
  }

  void on_opened(Error error) {
    if (error) return end();
    parser_.reset();
    buffer_.clear();
    on_replied({});
  }

  // Reading goes on while a message is being answered: that is how pings are answered, and a departure is seen.
  void read_message() {
    const bool has_room = waiting_.size() < kMostWaitingMessages && waiting_bytes_ <= shared_.max_bytes();
    if (!has_room || std::exchange(reading_, true)) return;
    stream_.async_read_some(buffer_, kChunkBytes, then(&Connection::on_piece));
  }

  void on_piece(Error error) {
    if (error) return end();
    reading_ = false;
    if (incoming_ && incoming_->size() + buffer_.size() > shared_.max_bytes()) incoming_.reset();
    if (incoming_) incoming_->append(static_cast<const char*>(buffer_.data().data()), buffer_.size());
    buffer_.clear();
    if (stream_.is_message_done()) {
      waiting_bytes_ += incoming_ ? incoming_->size() : 0;
      waiting_.push_back(std::exchange(incoming_, std::string()));
      answer_next();
    }
    read_message();
  }

  void answer_next() {
    if (responding_ || waiting_.empty()) return;
    responding_ = true;
    std::optional<std::string> text = std::move(waiting_.front());
    waiting_.pop_front();
    if (!text) return reply(shared_.handler->refuse_message(shared_.too_large()));
    waiting_bytes_ -= text->size();
    shared_.handler->message(request_, std::move(*text), on_our_thread(&Connection::reply));
  }

  void reply(std::string text) {
    if (text.empty()) return close_websocket();
    outgoing_ = std::move(text);
    end_after(kTransferTime);
    stream_.async_write(asio::buffer(outgoing_), then(&Connection::on_replied));
  }

  void on_replied(Error error) {
    if (error) return end();
    if (shared_.stopping) return close_websocket();
    responding_ = false;
    outgoing_ = std::string();
    stay();
    answer_next();
    read_message();
  }

  void close_websocket() {
    responding_ = true;
    end_after(kPartingTime);
    stream_.async_close(shared_.stopping ? websocket::close_code::going_away : websocket::close_code::normal,
                        [self = shared_from_this()](Error) { self->end(); });
  }

  Shared& shared_;
  websocket::stream<Socket, false> stream_;
  asio::steady_timer timer_;
  uint64_t id_;
  std::string address_;
  boost::beast::flat_buffer buffer_;
  std::optional<http::request_parser<http::string_body>> parser_;
  Request request_;
  std::string outgoing_;
  std::optional<std::string> incoming_ = "";  // nothing once the message is too large
  std::deque<std::optional<std::string>> waiting_;
  size_t waiting_bytes_ = 0;
  bool upgraded_ = false;
  bool reading_ = false;
  bool responding_ = false;
  bool keep_alive_ = false;
  bool ended_ = false;
};

// A client may be silent for long while its model writes, so it is the kernel that finds out whether it is still there.
void tune(Socket& socket) {
  const auto set = [&](int level, int name, int value) {
    ::setsockopt(socket.native_handle(), level, name, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set(IPPROTO_TCP, TCP_KEEPCNT, 6);
}

}  // namespace

std::string Request::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

struct Server::State : Shared {
  asio::basic_socket_acceptor<Tcp, asio::io_context::executor_type> acceptor{io};
  asio::signal_set signals{io};
  asio::steady_timer timer{io};
  uint64_t last_id = 0;

  void accept() {
    acceptor.async_accept([this](Error error, Socket socket) {
      if (stopping) return;
      if (error) {  // out of descriptors, perhaps
        timer.expires_after(100ms);
        return timer.async_wait([this](Error) { accept(); });
      }
      const Tcp::endpoint peer = socket.remote_endpoint(error);
      if (!error && connections.size() < options.max_connections + kSpareConnections) {
        tune(socket);
        const uint64_t id = ++last_id;
        connections[id] = std::make_shared<Connection>(*this, std::move(socket), id, peer.address().to_string());
        connections[id]->read_head();
      }
      accept();
    });
  }

  void stop() {
    if (std::exchange(stopping, true)) return;
    acceptor.close();
    if (connections.empty()) return io.stop();
    for (const auto& [id, connection] : std::map(connections)) connection->stop();
    timer.expires_after(kPartingTime);
    timer.async_wait([this](Error) { io.stop(); });
  }
};

Server::Server(const ServerOptions& options) : state_(std::make_unique<State>()) {
  state_->options = options;
  try {
    const auto found = Tcp::resolver(state_->io).resolve(options.host, std::to_string(options.port));
    const auto v4 =
        std::find_if(found.begin(), found.end(), [](auto& one) { return one.endpoint().address().is_v4(); });
    const Tcp::endpoint endpoint = (v4 == found.end() ? found.begin() : v4)->endpoint();
    state_->acceptor.open(endpoint.protocol());
    state_->acceptor.set_option(Socket::reuse_address(true));
    state_->acceptor.bind(endpoint);
  } catch (const boost::system::system_error& error) {
    throw UserError(
        fmt::format("cannot listen on {}, port {}: {}", options.host, options.port, error.code().message()));
  }
}

Server::~Server() = default;

bool Server::on_loopback() const { return state_->acceptor.local_endpoint().address().is_loopback(); }

std::string Server::url() const {
  const Tcp::endpoint endpoint = state_->acceptor.local_endpoint();
  const std::string address = endpoint.address().to_string();
  return fmt::format("http://{}:{}", endpoint.address().is_v6() ? "[" + address + "]" : address, endpoint.port());
}

void Server::run(Handler& handler, const std::function<void()>& ready) {
  State& state = *state_;
  state.handler = &handler;
  Error error;
  if (state.acceptor.listen(Socket::max_listen_connections, error)) {
    throw UserError(fmt::format("cannot listen on {}: {}", url(), error.message()));
  }
  state.signals.add(SIGTERM);
  state.signals.add(SIGINT);
  state.signals.async_wait([&state](Error, int) {
    state.handler->drain([&state] { asio::post(state.io, [&state] { state.stop(); }); });
    state.signals.async_wait([&state](Error, int) { state.stop(); });
  });
  state.accept();
  ready();
  state.io.run();
}

}  // namespace kettlecorn::env
