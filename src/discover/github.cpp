#include "discover/github.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "sources/spdx.hpp"
#include "util/error.hpp"
#include "util/http.hpp"
#include "util/json.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn::discover {
namespace {

constexpr int kMaxRetries = 5;
constexpr int64_t kMaxWaitSeconds = 7200;  // GitHub's longest window is an hour

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return std::string(trim(value != nullptr ? value : ""));
}

std::string api_url() {
  std::string url = variable("GITHUB_API_URL");
  if (url.empty()) return "https://api.github.com";
  if (!url.starts_with("https://") && !url.starts_with("http://")) {
    throw UserError("GITHUB_API_URL must start with https:// or http://");
  }
  while (url.ends_with('/')) url.pop_back();
  return url;
}

std::string api_token() {
  for (const char* name : {"GH_TOKEN", "GITHUB_TOKEN"}) {
    std::string token = variable(name);
    if (std::ranges::any_of(token, [](unsigned char c) { return c <= ' ' || c > '~'; })) {
      throw UserError(fmt::format("{} has a character that no token has", name));
    }
    if (!token.empty()) return token;
  }
  return {};
}

// By the server's clock, since ours may be wrong. Both are in whole seconds, hence the extra one.
int64_t seconds_to_reset(const Response& response) {
  const auto reset = response.number("x-ratelimit-reset");
  if (!reset || response.number("x-ratelimit-remaining") != 0) return 0;
  return std::max(*reset, response.time()) - response.time() + 1;
}

bool is_rate_limit(const Response& response) {
  if (response.status != 403) return response.status == 429;
  return response.headers.contains("retry-after") || response.number("x-ratelimit-remaining") == 0 ||
         contains(to_lower(response.body), "rate limit");
}

// Nothing if asking again would not help.
std::optional<int64_t> seconds_to_retry(const Response& response, int retries) {
  const bool limited = is_rate_limit(response);
  if (!limited && response.status != 0 && response.status != 408 && response.status < 500) return std::nullopt;
  const auto asked = response.number("retry-after");
  const int64_t reset = seconds_to_reset(response);
  if (asked || reset > 0) return std::max(asked.value_or(0), reset);
  return int64_t{limited ? 60 : 1} << retries;
}

}  // namespace

Page page_from_json(const Json& json) {
  Page page = {.total = json.at("total_count"), .incomplete = json.value("incomplete_results", false)};
  for (const Json& item : json.at("items")) {
    const std::string licence = text_at(item.value("license", Json()), "spdx_id");
    page.hits.push_back({item.at("id"), item.at("full_name"), item.at("stargazers_count"), text_at(item, "created_at"),
                         licence == kUnknownLicence ? "" : licence});
  }
  return page;
}

Json page_to_json(const Page& page) {
  Json items = Json::array();
  for (const Hit& hit : page.hits) {
    items.push_back({{"id", hit.id},
                     {"full_name", hit.name},
                     {"stargazers_count", hit.stars},
                     {"created_at", hit.created},
                     {"license", {{"spdx_id", hit.licence}}}});
  }
  return {{"total_count", page.total}, {"incomplete_results", page.incomplete}, {"items", std::move(items)}};
}

GitHub::GitHub(Note note) : note_(std::move(note)), url_(api_url()), token_(api_token()) {}

std::string GitHub::address() const { return without_credentials(url_); }

void GitHub::wait(int64_t seconds, const std::string& why) const {
  const std::string duration = format_duration(static_cast<double>(seconds));
  if (seconds > kMaxWaitSeconds) throw UserError(fmt::format("{}; it asks for a wait of {}", why, duration));
  note_(fmt::format("{}; waiting {}", why, duration));
  std::this_thread::sleep_for(std::chrono::seconds(seconds));
}

std::string GitHub::describe(const Response& response) const {
  if (response.status == 0) return fmt::format("cannot reach {}: {}", address(), response.body);
  const Json body = parse_json(response.body).value_or(Json());
  std::string message = text_at(body, "message");
  if (body.contains("errors")) {
    for (const Json& error : body.at("errors")) message += ": " + text_at(error, "message");
  }
  if (response.status / 100 == 3) message = "redirects are not followed; set GITHUB_API_URL to the API's own address";
  if (response.status == 401) message += " (check GH_TOKEN or GITHUB_TOKEN)";
  if (has_token()) message = replace_all(message, token_, "***");  // a gateway may quote the request
  return fmt::format("{} answered {}{}{}", address(), response.status, message.empty() ? "" : ": ",
                     shorten(one_line(message), 300));
}

Page GitHub::search(const std::string& query, int64_t number) {
  std::vector<std::string> headers = {"Accept: application/vnd.github+json", "X-GitHub-Api-Version: 2022-11-28",
                                      "User-Agent: kettlecorn"};
  if (has_token()) headers.push_back("Authorization: Bearer " + token_);
  const Connection::Parameters parameters = {{"q", query},
                                             {"sort", "stars"},
                                             {"order", "desc"},
                                             {"per_page", std::to_string(kPageSize)},
                                             {"page", std::to_string(number)}};
  if (seconds_to_reset_ > 0) wait(seconds_to_reset_, "the rate limit is used up");
  for (int retries = 0;; ++retries) {
    const Response response = connection_.get(url_ + "/search/repositories", parameters, headers);
    if (response.status == 200) {
      seconds_to_reset_ = seconds_to_reset(response);
      try {
        return page_from_json(parse_json(response.body).value_or(Json()));
      } catch (const Json::exception&) {
        throw UserError(fmt::format("{} did not answer as GitHub's API does: check GITHUB_API_URL", address()));
      }
    }
    const auto seconds = seconds_to_retry(response, retries);
    if (!seconds || retries == kMaxRetries) throw UserError(describe(response));
    wait(*seconds, describe(response));
  }
}

}  // namespace kettlecorn::discover
