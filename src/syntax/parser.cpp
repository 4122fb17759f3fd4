#include "syntax/parser.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <mutex>

#include "util/error.hpp"
#include "worker/admission.hpp"
#include "worker/call.hpp"
#include "worker/pool.hpp"

namespace kettlecorn {
namespace {

constexpr double kTimeoutSeconds = 120;

struct Parsed {
  std::vector<std::string> strings;
  size_t count = 0;
  std::optional<std::string> source;  // if decoding changed it
  KC_FIELDS(strings, count, source)
};

KC_CALL(kParse, "syntax.parse", std::variant<syntax::SyntaxError, Parsed>(std::string source_hex));
KC_CALL(kModernise, "syntax.modernise", std::optional<std::string>(std::string source_hex));
KC_CALL(kParseYaml, "syntax.parse_yaml", Json(std::string source_hex));
const WorkerCall<NoValue, syntax::Vocabulary> kVocabulary("syntax.vocabulary");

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

std::vector<uint32_t> read_numbers(const Fd& file, size_t count) {
  std::vector<uint32_t> numbers(count);
  const auto bytes = static_cast<ssize_t>(count * sizeof(uint32_t));
  if (::pread(file.get(), numbers.data(), bytes, 0) != bytes) throw InternalError("cannot read a syntax tree");
  return numbers;
}

}  // namespace

class Parser::Workers {
 public:
  explicit Workers(const WorkerSettings& settings) : pool_(settings, {"syntax"}) {}

  // `then` sees the reply while the worker serves nobody else.
  auto call(const auto& function, const auto& request, const auto& then) {
    Worker worker = take();
    auto reply = worker.call(function, request, kTimeoutSeconds);
    then(reply);
    const std::scoped_lock lock(mutex_);
    if (worker.alive()) idle_.push_back(std::move(worker));
    return reply;
  }

  auto call(const auto& function, const auto& request) {
    return call(function, request, [](const auto&) {});
  }

  const syntax::Vocabulary& vocabulary() {
    const std::scoped_lock lock(vocabulary_mutex_);
    if (vocabulary_.builtins.empty()) vocabulary_ = call(kVocabulary, NoValue()).value();
    return vocabulary_;
  }

 private:
  Worker take() {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) {
      lock.unlock();
      const JobScope none(nullptr);  // so that it is never evicted: it also serves callers that cannot be retried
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
  std::vector<uint32_t> numbers;
  const auto read = [&](const auto& reply) {
    const Parsed* parsed = reply.failure ? nullptr : std::get_if<Parsed>(&reply.value());
    if (parsed != nullptr) numbers = read_numbers(reply.descriptors.at(0), parsed->count);
  };
  CallResult reply = workers_->call(kParse, std::tuple(to_hex(source)), read);
  if (reply.failure && reply.failure->accident) reply = workers_->call(kParse, std::tuple(to_hex(source)), read);
  if (reply.failure) return syntax::SyntaxError{1, "the parser gave up: " + reply.failure->describe()};
  auto value = std::move(reply).value();
  if (const auto* error = std::get_if<syntax::SyntaxError>(&value)) return *error;
  auto& parsed = std::get<Parsed>(value);
  return syntax::Tree(parsed.source.value_or(std::string(source)), std::move(parsed.strings), numbers);
}

std::variant<syntax::Tree, syntax::SyntaxError> Parser::parse_any_version(std::string_view source) {
  auto parsed = parse(source);
  if (std::holds_alternative<syntax::Tree>(parsed)) return parsed;
  const CallResult reply = workers_->call(kModernise, std::tuple(to_hex(source)));
  const std::optional<std::string> text = reply.failure ? std::nullopt : reply.value();
  return text ? parse(*text) : std::move(parsed);
}

syntax::Tree Parser::parse_valid(std::string_view source) {
  auto parsed = parse(source);
  if (const auto* error = std::get_if<syntax::SyntaxError>(&parsed)) {
    throw InternalError(fmt::format("generated code does not parse, at line {}: {}", error->line, error->message));
  }
  return std::get<syntax::Tree>(std::move(parsed));
}

Json Parser::parse_yaml(std::string_view text) {
  const CallResult reply = workers_->call(kParseYaml, std::tuple(to_hex(text)));
  return reply.failure ? Json() : reply.value();
}

const syntax::Vocabulary& Parser::vocabulary() { return workers_->vocabulary(); }

}  // namespace kettlecorn
