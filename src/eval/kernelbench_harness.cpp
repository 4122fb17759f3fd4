#include "eval/kernelbench_harness.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/text.hpp"
#include "worker/call.hpp"

namespace kettlecorn {
namespace {

constexpr int kSeed = 42;
constexpr int kTrials = 5;
// A worker that is killed this many times in a row is taken to have brought that about itself.
constexpr int kAttempts = 3;

struct Allclose {
  std::vector<int64_t> shape;
  std::vector<int64_t> expected_shape;
  bool close = false;
  double difference = 0;
  KC_FIELDS(shape, expected_shape, close, difference)
};

KC_CALL(kChooseDevice, "kernelbench.choose_device", void(Device device, Precision precision));
KC_CALL(kLoadReference, "kernelbench.load_reference",
        void(std::string source, std::string entry_point, Json overrides, int seed, int trials));
KC_CALL(kLoadCandidate, "kernelbench.load_candidate",
        void(std::string source, std::map<std::string, std::string> modules));
const WorkerCall<NoValue> kBuildCandidate("kernelbench.build_candidate");
KC_CALL(kRunReference, "kernelbench.run_reference", void(int trial));
KC_CALL(kRunCandidate, "kernelbench.run_candidate", Allclose(double tolerance));

// Ends the checks with this verdict.
struct Decided {
  Status status;
  std::string message;
  bool accident = false;
};

class Checks {
 public:
  Checks(Worker worker, double timeout_seconds) : worker_(std::move(worker)), timeout_seconds_(timeout_seconds) {}

  // `blame` is the status if the step fails. The candidate's steps share one time limit.
  template <class Request, class Value>
  Value step(const WorkerCall<Request, Value>& function, const std::type_identity_t<Request>& request, Status blame,
             double extra_seconds = 0) {
    const bool is_candidate = is_about_candidate(blame);
    const Stopwatch watch;
    const double limit = timeout_seconds_ + extra_seconds - (is_candidate ? spent_seconds_ : 0);
    const CallResult reply = worker_.call(function, request, std::max(limit, 0.1));
    if (is_candidate) spent_seconds_ += std::max(watch.seconds() - extra_seconds, 0.0);
    if (!reply.failure) return reply.value();
    if (is_candidate && reply.failure->kind == Failure::Kind::Timeout) blame = Status::Timeout;
    if (is_candidate && contains(reply.failure->type, "Unsupported")) blame = Status::Unsupported;
    throw Decided{blame, shorten(reply.failure->describe(), 2000), reply.failure->accident};
  }

 private:
  Worker worker_;
  double timeout_seconds_;
  double spent_seconds_ = 0;
};

// The reference runs in the process that has loaded the candidate. So if the judge could run the task, a failure of the
// reference here counts against the candidate, as it does in KernelBench.
void run_trials(Checks& checks, const JudgeOptions& options, const TaskReport& report) {
  const double tolerance = options.precision == Precision::Fp32 ? 1e-4 : 1e-2;
  const Status blame = report.status == Status::Correct ? Status::RuntimeError : Status::BadTask;
  for (int trial = 0; trial < kTrials; ++trial) {
    checks.step(kRunReference, {trial}, blame, options.timeout_seconds);
    const Allclose found = checks.step(kRunCandidate, {tolerance}, Status::RuntimeError);
    if (found.shape != found.expected_shape) {
      throw Decided{Status::Wrong, fmt::format("the output's shape is {}, not {}", dump_json(found.shape),
                                               dump_json(found.expected_shape))};
    }
    if (!found.close) {
      throw Decided{Status::Wrong, fmt::format("trial {} differs by up to {:.3g}, beyond allclose at {:g}", trial + 1,
                                               found.difference, tolerance)};
    }
  }
}

double build_seconds_for(const Candidate& candidate) {
  double seconds = 0;
  for (const Language* language : candidate.languages()) seconds += language->build_seconds;
  return seconds;
}

}  // namespace

KernelBenchHarness::KernelBenchHarness(Run& run, const WorkerSettings& settings)
    : run_(&run),
      pool_(settings, {"kernelbench"}),
      gpus_(run.judge().options().device == Device::Cuda ? find_gpus() : std::vector<GpuInfo>()),
      gpu_locks_(gpus_.size()) {}

Verdict KernelBenchHarness::run_checks(const Task& task, const Candidate& candidate, const TaskReport& report) {
  const JudgeOptions& options = run_->judge().options();
  Verdict verdict = {.device = std::string(kDevices.of(options.device)), .shrunk = report.shrunk};
  const double build_seconds = gpus_.empty() ? 0 : build_seconds_for(candidate);
  try {
    const size_t gpu = next_gpu_++ % std::max<size_t>(gpus_.size(), 1);
    Checks checks(pool_.spawn({.gpu = gpus_.empty() ? "" : gpus_[gpu].id}), options.timeout_seconds);
    checks.step(kChooseDevice, {options.device, options.precision}, Status::InternalError);
    checks.step(kLoadReference, {task.source(), task.entry_point(), Json(report.workload), kSeed, kTrials},
                Status::BadTask);
    checks.step(kLoadCandidate, {candidate.source(), candidate.modules()}, Status::CompileError, build_seconds);
    std::unique_lock<std::mutex> gpu_lock;
    if (!gpus_.empty()) gpu_lock = std::unique_lock(gpu_locks_[gpu]);
    checks.step(kBuildCandidate, {}, Status::RuntimeError, build_seconds);
    run_trials(checks, options, report);
    verdict.status = Status::Correct;
  } catch (const Decided& decided) {
    verdict.status = decided.status;
    verdict.message = decided.message;
    verdict.accident = decided.accident;
  } catch (const InternalError& error) {
    verdict.message = error.what();
  }
  return verdict;
}

StoredVerdict KernelBenchHarness::check(const Task& task, const Candidate& candidate) {
  const TaskReport report = run_->judge().examine(task);
  const JobResult result = run_->jobs().run(
      {"kernelbench", run_->judge().key(), task.digest(), report.workload.describe(), candidate.digest()}, [&] {
        Verdict verdict;  // an internal error
        for (int attempt = 0; attempt < kAttempts && (verdict.accident || verdict.status == Status::InternalError);
             ++attempt)
          verdict = run_checks(task, candidate, report);
        return JobResult{dump_json(verdict_to_json(verdict)), keep_for(verdict)};
      });
  StoredVerdict stored = {verdict_from_json(Json::parse(result.value)), result.reused};
  stored.verdict.candidate = candidate.name;
  return stored;
}

}  // namespace kettlecorn
