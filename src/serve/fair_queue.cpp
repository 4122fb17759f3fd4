#include "serve/fair_queue.hpp"

#include <algorithm>

namespace kettlecorn::env {
namespace {

// Once a line is this slow, nobody in it is passed any more.
constexpr double kGatherSeconds = 20;

}  // namespace

FairQueue::Line& FairQueue::line_of(const std::string& client) {
  const auto found = std::ranges::find(lines_, client, &Line::client);
  return found != lines_.end() ? *found : lines_.emplace_front(Line{client});
}

size_t FairQueue::length_of(const std::string& client) const {
  const auto found = std::ranges::find(lines_, client, &Line::client);
  return found == lines_.end() ? 0 : found->entries.size();
}

void FairQueue::drop_idle_lines() {
  lines_.remove_if([](const Line& line) { return line.entries.empty() && line.running == 0; });
}

void FairQueue::push(const std::string& client, const std::string& task, Id job) {
  line_of(client).entries.push_back({job, task});
}

std::optional<FairQueue::Id> FairQueue::pop() {
  const auto line =
      std::ranges::min_element(lines_, {}, [](const Line& one) { return std::pair(one.entries.empty(), one.running); });
  if (line == lines_.end() || line->entries.empty()) return std::nullopt;
  const Entry first = std::move(line->entries.front());
  line->entries.pop_front();
  // Only those that wait now move up: a stream of jobs for one task cannot hold the others back.
  if (!first.gathered && first.waiting.seconds() < kGatherSeconds) {
    for (Entry& entry : line->entries) entry.gathered = entry.task == first.task;
    std::ranges::stable_partition(line->entries, &Entry::gathered);
  }
  ++line->running;
  lines_.splice(lines_.end(), lines_, line);
  return first.job;
}

void FairQueue::finish(const std::string& client) {
  --line_of(client).running;
  drop_idle_lines();
}

void FairQueue::erase(const std::string& client, Id job) {
  std::erase_if(line_of(client).entries, [&](const Entry& entry) { return entry.job == job; });
  drop_idle_lines();
}

size_t FairQueue::size() const {
  size_t count = 0;
  for (const Line& line : lines_) count += line.entries.size();
  return count;
}

size_t FairQueue::ahead_of(const std::string& client) const {
  const size_t own = length_of(client);
  size_t count = 0;
  for (const Line& line : lines_) count += std::min(line.entries.size(), own + 1);
  return count;
}

std::optional<FairQueue::Id> FairQueue::surplus_over(const std::string& client) const {
  const auto longest = std::ranges::max_element(lines_, {}, [](const Line& line) { return line.entries.size(); });
  if (longest == lines_.end() || longest->entries.size() <= length_of(client) + 1) return std::nullopt;
  return longest->entries.back().job;
}

}  // namespace kettlecorn::env
