#include "judge/candidate_workers.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "util/clock.hpp"
#include "util/console.hpp"
#include "util/error.hpp"
#include "util/memory_file.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr double kStartSeconds = 120;
constexpr int kMostBuilds = 16;
// For all of a candidate's builds. With `serve`'s defaults an endless build then ends, and is scored 0, before a
// trainer's request times out at 600 s.
constexpr double kLeastBuildSeconds = 480;
constexpr double kBuildTimeouts = 15;
// With more launches than this it is the candidate that is slow, on any device.
constexpr double kManyLaunches = 10'000;
// Even a very poor kernel reaches these on a GPU, so a large task may hold one for longer.
constexpr double kSlowWorkRate = 2e10;
constexpr double kSlowByteRate = 5e9;
constexpr size_t kShownOutputBytes = 2000;
constexpr size_t kLeastShownBytes = 100;  // of one rank's output

KC_CALL(kStart, "judge.candidate.start", void(WorkerSetup setup, bool target_check));
KC_CALL(kPrepareLanguages, "judge.candidate.prepare_languages",
        OrRaised<std::map<std::string, std::string>>(std::vector<std::string> modules));

// The answer to `load_inline`. With no library attached and no error, the code cannot run here.
struct BuildAnswer {
  std::string key;
  std::string error;
  KC_FIELDS(key, error)
};

// The worker keeps this up to date in shared memory, so that it can be read after a timeout.
struct ExecutorClock {
  double seconds = 0;
  double launch_started = 0;  // on the monotonic clock; 0 between launches
  double launches = 0;
};

ExecutorClock read_clock(const Fd& memory) {
  ExecutorClock clock;
  return ::pread(memory.get(), &clock, sizeof clock, 0) == sizeof clock ? clock : ExecutorClock();
}

// The end of a worker's output, as valid text.
std::string tail_of(const std::string& output, size_t limit) {
  const std::string text = printable(replace_all(output, "\r\n", "\n"), true);
  std::string_view shown(text.data(), text.find_last_not_of(" \t\n") + 1);
  if (shown.size() <= limit) return std::string(shown);
  constexpr std::string_view kCut = "...\n";
  shown.remove_prefix(shown.size() - limit + kCut.size());
  const auto starts_character = [](unsigned char c) { return (c & 0xC0) != 0x80; };
  const size_t line = shown.find('\n');
  shown.remove_prefix(line < limit / 2 ? line + 1 : std::ranges::find_if(shown, starts_character) - shown.begin());
  return std::string(kCut).append(shown);
}

}  // namespace

CandidateWorkers::CandidateWorkers(Reference& reference, Extensions& extensions, const Candidate& candidate,
                                   const JudgeOptions& options, WarmCandidate* warm)
    : placement_(reference.placement()),
      task_(reference.analysis()),
      extensions_(extensions),
      candidate_(candidate),
      options_(options),
      seconds_left_(options.timeout_seconds),
      is_warm_(warm != nullptr && warm->runner && &warm->runner->placement() == &placement_ &&
               warm->digest == candidate.digest()),
      ranks_(placement_.ranks) {
  if (is_warm_) {
    runner_ = std::move(warm->runner);
    ranks_[0].clock = std::move(warm->clock);
    runner_->worker().forget_output();
    return;
  }
  if (warm != nullptr) warm->runner.reset();
  runner_ = start_runner(placement_);
  // The library behind a product may use several streams.
  if (!candidate.device_use().uses_streams && !task_.cost.has_products) runner_->expect_one_stream();
  for (int rank = 0; rank < placement_.ranks; ++rank) {
    const Fd& clock = ranks_[rank].clock = make_memory_file("clock", sizeof(ExecutorClock));
    Worker& worker = runner_->worker(rank);
    worker.call(kStart, {task_.setup, options.target_check}, kStartSeconds, {.descriptors = {clock.get()}}).value();
    worker.forget_output();  // the task's
  }
}

