#include "judge/runner.hpp"

#include <algorithm>

#include "judge/ranks/rank_group.hpp"
#include "util/clock.hpp"

namespace kettlecorn {
namespace {

constexpr double kConnectSeconds = 300;

const WorkerCall<NoValue> kExpectOneStream("judge.runner.expect_one_stream");

class SingleProcess : public Runner {
 public:
  explicit SingleProcess(const Placement& placement) : Runner(placement) {
    workers_.push_back(placement.device().spawn());
  }

  Outcome run(const Step& step, const Limits& limits) override {
    SharedGpuLock* const lock = limits.lock;
    const bool had_lock = lock != nullptr && lock->owns_lock();
    double waited = 0;
    Stopwatch holding;
    bool held_too_long = false;
    const auto give_up = [&] {
      held_too_long = (lock == nullptr || lock->owns_lock()) && holding.seconds() > limits.gpu_hold_seconds;
      return held_too_long || limits.stop.stop_requested();
    };
    const auto answer_and_time = [&](const Json& question) {
      const Stopwatch waiting;
      Reply reply = answer(json_as<Question>(question), limits);
      waited += waiting.seconds();
      if (lock != nullptr) holding = {};  // otherwise the caller has held the GPU all along
      return reply;
    };
    const Stopwatch watch;
    MaybeFinding finding = step(0, limits.seconds, {.answer = answer_and_time, .give_up = give_up});
    if (limits.suspend) worker().suspend();
    const double seconds = watch.seconds() - waited;
    if (had_lock && !lock->owns_lock()) lock->lock();
    if (held_too_long) return {Finding{Reason::Timeout, ""}, -1, seconds, limits.gpu_hold_seconds};
    return {std::move(finding), 0, seconds};
  }

  void expect_one_stream() override {
    if (placement_.on_gpu()) worker().call(kExpectOneStream, {}, kConnectSeconds).value();
  }

  // The driver makes one context at a time, slowly, so this is done without the GPU's lock.
  std::optional<Failure> connect() override {
    if (!placement_.on_gpu()) return std::nullopt;
    const auto ignore = [](const Json&) { return Reply(Json::object()); };
    const Turnstile::Turn turn(placement_.device().connecting);
    const CallResult<NoValue> result = worker().call(kConnect, {}, kConnectSeconds, {.answer = ignore});
    // Others have filled the GPU.
    if (result.failure && result.failure->gpu_error == GpuError::OutOfMemory) result.throw_failure();
    return result.failure;
  }

 private:
  // Every question releases the lock, which lets a waiting timing go first.
  static Reply answer(const Question& question, const Limits& limits) {
    const bool held = limits.lock != nullptr && limits.lock->owns_lock();
    if (held) limits.lock->unlock();
    Reply reply = question.build && limits.build ? limits.build(0, *question.build) : Reply(Json::object());
    if (limits.lock != nullptr && question.gpu.value_or(held)) limits.lock->lock();
    return reply;
  }
};

}  // namespace

const WorkerCall<NoValue> Runner::kConnect("judge.runner.connect");

bool Runner::intact() const { return std::ranges::all_of(workers_, &Worker::alive); }

std::unique_ptr<Runner> start_runner(const Placement& placement) {
  return placement.is_group ? start_rank_group(placement) : std::make_unique<SingleProcess>(placement);
}

}  // namespace kettlecorn
