#include "executor/run/pages.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <new>

namespace kettlecorn::executor {
namespace {

constexpr size_t kPage = 4096;
constexpr int kLargestKept = 25;  // 32 MiB
constexpr size_t kKeptOfEachSize = 3;

// No lock guards these, so a fork at any moment leaves them usable.
using Shelf = std::array<std::atomic<std::byte*>, kKeptOfEachSize>;

Shelf* shelf_for(size_t bytes, Pages::Content content) {
  static std::array<std::array<Shelf, kLargestKept + 1>, 2> shelves{};
  const int size_class = std::countr_zero(bytes);
  return size_class <= kLargestKept ? &shelves[static_cast<size_t>(content)][size_class] : nullptr;
}

}  // namespace

Pages::Pages(size_t bytes, Content content) : bytes_(std::bit_ceil(std::max(bytes, kPage))), content_(content) {
  if (Shelf* shelf = shelf_for(bytes_, content_)) {
    for (std::atomic<std::byte*>& place : *shelf) {
      data_ = place.exchange(nullptr);
      if (data_ != nullptr) return;
    }
  }
  void* mapped = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  data_ = static_cast<std::byte*>(mapped);
}

Pages& Pages::operator=(Pages&& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(bytes_, other.bytes_);
  std::swap(content_, other.content_);
  return *this;
}

Pages::~Pages() {
  if (data_ == nullptr) return;
  ASAN_UNPOISON_MEMORY_REGION(data_, bytes_);
  if (Shelf* shelf = shelf_for(bytes_, content_)) {
    for (std::atomic<std::byte*>& place : *shelf) {
      std::byte* empty = nullptr;
      if (place.compare_exchange_strong(empty, data_)) return;
    }
  }
  munmap(data_, bytes_);
}

// A mapping that is too large to be kept needs no clearing.
void Pages::zero(size_t begin, size_t end) {
  if (begin < end && shelf_for(bytes_, content_) != nullptr) std::memset(data_ + begin, 0, end - begin);
}

}  // namespace kettlecorn::executor
