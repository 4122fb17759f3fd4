#pragma once

#include <cstddef>
#include <functional>

namespace kettlecorn {

// The cores that this process may use.
int core_count();

// Calls body(0) to body(count - 1) on up to `jobs` threads, starting them in order. After an exception no further call
// starts, and the first one is rethrown when the others have ended.
void parallel_for(size_t count, int jobs, const std::function<void(size_t)>& body);

}  // namespace kettlecorn
