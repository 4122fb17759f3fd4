#include "judge/references.hpp"

#include <algorithm>

#include "util/hash.hpp"

namespace kettlecorn {
namespace {

// Another site gets a copy of a reference when it has this many fewer jobs.
constexpr long kWorthACopy = 4;

}  // namespace

References::References(std::vector<Site*> sites, const JudgeOptions& options)
    : sites_(std::move(sites)), options_(options) {}

long References::users_of(const Site* site) const {
  long users = 0;
  for (const Entry& entry : entries_) users += &entry.reference->site() == site ? entry.reference.use_count() - 1 : 0;
  return users;
}

std::shared_ptr<Reference> References::get(const Task& task, Depth depth) {
  const std::string key = hash_hex({task.source(), task.entry_point(), std::to_string(static_cast<int>(depth))});
  const std::lock_guard lock(mutex_);
  const auto entry_on = [&](const Site* site) {
    return std::ranges::find_if(entries_, [&](const Entry& entry) {
      return entry.key == key && &entry.reference->site() == site && entry.reference->alive();
    });
  };
  Site* site = std::ranges::min(
      sites_, {}, [&](const Site* one) { return users_of(one) + (entry_on(one) == entries_.end() ? kWorthACopy : 0); });
  if (const auto found = entry_on(site); found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
  } else {
    entries_.push_front({key, std::make_shared<Reference>(*site, task, options_, depth)});
  }
  std::shared_ptr<Reference> reference = entries_.front().reference;

  ending_.remove_if([](const auto& end) { return end.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
  size_t idle = 0;
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    if (entry->reference.use_count() == 1 && ++idle > options_.warm_tasks * sites_.size()) {
      ending_.push_back(
          std::async(std::launch::async, [last = std::move(entry->reference)]() mutable { last.reset(); }));
      entries_.erase(entry);
    }
  }
  return reference;
}

void References::forget(const std::shared_ptr<Reference>& reference) {
  const std::lock_guard lock(mutex_);
  entries_.remove_if([&](const Entry& entry) { return entry.reference == reference; });
}

}  // namespace kettlecorn
