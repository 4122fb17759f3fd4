#include "util/http.hpp"

#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "util/certificates.hpp"
#include "util/error.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

constexpr int kMaxRedirects = 10;

class Url {
 public:
  explicit Url(const std::string& text) : handle_(curl_url(), curl_url_cleanup) {
    if (curl_url_set(handle_.get(), CURLUPART_URL, text.c_str(), CURLU_ALLOW_SPACE) != CURLUE_OK) {
      throw UserError(fmt::format("'{}' is not a valid URL", without_credentials(text)));
    }
  }

  std::string get(CURLUPart part) const {
    char* value = nullptr;
    curl_url_get(handle_.get(), part, &value, part == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0);
    std::string result = value != nullptr ? value : "";
    curl_free(value);
    return result;
  }

  std::string origin() const {
    return to_lower(get(CURLUPART_SCHEME) + "://" + get(CURLUPART_HOST) + ":" + get(CURLUPART_PORT));
  }

  std::string with_credentials_of(const Url& other) {
    for (const CURLUPart part : {CURLUPART_USER, CURLUPART_PASSWORD}) {
      if (!other.get(CURLUPART_USER).empty()) curl_url_set(handle_.get(), part, other.get(part).c_str(), 0);
    }
    return get(CURLUPART_URL);
  }

 private:
  std::unique_ptr<CURLU, void (*)(CURLU*)> handle_;
};

CURL* new_handle() {
  [[maybe_unused]] static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  return curl_easy_init();
}

class Post {
 public:
  Post(const std::string& url, const HttpOptions& options, const std::string& body) : max_bytes_(options.max_bytes) {
    for (const std::string& header : options.headers)
      headers_.reset(curl_slist_append(headers_.release(), header.c_str()));
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_USERAGENT, "kettlecorn");
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_POSTFIELDS, body.c_str());
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    set(CURLOPT_ACCEPT_ENCODING, "");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_CONNECTTIMEOUT, static_cast<long>(options.stall_seconds));
    set(CURLOPT_TIMEOUT, static_cast<long>(options.max_seconds));
    set(CURLOPT_MAXFILESIZE_LARGE, static_cast<curl_off_t>(max_bytes_));
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_WRITEFUNCTION, &Post::receive);
    set(CURLOPT_WRITEDATA, this);
    const std::string host = host_of(url);
    if (host == "localhost" || host == "127.0.0.1" || host == "[::1]") set(CURLOPT_NOPROXY, "*");
    set_trusted_certificates(curl_.get());
  }

  HttpExchange perform() {
    const CURLcode code = curl_easy_perform(curl_.get());
    if (code == CURLE_FILESIZE_EXCEEDED || received_.size() > max_bytes_) {
      throw UserError(fmt::format("the download is larger than the limit of {}", format_bytes(max_bytes_)));
    }
    if (code != CURLE_OK) {
      return {.failure = error_[0] != '\0' ? error_.data() : curl_easy_strerror(code),
              .connected = info<long>(CURLINFO_REQUEST_SIZE) > 0};
    }
    const char* redirect = info<char*>(CURLINFO_REDIRECT_URL);
    return {.status = info<long>(CURLINFO_RESPONSE_CODE),
            .body = std::move(received_),
            .retry_after = retry_after(),
            .redirect = without_credentials(redirect != nullptr ? redirect : "")};
  }

 private:
  template <class T>
  void set(CURLoption option, T value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  template <class T>
  T info(CURLINFO what) const {
    T value{};
    curl_easy_getinfo(curl_.get(), what, &value);
    return value;
  }

  // libcurl reads only whole seconds and dates, and some servers send a fraction.
  double retry_after() const {
    curl_header* header = nullptr;
    const bool found = curl_easy_header(curl_.get(), "Retry-After", 0, CURLH_HEADER, -1, &header) == CURLHE_OK;
    const double seconds = found ? std::strtod(header->value, nullptr) : 0;
    return seconds > 0 ? seconds : std::max(static_cast<double>(info<curl_off_t>(CURLINFO_RETRY_AFTER)), 0.0);
  }

  static size_t receive(char* data, size_t /*item*/, size_t size, void* context) noexcept {
    auto& self = *static_cast<Post*>(context);
    return self.received_.append(data, size).size() > self.max_bytes_ ? 0 : size;
  }

  uint64_t max_bytes_;
  std::string received_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{new_handle(), curl_easy_cleanup};
};

}  // namespace

HttpExchange http_post(const std::string& url, const HttpOptions& options, const std::string& body) {
  const Url first(url);
  std::string location = url;
  for (int redirects = 0;; ++redirects) {
    HttpExchange exchange = Post(location, options, body).perform();
    const bool follow = (exchange.status == 307 || exchange.status == 308) && !exchange.redirect.empty() &&
                        redirects < kMaxRedirects && Url(exchange.redirect).origin() == first.origin();
    if (!follow) return exchange;
    location = Url(exchange.redirect).with_credentials_of(first);
  }
}

std::string host_of(const std::string& url) { return to_lower(Url(url).get(CURLUPART_HOST)); }

std::string without_credentials(std::string_view url) {
  const size_t scheme = url.find("://");
  if (scheme == std::string_view::npos) return std::string(url);
  const size_t start = scheme + 3;
  const size_t at = url.substr(0, url.find('/', start)).rfind('@');
  if (at == std::string_view::npos || at < start) return std::string(url);
  return std::string(url.substr(0, start)).append(url.substr(at + 1));
}

std::string percent_decode(std::string_view text) {
  if (text.empty()) return {};  // libcurl takes a length of zero for a C string
  int size = 0;
  const std::unique_ptr<char, void (*)(void*)> plain(
      curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &size), curl_free);
  return {plain.get(), static_cast<size_t>(size)};
}

}  // namespace kettlecorn
