#include "util/accident.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "util/disk.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr std::array kOutsideSignals = {SIGHUP, SIGINT, SIGQUIT, SIGKILL, SIGUSR1, SIGUSR2, SIGTERM, SIGXCPU};

}  // namespace

bool is_outside_signal(int signal) { return std::ranges::count(kOutsideSignals, signal) > 0; }

bool is_accident(std::string_view failure) {
  return is_disk_full(failure) || std::ranges::any_of(kOutsideSignals, [&](int signal) {
           // The second is how Python reports a compiler that a worker ran.
           return contains(failure, fmt::format("killed by signal {} (", signal)) ||
                  contains(failure, fmt::format("died with <Signals.SIG{}:", ::sigabbrev_np(signal)));
         });
}

void require_room_for_workers() { require_room(std::filesystem::temp_directory_path()); }

}  // namespace kettlecorn
