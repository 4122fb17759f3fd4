#include "syntax/parser.hpp"

#include <fmt/core.h>

#include <mutex>

#include "util/error.hpp"
#include "util/json.hpp"
#include "worker/admission.hpp"
#include "worker/pool.hpp"

namespace kettlecorn {
namespace {

constexpr double kTimeoutSeconds = 120;

// JSON carries only valid UTF-8, and a source file may be in any encoding.
std::string to_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  hex.reserve(2 * bytes.size());
  for (const char byte : bytes) {
    hex += kDigits[static_cast<unsigned char>(byte) >> 4U];
    hex += kDigits[static_cast<unsigned char>(byte) & 15U];
  }
  return hex;
}

}  // namespace

class Parser::Workers {
 public:
  explicit Workers(const WorkerSettings& settings) : pool_(settings, {"syntax"}) {}

  Reply call(std::string_view method, const Json& arguments) {
    Worker worker = take();
    Reply reply = worker.call(method, arguments, kTimeoutSeconds);
    const std::scoped_lock lock(mutex_);
    if (worker.alive()) idle_.push_back(std::move(worker));
    return reply;
  }

  const syntax::Vocabulary& vocabulary() {
    const std::scoped_lock lock(vocabulary_mutex_);
    if (vocabulary_.builtins.empty()) {
      const Reply reply = call("syntax.vocabulary", Json::object());
      vocabulary_ = {reply.value().at("builtins"), reply.value().at("standard_modules")};
    }
    return vocabulary_;
  }

 private:
  Worker take() {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) {
      lock.unlock();
      const JobScope none(nullptr);  // it outlives the job, and serves threads that could not run again
      return pool_.spawn();
    }
    Worker worker = std::move(idle_.back());
    idle_.pop_back();
    return worker;
  }

  Pool pool_;
  std::mutex mutex_;
  std::vector<Worker> idle_;
  std::mutex vocabulary_mutex_;
  syntax::Vocabulary vocabulary_;
};

Parser::Parser(const WorkerSettings& settings) : workers_(std::make_unique<Workers>(settings)) {}

Parser::~Parser() = default;

std::variant<syntax::Tree, syntax::SyntaxError> Parser::parse(std::string_view source) {
  const Reply reply = workers_->call("syntax.parse", {{"source_hex", to_hex(source)}});
  if (reply.failure) return syntax::SyntaxError{1, "the parser gave up: " + reply.failure->describe()};
  const Json& value = reply.value();
  if (value.contains("error")) return syntax::SyntaxError{value.at("line"), value.at("error")};
  return syntax::Tree(value.contains("source") ? value.at("source").get<std::string>() : std::string(source),
                      value.at("strings"), value.at("nodes"));
}

syntax::Tree Parser::parse_valid(std::string_view source) {
  auto parsed = parse(source);
  if (const auto* error = std::get_if<syntax::SyntaxError>(&parsed)) {
    throw InternalError(fmt::format("generated code does not parse, at line {}: {}", error->line, error->message));
  }
  return std::get<syntax::Tree>(std::move(parsed));
}

const syntax::Vocabulary& Parser::vocabulary() { return workers_->vocabulary(); }

}  // namespace kettlecorn
