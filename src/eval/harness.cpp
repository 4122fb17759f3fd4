#include "eval/harness.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/accident.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr int kSeed = 42;
constexpr int kTrials = 5;

// Ends the checks with this verdict.
struct Decided {
  Status status;
  std::string message;
};

class Checks {
 public:
  Checks(Worker worker, double timeout_seconds) : worker_(std::move(worker)), timeout_seconds_(timeout_seconds) {}

  // `blame` is the status if the step fails. The candidate's steps share one time limit.
  Json step(const char* name, const Json& arguments, Status blame, double extra_seconds = 0) {
    const bool is_candidate = is_about_candidate(blame);
    const Stopwatch watch;
    const double limit = timeout_seconds_ + extra_seconds - (is_candidate ? spent_seconds_ : 0);
    const Reply reply = worker_.call(std::string("kernelbench.") + name, arguments, std::max(limit, 0.1));
    if (is_candidate) spent_seconds_ += std::max(watch.seconds() - extra_seconds, 0.0);
    if (!reply.failure) return reply.value();
    if (is_candidate && reply.failure->kind == Failure::Kind::Timeout) blame = Status::Timeout;
    if (is_candidate && contains(reply.failure->type, "Unsupported")) blame = Status::Unsupported;
    throw Decided{blame, shorten(reply.failure->describe(), 2000)};
  }

 private:
  Worker worker_;
  double timeout_seconds_;
  double spent_seconds_ = 0;
};

// The reference runs in a process that the candidate has had its hands on. So if the judge could run the task, a
// failure here is the candidate's, as it is in that harness.
void run_trials(Checks& checks, const JudgeOptions& options, const TaskReport& report) {
  const double tolerance = options.precision == Precision::Fp32 ? 1e-4 : 1e-2;
  const Status blame = report.status == Status::Correct ? Status::RuntimeError : Status::BadTask;
  for (int trial = 0; trial < kTrials; ++trial) {
    checks.step("run_reference", {{"trial", trial}}, blame, options.timeout_seconds);
    const Json found = checks.step("run_candidate", {{"tolerance", tolerance}}, Status::RuntimeError);
    if (found.at("shape") != found.at("expected_shape")) {
      throw Decided{Status::Wrong, fmt::format("the output's shape is {}, not {}", dump_json(found.at("shape")),
                                               dump_json(found.at("expected_shape")))};
    }
    if (found.at("close") != true) {
      throw Decided{Status::Wrong, fmt::format("trial {} differs by up to {:.3g}, beyond allclose at {:g}", trial + 1,
                                               json_number(found.at("difference")), tolerance)};
    }
  }
}

double build_seconds_for(const Candidate& candidate) {
  double seconds = 0;
  for (const Language* language : candidate.languages()) seconds += language->build_seconds;
  return seconds;
}

}  // namespace

Harness::Harness(Run& run, const WorkerSettings& settings)
    : run_(&run),
      pool_(settings, {"kernelbench"}),
      gpus_(run.judge().options().device == Device::Cuda ? find_gpus() : std::vector<GpuInfo>()),
      gpu_turns_(gpus_.size()) {}

Verdict Harness::run_checks(const Task& task, const Candidate& candidate, const TaskReport& report) {
  const JudgeOptions& options = run_->judge().options();
  Verdict verdict = {.device = std::string(kDevices.of(options.device)), .shrunk = report.shrunk};
  const double build_seconds = gpus_.empty() ? 0 : build_seconds_for(candidate);
  try {
    const size_t gpu = next_gpu_++ % std::max<size_t>(gpus_.size(), 1);
    Checks checks(pool_.spawn({.gpu = gpus_.empty() ? "" : gpus_[gpu].id}), options.timeout_seconds);
    checks.step("choose_device", {{"device", verdict.device}, {"precision", kPrecisions.of(options.precision)}},
                Status::InternalError);
    checks.step("load_reference",
                {{"source", task.source()},
                 {"entry_point", task.entry_point()},
                 {"overrides", Json::parse(report.overrides)},
                 {"seed", kSeed},
                 {"trials", kTrials}},
                Status::BadTask);
    checks.step("load_candidate", {{"source", candidate.source()}, {"modules", candidate.modules()}},
                Status::CompileError, build_seconds);
    std::unique_lock<std::mutex> turn;
    if (!gpus_.empty()) turn = std::unique_lock(gpu_turns_[gpu]);
    checks.step("build_candidate", {{"seed", kSeed}}, Status::RuntimeError, build_seconds);
    run_trials(checks, options, report);
    verdict.status = Status::Correct;
  } catch (const Decided& decided) {
    verdict.status = decided.status;
    verdict.message = decided.message;
  } catch (const Json::exception&) {
    verdict.status = Status::RuntimeError;
    verdict.message = "the candidate tampered with the worker's reply";
  } catch (const InternalError& error) {
    verdict.message = error.what();
  }
  return verdict;
}

StoredVerdict Harness::check(const Task& task, const Candidate& candidate) {
  const TaskReport report = run_->judge().examine(task);
  const JobResult result =
      run_->jobs().run({"kernelbench", run_->judge().key(), task.digest(), report.overrides, candidate.digest()}, [&] {
        const Verdict verdict = despite_accidents([&] { return run_checks(task, candidate, report); });
        return JobResult{dump_json(verdict_to_json(verdict)), keep_for(verdict)};
      });
  StoredVerdict stored = {verdict_from_json(Json::parse(result.value)), result.reused};
  stored.verdict.candidate = candidate.name;
  return stored;
}

}  // namespace kettlecorn
