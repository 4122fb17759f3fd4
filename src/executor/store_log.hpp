#pragma once

#include <mutex>
#include <vector>

#include "executor/errors.hpp"

namespace kettlecorn::executor {

// Which store last wrote each element of one allocation, over the launches that were asked to record it.
class StoreLog {
 public:
  explicit StoreLog(size_t elements) : elements_(elements) {}

  void record(size_t first, size_t count, const std::string& kernel, const SourceLine& where);
  void clear();

  const std::vector<Site>& stores() const { return stores_; }
  const Site* store_of(size_t element) const;  // null if none wrote it

 private:
  size_t elements_;
  std::vector<Site> stores_;
  std::vector<uint32_t> numbers_;  // for each element, a position in `stores_` plus 1
  std::mutex mutex_;
};

}  // namespace kettlecorn::executor
