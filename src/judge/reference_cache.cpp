#include "judge/reference_cache.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "judge/module_reference.hpp"
#include "judge/ranks/rank_reference.hpp"

namespace kettlecorn {
namespace {

// Another placement gets a copy of a reference when it has this many fewer jobs.
constexpr long kWorthACopy = 4;

}  // namespace

ReferenceCache::ReferenceCache(std::vector<Placement> placements, JudgeOptions options)
    : placements_(std::move(placements)), options_(std::move(options)) {}

long ReferenceCache::users_of(const Placement& placement) const {
  long users = 0;
  for (const auto& [key, reference] : entries_)
    users += &reference->placement() == &placement ? reference.use_count() - 1 : 0;
  return users;
}

std::shared_ptr<Reference> ReferenceCache::get(const Task& task, Depth depth, Precision precision,
                                               const std::weak_ptr<Reference>& earlier) {
  const std::string key = fmt::format("{} {} {}", task.digest(), static_cast<int>(depth), kPrecisions.of(precision));
  const std::lock_guard lock(mutex_);
  const auto entry_in = [&](const Placement& placement) {
    return std::ranges::find_if(entries_, [&](const Entry& entry) {
      return entry.key == key && &entry.reference->placement() == &placement && entry.reference->alive();
    });
  };
  const Placement& placement = *std::ranges::min_element(placements_, {}, [&](const Placement& one) {
    return users_of(one) + (entry_in(one) == entries_.end() ? kWorthACopy : 0);
  });
  if (const auto found = entry_in(placement); found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
  } else {
    const auto make = task.is_multi_rank() ? make_rank_reference : make_module_reference;
    JudgeOptions options = options_;
    options.precision = task.definition() != nullptr ? Precision::Fp32 : precision;  // which casts nothing
    const auto retired = std::ranges::find(entries_, earlier.lock(), &Entry::reference);
    if (retired != entries_.end() && retired->reference.use_count() == 1 && retired->reference->alive() &&
        !task.is_multi_rank()) {
      entries_.push_front({key, make_successor(*retired->reference, task, options, depth)});
      end(retired);
    } else {
      entries_.push_front({key, make(placement, task, options, depth)});
    }
  }
  std::shared_ptr<Reference> reference = entries_.front().reference;
  evict_idle();
  return reference;
}

void ReferenceCache::touch(const std::shared_ptr<Reference>& reference) {
  const std::lock_guard lock(mutex_);
  const auto entry = std::ranges::find(entries_, reference, &Entry::reference);
  if (entry != entries_.end()) entries_.splice(entries_.begin(), entries_, entry);
}

void ReferenceCache::evict_idle() {
  ending_.remove_if([](const auto& end) { return end.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
  // Each holds a process for every rank.
  const int per_placement =
      std::max(std::min(options_.warm_tasks, 1), options_.warm_tasks / first_placement().ranks_per_device());
  size_t idle = 0;
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    if (entry->reference.use_count() == 1 && ++idle > per_placement * placements_.size()) end(entry);
  }
}

void ReferenceCache::end(std::list<Entry>::iterator entry) {
  ending_.push_back(std::async(std::launch::async, [last = std::move(entry->reference)]() mutable { last.reset(); }));
  entries_.erase(entry);
}

void ReferenceCache::forget(const std::shared_ptr<Reference>& reference) {
  const std::lock_guard lock(mutex_);
  entries_.remove_if([&](const Entry& entry) { return entry.reference == reference; });
}

}  // namespace kettlecorn
