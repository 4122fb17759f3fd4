#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace kettlecorn::discover {

struct Response {
  long status = 0;                             // 0 if no whole answer came; `body` then says why
  std::map<std::string, std::string> headers;  // by lower-case name
  std::string body;

  std::optional<int64_t> number(const std::string& header) const;
  // The server's clock, in seconds since 1970; ours if it does not say.
  int64_t time() const;
};

// GET requests over one connection. It neither retries nor follows redirects, so a request's headers reach only the
// host that it names.
class Connection {
 public:
  using Parameters = std::vector<std::pair<std::string, std::string>>;

  Connection();
  // Throws a UserError for a failure that trying again would not mend.
  Response get(const std::string& url, const Parameters& parameters, const std::vector<std::string>& headers);

 private:
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace kettlecorn::discover
