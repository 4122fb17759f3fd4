#pragma once

#include <string_view>

#include "util/text.hpp"

namespace kettlecorn {

// Whether an error's text, from any program, says that a write failed for lack of room.
inline bool is_disk_full(std::string_view message) {
  return contains(message, "No space left on device") || contains(message, "Disk quota exceeded") ||
         contains(message, "disk is full");
}

}  // namespace kettlecorn
