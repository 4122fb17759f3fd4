#pragma once

#include <future>
#include <list>
#include <memory>
#include <mutex>

#include "judge/reference.hpp"

namespace kettlecorn {

// The references that are in use, and the last few that were. Thread-safe.
class References {
 public:
  References(std::vector<Site*> sites, const JudgeOptions& options);

  // On the site with the least to do, unless another has the task's reference and is not much busier.
  std::shared_ptr<Reference> get(const Task& task, Depth depth);
  void forget(const std::shared_ptr<Reference>& reference);

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<Reference> reference;
  };

  long users_of(const Site* site) const;

  std::vector<Site*> sites_;
  JudgeOptions options_;
  std::mutex mutex_;
  std::list<std::future<void>> ending_;  // a worker takes a while to let go of a GPU, and no job need wait for that
  std::list<Entry> entries_;             // the latest first
};

}  // namespace kettlecorn
