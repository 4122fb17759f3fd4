#pragma once

#include <deque>
#include <functional>
#include <future>

#include "sources/fetch.hpp"

namespace kettlecorn {

// Fetches each source once, a few at a time and ahead of need, and hands them out in order. For one thread at a time.
class FetchQueue {
 public:
  struct Item {
    size_t number;  // among all the sources
    const Source* source;
    std::shared_future<Fetched> fetched;  // get() waits, and throws if the source cannot be read
  };

  // Only the sources whose numbers are `wanted` are fetched.
  FetchQueue(std::deque<Source> sources, Fetcher fetcher, const std::function<bool(size_t)>& wanted);
  FetchQueue(const FetchQueue&) = delete;
  FetchQueue& operator=(const FetchQueue&) = delete;

  // How many are left.
  int64_t size() const { return std::ssize(started_) + std::ssize(waiting_); }
  // Waits until one can be read. If none can, it prints why, and throws a UserError.
  void require_readable();
  Item pop();

  // One line about a failure to fetch or scan. A full disk is not the source's fault, and throws an InternalError.
  std::string describe_failure(const Source& source, const std::exception& error) const;

 private:
  void start_ahead_of(size_t index);

  const std::deque<Source> sources_;
  const Fetcher fetcher_;
  std::deque<size_t> waiting_;
  std::deque<Item> started_;  // last, because its destructor waits for the threads that use the others
};

}  // namespace kettlecorn
