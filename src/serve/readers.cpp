#include "serve/readers.hpp"

#include <cstdint>
#include <vector>

namespace kettlecorn::env {
namespace {

constexpr size_t kShortBytes = 64 << 10;

}  // namespace

Readers::Readers()
    : for_short_([this](const std::stop_token& stop) { work(stop, kShortBytes); }),
      for_any_([this](const std::stop_token& stop) { work(stop, SIZE_MAX); }) {}

void Readers::post(size_t bytes, Action read, Action give_up) {
  const std::scoped_lock lock(mutex_);
  messages_.emplace(bytes, Message{std::move(read), std::move(give_up)});
  posted_.notify_all();
}

void Readers::expire(double seconds) {
  std::vector<Message> late;
  {
    const std::scoped_lock lock(mutex_);
    for (auto next = messages_.begin(); next != messages_.end();) {
      const auto entry = next++;
      if (entry->second.waiting.seconds() >= seconds) late.push_back(std::move(messages_.extract(entry).mapped()));
    }
  }
  for (const Message& message : late) message.give_up();
}

void Readers::work(const std::stop_token& stop, size_t most_bytes) {
  const auto has_work = [&] { return !messages_.empty() && messages_.begin()->first <= most_bytes; };
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    if (!posted_.wait(lock, stop, has_work)) return;
    const auto message = messages_.extract(messages_.begin());
    lock.unlock();
    message.mapped().read();
  }
}

}  // namespace kettlecorn::env
