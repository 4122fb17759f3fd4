#pragma once

#include <cstddef>
#include <utility>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size)
#define ASAN_UNPOISON_MEMORY_REGION(address, size)
#endif

namespace kettlecorn::executor {

// Anonymous memory, which costs nothing until it is touched. A few released mappings are kept for the next launch,
// because page faults would otherwise take longer than a small kernel.
class Pages {
 public:
  enum class Content : bool { any, zeros };  // the owner of zeros must restore them before it lets go

  Pages() = default;
  Pages(size_t bytes, Content content);
  Pages(Pages&& other) noexcept { *this = std::move(other); }
  Pages& operator=(Pages&& other) noexcept;
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  std::byte* data() const { return data_; }
  void zero(size_t begin, size_t end);

 private:
  std::byte* data_ = nullptr;
  size_t bytes_ = 0;
  Content content_ = Content::any;
};

}  // namespace kettlecorn::executor
