// Each possible cause gives an estimate of the kernel's time, and the longest is named. The estimates only rank the
// causes: no time is reported that was not measured.
#include "judge/bottlenecks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

constexpr size_t kMostRecords = 64;
constexpr double kWorthNaming = 2;  // times the roofline's time
constexpr double kCacheSpeed = 3;   // times that of memory
constexpr double kLaunchMs = 2e-3;
constexpr double kProgramMs = 0.6e-6;  // at which the whole GPU starts programs
constexpr int kManyLaunches = 8;
constexpr int kHarmfulSpill = 128;  // bytes of a thread
constexpr int kRegisters = 65536;   // of a multiprocessor
constexpr int kMostResident = 32;   // programs, likewise
constexpr int kReservedShared = 1024;

std::string bytes_text(double bytes) { return format_bytes(static_cast<uint64_t>(std::clamp(bytes, 0.0, 1e18))); }

// All launches of one kernel. What the compiler reports is that of the launch that moves the most.
struct Kernel : CountedLaunch {
  int64_t launches = 0;
  double most_moved = -1;
  double uncounted = 0;  // operations of the reference's products that it does without `tl.dot`

  double moved() const { return loaded + stored; }

  void add(const CountedLaunch& one) {
    if (one.loaded + one.stored > most_moved) {
      most_moved = one.loaded + one.stored;
      call = one.call, line = one.line, is_operator = one.is_operator, is_counted = one.is_counted;
      resources = one.resources, wasteful_line = one.wasteful_line, is_native = one.is_native;
    }
    ++launches;
    for (const auto count : {&Kernel::programs, &Kernel::loaded, &Kernel::stored, &Kernel::wasted, &Kernel::distinct,
                             &Kernel::intermediate, &Kernel::on_tensor_cores, &Kernel::off_tensor_cores}) {
      this->*count += one.*count;
    }
    if (one.is_operator) on_tensor_cores += one.call.product_work();
    if (one.milliseconds) milliseconds = milliseconds.value_or(0) + *one.milliseconds;
  }
};

std::optional<double> occupancy_of(const KernelResources& used, const GpuLimits& gpu) {
  if (used.threads <= 0 || used.registers <= 0 || used.shared_memory < 0) return std::nullopt;
  const double registers = std::ceil(used.registers / 8.0) * 8 * used.threads;
  const double resident = std::floor(
      std::min({double{kMostResident}, kRegisters / registers, 1.0 * gpu.threads_per_multiprocessor / used.threads,
                gpu.shared_memory_per_multiprocessor / (1.0 * used.shared_memory + kReservedShared)}));
  return resident * used.threads / gpu.threads_per_multiprocessor;
}

struct Cause {
  Bottleneck limit;
  double ms;
  std::string sentence;
};

class Diagnosis {
 public:
  Diagnosis(const Kernel& kernel, const GpuLimits& gpu, int bits)
      : kernel_(kernel),
        gpu_(gpu),
        memory_ms_(gpu.ms_to_move(kernel.distinct)),
        compute_ms_(gpu.ms_to_multiply(kernel.on_tensor_cores + slow_operations(), bits)) {}

  double roofline_ms() const { return std::max(memory_ms_, compute_ms_); }

  // `is_unfused`: the call moves far more than its inputs, weights and outputs.
  Cause cause(bool is_unfused) const {
    if (kernel_.is_operator) return of_operator();
    if (!kernel_.is_counted)
      return spills().value_or(Cause{Bottleneck::Unknown, 0, "has accesses that cannot be counted"});
    std::optional<Cause> worst;
    const auto consider = [&](const std::optional<Cause>& cause, double least_ms) {
      if (cause && cause->ms >= kWorthNaming * least_ms && (!worst || cause->ms > worst->ms)) worst = cause;
    };
    // These are faults at any size, and the others only once the work outlasts its launch.
    for (const auto& cause : {uncoalesced(), spills(), no_tensor_cores()}) consider(cause, roofline_ms());
    for (const auto& cause : {rereads(), few_programs(), small_programs(), many_launches()})
      consider(cause, std::max(roofline_ms(), kLaunchMs));
    if (worst) return *worst;
    if (is_unfused && memory_ms_ >= compute_ms_ && 3 * kernel_.intermediate >= kernel_.distinct) {
      return {
          Bottleneck::Unfused, memory_ms_,
          fmt::format("passes {} of intermediate results through memory: fuse it with the kernel that writes or reads "
                      "them",
                      bytes_text(kernel_.intermediate))};
    }
    return without_remedy();
  }

