#include "judge/contestant.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <cmath>

#include "util/accident.hpp"
#include "util/clock.hpp"
#include "util/console.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr double kStartSeconds = 120;
constexpr int kMostBuilds = 16;
// For all of a candidate's builds. With `serve`'s defaults an endless one ends before a trainer's 600 s are up, and so
// gets its 0.
constexpr double kLeastBuildSeconds = 480;
constexpr double kBuildTimeouts = 15;
// With more launches than this it is the candidate that is slow, on any device.
constexpr double kManyLaunches = 10'000;
constexpr double kGiB = 1 << 30;
constexpr double kSpareGpuBytes = kGiB;
constexpr double kSlowWorkRate = 2e10;
constexpr double kSlowByteRate = 5e9;

// The worker keeps this up to date in shared memory.
struct ExecutorClock {
  double seconds = 0;
  double launch_started = 0;  // on the monotonic clock; 0 between launches
  double launches = 0;
};

Fd make_clock() {
  Fd clock(::memfd_create("clock", MFD_CLOEXEC));
  if (!clock || ::ftruncate(clock.get(), sizeof(ExecutorClock)) != 0) throw_errno("cannot make shared memory");
  return clock;
}

ExecutorClock read_clock(const Fd& memory) {
  ExecutorClock clock;
  return ::pread(memory.get(), &clock, sizeof clock, 0) == sizeof clock ? clock : ExecutorClock();
}

}  // namespace

double least_gpu_seconds(double work, double bytes) { return work / kSlowWorkRate + bytes / kSlowByteRate; }

Finding held_gpu_too_long(double limit_seconds) {
  return {Reason::Timeout, fmt::format("one call held the GPU for more than {:.3g} s", limit_seconds)};
}

Contestant::Contestant(Site& site, Extensions& extensions, const Json& setup, const JudgeOptions& options,
                       Circumstances circumstances, WarmCandidate* warm)
    : site_(site),
      extensions_(extensions),
      circumstances_(circumstances),
      timeout_seconds_(options.timeout_seconds),
      seconds_left_(options.timeout_seconds),
      hold_seconds_(site.gpu() && options.gpu_hold_seconds > 0
                        ? options.gpu_hold_seconds + circumstances.least_gpu_seconds
                        : INFINITY),
      stop_(options.stop),
      is_second_opinion_(!site.gpu() && options.device == Device::Cuda),
      is_resumed_(warm != nullptr && warm->worker && warm->site == &site && warm->source == circumstances.source &&
                  !circumstances.shrunk),
      clock_(is_resumed_ ? std::move(warm->clock) : make_clock()),
      worker_(is_resumed_ ? std::move(warm->worker).value() : site.spawn()) {
  if (warm != nullptr) warm->worker.reset();
  worker_.forget_output();
  if (is_resumed_) return;
  site.prepare_streams(worker_, circumstances.source, circumstances.has_products);
  const Json arguments = {{"setup", setup}, {"target_check", options.target_check}};
  worker_.call("judge.candidate.start", arguments, kStartSeconds, {.descriptors = {clock_.get()}}).value();
  worker_.forget_output();  // the task's
}

Contestant::Contestant(Site& site, Extensions& extensions, Worker rank, const JudgeOptions& options,
                       Circumstances circumstances, const Json& arguments, std::vector<int> descriptors)
    : site_(site),
      extensions_(extensions),
      circumstances_(circumstances),
      timeout_seconds_(options.timeout_seconds),
      seconds_left_(INFINITY),
      hold_seconds_(INFINITY),
      stop_(options.stop),
      is_rank_(true),
      clock_(make_clock()),
      worker_(std::move(rank)) {
  descriptors.insert(descriptors.begin(), clock_.get());
  worker_.call("judge.ranks.candidate.start", arguments, kStartSeconds, {.descriptors = descriptors}).value();
}

Objection Contestant::call(std::string_view method, const Json& arguments, const Reader& read, SharedTurn* turn,
                           std::vector<int> descriptors) {
  const bool had_turn = turn != nullptr && turn->owns_lock();
  double waited = 0;
  Stopwatch stretch;
  bool held_too_long = false;
  const auto give_up = [&] {
    held_too_long = (turn == nullptr || turn->owns_lock()) && stretch.seconds() > hold_seconds_;
    return held_too_long || stop_.stop_requested();
  };
  const auto answer_and_time = [&](const Json& question) {
    const Stopwatch waiting;
    Reply reply = answer(question, turn);
    waited += waiting.seconds();
    if (turn != nullptr) stretch = {};  // otherwise the caller has held the GPU all along
    return reply;
  };
  const Stopwatch watch;
  const std::string module = is_rank_ ? "judge.ranks.candidate." : "judge.candidate.";
  const Reply reply = worker_.call(module + std::string(method), arguments, seconds_left_,
                                   {std::move(descriptors), answer_and_time, give_up});
  if (!is_rank_) worker_.suspend();
  last_seconds_ = watch.seconds();
  seconds_left_ -= last_seconds_ - waited;
  if (had_turn && !turn->owns_lock()) turn->lock();
  if (held_too_long) return held_gpu_too_long(hold_seconds_);
  if (reply.failure && !worker_.alive() && is_accident(reply.failure->message)) accident_ = explain(*reply.failure);
  if (reply.failure) return explain(*reply.failure);
  try {
    if (reply.value().contains("error")) {
      circumstances_.importing = method == "load";
      return diagnose(CandidateError::from_json(reply.value()["error"]), circumstances_);
    }
    if (read) read(reply.value());
  } catch (const Json::exception&) {
    return Finding{Reason::Tampering, "it tampered with the judge's messages"};
  }
  return std::nullopt;
}

