#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "util/error.hpp"
#include "util/fd.hpp"

namespace kettlecorn {

// A file with no name, to be shared with a worker through its descriptor.
inline Fd make_memory_file(const char* label, off_t size = 0) {
  Fd file(::memfd_create(label, MFD_CLOEXEC));
  if (!file || ::ftruncate(file.get(), size) != 0) throw_errno("cannot make shared memory");
  return file;
}

}  // namespace kettlecorn
