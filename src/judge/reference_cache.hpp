#pragma once

#include <future>
#include <list>
#include <memory>
#include <mutex>

#include "judge/reference.hpp"

namespace kettlecorn {

// The references that are in use, and the last few that were. Thread-safe.
class ReferenceCache {
 public:
  // The `placements` differ only in their devices.
  ReferenceCache(std::vector<Placement> placements, JudgeOptions options);

  // In the placement with the least to do, unless another has the task's reference and is not much busier.
  // `earlier` is one to the same code at other sizes. If it is idle, a new reference takes its workers.
  std::shared_ptr<Reference> get(const Task& task, Depth depth, Precision precision,
                                 const std::weak_ptr<Reference>& earlier = {});
  // Counts it as the latest, so that it outlasts those that fell idle before it.
  void touch(const std::shared_ptr<Reference>& reference);
  void forget(const std::shared_ptr<Reference>& reference);
  const Placement& first_placement() const { return placements_.front(); }

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<Reference> reference;
  };

  long users_of(const Placement& placement) const;
  void evict_idle();
  void end(std::list<Entry>::iterator entry);

  std::vector<Placement> placements_;
  JudgeOptions options_;
  std::mutex mutex_;
  std::list<std::future<void>> ending_;  // a worker takes a while to release a GPU, and no job need wait for that
  std::list<Entry> entries_;             // the latest first
};

}  // namespace kettlecorn