 private:
  double slow_operations() const { return kernel_.off_tensor_cores + kernel_.uncounted; }
  double cache_ms() const { return gpu_.ms_to_move(kernel_.moved() + kernel_.wasted) / kCacheSpeed; }
  double programs_per_launch() const { return kernel_.programs / static_cast<double>(kernel_.launches); }

  Cause of_operator() const {
    if (kernel_.on_tensor_cores > 0)
      return {Bottleneck::Compute, roofline_ms(), "is a product in PyTorch's library, which is hard to beat"};
    return {Bottleneck::PyTorch, roofline_ms(),
            fmt::format("is left to PyTorch, which moves {} for it: do it inside one of your kernels",
                        bytes_text(kernel_.moved()))};
  }

  std::optional<Cause> uncoalesced() const {
    if (kernel_.wasted <= 2 * kernel_.moved()) return std::nullopt;
    const double factor = 1 + kernel_.wasted / kernel_.moved();
    return Cause{
        Bottleneck::Uncoalesced, std::max(factor * memory_ms_, cache_ms()),
        fmt::format("uses only {:.0f}% of the 32-byte sectors that it touches{}: have each block run along the "
                    "tensor's contiguous axis, in a 2-D tile if need be",
                    100 / factor,
                    kernel_.wasteful_line > 0 ? fmt::format(", mostly on line {}", kernel_.wasteful_line) : "")};
  }

  std::optional<Cause> spills() const {
    const int spilled = kernel_.resources ? kernel_.resources->spilled_bytes : 0;
    if (spilled < kHarmfulSpill) return std::nullopt;
    return Cause{Bottleneck::Spills, roofline_ms() * (kWorthNaming + 1.0 * spilled / kHarmfulSpill),
                 fmt::format("runs out of registers, and spills {} for each thread: use smaller blocks, or more warps",
                             bytes_text(spilled))};
  }

  std::optional<Cause> no_tensor_cores() const {
    if (slow_operations() == 0) return std::nullopt;
    const bool has_dot = kernel_.off_tensor_cores >= kernel_.uncounted;
    // Without `tl.dot`, its tiles are too small to reuse what they load, so its traffic has the same cause.
    return Cause{Bottleneck::NoTensorCores,
                 std::max(gpu_.ms_without_tensor_cores(slow_operations()), has_dot ? 0 : cache_ms()),
                 fmt::format("multiplies {:.3g} GFLOP without the tensor cores: {}", slow_operations() / 1e9,
                             kernel_.is_native ? "write the product with matrix instructions, on tiles in shared memory"
                             : has_dot ? "give `tl.dot` 16-bit operands, or leave it its default `input_precision`"
                                       : "write the product with `tl.dot`")};
  }

  std::optional<Cause> rereads() const {
    if (kernel_.distinct <= 0) return std::nullopt;
    return Cause{
        Bottleneck::Rereads, gpu_.ms_to_move(kernel_.moved()) / kCacheSpeed,
        fmt::format("moves {}, which is {:.0f} times what its tensors hold: use larger tiles, so that each value "
                    "that is loaded does more work",
                    bytes_text(kernel_.moved()), kernel_.moved() / kernel_.distinct)};
  }

  // One multiprocessor can take about twice its share of the bandwidth.
  std::optional<Cause> few_programs() const {
    if (programs_per_launch() < 1 || kernel_.launches >= kManyLaunches) return std::nullopt;
    return Cause{
        Bottleneck::FewPrograms, roofline_ms() * gpu_.multiprocessors / (2 * programs_per_launch()),
        fmt::format("launches {} for {} multiprocessors, so most are idle: split its work among more programs",
                    format_count(std::llround(std::min(programs_per_launch(), 1e9)), "program"), gpu_.multiprocessors)};
  }

  std::optional<Cause> small_programs() const {
    if (kernel_.programs < 1) return std::nullopt;
    return Cause{Bottleneck::SmallPrograms, kernel_.programs * kProgramMs,
                 fmt::format("starts {:.0f} programs that move only {} each: use larger blocks", kernel_.programs,
                             bytes_text(kernel_.moved() / kernel_.programs))};
  }

  std::optional<Cause> many_launches() const {
    if (kernel_.launches < kManyLaunches) return std::nullopt;
    return Cause{
        Bottleneck::ManyLaunches, static_cast<double>(kernel_.launches) * kLaunchMs,
        fmt::format("is launched {} times, with little work in each: move that loop into the grid or the kernel",
                    kernel_.launches)};
  }

