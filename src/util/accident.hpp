// Failures that the machine causes, and that say nothing of the code that met them.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "util/fields.hpp"
#include "util/text.hpp"

namespace kettlecorn {

// Whether the signal comes from outside a worker, as a rule. A scheduler that ends a job signals its workers too, and
// the kernel kills a worker first when memory runs short.
bool is_outside_signal(int signal);

// What shows whether the machine caused an exception in a worker.
struct ErrorCauses {
  std::string text;      // of the exception and those behind it: torch and compilers tell of a full disk only in words
  int child_signal = 0;  // that ended a program which the worker ran, such as a compiler
  KC_FIELDS(text, child_signal)

  bool is_accident() const;
};

// Throws an InternalError if the disk that workers write to is all but full.
void require_room_for_workers();

// Whether an error's text, from any program, says that a write failed for lack of room.
inline bool is_disk_full(std::string_view message) {
  return contains(message, "No space left on device") || contains(message, "Disk quota exceeded") ||
         contains(message, "disk is full");
}

// Throws an InternalError if the folder's disk is all but full. Few programs say so when that is why they failed.
void require_room(const std::filesystem::path& folder);

}  // namespace kettlecorn
