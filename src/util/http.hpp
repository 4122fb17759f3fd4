#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kettlecorn {

struct HttpOptions {
  std::vector<std::string> headers;
  int stall_seconds = 30;
  double max_seconds = 1800;
  uint64_t max_bytes = uint64_t{1} << 30;
};

struct HttpExchange {
  long status = 0;         // zero if no whole response came
  std::string body;        // whatever the status
  std::string failure;     // why none came
  bool connected = true;   // false if the request cannot have reached the server
  double retry_after = 0;  // the seconds that the server asked for
  std::string redirect;    // one that was not followed
};

// One POST, which is never tried again. It follows a redirect only within the URL's scheme, host and port. The server
// may be silent for all of `max_seconds`; `stall_seconds` bounds the connecting.
HttpExchange http_post(const std::string& url, const HttpOptions& options, const std::string& body);

// In lower case. Throws a UserError if this is no URL.
std::string host_of(const std::string& url);

// For showing and storing.
std::string without_credentials(std::string_view url);

std::string percent_decode(std::string_view text);

}  // namespace kettlecorn
