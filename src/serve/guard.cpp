#include "serve/guard.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <openssl/evp.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cstring>

#include "util/digest.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/text.hpp"
#include "util/text_file.hpp"
#include "worker/call.hpp"
#include "worker/pool.hpp"

namespace kettlecorn::env {
namespace {

constexpr const char* kTokenVariable = "KETTLECORN_TOKEN";
constexpr double kBurstSeconds = 2;
constexpr size_t kManyAddresses = 4096;

KC_CALL(kCanRead, "machine.can_read", bool(fs::path path));

// A page can have its own domain resolve to 127.0.0.1, and then counts as of the same origin. Its Host header still
// names that domain.
bool names_loopback(const std::string& host) {
  if (host.starts_with('[')) return host.starts_with("[::1]");
  const std::string name = host.substr(0, host.find(':'));
  in_addr address{};
  return name.empty() || name == "localhost" || name == "0.0.0.0" ||
         (::inet_pton(AF_INET, name.c_str(), &address) == 1 && ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

bool is_cross_origin(const Request& head) {
  const std::string origin = to_lower(head.header("origin"));
  const std::string host = to_lower(head.header("host"));
  const std::string site = head.header("sec-fetch-site");
  return site == "cross-site" || site == "same-site" ||
         (head.headers.contains("origin") && origin != "http://" + host && origin != "https://" + host);
}

// A bearer token, or the password of basic authentication, which is how clients send the one in a URL.
std::string offered_token(const std::string& authorization) {
  const size_t space = std::min(authorization.find(' '), authorization.size());
  const std::string scheme = to_lower(authorization.substr(0, space));
  std::string value(trim(std::string_view(authorization).substr(space)));
  if (scheme == "bearer") return value;
  if (scheme != "basic") return "";
  std::string pair(value.size() + 1, '\0');
  const int size =
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(pair.data()),
                      reinterpret_cast<const unsigned char*>(value.data()), static_cast<int>(value.size()));
  pair.resize(size < 0 ? 0 : std::strlen(pair.c_str()));
  return pair.substr(pair.find(':') + 1);
}

}  // namespace

std::string take_token(const fs::path& file) {
  ::prctl(PR_SET_DUMPABLE, 0);
  std::string text;
  if (char* value = std::getenv(kTokenVariable)) {
    text = value;
    std::memset(value, 0, text.size());  // /proc shows these very bytes, even after unsetenv()
    ::unsetenv(kTokenVariable);
  }
  if (!file.empty()) text = read_text_file(file);
  std::vector<std::string_view> lines = split_lines(text);
  std::erase_if(lines, [&](auto line) { return trim(line).empty() || (!file.empty() && trim(line).starts_with('#')); });
  if (lines.empty() && file.empty()) return "";
  std::string token(lines.size() == 1 ? trim(lines.front()) : "");
  if (token.empty() || !std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; })) {
    throw UserError(fmt::format("{} must hold one token, of ASCII letters, digits and punctuation",
                                file.empty() ? kTokenVariable : file.string()));
  }
  return token;
}

void check_hidden_from_workers(const std::vector<fs::path>& secrets, const WorkerSettings& settings) {
  if (settings.allow_weak_sandbox) return;
  Pool pool(settings, {});
  Worker worker = pool.spawn();
  if (std::ranges::count(worker.sandbox_layers(), "landlock") == 0) {
    throw UserError(
        "without Landlock a candidate can read other episodes and all of your files (see `kettlecorn doctor`). On a "
        "disposable machine, pass --allow-weak-sandbox");
  }
  for (const fs::path& secret : secrets) {
    std::error_code error;
    const fs::path path = fs::canonical(secret, error);
    if (error || !worker.call(kCanRead, {path}, 60).value()) continue;
    throw UserError(fmt::format(
        "a candidate could read {}, which is inside a folder of the system's, of Python's or on PYTHONPATH: choose "
        "another place",
        path.string()));
  }
}

Guard::Guard(const std::string& token, double rate)
    : token_digest_(token.empty() ? "" : sha256_of(token)), rate_(rate) {}

std::optional<Refusal> Guard::check(const Request& head) {
  if (is_cross_origin(head)) return Refusal{ErrorKind::Forbidden, "requests from another site's pages are refused"};
  if (token_digest_.empty() && !names_loopback(to_lower(head.header("host")))) {
    return Refusal{ErrorKind::Forbidden, "a server with no token answers only to the names localhost and 127.0.0.1"};
  }
  if (head.path == "/health") return std::nullopt;
  if (auto refusal = count(head.address)) return refusal;
  // Comparing digests takes a time that says nothing of the token.
  if (token_digest_.empty() || sha256_of(offered_token(head.header("authorization"))) == token_digest_) {
    return std::nullopt;
  }
  return Refusal{ErrorKind::Unauthorised, "this server needs its token, in the header `Authorization: Bearer TOKEN`"};
}

std::optional<Refusal> Guard::count(const std::string& address) {
  if (buckets_.size() > kManyAddresses) {
    std::erase_if(buckets_, [](const auto& entry) { return entry.second.since.seconds() > kBurstSeconds; });
  }
  Bucket& bucket = buckets_[address];
  bucket.used = std::max(0.0, bucket.used - rate_ * std::exchange(bucket.since, {}).seconds());
  if (bucket.used + 1 > rate_ * kBurstSeconds) {
    return Refusal{ErrorKind::RateLimit,
                   fmt::format("an address may send {:g} requests a second (--rate); retry in 1 s", rate_), 1};
  }
  ++bucket.used;
  return std::nullopt;
}

}  // namespace kettlecorn::env
