#include "serve/fair_queue.hpp"

#include <algorithm>

namespace kettlecorn::env {
namespace {

// Once a queue's first job has waited this long, jobs no longer move up to join others of their task.
constexpr double kGroupSeconds = 20;

}  // namespace

FairQueue::ClientQueue& FairQueue::queue_of(const std::string& client) {
  const auto found = std::ranges::find(clients_, client, &ClientQueue::client);
  return found != clients_.end() ? *found : clients_.emplace_front(ClientQueue{client});
}

size_t FairQueue::length_of(const std::string& client) const {
  const auto found = std::ranges::find(clients_, client, &ClientQueue::client);
  return found == clients_.end() ? 0 : found->entries.size();
}

void FairQueue::drop_idle_clients() {
  clients_.remove_if([](const ClientQueue& queue) { return queue.entries.empty() && queue.running == 0; });
}

void FairQueue::push(const std::string& client, const std::string& task, Id job) {
  queue_of(client).entries.push_back({job, task});
}

std::optional<FairQueue::Id> FairQueue::pop() {
  const auto queue = std::ranges::min_element(
      clients_, {}, [](const ClientQueue& one) { return std::pair(one.entries.empty(), one.running); });
  if (queue == clients_.end() || queue->entries.empty()) return std::nullopt;
  const Entry first = std::move(queue->entries.front());
  queue->entries.pop_front();
  // Only the jobs that are already waiting move up, so a stream of jobs for one task cannot hold the others back.
  if (!first.grouped && first.waiting.seconds() < kGroupSeconds) {
    for (Entry& entry : queue->entries) entry.grouped = entry.task == first.task;
    std::ranges::stable_partition(queue->entries, &Entry::grouped);
  }
  ++queue->running;
  clients_.splice(clients_.end(), clients_, queue);
  return first.job;
}

void FairQueue::finish(const std::string& client) {
  --queue_of(client).running;
  drop_idle_clients();
}

void FairQueue::erase(const std::string& client, Id job) {
  std::erase_if(queue_of(client).entries, [&](const Entry& entry) { return entry.job == job; });
  drop_idle_clients();
}

size_t FairQueue::size() const {
  size_t count = 0;
  for (const ClientQueue& queue : clients_) count += queue.entries.size();
  return count;
}

size_t FairQueue::ahead_of(const std::string& client) const {
  const size_t own = length_of(client);
  size_t count = 0;
  for (const ClientQueue& queue : clients_) count += std::min(queue.entries.size(), own + 1);
  return count;
}

std::optional<FairQueue::Id> FairQueue::job_to_evict(const std::string& client) const {
  const auto longest =
      std::ranges::max_element(clients_, {}, [](const ClientQueue& queue) { return queue.entries.size(); });
  if (longest == clients_.end() || longest->entries.size() <= length_of(client) + 1) return std::nullopt;
  return longest->entries.back().job;
}

}  // namespace kettlecorn::env
