#include "executor/store_log.hpp"

#include <algorithm>

namespace kettlecorn::executor {

void StoreLog::record(size_t first, size_t count, const std::string& kernel, const SourceLine& where) {
  const std::scoped_lock lock(mutex_);
  const auto known = std::ranges::find_if(stores_, [&](const Site& site) {
    return site.where.line == where.line && site.kernel == kernel && site.where.file == where.file;
  });
  const auto number = static_cast<uint32_t>(known - stores_.begin() + 1);
  if (known == stores_.end()) stores_.push_back({kernel, where, std::nullopt});
  numbers_.resize(elements_);
  std::fill_n(numbers_.data() + first, count, number);
}

void StoreLog::clear() {
  stores_.clear();
  numbers_.clear();
}

const Site* StoreLog::store_of(size_t element) const {
  return element < numbers_.size() && numbers_[element] != 0 ? &stores_[numbers_[element] - 1] : nullptr;
}

}  // namespace kettlecorn::executor