void Contestant::stand_by(WarmCandidate& warm) {
  if (circumstances_.shrunk) return;  // its own globals may have been shrunk too
  warm.worker.emplace(std::move(worker_));
  warm.clock = std::move(clock_);
  warm.site = &site_;
  warm.source = circumstances_.source;
}

Objection Contestant::connect_to_gpu() {
  if (!site_.gpu()) return std::nullopt;
  const Reply reply = worker_.call("judge.gpu.connect", {}, kStartSeconds,
                                   {.answer = [](const Json&) { return Reply(Json::object()); }});
  if (!reply.failure) return std::nullopt;
  // Others may have filled the GPU, which is not this candidate's doing.
  if (contains(reply.failure->message, "out of memory")) reply.value();
  return explain(*reply.failure);
}

// What it holds between calls is missing from the reference and from other jobs, whose failures would not be its own.
Objection Contestant::check_memory(double footprint) {
  if (!site_.gpu()) return std::nullopt;
  const double allowed = footprint / 2 + kSpareGpuBytes;
  double held = 0;
  const auto read = [&](const Json& json) { held = json.at("held_bytes"); };
  if (auto objection = call("release", {{"allowed_bytes", allowed}}, read)) return objection;
  if (held <= 2 * allowed) return std::nullopt;
  return Finding{Reason::OutOfMemory,
                 fmt::format("it keeps {:.1f} GiB of GPU memory between calls, and this task allows {:.1f}",
                             held / kGiB, 2 * allowed / kGiB)};
}

bool Contestant::has_launched_triton() const { return read_clock(clock_).launches > 0; }

std::string Contestant::printed(size_t limit) const {
  const std::string& output = worker_.output();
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

Reply Contestant::answer(const Json& question, SharedTurn* turn) {
  const bool held = turn != nullptr && turn->owns_lock();
  const bool wants_gpu = question.value("gpu", held);
  if (held) turn->unlock();
  Reply reply = question.contains("build") ? answer_build(question["build"]) : Reply(Json::object());
  if (turn != nullptr && wants_gpu) turn->lock();
  return reply;
}

Reply Contestant::answer_build(const Json& arguments) {
  if (is_second_opinion_) return Reply(Json::object());  // it could not be run
  if (++builds_ > kMostBuilds)
    return Reply(Json{{"error", fmt::format("more than {} calls of load_inline", kMostBuilds)}});
  building_ = true;
  const Stopwatch watch;
  const double allowed = std::max(kLeastBuildSeconds, kBuildTimeouts * timeout_seconds_);
  const Extensions::Built built = extensions_.build(site_, arguments, allowed - build_seconds_, stop_);
  build_seconds_ += watch.seconds();
  building_ = false;
  if (!built.error.empty()) return Reply(Json{{"error", built.error}});
  Reply reply(Json{{"key", built.key}});
  if (built.library.empty()) {
    needs_gpu_ = Finding{Reason::NeedsGpu, "CUDA C++ needs nvcc and a GPU, and nvcc was not found"};
  } else if (!site_.gpu()) {
    needs_gpu_ = Finding{Reason::NeedsGpu, "the CUDA C++ compiles, and running it needs a GPU"};
  } else {
    reply.descriptors.emplace_back(::open(built.library.c_str(), O_RDONLY | O_CLOEXEC));
    if (!reply.descriptors.back()) throw_errno("cannot open " + built.library.string());
  }
  return reply;
}

bool Contestant::executor_was_slow() const {
  if (site_.gpu()) return false;
  const ExecutorClock clock = read_clock(clock_);
  const double now = std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
  const double seconds = clock.seconds + (clock.launch_started > 0 ? now - clock.launch_started : 0);
  return seconds > timeout_seconds_ / 2 && clock.launches < kManyLaunches;
}

Finding Contestant::explain(const Failure& failure) const {
  switch (failure.kind) {
    case Failure::Kind::Timeout:
      if (executor_was_slow()) {
        return {Reason::ExecutorTooSlow,
                fmt::format("its kernels need more than {:g} s on the CPU: use a GPU, or a longer --timeout",
                            timeout_seconds_)};
      }
      return {Reason::Timeout, fmt::format("it did not finish within {:g} s", timeout_seconds_)};
    case Failure::Kind::Memory:
      return {Reason::OutOfMemory, failure.message};
    case Failure::Kind::Protocol:
      return {Reason::Tampering, failure.message};
    case Failure::Kind::BadReply:
      return {Reason::Tampering, "it tampered with the judge's messages"};
    case Failure::Kind::Output:
    case Failure::Kind::Crash:
      return {Reason::Crash, failure.message};
    case Failure::Kind::Exception:
      break;
  }
  return {Reason::Exception, shorten(failure.describe(), 1000)};
}

}  // namespace kettlecorn
