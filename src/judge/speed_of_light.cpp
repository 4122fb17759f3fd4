#include "judge/speed_of_light.hpp"

#include <algorithm>

namespace kettlecorn {
namespace {

// Of one multiprocessor, for dense 16-bit operands. The models for data centres have larger tensor cores.
double operations_per_clock(int major, int minor) {
  if (major == 10 || major == 11) return 8192;
  if (major == 9) return 4096;
  return major == 8 && minor == 0 ? 2048 : 1024;
}

}  // namespace

// Memory transfers on both edges of its clock.
double GpuLimits::ms_to_move(double bytes) const { return bytes / (2 * memory_clock_khz * bus_bits / 8); }

double GpuLimits::ms_to_multiply(double operations, int bits) const {
  const int narrowest = major >= 10 ? 4 : major == 9 || (major == 8 && minor == 9) ? 8 : 16;
  const double rate = operations_per_clock(major, minor) * 16 / std::clamp(bits, narrowest, 32);
  return operations / (rate * multiprocessors * clock_khz);
}

double GpuLimits::ms_without_tensor_cores(double operations) const {
  const double rate = major < 8 || (major == 8 && minor == 0) ? 128 : 256;
  return operations / (rate * multiprocessors * clock_khz);
}

double sol_score(double candidate_ms, double baseline_ms, double light_ms) {
  if (candidate_ms <= light_ms) return 1;
  return baseline_ms <= light_ms ? 0 : 1 / (1 + (candidate_ms - light_ms) / (baseline_ms - light_ms));
}

}  // namespace kettlecorn
