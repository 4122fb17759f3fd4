#include "discover/connection.hpp"

#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "util/certificates.hpp"
#include "util/error.hpp"
#include "util/http.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"
#include "util/units.hpp"

namespace kettlecorn::discover {
namespace {

constexpr size_t kMaxBodyBytes = 32 << 20;
constexpr long kTimeoutSeconds = 60;
constexpr std::array kLastingFailures = {CURLE_UNSUPPORTED_PROTOCOL, CURLE_URL_MALFORMAT,
                                         CURLE_PEER_FAILED_VERIFICATION, CURLE_SSL_CACERT_BADFILE};

size_t receive(char* data, size_t /*item*/, size_t size, void* context) {
  auto& body = *static_cast<std::string*>(context);
  if (body.size() + size > kMaxBodyBytes) return 0;
  body.append(data, size);
  return size;
}

std::string escape(CURL* curl, const std::string& text) {
  const std::unique_ptr<char, void (*)(void*)> escaped(curl_easy_escape(curl, text.c_str(), 0), curl_free);
  return escaped.get();
}

}  // namespace

std::optional<int64_t> Response::number(const std::string& header) const {
  const auto found = headers.find(header);
  return found == headers.end() ? std::nullopt : parse_integer(trim(found->second));
}

int64_t Response::time() const {
  const auto found = headers.find("date");
  const time_t stated = found == headers.end() ? -1 : curl_getdate(found->second.c_str(), nullptr);
  return stated > 0 ? stated : std::time(nullptr);
}

Connection::Connection() : curl_(curl_easy_init(), curl_easy_cleanup) {
  if (!curl_) throw InternalError("cannot start libcurl");
  set_trusted_certificates(curl_.get());
}

Response Connection::get(const std::string& url, const Parameters& parameters,
                         const std::vector<std::string>& headers) {
  CURL* curl = curl_.get();
  const auto pairs =
      transformed(parameters, [&](const auto& one) { return one.first + "=" + escape(curl, one.second); });
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> lines(nullptr, curl_slist_free_all);
  for (const std::string& header : headers) lines.reset(curl_slist_append(lines.release(), header.c_str()));

  Response response;
  curl_easy_setopt(curl, CURLOPT_URL, (url + "?" + join(pairs, "&")).c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, lines.get());
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, kTimeoutSeconds);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &response.body);

  const CURLcode code = curl_easy_perform(curl);
  if (code == CURLE_WRITE_ERROR) {
    throw UserError(fmt::format("the answer of {} is larger than the limit of {}", without_credentials(url),
                                format_bytes(kMaxBodyBytes)));
  }
  if (std::ranges::count(kLastingFailures, code) > 0) {
    throw UserError(fmt::format("cannot reach {}: {}", without_credentials(url), curl_easy_strerror(code)));
  }
  if (code != CURLE_OK) return {.body = curl_easy_strerror(code)};
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
  for (curl_header* header = curl_easy_nextheader(curl, CURLH_HEADER, -1, nullptr); header != nullptr;
       header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header)) {
    response.headers[to_lower(header->name)] = header->value;
  }
  return response;
}

}  // namespace kettlecorn::discover
