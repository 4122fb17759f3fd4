// A stage's result is a job in the store: either its value or why the class was dropped.
#pragma once

#include <functional>
#include <optional>

#include "build/generator.hpp"
#include "judge/warm_candidate.hpp"
#include "tuning/tuning.hpp"
#include "util/json.hpp"

namespace kettlecorn {

JobResult to_result(const Drop& drop);
// A fault of ours in one class's stage costs that class alone.
JobResult run_stage(const std::function<Outcome<Json>()>& stage);
// The job's value, unless it is a drop, which goes into the record.
std::optional<Json> unless_dropped(const JobResult& result, Progress& progress);
// Each status but `correct` has a drop reason of its name.
Drop drop_for(Status status, const std::string& reason, const std::string& message);

// Judges one pair at one or more shapes. A refusal goes into the record.
class Verification {
 public:
  Verification(StoredJudge& judge, const Task& task, const Json& pair, Progress& progress);

  bool passes(bool timed);
  bool passes_as(const std::string& resized_task);
  bool was_shrunk() const { return verdict_.shrunk; }
  // Marks the record as verified, by the verdict of passes().
  void accept();

 private:
  bool note(const StoredVerdict& stored);

  StoredJudge* judge_;
  const Task* task_;
  Candidate candidate_;
  Progress* progress_;
  WarmCandidate warm_;
  Verdict verdict_;
};

// Replaces a verified pair with one whose launches were measured, if that passes too. Either way the pair is timed.
// `remake` makes the stored pair again with a measure, and `verify` judges and times one.
void tune_pair(Run& run, const Task& task, Progress& progress,
               const std::function<Outcome<Json>(const Json& untuned, const Measure&)>& remake,
               const std::function<void(const Json& pair, Progress&)>& verify);

}  // namespace kettlecorn
