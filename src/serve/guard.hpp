// Who may talk to a server that runs whatever it is sent.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "serve/server.hpp"
#include "util/clock.hpp"
#include "worker/settings.hpp"

namespace kettlecorn::env {

// From the file if one is named, or else from KETTLECORN_TOKEN; empty if there is none. Wipes that variable, and closes
// this process's memory to the user's other processes. Call it before any thread or process is started.
std::string take_token(const std::filesystem::path& file);

// Throws a UserError if a sandboxed worker can read one of these, unless the settings allow a weak sandbox.
void check_hidden_from_workers(const std::vector<std::filesystem::path>& secrets, const WorkerSettings& settings);

// For one thread.
class Guard {
 public:
  Guard(const std::string& token, double rate);

  std::optional<Refusal> check(const Request& head);
  // Counts one request or message against the address's rate.
  std::optional<Refusal> count(const std::string& address);

 private:
  struct Bucket {
    double used = 0;
    Stopwatch since;
  };

  std::string token_digest_;
  double rate_;
  std::map<std::string, Bucket> buckets_;
};

}  // namespace kettlecorn::env
