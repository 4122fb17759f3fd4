#include "judge/ranks/rank_group.hpp"

#include <algorithm>
#include <atomic>

#include "judge/ranks/supervisor.hpp"
#include "util/error.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"

namespace kettlecorn {
namespace {

constexpr double kStartSeconds = 300;
// Ranks that do nothing for this long are deadlocked, even if their collectives do not show it.
constexpr double kStallSeconds = 30;

struct Rank {
  int index = 0;
  int world_size = 0;
  std::string placement;
  fs::path folder;
  KC_FIELDS(index, world_size, placement, folder)
};
KC_CALL(kInstall, "judge.ranks.runner.install", void(Rank rank));

class RankGroup : public Runner {
 public:
  explicit RankGroup(const Placement& placement) : Runner(placement), folder_(placement.device().pool().make_folder()) {
    const auto gpus = transformed(placement.devices, [](auto* device) { return device->gpu().value_or(GpuInfo()).id; });
    workers_.reserve(placement.ranks);
    for (int rank = 0; rank < placement.ranks; ++rank) {
      const Worker* leader = rank > 0 ? &workers_.front() : nullptr;
      workers_.push_back(
          placement.device().pool().spawn({.gpu = join(gpus, ","), .group = folder_.path(), .leader = leader}));
      const RankLog& log = logs_.emplace_back(rank, worker(rank).pid());
      const Rank place{rank, placement.ranks, placement.report().value().placement, folder_.path()};
      worker(rank).call(kInstall, {place}, kStartSeconds, {.descriptors = log.descriptors()}).value();
    }
  }

  ~RankGroup() override { workers_.clear(); }  // before their folder is removed

  Outcome run(const Step& step, const Limits& limits) override {
    std::atomic<int> building = 0;
    const auto call_rank = [&](int rank) {
      const auto answer = [&](const Json& json) {
        const auto question = json_as<Question>(json);
        if (!question.build || !limits.build) return Reply(Json::object());
        ++building;
        Reply reply = limits.build(rank, *question.build);
        --building;
        return reply;
      };
      return step(rank, INFINITY, {.answer = answer, .give_up = [&] { return ended_.load(); }});
    };
    // While every rank waits for a compiler, others may use the GPUs.
    const bool had_lock = limits.lock != nullptr && limits.lock->owns_lock();
    const auto is_building = [&] {
      const int ranks = building;
      const bool needs_lock = ranks < placement_.ranks;
      if (had_lock && needs_lock && !limits.lock->owns_lock()) limits.lock->lock();
      if (had_lock && !needs_lock && limits.lock->owns_lock()) limits.lock->unlock();
      return ranks > 0;
    };
    // Ranks cannot pause in a call, and they wait for each other's kernels and connections.
    const double hold_seconds = placement_.ranks * limits.gpu_hold_seconds;
    // Deadlocked ranks would reach that limit too, and a deadlock is the better explanation.
    const double stall_seconds = connected_ ? std::min(kStallSeconds, std::ceil(0.8 * hold_seconds)) : INFINITY;

    Supervisor supervisor(workers_, logs_, {limits.seconds, stall_seconds, hold_seconds, is_building, limits.stop},
                          placement_.on_gpu());
    Outcome outcome = supervisor.run(call_rank, ended_);
    if (limits.suspend) std::ranges::for_each(workers_, &Worker::suspend);
    if (had_lock && !limits.lock->owns_lock()) limits.lock->lock();
    if (limits.report_collectives) collectives_ = supervisor.collectives();
    return outcome;
  }

  bool intact() const override { return !ended_ && Runner::intact(); }

  std::optional<Failure> connect() override {
    const SharedGpuLock lock(placement_);
    const auto join_group = [&](int rank, double seconds, const CallExtras& extras) -> MaybeFinding {
      const std::optional<Failure> failure = worker(rank).call(kConnect, {}, seconds, extras).failure;
      worker(rank).forget_output();  // the backend's
      if (failure) return Finding{Reason::Internal, failure->describe()};
      return std::nullopt;
    };
    if (const MaybeFinding finding = run(join_group, {.seconds = kStartSeconds}).finding) {
      throw InternalError("cannot join the ranks: " + finding->message);
    }
    connected_ = true;
    return std::nullopt;
  }

  bool connects_before_import() const override { return true; }
  // The tracer waits for the GPU between launches, which can make ranks hang. A second untraced call tells that from a
  // flag that is never reset.
  int untraced_calls() const override { return placement_.on_gpu() ? 2 : 1; }

  std::string label(int rank, std::string_view separator) const override {
    return name_ranks({rank}).append(separator);
  }

  MaybeFinding missing_hardware(const MaybeFinding& finding) const override {
    const auto needs = [&](Hardware what) {
      return std::ranges::any_of(logs_, [&](const RankLog& log) { return log.needs.contains(what); });
    };
    if (needs(Hardware::SymmetricMemory) && !placement_.on_gpu()) {
      return Finding{Reason::NeedsGpu, "symmetric memory needs a GPU"};
    }
    // Code that looks for multicast may do without it.
    if (!finding || !needs(Hardware::Multicast)) return std::nullopt;
    const Status status = status_of(finding->reason);
    if (status != Status::RuntimeError && status != Status::Wrong && status != Status::Timeout) return std::nullopt;
    return Finding{
        Reason::NeedsMulticast,
        "it uses a multicast pointer, which needs GPUs behind an NVSwitch, and without one: " + finding->message};
  }

  void report(Verdict& verdict) const override {
    RankReport report = placement_.report().value();
    report.collectives = collectives_;
    for (const RankLog& log : logs_) report.symmetric_bytes += log.symmetric_bytes;
    verdict.ranks = std::move(report);
  }

 private:
  TempDir folder_;
  std::vector<RankLog> logs_;
  std::vector<CollectiveUse> collectives_;
  std::atomic<bool> ended_ = false;
  bool connected_ = false;
};

}  // namespace

std::unique_ptr<Runner> start_rank_group(const Placement& placement) { return std::make_unique<RankGroup>(placement); }

}  // namespace kettlecorn
