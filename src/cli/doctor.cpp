#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.hpp"
#include "util/json.hpp"
#include "util/parallel.hpp"
#include "util/process.hpp"
#include "util/text.hpp"
#include "util/version.hpp"
#include "worker/call.hpp"
#include "worker/gpus.hpp"
#include "worker/pool.hpp"
#include "worker/versions.hpp"

namespace kettlecorn {
namespace {

enum class Health { Ok, Note, Problem };
constexpr auto kHealth = names_of<Health>("ok", "note", "problem");

struct Check {
  std::string name;
  std::string found;
  Health health = Health::Ok;
  std::string advice;
};

// The first of `tested` is the one that is also tested on a GPU. docs/install.md has the same versions.
Check check_package(const std::string& name, const std::string& found, const std::vector<std::string>& tested = {}) {
  const std::string install = "pip install " + name + (tested.empty() ? "" : "==" + tested.front());
  if (found.empty()) return {name, "missing", Health::Problem, install};
  if (tested.empty()) return {name, found};
  const std::string release = found.substr(0, found.find('+'));
  if (std::ranges::count(tested, release) == 0) {
    return {name, found, Health::Note, fmt::format("not a tested version ({}): {}", join(tested, ", "), install)};
  }
  return {name, found, Health::Ok, release == tested.front() ? "tested" : "tested, but not on a GPU"};
}

Check check_program(const std::string& name, const std::string& use) {
  if (const auto path = find_program(name)) return {name, *path};
  return {name, "missing", Health::Note, "install it " + use};
}

Check check_sandbox(const WorkerSettings& settings) {
  Pool pool(settings, {});
  const std::vector<std::string> layers = pool.spawn().sandbox_layers();
  const std::string found = layers.empty() ? "none" : join(layers, ", ");
  if (const std::string gap = sandbox_gap(layers); !gap.empty()) {
    return {"sandbox", found, Health::Problem, gap + ": use Linux 5.13 or later, or pass --allow-weak-sandbox"};
  }
  if (std::ranges::count(layers, "landlock") == 0) {
    return {"sandbox", found, Health::Note, "without Landlock, foreign code can read your files: enable it"};
  }
  if (std::ranges::count(layers, "mounts") == 0) {
    return {"sandbox", found, Health::Note,
            "without user namespaces, foreign code can change your files' modes and times: allow them"};
  }
  return {"sandbox", found};
}

KC_CALL(kRunKernel, "selftest.run_kernel", void(bool gpu));

// Runs a real kernel in a worker, on the executor if `gpu` is empty.
Check check_kernel(Pool& pool, const std::string& name, const std::string& found, const std::string& gpu) {
  try {
    const CallResult reply = pool.spawn({.gpu = gpu}).call(kRunKernel, {!gpu.empty()}, 120);
    if (!reply.failure) return {name, found};
    return {name, found, Health::Problem, "a test kernel failed: " + shorten(one_line(reply.failure->describe()), 300)};
  } catch (const std::exception& error) {
    return {name, found, Health::Problem, error.what()};
  }
}

std::vector<Check> run_checks() {
  WorkerSettings settings = WorkerSettings::from_environment();
  settings.allow_weak_sandbox = true;  // only our own code runs
  const Versions versions = installed_versions(settings);
  std::vector<Check> checks = {
      {"kettlecorn", std::string(version())},
      {"python", fmt::format("{} ({})", versions.python, settings.python.string())},
      check_package("torch", versions.torch, {"2.11.0", "2.13.0", "2.14.0", "2.15.0", "2.16.0"}),
      check_package("triton", versions.triton, {"3.6.0", "3.7.1", "3.8.0", "3.9.0"}),
      check_package("numpy", versions.numpy),
      check_package("pyarrow", versions.pyarrow),
      check_program("git", "to build from git URLs"),
      check_program("nvcc", "with the CUDA toolkit to judge CUDA C++"),
      check_program("ncu", "with the CUDA toolkit to profile CUDA C++"),
      check_sandbox(settings),
  };
  Pool pool(settings, {});
  checks.push_back(
      check_kernel(pool, "cpu", fmt::format("{} cores, {} GiB", core_count(), machine_memory_bytes() >> 30), ""));
  const std::vector<GpuInfo> gpus = find_gpus();
  for (const GpuInfo& gpu : gpus) {
    checks.push_back(check_kernel(pool, "gpu", fmt::format("{}, {} GiB", gpu.name, gpu.memory_bytes >> 30), gpu.id));
  }
  if (gpus.empty()) checks.push_back({"gpu", "none", Health::Note, "all works without one but timing and CUDA C++"});
  return checks;
}

int run_doctor(bool json) {
  const std::vector<Check> checks = run_checks();
  Json list = Json::array();
  for (const Check& check : checks) {
    list.push_back(
        {{"name", check.name}, {"found", check.found}, {"health", kHealth.of(check.health)}, {"advice", check.advice}});
    if (json) continue;
    fmt::print("{:8} {:11} {}{}\n", kHealth.of(check.health), check.name, check.found,
               check.advice.empty() ? "" : " - " + check.advice);
  }
  if (json) fmt::print("{}\n", dump_json({{"checks", list}}, 2));
  return std::ranges::count(checks, Health::Problem, &Check::health) == 0 ? 0 : 3;
}

}  // namespace

std::function<int()> declare_doctor(Arguments& arguments) {
  auto json = std::make_shared<bool>(false);
  arguments.flag("--json", *json, "Print the checks as JSON");
  return [json] { return run_doctor(*json); };
}

}  // namespace kettlecorn
