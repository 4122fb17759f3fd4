#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <optional>
#include <string>

#include "util/clock.hpp"

namespace kettlecorn::env {

// Each client has a queue, and the next job comes from the client with the fewest running, so one that sends many jobs,
// or slow ones, delays only itself. Within a queue, the jobs for one task go together and so share its reference.
class FairQueue {
 public:
  using Id = uint64_t;

  void push(const std::string& client, const std::string& task, Id job);
  // The job counts as running until finish() is called with its client.
  std::optional<Id> pop();
  void finish(const std::string& client);
  void erase(const std::string& client, Id job);

  size_t size() const;
  // About how many waiting jobs would start before a new one of this client's.
  size_t ahead_of(const std::string& client) const;
  // The last job of the longest queue, if that is longer than this client's would be with one more.
  std::optional<Id> job_to_evict(const std::string& client) const;

 private:
  struct Entry {
    Id job;
    std::string task;
    Stopwatch waiting;
    bool grouped = false;
  };
  struct ClientQueue {
    std::string client;
    std::deque<Entry> entries;
    int running = 0;
  };

  ClientQueue& queue_of(const std::string& client);
  size_t length_of(const std::string& client) const;
  void drop_idle_clients();

  std::list<ClientQueue> clients_;  // the one that was served longest ago first
};

}  // namespace kettlecorn::env
