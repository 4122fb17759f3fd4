#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <stop_token>

#include "judge/placement.hpp"
#include "judge/reasons.hpp"
#include "worker/call.hpp"

namespace kettlecorn {

// The workers of a reference or of a candidate: one process, or a group of ranks. The rest of the judge treats both
// as a list of ranks that are called together.
class Runner {
 public:
  struct Limits {
    double seconds = INFINITY;           // waits for a build or for the GPU's lock do not count
    double gpu_hold_seconds = INFINITY;  // how long one worker may use a GPU without a pause
    std::stop_token stop;
    SharedGpuLock* lock = nullptr;  // the caller's, to be released while the workers compile
    std::function<Reply(int rank, const Json& arguments)> build;  // answers `load_inline`
    bool suspend = false;                                         // the workers afterwards, until the next call
    bool report_collectives = false;                              // of this call, in the verdict
  };

  // Calls one rank's worker, with this time limit and these extras.
  using Step = std::function<MaybeFinding(int rank, double seconds, const CallExtras& extras)>;

  struct Outcome {
    MaybeFinding finding;                     // a group's names the rank, and says where the others were
    int failed_rank = -1;                     // whose step gave the finding; -1 if the runner ended the call
    double seconds = 0;                       // that count against the limit
    std::optional<double> exceeded_gpu_hold;  // the limit
  };

  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  virtual ~Runner() = default;

  const Placement& placement() const { return placement_; }
  Worker& worker(int rank = 0) { return workers_.at(rank); }

  // Runs `step` for every rank at once.
  virtual Outcome run(const Step& step, const Limits& limits) = 0;
  // False once a worker has died, or the ranks may be out of step.
  virtual bool intact() const;

  // Before `connect`: the code needs only one CUDA stream, which makes connecting faster.
  virtual void expect_one_stream() {}
  // Connects the workers to their GPUs and to each other. The caller holds no GPU lock. Throws an InternalError unless
  // a candidate that they have imported may have caused the failure.
  virtual std::optional<Failure> connect() = 0;
  // Whether code may communicate as soon as it is imported.
  virtual bool connects_before_import() const { return false; }
  // How many calls on the first trial must pass before one is traced.
  virtual int untraced_calls() const { return 1; }

  // What leads a message about one rank, such as "rank 1: ".
  virtual std::string label(int /*rank*/, std::string_view /*separator*/ = ": ") const { return ""; }
  // Set if the code has asked for hardware that is absent, and that may explain `finding`.
  virtual MaybeFinding missing_hardware(const MaybeFinding& /*finding*/) const { return std::nullopt; }
  // Adds what it knows of the ranks' communication.
  virtual void report(Verdict& /*verdict*/) const {}

 protected:
  // What a candidate's worker asks during a call.
  struct Question {
    std::optional<bool> gpu;    // whether it uses the GPU from here on
    std::optional<Json> build;  // the arguments of `load_inline`
    KC_FIELDS(gpu, build)
  };

  static const WorkerCall<NoValue> kConnect;

  explicit Runner(const Placement& placement) : placement_(placement) {}

  const Placement& placement_;
  std::vector<Worker> workers_;
};

std::unique_ptr<Runner> start_runner(const Placement& placement);

}  // namespace kettlecorn
