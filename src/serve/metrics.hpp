#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

namespace kettlecorn::env {

enum class Metric : uint8_t {
  Episodes,
  Steps,
  Reward,
  Refusals,
  Jobs,
  Coalesced,
  Cancelled,
  StoreErrors,
  Queued,
  Running,
  Workers,
  OpenEpisodes,
  Tasks,
  BadTasks,
  Draining,
  ResidentBytes,
  QueueSeconds,
  JobSeconds,
};

// Thread-safe.
class Metrics {
 public:
  // A label's value is a word of ours, never a client's.
  void add(Metric metric, double amount = 1, std::string_view label = {});
  void set(Metric metric, double value);
  void observe(Metric histogram, double seconds);

  // In Prometheus's text format.
  std::string text() const;

 private:
  static constexpr std::array<double, 10> kBounds = {0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300};
  struct Series {
    std::map<std::string, double> values;  // by label; for a histogram, the sum
    std::array<uint64_t, kBounds.size()> buckets{};
    uint64_t count = 0;
  };

  mutable std::mutex mutex_;
  std::array<Series, static_cast<size_t>(Metric::JobSeconds) + 1> series_;
};

}  // namespace kettlecorn::env
