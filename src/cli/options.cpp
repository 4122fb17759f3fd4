#include "cli/options.hpp"

#include "util/transformed.hpp"

#include "cli/unused_flags.hpp"
#include "worker/admission.hpp"

namespace kettlecorn {

void CommonOptions::declare(Arguments& arguments, bool timing) {
  arguments.choice("--device", judge.device, kDevices, "Where kernels run; auto takes a GPU if there is one");
  arguments.choice("--rules", judge.rules, kRules, "How much of the work may stay in PyTorch");
  declare_precision(arguments);
  arguments.flag("--allow-lower-precision", judge.allow_lower_precision, "Accept arithmetic below --precision");
  arguments.choice("--mode", judge.mode, kModes, "The mode that both models run in");
  arguments.flag("--backward", judge.backward, "Also the gradients of every input and parameter");
  arguments.add("--tolerance", judge.tolerance, "The allowed error, relative to |ref| + rms(ref)").range(0, 1);
  arguments.flag("--no-shrink", judge.shrink, "Run every task at full size", false);
  arguments.flag("--target-check", judge.target_check, "On the CPU, compile every kernel for an H100");
  arguments.add("--executor-seconds", judge.executor_seconds, "On a GPU, the time for memory checks on the CPU")
      .range(0, 1e6);
  arguments.add("--ranks", judge.ranks, "How many ranks run a multi-rank task; 0 is one for each GPU, and at least 2")
      .range(0, 64);
  arguments.add("--shape", judge.shape, "The base shape of a multi-rank task's inputs").placeholder("M,N");
  arguments.add("--trials", judge.trials, "How many sets of inputs a multi-rank task is tried on").range(1, 1000);
  judge.timing = timing;
  if (timing) {
    arguments.choice("--baseline", judge.baseline, kBaselines, "What a candidate is timed against");
    arguments.flag("--no-timing", judge.timing, "Check correctness only", false);
  }
  arguments.add("--timeout", judge.timeout_seconds, "The limit for one job").range(0.1, 1e6).placeholder("SECONDS");
  arguments
      .add("--gpu-timeout", judge.gpu_hold_seconds,
           "How long a candidate may hold a GPU at a stretch, which grows with the task's size; 0 is no limit")
      .range(0, 1e6)
      .placeholder("SECONDS");
  declare_memory(arguments);
  arguments.add("--seed", judge.seed, "The seed that every task's seeds are derived from");
  arguments.add("-j,--jobs", jobs, "How many jobs run at once, if memory allows").range(1, 4096);
  arguments.flag("--allow-weak-sandbox", allow_weak_sandbox, "Run even if the kernel cannot confine foreign code");
  arguments.flag("--json", json, "Print results as JSON");
  given = arguments.given();
  arguments.after_parsing([this] { check_device_flags(*this); });
}

void CommonOptions::declare_precision(Arguments& arguments) {
  const std::string help = "The type of floating-point inputs and weights";
  if (precisions == nullptr) {
    arguments.choice("--precision", judge.precision, kPrecisions, help, &judge.precision_given);
    return;
  }
  const auto choose = [this](const std::vector<size_t>& indices) {
    *precisions = transformed(indices, [](size_t index) { return static_cast<Precision>(index); });
    judge.precision = precisions->front();
    judge.precision_given = true;
  };
  arguments.add_choices("--precision", kPrecisions.all(), help + "; a list such as fp32,bf16 gives a pair for each",
                        choose);
}

void CommonOptions::declare_profile(Arguments& arguments) {
  arguments.flag("--profile", judge.profile, "Say what limits each kernel of a correct answer");
}

void CommonOptions::declare_memory(Arguments& arguments) {
  arguments.add("--memory", memory_gib, "The limit for one worker; 0 is a third of the total, and at least 1")
      .range(0, 1e6)
      .placeholder("GIB");
  arguments
      .add("--total-memory", total_memory_gib, "The limit for all workers together; 0 is what the machine has free")
      .range(0, 1e6)
      .placeholder("GIB");
}

WorkerSettings CommonOptions::worker_settings() const {
  limit_total_memory(static_cast<uint64_t>(total_memory_gib * (1 << 30)));
  WorkerSettings settings = WorkerSettings::from_environment();
  if (memory_gib > 0) settings.memory_bytes = static_cast<uint64_t>(memory_gib * (1 << 30));
  settings.allow_weak_sandbox = allow_weak_sandbox;
  return settings;
}

}  // namespace kettlecorn
