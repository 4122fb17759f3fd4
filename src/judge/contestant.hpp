#pragma once

#include <atomic>
#include <functional>

#include "judge/diagnosis.hpp"
#include "judge/extensions.hpp"
#include "judge/warm_candidate.hpp"

namespace kettlecorn {

// What even a very poor kernel needs on a GPU for this much arithmetic and memory.
double least_gpu_seconds(double work, double bytes);
Finding held_gpu_too_long(double limit_seconds);

inline constexpr size_t kShownOutputBytes = 2000;

// A candidate's worker. It keeps the candidate's time, answers its questions, and turns whatever goes wrong in it into
// a finding. Nothing that it returns is trusted.
class Contestant {
 public:
  // Takes the value of a call. A Json::exception from it means that the reply was forged.
  using Reader = std::function<void(const Json&)>;

  // It takes the worker in `warm` if that has run this candidate here.
  Contestant(Site& site, Extensions& extensions, const Json& setup, const JudgeOptions& options,
             Circumstances circumstances, WarmCandidate* warm = nullptr);
  // One rank of a multi-rank candidate, started with `arguments` and `descriptors`. Its group keeps the time, and stops
  // it between calls.
  Contestant(Site& site, Extensions& extensions, Worker rank, const JudgeOptions& options, Circumstances circumstances,
             const Json& arguments, std::vector<int> descriptors);

  // Calls `judge.candidate.<method>`, and leaves the worker stopped. A shared `turn` is taken when the worker starts
  // CUDA, and let go while the worker compiles.
  Objection call(std::string_view method, const Json& arguments, const Reader& read = {}, SharedTurn* turn = nullptr,
                 std::vector<int> descriptors = {});

  Objection connect_to_gpu();
  // Between calls: whether it keeps far more GPU memory than a task of this footprint needs.
  Objection check_memory(double footprint);

  // Its worker has loaded the candidate before, for another task.
  bool is_resumed() const { return is_resumed_; }
  // Hands the worker over. No call may follow.
  void stand_by(WarmCandidate& warm);

  // The wall time of the last call.
  double last_seconds() const { return last_seconds_; }
  const std::vector<std::string>& sandbox_layers() const { return worker_.sandbox_layers(); }
  // Set once it has asked for CUDA C++ that cannot run here, whatever it did about the refusal.
  const Objection& needs_gpu() const { return needs_gpu_; }
  // Set once its worker has been killed from outside, even in a call whose failure is overlooked.
  const Objection& accident() const { return accident_; }
  bool has_launched_triton() const;
  // The end of what it has printed, as valid text.
  std::string printed(size_t limit = kShownOutputBytes) const;
  // Any thread may ask.
  bool is_building() const { return building_; }
  Worker& worker() { return worker_; }
  Finding explain(const Failure& failure) const;

 private:
  Reply answer(const Json& question, SharedTurn* turn);
  Reply answer_build(const Json& arguments);
  bool executor_was_slow() const;

  Site& site_;
  Extensions& extensions_;
  Circumstances circumstances_;
  double timeout_seconds_;
  double seconds_left_;
  double hold_seconds_;  // on a GPU, at a stretch
  std::stop_token stop_;
  double last_seconds_ = 0;
  int builds_ = 0;
  double build_seconds_ = 0;
  bool is_rank_ = false;
  std::atomic<bool> building_ = false;
  bool is_second_opinion_ = false;  // on the CPU, for a candidate that runs on a GPU
  Objection needs_gpu_;
  Objection accident_;
  bool is_resumed_ = false;
  Fd clock_;
  Worker worker_;
};

}  // namespace kettlecorn
