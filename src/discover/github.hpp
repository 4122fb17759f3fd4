// GitHub's search for repositories, asked no faster than its rate limits allow.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "discover/connection.hpp"
#include "util/json_fwd.hpp"

namespace kettlecorn::discover {

inline constexpr int64_t kPageSize = 100;
inline constexpr int64_t kResultCap = 1000;  // for one query, over all its pages

struct Hit {
  int64_t id = 0;    // stays when a repository is renamed
  std::string name;  // `owner/repo`
  int64_t stars = 0;
  std::string created;  // as 2020-01-31T12:00:00Z
  std::string licence;  // an SPDX identifier, or empty
};

struct Page {
  int64_t total = 0;        // of the whole query, also past the cap
  bool incomplete = false;  // the search timed out, and may have missed matches
  std::vector<Hit> hits;    // most stars first
};

// In the API's form, less the fields that we do not use. Reading throws a Json::exception on any other form.
Page page_from_json(const Json& json);
Json page_to_json(const Page& page);

using Note = std::function<void(const std::string&)>;

class GitHub {
 public:
  // Takes its address from GITHUB_API_URL, and its token from GH_TOKEN or GITHUB_TOKEN. `note` is told of each wait.
  explicit GitHub(Note note);

  // Pages count from 1. Throws a UserError if the request is refused, or keeps failing.
  Page search(const std::string& query, int64_t number);

  // Less credentials.
  std::string address() const;
  bool has_token() const { return !token_.empty(); }

 private:
  void wait(int64_t seconds, const std::string& why) const;
  std::string describe(const Response& response) const;

  Note note_;
  std::string url_;
  std::string token_;
  Connection connection_;
  int64_t seconds_to_reset_ = 0;  // set by an answer that used up the allowance
};

}  // namespace kettlecorn::discover