void CandidateWorkers::keep_warm(WarmCandidate& warm) {
  if (runner_->connects_before_import()) return;  // A connected group holds memory that is not reserved.
  warm = {std::move(runner_), std::move(ranks_[0].clock), candidate_.digest(), {}};
}

MaybeFinding CandidateWorkers::connect() {
  if (const std::optional<Failure> failure = runner_->connect()) return explain(*failure);
  return std::nullopt;
}

MaybeFinding CandidateWorkers::prepare_languages(SharedGpuLock& lock) {
  std::vector<std::string> modules;
  for (const Language* language : candidate_.languages()) {
    if (!language->package.empty()) modules.emplace_back(language->module);
  }
  if (modules.empty()) return std::nullopt;
  auto replies = call(kPrepareLanguages, {modules}, {.lock = &lock});
  import_errors_ = std::move(replies.by_rank.front());
  return replies.finding;
}

MaybeFinding CandidateWorkers::missing_for_language(const Finding& failure) const {
  // Anything else shows that the code got to run, or that it could run nowhere.
  constexpr Reason kMayBeOurs[] = {
      Reason::Import,   Reason::Exception,           Reason::Crash, Reason::Timeout, Reason::OutOfMemory,
      Reason::NeedsGpu, Reason::UnsupportedOperation};
  if (failure.accident || std::ranges::count(kMayBeOurs, failure.reason) == 0) return std::nullopt;
  for (const Language* language : candidate_.languages()) {
    if (const auto error = import_errors_.find(std::string(language->module)); error != import_errors_.end()) {
      return Finding{Reason::NeedsPackage,
                     fmt::format("{} does not work here ({}): install `{}`, in a version that suits this torch{}",
                                 language->title, shorten(one_line(error->second), 200), language->package,
                                 language->runs_on_cpu || placement_.on_gpu() ? "" : ", on a machine with a GPU")};
    }
    // Triton's own compiler takes a kernel as far as the executor, so what fails before that is the candidate's fault.
    const bool got_to_run = !language->package.empty() || failure.reason == Reason::UnsupportedOperation;
    if (!language->runs_on_cpu && !placement_.on_gpu() && got_to_run)
      return Finding{Reason::NeedsGpu, fmt::format("running {} needs a GPU", language->title)};
  }
  return std::nullopt;
}

MaybeFinding CandidateWorkers::run(const Runner::Step& step, SharedGpuLock* lock, bool report_collectives) {
  Runner::Limits limits{.seconds = seconds_left_,
                        .stop = options_.stop,
                        .lock = lock,
                        .build = [&](int rank, const Json& arguments) { return build(rank, arguments); },
                        .suspend = true,
                        .report_collectives = report_collectives};
  if (placement_.on_gpu() && options_.gpu_hold_seconds > 0) {
    limits.gpu_hold_seconds =
        options_.gpu_hold_seconds + task_.cost.work / kSlowWorkRate + task_.footprint / kSlowByteRate;
  }
  const Runner::Outcome outcome = runner_->run(step, limits);
  seconds_left_ -= outcome.seconds;
  if (!outcome.finding) return std::nullopt;
  if (outcome.finding->accident && !runner_->intact()) accident_ = outcome.finding;
  if (outcome.finding->reason != Reason::Timeout || outcome.failed_rank >= 0) return outcome.finding;

  Finding late = explain_timeout();
  if (outcome.exceeded_gpu_hold) {
    late.message = fmt::format("one call held the GPU for more than {:.3g} s", *outcome.exceeded_gpu_hold);
  }
  if (!outcome.finding->message.empty()) late.message += ": " + outcome.finding->message;
  return late;
}

