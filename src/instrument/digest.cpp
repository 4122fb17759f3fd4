#include <cstddef>
#include <cstdint>
#include <vector>

#include "instrument/driver.hpp"
#include "util/hash.hpp"

KC_EXPORT uint64_t kc_digest(const char* data, uint64_t size) { return kettlecorn::hash64({data, size}); }

// For each Python dictionary, a digest of the addresses of its keys and values. `next` is `PyDict_Next`, and the caller
// holds the interpreter's lock. Python itself would write to each object's count, and so copy its page after a fork.
KC_EXPORT void kc_digest_dictionaries(int (*next)(void*, ptrdiff_t*, void**, void**), void* const* dictionaries,
                                      uint64_t count, uint64_t* digests) {
  std::vector<void*> addresses;
  for (uint64_t i = 0; i < count; ++i) {
    addresses.clear();
    void* key = nullptr;
    void* value = nullptr;
    for (ptrdiff_t place = 0; next(dictionaries[i], &place, &key, &value) != 0;) {
      addresses.push_back(key);
      addresses.push_back(value);
    }
    digests[i] = kc_digest(reinterpret_cast<const char*>(addresses.data()), addresses.size() * sizeof(void*));
  }
}
