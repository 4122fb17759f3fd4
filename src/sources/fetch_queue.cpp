#include "sources/fetch_queue.hpp"

#include <fmt/core.h>

#include "util/accident.hpp"
#include "util/error.hpp"
#include "util/text.hpp"

namespace kettlecorn {

FetchQueue::FetchQueue(std::deque<Source> sources, Fetcher fetcher, const std::function<bool(size_t)>& wanted)
    : sources_(std::move(sources)), fetcher_(std::move(fetcher)) {
  for (size_t number = 0; number < sources_.size(); ++number) {
    if (wanted(number)) waiting_.push_back(number);
  }
}

void FetchQueue::start_ahead_of(size_t index) {
  constexpr size_t kParallelFetches = 4;
  for (; !waiting_.empty() && started_.size() < index + kParallelFetches; waiting_.pop_front()) {
    const Source* source = &sources_[waiting_.front()];
    started_.push_back(
        {waiting_.front(), source, std::async(std::launch::async, [this, source] { return fetcher_.fetch(*source); })});
  }
}

void FetchQueue::require_readable() {
  std::string failures;
  for (int64_t index = 0; index < size(); ++index) {
    start_ahead_of(index);
    const Item& item = started_[index];
    try {
      item.fetched.get();
      return;
    } catch (const std::exception& error) {
      failures +=
          fmt::format("kettlecorn: {}: {}\n", one_line(item.source->label), describe_failure(*item.source, error));
    }
  }
  fmt::print(stderr, "{}", failures);
  throw UserError("no source could be read");
}

FetchQueue::Item FetchQueue::pop() {
  start_ahead_of(0);
  Item item = std::move(started_.front());
  started_.pop_front();
  return item;
}

std::string FetchQueue::describe_failure(const Source& source, const std::exception& error) const {
  if (source.kind != Source::Kind::Invalid) fetcher_.require_room();
  if (is_disk_full(error.what())) throw InternalError(error.what());
  return one_line(error.what());
}

}  // namespace kettlecorn