  Cause without_remedy() const {
    if (roofline_ms() < kLaunchMs)
      return {Bottleneck::Launch, kLaunchMs, "has so little work that its launch takes most of its time"};
    if (kernel_.milliseconds > kWorthNaming * (roofline_ms() + kLaunchMs)) {
      return {Bottleneck::Unknown, roofline_ms(),
              fmt::format("stays under half of the roofline, and its counts show no cause: try other blocks, {}",
                          kernel_.is_native ? "wider loads and deeper pipelines" : "`num_warps` and `num_stages`")};
    }
    if (compute_ms_ > memory_ms_) {
      return {Bottleneck::Compute, compute_ms_,
              fmt::format("is limited by its {:.3g} GFLOP of products",
                          (kernel_.on_tensor_cores + slow_operations()) / 1e9)};
    }
    return {Bottleneck::Memory, memory_ms_,
            fmt::format("is limited by memory, through which it must move {}", bytes_text(kernel_.distinct))};
  }

  const Kernel& kernel_;
  const GpuLimits& gpu_;
  double memory_ms_;
  double compute_ms_;
};

std::vector<Kernel> group_launches(const CountedCall& call) {
  std::vector<Kernel> kernels;
  std::map<std::pair<std::string, bool>, size_t> places;
  for (const CountedLaunch& launch : call.launches) {
    if (launch.only_allocates()) continue;
    const auto [place, is_new] = places.try_emplace({launch.call.name, launch.is_operator}, kernels.size());
    (is_new ? kernels.emplace_back() : kernels[place->second]).add(launch);
  }
  return kernels;
}

// Products that no `tl.dot` and no operator accounts for are taken to be in the kernel that loads the most, if it loads
// its tensors again and again. Otherwise algebra has removed them.
void assign_uncounted(std::vector<Kernel>& kernels, double products) {
  double counted = 0;
  for (const Kernel& kernel : kernels) counted += kernel.on_tensor_cores + kernel.off_tensor_cores;
  const auto busiest = std::ranges::max_element(kernels, {}, &Kernel::loaded);
  if (counted > 0 || busiest == kernels.end() || busiest->is_operator) return;
  if (busiest->moved() > kCacheSpeed * busiest->distinct) busiest->uncounted = products;
}

KernelProfile describe(const Kernel& kernel, const Cause& cause, const GpuLimits& gpu) {
  const std::string name = shorten(one_line(kernel.call.name), 100);
  KernelProfile record{.name = name,
                       .line = kernel.line,
                       .launches = kernel.launches,
                       .programs = kernel.programs,
                       .milliseconds = kernel.milliseconds,
                       .bytes = kernel.moved(),
                       .least_bytes = kernel.distinct,
                       .wasted_bytes = kernel.wasted,
                       .operations = kernel.on_tensor_cores + kernel.off_tensor_cores + kernel.uncounted,
                       .tensor_core_operations = kernel.on_tensor_cores,
                       .limit = cause.limit,
                       .sentence = fmt::format("`{}` {}.", name, cause.sentence)};
  if (const auto& used = kernel.resources) {
    record.registers = used->registers;
    record.spilled_bytes = used->spilled_bytes;
    record.shared_memory = used->shared_memory;
    record.occupancy = occupancy_of(*used, gpu);
  }
  return record;
}

}  // namespace

std::vector<KernelProfile> find_bottlenecks(const CountedCall& call, double products, int bits) {
  std::vector<Kernel> kernels = group_launches(call);
  assign_uncounted(kernels, products);
  double all_ms = 0, all_bytes = 0;
  for (const Kernel& kernel : kernels) {
    all_ms += kernel.milliseconds.value_or(0);
    all_bytes += kernel.distinct;
  }
  std::multimap<double, KernelProfile, std::greater<>> by_time;
  for (const Kernel& kernel : kernels) {
    const Diagnosis diagnosis(kernel, call.limits, bits);
    const Cause cause = diagnosis.cause(all_bytes >= kWorthNaming * call.least_bytes);
    KernelProfile record = describe(kernel, cause, call.limits);
    if (const double ms = kernel.milliseconds.value_or(0); ms > 0) {
      record.time_share = ms / all_ms;
      if (kernel.is_counted) record.roofline_share = std::min(1.0, diagnosis.roofline_ms() / ms);
    }
    const double ms = kernel.milliseconds.value_or(cause.ms);
    by_time.emplace(std::isfinite(ms) ? ms : 0, std::move(record));
  }
  std::vector<KernelProfile> profile;
  for (auto& [ms, record] : by_time) {
    if (profile.size() < kMostRecords) profile.push_back(std::move(record));
  }
  return profile;
}

}  // namespace kettlecorn
