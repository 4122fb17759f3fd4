#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "judge/kernel_profile.hpp"
#include "util/fields.hpp"
#include "util/json.hpp"
#include "util/names.hpp"

namespace kettlecorn {

enum class Status {
  Correct,
  Wrong,
  Rejected,
  CompileError,
  RuntimeError,
  Timeout,
  Unsupported,
  BadTask,
  InternalError
};
inline constexpr auto kStatuses = names_of<Status>("correct", "wrong", "rejected", "compile_error", "runtime_error",
                                                   "timeout", "unsupported", "bad_task", "internal_error");
constexpr auto& enum_names(Status) { return kStatuses; }

// False where the candidate did not cause the status: such a verdict is never scored, rewarded or cached.
constexpr bool is_about_candidate(Status status) {
  return status != Status::BadTask && status != Status::InternalError;
}

struct Timing {
  std::string baseline;
  std::string gpu;
  int rounds = 0;
  double reference_ms = 0;  // medians
  double candidate_ms = 0;
  double speedup_low = 0;  // a 95% interval
  double speedup_high = 0;
  double roofline_share = 0;       // the time that the unavoidable memory traffic takes, over the candidate's
  std::optional<double> light_ms;  // see judge/speed_of_light.hpp
  std::vector<double> candidate_samples_ms;
  KC_FIELDS(baseline, gpu, rounds, reference_ms, candidate_ms, speedup_low, speedup_high, roofline_share, light_ms,
            candidate_samples_ms)

  std::optional<double> sol_score() const;
};

// One kind of collective, in one call of a multi-rank candidate.
struct CollectiveUse {
  std::string name;
  int64_t calls = 0;  // on the rank that made the most
  int64_t bytes = 0;  // that all the ranks handed to it
  KC_FIELDS(name, calls, bytes)
};

// How a multi-rank task was run.
struct RankReport {
  int ranks = 0;
  std::string placement;  // "cpu", "shared_gpu" or "gpu_per_rank"
  std::vector<CollectiveUse> collectives;
  int64_t symmetric_bytes = 0;  // allocated by all the ranks
  KC_FIELDS(ranks, placement, collectives, symmetric_bytes)

  int64_t bytes_moved() const;
};

// The task as it is written, or with one entry of its `WORKLOADS`; or one workload of a definition.
struct WorkloadResult {
  std::map<std::string, Json> globals;  // that it replaces; a definition's variable axes
  std::optional<Status> status;         // none if it was not run, because the first to be judged had failed
  std::string reason;
  bool shrunk = false;
  std::optional<double> speedup;
  std::optional<Timing> timing;
  std::optional<double> sol_score;
  std::optional<std::string> uuid;     // in a definition
  std::optional<std::string> message;  // if it did not pass
  std::optional<double> max_error;
  std::optional<double> max_abs_error;
  KC_FIELDS(globals, status, reason, shrunk, speedup, timing, sol_score, uuid, message, max_error, max_abs_error)

  // "batch_size = 1", or "as written".
  std::string describe() const;
};

struct Verdict {
  std::string candidate;
  Status status = Status::InternalError;
  std::string reason;  // a stable code: see judge/reasons.hpp
  std::string message;
  std::string device;                     // "cpu" or "cuda"
  std::optional<bool> pure;               // whether strict rules would pass; known once the values are right
  std::optional<double> kernel_share;     // the share of the reference's work that left PyTorch
  std::optional<double> max_error;        // the largest |got - ref| / (|ref| + rms(ref))
  std::optional<double> max_abs_error;    // the largest |got - ref|
  std::optional<double> speedup;          // the geometric mean over the workloads
  std::optional<double> sol_score;        // the mean over the workloads
  std::optional<Timing> timing;           // of the task as written
  std::vector<WorkloadResult> workloads;  // empty unless the task lists some
  std::optional<std::vector<KernelProfile>> profile;  // the costliest first
  bool shrunk = false;
  std::vector<std::string> sandbox;  // the active layers
  std::vector<std::string> notes;    // what was skipped, and findings that did not decide
  std::optional<RankReport> ranks;
  std::string printed;                // the end of what the candidate printed
  std::vector<std::string> imported;  // the files beside the candidate that were judged with it
  bool accident = false;              // see Finding::accident; it is not part of the JSON
  KC_FIELDS(candidate, status, reason, message, device, pure, kernel_share, max_error, max_abs_error, speedup, timing,
            shrunk, sandbox, notes, printed, imported, workloads, sol_score, profile)

  // Its profile names something that would make it faster.
  bool has_remedy() const;
};

Json verdict_to_json(const Verdict& verdict);
Verdict verdict_from_json(const Json& json);

}  // namespace kettlecorn