Reply CandidateWorkers::build(int rank, const Json& arguments) {
  RankState& state = ranks_[rank];
  // The executor's check of a GPU's candidate could not run it.
  if (!placement_.on_gpu() && options_.device == Device::Cuda) return Reply(json_of(BuildAnswer()));
  if (++state.builds > kMostBuilds) {
    return Reply(json_of(BuildAnswer{.error = fmt::format("more than {} calls of load_inline", kMostBuilds)}));
  }
  const Stopwatch watch;
  const double allowed = std::max(kLeastBuildSeconds, kBuildTimeouts * options_.timeout_seconds);
  const Extensions::Built built =
      extensions_.build(placement_.device(rank), arguments, allowed - state.build_seconds, options_.stop);
  state.build_seconds += watch.seconds();
  Reply reply(json_of(BuildAnswer{built.key, built.error}));
  if (built.accident) state.build_problem = Finding{Reason::CudaCompile, built.error, true};
  if (!built.error.empty()) return reply;
  if (built.library.empty()) {
    state.build_problem = Finding{Reason::NeedsGpu, "CUDA C++ needs nvcc and a GPU, and nvcc was not found"};
  } else if (!placement_.on_gpu()) {
    state.build_problem = Finding{Reason::NeedsGpu, "the CUDA C++ compiles, and running it needs a GPU"};
  } else {
    reply.descriptors.emplace_back(::open(built.library.c_str(), O_RDONLY | O_CLOEXEC));
    if (!reply.descriptors.back()) throw_errno("cannot open " + built.library.string());
  }
  return reply;
}

Finding CandidateWorkers::explain_timeout() const {
  const double now = std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
  const auto executor_was_slow = [&](const RankState& state) {
    const ExecutorClock clock = read_clock(state.clock);
    const double seconds = clock.seconds + (clock.launch_started > 0 ? now - clock.launch_started : 0);
    return seconds > options_.timeout_seconds / 2 && clock.launches < kManyLaunches;
  };
  if (placement_.on_gpu() || std::ranges::none_of(ranks_, executor_was_slow)) {
    return {Reason::Timeout, fmt::format("it did not finish within {:g} s", options_.timeout_seconds)};
  }
  return {Reason::ExecutorTooSlow,
          fmt::format("its kernels need more than {:g} s on the CPU: use a GPU, or a longer --timeout",
                      options_.timeout_seconds)};
}

Finding CandidateWorkers::explain(const Failure& failure) const {
  switch (failure.kind) {
    case Failure::Kind::Timeout:
      return explain_timeout();
    case Failure::Kind::Memory:
      return {Reason::OutOfMemory, failure.message};
    case Failure::Kind::Protocol:
      return {Reason::Tampering, failure.message};
    case Failure::Kind::BadReply:
      return forged_reply();
    case Failure::Kind::Output:
    case Failure::Kind::Crash:
      return {Reason::Crash, failure.message, failure.accident};
    case Failure::Kind::Exception:
      break;
  }
  return {Reason::Exception, shorten(failure.describe(), 1000), failure.accident};
}

Finding CandidateWorkers::explain(const CandidateError& error, bool importing) const {
  return diagnose(error, {.source = candidate_.source(),
                          .importing = importing,
                          .shrunk = !task_.shrunk_to.empty(),
                          .emulated = !placement_.on_gpu()});
}

bool CandidateWorkers::has_launched_triton() const {
  return std::ranges::any_of(ranks_, [](const RankState& state) { return read_clock(state.clock).launches > 0; });
}

MaybeFinding CandidateWorkers::overriding(const MaybeFinding& finding) const {
  for (const RankState& state : ranks_) {
    if (state.build_problem) return state.build_problem;
  }
  if (MaybeFinding missing = runner_->missing_hardware(finding)) return missing;
  return finding ? missing_for_language(*finding) : accident_;
}

void CandidateWorkers::report(Verdict& verdict) const {
  std::vector<std::string> parts;
  for (int rank = 0; rank < placement_.ranks; ++rank) {
    const size_t limit = std::max(kShownOutputBytes / placement_.ranks, kLeastShownBytes);
    const std::string printed = tail_of(runner_->worker(rank).output(), limit);
    if (!printed.empty()) parts.push_back(runner_->label(rank, ":\n") + printed);
  }
  verdict.printed = join(parts, "\n");
  verdict.sandbox = runner_->worker().sandbox_layers();
  runner_->report(verdict);
}

}  // namespace kettlecorn
