#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "judge/binding.hpp"
#include "judge/rules.hpp"
#include "judge/runner.hpp"
#include "judge/shrink.hpp"
#include "judge/trials.hpp"
#include "spec/definition.hpp"
#include "spec/task.hpp"

namespace kettlecorn {

using SizeValue = std::variant<int64_t, Shape>;

// One workload of a TaskDefinition.
struct DefinedCall {
  TaskSignature signature;
  DefinedWorkload workload;
  KC_FIELDS(signature, workload)
};

// What the workers of both the reference and a candidate are set up from. It holds no seed of any input.
struct WorkerSetup {
  std::string source;
  std::string entry_point;
  Device device = Device::Cpu;
  Precision precision = Precision::Fp32;
  bool train = false;
  uint64_t seed = 0;
  std::map<std::string, SizeValue> overrides;
  Modules modules;
  bool names_cuda = false;
  bool names_gpu = false;
  bool backward = false;
  std::optional<int> workload;                            // among Reference::workloads()
  std::map<std::string, SizeValue> overrides_as_written;  // without that workload
  std::optional<DefinedCall> defined;
  KC_FIELDS(source, entry_point, device, precision, train, seed, overrides, modules, names_cuda, names_gpu, backward,
            workload, overrides_as_written, defined)
};

// What a candidate's file must define.
struct EntryPoint {
  std::vector<std::string> names;  // any of these
  std::string kind;                // "class" or "function"
  std::string function;            // that is called, for messages
};

// All that is known of a task once its reference has been run.
struct TaskAnalysis {
  MaybeFinding problem;  // why it cannot be scored
  WorkerSetup setup;
  EntryPoint entry_point;
  std::map<std::string, Json> replaced;  // the globals, in one of the task's `WORKLOADS`; or a definition's axes
  std::vector<Size> globals;             // at full size; known only if it was shrunk
  Workload workload;                     // the globals that were shrunk
  std::string shrunk_to;                 // for messages; empty if it has its full size
  Cost cost;
  Cost full_cost;        // before it was shrunk
  double footprint = 0;  // the memory for one rank of the reference and one of a candidate
  std::vector<Weight> weights;
  double weight_bytes = 0;
  TrialPlan plan;
  ReferenceWork work;
  std::vector<std::string> notes;
  std::vector<std::string> sandbox;

  // A definition's workload that lacks its data, or is too large for the device, costs none of the others.
  bool is_set_aside() const {
    return setup.defined && setup.workload && problem && !problem->accident &&
           (problem->reason == Reason::MissingData || problem->reason == Reason::TaskTooLarge);
  }
};

template <class Value>
struct ReferenceReplies {
  std::optional<Failure> failure;  // the first cause
  std::vector<CallResult<Value>> by_rank;

  // Throws an InternalError after a failure.
  const Value& value(int rank = 0) const {
    if (failure) CallStatus{failure}.throw_failure();
    return by_rank.at(rank).value();
  }
};

class OtherSizes;

// A task's reference, alive in workers of its own and shared by the task's candidates. There is a subclass for each
// ReferenceKind, which sizes and loads it. Thread-safe.
class Reference : private ReferenceProbe {
 public:
  ~Reference() override = default;

  // The first call does the work; the others wait for it.
  const TaskAnalysis& analysis();
  // False once it must be replaced.
  bool alive() const;
  const Placement& placement() const { return placement_; }
  uint64_t seed() const { return seed_; }
  Depth depth() const { return depth_; }
  // One for each entry of the task's `WORKLOADS`, or each other workload of its definition, once it has been analysed.
  const std::vector<std::unique_ptr<Reference>>& workloads() const { return workloads_; }
  // Null unless it was shrunk through its globals.
  virtual OtherSizes* other_sizes() { return nullptr; }

  // For the rest, the caller holds the GPU's lock.

  // Calls every rank, with `request_of(rank)`.
  template <class Request, class Value>
  ReferenceReplies<Value> call_each(const WorkerCall<Request, Value>& function,
                                    const std::type_identity_t<std::function<Request(int)>>& request_of) {
    ReferenceReplies<Value> replies{.by_rank = std::vector<CallResult<Value>>(placement_.ranks)};
    replies.failure = run([&](int rank, double seconds, const CallExtras& extras) {
      return (replies.by_rank[rank] = runner_->worker(rank).call(function, request_of(rank), seconds, extras)).failure;
    });
    return replies;
  }

  template <class Request, class Value>
  ReferenceReplies<Value> call(const WorkerCall<Request, Value>& function,
                               const std::type_identity_t<Request>& request) {
    return call_each(function, [&](int) { return request; });
  }

  // See `measure_allowances`.
  std::variant<Trial, Finding> with_own_allowances(const Trial& trial, int draws);
  int next_buffer() { return buffers_++; }

  std::vector<double> baseline_ms;  // of the last timing, which later candidates reuse if the baseline is slow

 protected:
  Reference(const Placement& placement, Task task, const JudgeOptions& options, Depth depth);

  // Chooses sizes that the device can run, and fills in what follows from them. The workers have not run anything.
  virtual MaybeFinding fit(TrialSettings& settings) = 0;
  // Sees to it that the workers are usable, and hold the reference at those sizes.
  virtual MaybeFinding load() = 0;
  // After the output turned out to be constant: whether it has changed the inputs or the weights against that.
  virtual bool make_output_vary() { return false; }

  // Once the trials are planned and the reference's work is known.
  virtual MaybeFinding finish() { return std::nullopt; }
  // Makes the references of the task's other workloads, without analysing them.
  virtual MaybeFinding find_workloads() { return std::nullopt; }

  bool workers_are_usable() const { return runner_->intact() && !shared_->gpu_lost; }
  void start_workers();
  // Until they end, it uses the other's workers.
  void share_workers_of(const Reference& other);
  CallResult<TrialSummary> summarise(const Trial& trial) override;
  void release();

  const Placement& placement_;
  Task task_;
  JudgeOptions options_;
  Depth depth_;
  uint64_t seed_;
  TaskAnalysis analysis_;
  std::shared_ptr<Runner> runner_;
  std::vector<std::unique_ptr<Reference>> workloads_;

 private:
  using RankCall = std::function<std::optional<Failure>(int rank, double seconds, const CallExtras& extras)>;

  // What the workloads in one set of workers have in common.
  struct Shared {
    std::mutex mutex;
    std::optional<int> workload;  // that the workers serve at present
    bool gpu_lost = false;
  };

  std::optional<Failure> run(const RankCall& call);
  std::optional<Failure> run_on_workers(const RankCall& call);
  void analyse_alone();
  MaybeFinding analyse(bool alone);
  MaybeFinding analyse_workloads();
  MaybeFinding measure_work();
  SharedGpuLock prepare_call();
  CallResult<Distances> rerun(Rerun way, const Trial& trial, double limit, int draw) override;

  std::once_flag analysing_;
  std::shared_ptr<Shared> shared_;
  bool is_guest_ = false;  // it has yet to start, in another's workers
  std::mutex mutex_;
  std::map<std::tuple<int, bool, int>, std::variant<Trial, Finding>> measured_;  // by index, `few_changed` and draws
  std::optional<Trial> first_trial_;
  std::optional<Failure> accident_;  // that ended the workers
  bool met_gpu_error_ = false;
  std::atomic<bool> analysed_ = false;
  std::atomic<double> expiry_ = INFINITY;  // in running_seconds()
  std::atomic<int> buffers_ = 0;
};

// A short --timeout is meant for candidates, so one call of a reference gets at least this.
inline constexpr double kLeastReferenceSeconds = 300;

}  // namespace kettlecorn
