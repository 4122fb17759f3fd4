#pragma once

#include <optional>

#include "judge/call_report.hpp"
#include "judge/candidate_workers.hpp"
#include "judge/full_size.hpp"

namespace kettlecorn {

// Each tensor's shape and dtype. They lie in the shared buffer densely and in order.
using Layout = std::vector<std::pair<Shape, std::string>>;

// What a call differentiates.
struct Backward {
  std::vector<int> outputs;             // that get a gradient, which the last of the inputs' tensors hold
  std::vector<int> inputs;              // whose gradients are compared
  std::vector<std::string> parameters;  // likewise, by the reference's names
  Layout parameter_layout;
  std::string layout;  // of the output gradients in memory
  KC_FIELDS(outputs, inputs, parameters, parameter_layout, layout)
};

// Inputs that the reference's worker has put in the shared buffer. This is only passed on to the candidate's.
struct SentInputs {
  std::string frame;
  Layout layout;
  std::vector<Shape> strides;
  std::vector<int> written;
  bool refill = false;
  std::optional<Backward> backward;
  KC_FIELDS(frame, layout, strides, written, refill, backward)
};

struct WrongElement {
  Trial trial;
  int rank = 0;
  size_t output = 0;             // among that rank's
  std::optional<int64_t> index;  // row-major; none if the output now has another size than when it was wrong
};

// One candidate run against one reference: loading it, giving it the weights, and checking its calls. Each rank shares
// one buffer with the same rank of the reference, and no other memory.
class Session {
 public:
  Session(Reference& reference, Extensions& extensions, const Candidate& candidate, const JudgeOptions& options,
          WarmCandidate* warm = nullptr);
  ~Session();

  // Imports and builds the candidate, and binds its weights.
  // With `alone` it waits until it can have all of the GPU's memory.
  MaybeFinding start(bool alone = false);
  // A call and its checks. The first is not traced, so that it may compile, tune and fill caches.
  MaybeFinding run_trial(const Trial& trial, bool traced);
  // One call whose values are not compared.
  MaybeFinding look_for_faults();
  // For a task that was shrunk through its globals: calls the candidate at full size, without values.
  FullSize try_full_size();
  // On the executor: calls the candidate again, and returns a sentence on the line that stored the element.
  std::string find_store(const WrongElement& wrong);

  // For these the caller holds the GPU's lock.
  MaybeFinding run_trial(const Trial& trial, bool traced, SharedGpuLock* lock);  // none if it is held exclusively
  void close_buffer();  // after which the candidate cannot be called
  std::vector<SentInputs> send_inputs(const Trial& trial);
  MaybeFinding check_side_effects(const std::vector<CallReport>& reports) const;
  // If it is given that `lock`, it may call the candidate again to learn what wrote a wrong value.
  MaybeFinding check_outputs(const Trial& trial, const std::vector<CallReport>& reports, SharedGpuLock* lock = nullptr);

  Reference& reference() { return reference_; }
  const TaskAnalysis& task() const { return task_; }
  CandidateWorkers& workers() { return workers_; }
  int buffer() const { return buffer_; }
  // One for each traced call, with all its ranks.
  const std::vector<Trace>& traces() const { return traces_; }
  int trials_passed() const { return trials_passed_; }
  // Set if a trial failed for a value that a Triton kernel may have stored.
  const std::optional<WrongElement>& wrong_store() const { return wrong_store_; }
  // Fills in the errors, and what the workers know.
  void report(Verdict& verdict) const;

 private:
  struct Comparison;

  bool has_stated_tolerance() const { return task_.setup.defined && task_.setup.defined->workload.tolerance; }
  MaybeFinding connect();
  MaybeFinding load(SharedGpuLock& lock);
  MaybeFinding bind(const std::vector<Weight>& weights);
  CandidateReplies<CallReport> call(const Trial& trial, bool traced, SharedGpuLock* lock);
  MaybeFinding check_memory();
  Comparison compare(const Trial& trial, const std::vector<CallReport>& reports);
  std::string describe_pattern_of(const OutputNode& output);
  std::string describe_origin(const CallReport& report, SharedGpuLock& lock);

  Reference& reference_;
  const TaskAnalysis& task_;
  const Placement& placement_;
  const Candidate& candidate_;
  const JudgeOptions& options_;
  std::list<ComputeDevice::Reservation> reservations_;  // they outlive the workers that use the memory
  CandidateWorkers workers_;
  int buffer_ = -1;
  Binding binding_;
  std::vector<Trace> traces_;
  std::optional<double> max_error_;
  std::optional<double> max_abs_error_;
  WrongElement wrong_;  // in the last comparison that failed
  std::optional<WrongElement> wrong_store_;
  int trials_passed_ = 0;
};

}  // namespace kettlecorn
