#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <mutex>
#include <string>

namespace kettlecorn {

// Passes on the texts of jobs 0, 1, 2... in that order, each as soon as those before it are in. Thread-safe.
class OrderedOutput {
 public:
  explicit OrderedOutput(std::function<void(const std::string&)> sink) : sink_(std::move(sink)) {}

  void add(size_t job, std::string text) {
    const std::scoped_lock lock(mutex_);
    waiting_.emplace(job, std::move(text));
    for (; !waiting_.empty() && waiting_.begin()->first == next_; ++next_) sink_(waiting_.extract(next_).mapped());
  }

 private:
  std::function<void(const std::string&)> sink_;
  std::mutex mutex_;
  std::map<size_t, std::string> waiting_;
  size_t next_ = 0;
};

}  // namespace kettlecorn
