#pragma once

#include <atomic>
#include <mutex>

#include "judge/ranks/fitting.hpp"
#include "judge/reference.hpp"
#include "judge/shelf_life.hpp"
#include "util/json.hpp"

namespace kettlecorn {

// All that is known of a multi-rank task. The plan's outputs are those of every rank, one after another.
struct RankStudy {
  Objection objection;
  Fit fit;
  TrialPlan plan;
  ReferenceWork workload;
  std::vector<std::string> notes;  // the first says what it was shrunk to, if it was
  std::vector<std::string> sandbox;
};

// A multi-rank task's reference, alive in a group of its own and shared by the task's candidates. Thread-safe.
class RankReference {
 public:
  RankReference(const Seating& seating, Task task, const JudgeOptions& options);

  // The first call does the work; the others wait for it.
  const RankStudy& study();

  // Calls `judge.<method>` on every rank. The caller holds the turns.
  ReferenceRanks::Replies call(const std::string& method, const std::function<Json(int rank)>& arguments);
  // The trial with only one rank's outputs. One that was not planned is taken to be like the second.
  Trial share_of(const Trial& trial, int rank) const;

  bool alive() const { return alive_ && !shelf_life_.is_over(); }
  const Task& task() const { return task_; }
  const Seating& seating() const { return seating_; }
  int next_mailbox() { return mailboxes_++; }

  SharedBaseline baseline;

 private:
  Objection prepare();
  ReferenceRanks::Replies survey(const Json& arguments);
  void restore();
  Reply call_as_one(std::string_view method, const Json& arguments);
  Reply merge_outlines(const Json& trial, const ReferenceRanks::Replies& replies);
  TrialPlan plan_with(TrialSettings settings);
  Objection weigh();

  const Seating& seating_;
  Task task_;
  JudgeOptions options_;
  uint64_t seed_;
  std::once_flag studied_;
  RankStudy study_;
  std::mutex mutex_;
  std::optional<ReferenceRanks> ranks_;
  Json last_survey_;                                  // its arguments, to start the ranks again
  Json first_outline_;                                // likewise
  std::map<int, std::vector<size_t>> first_outputs_;  // for each trial, where each rank's outputs start, and the end
  bool tilts_ = false;
  std::atomic<bool> alive_ = true;
  ShelfLife shelf_life_;
  std::atomic<int> mailboxes_ = 0;
};

}  // namespace kettlecorn
