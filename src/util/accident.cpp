#include "util/accident.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "util/disk.hpp"
#include "util/text.hpp"

namespace kettlecorn {

bool is_accident(std::string_view failure) {
  return is_disk_full(failure) || std::ranges::any_of(std::array{SIGHUP, SIGINT, SIGKILL, SIGTERM}, [&](int signal) {
           return contains(failure, fmt::format("killed by signal {} (", signal));
         });
}

void require_room_for_workers() { require_room(std::filesystem::temp_directory_path()); }

}  // namespace kettlecorn
