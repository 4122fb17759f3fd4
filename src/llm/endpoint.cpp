#include "llm/endpoint.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "util/error.hpp"
#include "util/json.hpp"
#include "util/process.hpp"
#include "util/text.hpp"

namespace kettlecorn::llm {
namespace {

constexpr std::array<std::pair<std::string_view, Api>, 3> kPaths = {
    {{"/chat/completions", Api::Chat}, {"/completions", Api::Completions}, {"/messages", Api::Anthropic}}};

struct BaseUrl {
  std::string root;     // up to the API's own path
  Api api = Api::Auto;  // the one whose path it ended in
  std::string query;
};

BaseUrl read_base_url(std::string_view url) {
  url = trim(url);
  const size_t query = std::min(url.find('?'), url.size());
  BaseUrl base = {.query = std::string(url.substr(query))};
  url = url.substr(0, query);
  while (url.ends_with('/')) url.remove_suffix(1);
  for (const auto& [path, api] : kPaths) {
    if (base.api != Api::Auto || !url.ends_with(path)) continue;
    url.remove_suffix(path.size());
    base.api = api;
  }
  base.root = url;
  return base;
}

std::string full_url(const ClientOptions& options) {
  const BaseUrl base = read_base_url(options.base_url);
  // OpenAI's clients take a base URL with the version, and Anthropic's one without.
  const bool versioned =
      options.api == Api::Anthropic ? base.root.ends_with("/v1") : std::ranges::count(base.root, '/') > 2;
  const auto* row = std::ranges::find(kPaths, options.api, [](const auto& entry) { return entry.second; });
  return fmt::format("{}{}{}{}", base.root, versioned || base.api != Api::Auto ? "" : "/v1", row->first, base.query);
}

std::string usual_variable(const ClientOptions& options) {
  if (options.api == Api::Anthropic) return "ANTHROPIC_API_KEY";
  const std::string host = host_of(read_base_url(options.base_url).root);
  if (host == "api.anthropic.com") return "ANTHROPIC_API_KEY";
  return host.ends_with(".googleapis.com") ? "GEMINI_API_KEY" : "OPENAI_API_KEY";
}

// The key, and what in the URL may be one: its credentials and the values of its query. The longest come first.
std::vector<std::string> secrets_of(const std::string& key, const BaseUrl& base) {
  std::vector<std::string_view> given = {key};
  const size_t credentials = base.root.size() - without_credentials(base.root).size();
  if (credentials > 0) {
    const std::string_view login = std::string_view(base.root).substr(base.root.find("://") + 3, credentials - 1);
    given.push_back(login.substr(login.find(':') + 1));
  }
  for (const std::string_view pair : split(base.query, '&')) given.push_back(pair.substr(pair.find('=') + 1));
  std::vector<std::string> secrets;
  for (const std::string_view text : given) {
    // JSON may write a slash either way.
    for (const std::string& plain : {std::string(text), percent_decode(text)})
      secrets.insert(secrets.end(), {plain, replace_all(plain, "/", "\\/")});
  }
  std::erase_if(secrets, [](const std::string& secret) { return secret.size() < 6; });
  std::ranges::sort(secrets, std::greater(), &std::string::size);
  return secrets;
}

// A dummy key, such as "anything" or "12345678", may occur in a reply by chance, and must not be masked there.
bool may_be_text(std::string_view secret) {
  const bool is_word = std::ranges::all_of(secret, [](unsigned char c) { return std::isalpha(c) != 0; });
  const bool is_number = secret.find_first_not_of("0123456789") == std::string::npos;
  return secret.size() < (is_word || is_number ? 16 : 8);
}

}  // namespace

Api api_of(const ClientOptions& options) {
  const BaseUrl base = read_base_url(options.base_url);
  if (options.api != Api::Auto || base.api != Api::Auto) return options.api != Api::Auto ? options.api : base.api;
  return contains(base.root, "://") && host_of(base.root) == "api.anthropic.com" ? Api::Anthropic : Api::Chat;
}

ClientOptions resolve(ClientOptions options) {
  if (options.model.empty()) throw UserError("--model is needed: the name that the server knows the model by");
  const BaseUrl base = read_base_url(options.base_url);
  if (!base.root.starts_with("http://") && !base.root.starts_with("https://")) {
    throw UserError("--base-url must be the server's http:// or https:// address, such as http://localhost:8000/v1");
  }
  options.api = api_of(options);
  if (!options.extra_body.empty()) {
    std::string why = "it is another kind of value";
    const auto extra = parse_json(options.extra_body, &why);
    if (!extra || !extra->is_object()) throw UserError("--extra-body must be a JSON object: " + why);
    for (const char* name : {"model", "messages", "prompt", "n", "stream", "max_tokens", "max_completion_tokens"}) {
      if (extra->contains(name)) throw UserError(fmt::format(R"(--extra-body may not set "{}")", name));
    }
    options.extra_body = dump_json(*extra);
  }
  return options;
}

Endpoint::Endpoint(const ClientOptions& options)
    : url_(full_url(options)),
      name_(without_credentials(url_.substr(0, url_.find('?')))),
      variable_(options.key_variable.empty() ? usual_variable(options) : options.key_variable),
      key_(trim(current_environment()[variable_])),
      secrets_(secrets_of(key_, read_base_url(options.base_url))),
      http_{.headers = {"Content-Type: application/json", "Expect:"},
            .stall_seconds = 10,
            .max_seconds = options.timeout_seconds,
            .max_bytes = 64 << 20} {
  // The flag's value is not shown, in case it is the key itself.
  if (key_.empty() && !options.key_variable.empty()) {
    throw UserError("--api-key-env must name an environment variable that is set");
  }
  if (std::ranges::any_of(key_, [](unsigned char c) { return std::isprint(c) == 0; })) {
    throw UserError(variable_ + " holds a line break, or another character that no key has");
  }
  if (options.api == Api::Anthropic) http_.headers.emplace_back("anthropic-version: 2023-06-01");
  if (!key_.empty())
    http_.headers.push_back((options.api == Api::Anthropic ? "x-api-key: " : "Authorization: Bearer ") + key_);
}

HttpExchange Endpoint::post(const std::string& body) const {
  HttpExchange exchange = http_post(url_, http_, body);
  for (const std::string& secret : secrets_) {
    if (exchange.status == 200 && may_be_text(secret)) continue;
    for (std::string* text : {&exchange.body, &exchange.failure, &exchange.redirect})
      *text = replace_all(*text, secret, "[key]");
  }
  return exchange;
}

std::string Endpoint::advice_on_key() const {
  return key_.empty() ? fmt::format("it wants a key: set {}, or name another variable with --api-key-env", variable_)
                      : fmt::format("it refused the key in {}", variable_);
}

}  // namespace kettlecorn::llm
