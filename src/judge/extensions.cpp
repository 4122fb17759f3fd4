#include "judge/extensions.hpp"

#include <sys/stat.h>

#include "judge/diagnosis.hpp"
#include "spec/target.hpp"
#include "util/clock.hpp"
#include "util/digest.hpp"
#include "util/error.hpp"
#include "util/process.hpp"
#include "util/text.hpp"
#include "worker/call.hpp"
#include "worker/versions.hpp"

namespace kettlecorn {
namespace {

constexpr off_t kLargestLibrary = 256 << 20;
constexpr const char* kTooSlow = "its CUDA C++ took too long to compile";

// The arguments are those of `load_inline`.
KC_CALL(kBuild, "judge.extension.build", void(Json arguments, std::string capability));

// Where torch looks.
fs::path find_nvcc() {
  Environment environment = current_environment();
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (!environment[variable].empty()) return fs::path(environment[variable]) / "bin" / "nvcc";
  }
  return find_program("nvcc").value_or("/usr/local/cuda/bin/nvcc");
}

std::optional<std::string> read_library(const CallStatus& reply) {
  struct stat info {};
  if (reply.descriptors.empty() || ::fstat(reply.descriptors[0].get(), &info) != 0) return std::nullopt;
  if (!S_ISREG(info.st_mode) || info.st_size > kLargestLibrary) return std::nullopt;
  std::string bytes(info.st_size, '\0');
  if (::pread(reply.descriptors[0].get(), bytes.data(), bytes.size(), 0) != info.st_size) return std::nullopt;
  return bytes;
}

}  // namespace

const std::string& Extensions::toolchain(const ComputeDevice& device) {
  std::call_once(identified_, [&] {
    const fs::path nvcc = find_nvcc();
    if (!fs::exists(nvcc)) return;
    const Versions versions = installed_versions(device.pool().settings());
    toolchain_ = join({build_id(), versions.python, versions.torch, run_process({nvcc, "--version"}, 60).out,
                       run_process({"c++", "--version"}, 60).out},
                      "\n");
  });
  return toolchain_;
}

std::shared_ptr<std::timed_mutex> Extensions::lock_for(const std::string& key) {
  const std::lock_guard lock(mutex_);
  std::erase_if(building_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<std::timed_mutex> found = building_[key].lock();
  if (!found) building_[key] = found = std::make_shared<std::timed_mutex>();
  return found;
}

Extensions::Built Extensions::build(const ComputeDevice& device, const Json& arguments, double seconds,
                                    const std::stop_token& stop) {
  const Stopwatch watch;
  if (toolchain(device).empty()) return {};
  const std::string capability = device.gpu() ? device.gpu()->capability : kDefaultTarget.capability();
  // Candidates choose what is hashed, so it must be a hash that cannot be made to collide.
  const std::string key = sha256_of(toolchain(device) + capability + dump_json(arguments));
  const fs::path library = cache_folder() / "extensions" / (key + ".so");
  const std::shared_ptr<std::timed_mutex> building = lock_for(key);
  const auto give_up = [&] { return stop.stop_requested() || watch.seconds() > seconds; };
  std::unique_lock lock(*building, std::defer_lock);
  while (!lock.try_lock_for(std::chrono::milliseconds(100))) {
    if (give_up()) return {.key = key, .error = kTooSlow};
  }
  if (fs::exists(library)) return {key, library};

  if (!find_program("ninja")) throw InternalError("CUDA C++ needs ninja on PATH: install it");
  Worker builder = device.pool().spawn();
  const auto reply = builder.call(kBuild, {arguments, capability}, seconds, {.give_up = give_up});
  if (reply.failure && reply.failure->kind == Failure::Kind::Timeout) return {.key = key, .error = kTooSlow};
  if (reply.failure) {
    return {.key = key, .error = summarise_build_log(reply.failure->describe()), .accident = reply.failure->accident};
  }
  const auto bytes = read_library(reply);
  if (!bytes) return {.key = key, .error = "the build left no library, or one over 256 MiB"};
  write_file(library, *bytes);
  return {key, library};
}

}  // namespace kettlecorn
