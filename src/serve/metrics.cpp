#include "serve/metrics.hpp"

#include <fmt/core.h>

namespace kettlecorn::env {
namespace {

struct Row {
  Metric metric;
  std::string_view name;
  std::string_view type;
  std::string_view help;
  std::string_view label;
};

constexpr std::array kRows = {
    Row{Metric::Episodes, "episodes_total", "counter", "Episodes begun."},
    Row{Metric::Steps, "steps_total", "counter", "Steps answered, by the verdict's status.", "status"},
    Row{Metric::Reward, "reward_total", "counter", "The sum of all rewards paid."},
    Row{Metric::Refusals, "errors_total", "counter", "Requests that got an error, by its reason.", "reason"},
    Row{Metric::Jobs, "jobs_total", "counter", "Candidates judged and tasks examined."},
    Row{Metric::Coalesced, "coalesced_total", "counter", "Requests that joined an identical one in flight."},
    Row{Metric::Cancelled, "cancelled_total", "counter", "Jobs dropped because nobody waited for them."},
    Row{Metric::StoreErrors, "store_errors_total", "counter", "Steps that could not be stored."},
    Row{Metric::Queued, "queued_jobs", "gauge", "Jobs that wait."},
    Row{Metric::Running, "running_jobs", "gauge", "Jobs that run."},
    Row{Metric::Workers, "job_slots", "gauge", "How many jobs may run at once."},
    Row{Metric::OpenEpisodes, "open_episodes", "gauge", "Episodes that have turns left."},
    Row{Metric::Tasks, "tasks", "gauge", "Tasks in the set."},
    Row{Metric::BadTasks, "bad_tasks", "gauge", "Tasks that cannot be scored."},
    Row{Metric::Draining, "draining", "gauge", "1 once the server has been told to stop."},
    Row{Metric::ResidentBytes, "resident_bytes", "gauge", "The server's memory, without its workers'."},
    Row{Metric::QueueSeconds, "queue_seconds", "histogram", "How long jobs waited."},
    Row{Metric::JobSeconds, "job_seconds", "histogram", "How long jobs ran."},
};

}  // namespace

void Metrics::add(Metric metric, double amount, std::string_view label) {
  const std::scoped_lock lock(mutex_);
  series_.at(static_cast<size_t>(metric)).values[std::string(label)] += amount;
}

void Metrics::set(Metric metric, double value) {
  const std::scoped_lock lock(mutex_);
  series_.at(static_cast<size_t>(metric)).values[""] = value;
}

void Metrics::observe(Metric histogram, double seconds) {
  const std::scoped_lock lock(mutex_);
  Series& series = series_.at(static_cast<size_t>(histogram));
  series.values[""] += seconds;
  ++series.count;
  for (size_t i = 0; i < kBounds.size(); ++i) series.buckets.at(i) += seconds <= kBounds.at(i) ? 1 : 0;
}

std::string Metrics::text() const {
  const std::scoped_lock lock(mutex_);
  std::string text;
  for (const Row& row : kRows) {
    const Series& series = series_.at(static_cast<size_t>(row.metric));
    const std::string name = fmt::format("kettlecorn_{}", row.name);
    const double plain = series.values.empty() ? 0 : series.values.begin()->second;
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, row.help, row.type);
    if (row.type == "histogram") {
      for (size_t i = 0; i < kBounds.size(); ++i) {
        text += fmt::format("{}_bucket{{le=\"{}\"}} {}\n", name, kBounds.at(i), series.buckets.at(i));
      }
      text += fmt::format("{0}_bucket{{le=\"+Inf\"}} {1}\n{0}_sum {2}\n{0}_count {1}\n", name, series.count, plain);
    } else if (row.label.empty()) {
      text += fmt::format("{} {}\n", name, plain);
    } else {
      for (const auto& [label, value] : series.values) {
        text += fmt::format("{}{{{}=\"{}\"}} {}\n", name, row.label, label, value);
      }
    }
  }
  return text;
}

}  // namespace kettlecorn::env
