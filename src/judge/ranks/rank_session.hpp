#pragma once

#include <deque>

#include "judge/ranks/group_trace.hpp"
#include "judge/ranks/rank_reference.hpp"
#include "judge/timing.hpp"

namespace kettlecorn {

// One multi-rank candidate, in a group of its own, set against a reference. Each of its ranks shares a mailbox with the
// same rank of the reference, and nothing else.
class RankSession : public Match {
 public:
  RankSession(RankReference& reference, Extensions& extensions, const Candidate& candidate,
              const JudgeOptions& options);
  RankSession(const RankSession&) = delete;
  RankSession& operator=(const RankSession&) = delete;
  ~RankSession() override;

  // Joins the ranks and imports the candidate.
  Objection start();
  // A call and its checks. The first is not traced, so that it may compile, tune and fill caches.
  Objection run_trial(const Trial& trial, bool traced);
  // The rules, over all the traced calls so far. Nothing if one had too many operations to record.
  std::optional<Assessment> assess_calls() const;
  // Set if it has asked for hardware that is absent, and that may be why it has this objection, or none.
  Objection missing_hardware(const Objection& objection) const;

  // Fills in the errors, the collectives and what the ranks printed.
  void report(Verdict& verdict) const;

  Ground ground() override;
  std::vector<std::unique_lock<Turn>> take_turns() override { return seating_.take_turns(); }
  Json measure_gpu() override;
  double time_baseline(const Trial& trial) override;
  void send_inputs(const Trial& trial) override;
  Objection time_call(CallReport& report, double& seconds) override;
  Objection check_timed_outputs(const Trial& trial) override { return check_outputs(trial); }
  Objection traced_call(const Trial& trial) override { return run_trial(trial, true); }
  Objection untraced_kernels(std::vector<std::string>& names) override;

 private:
  Objection call(const std::function<Objection(int rank, Contestant& contestant)>& body);
  Objection bind();
  Objection watched_call(const Trial& trial, bool traced);
  std::string describe_errors(const Trial& trial, int wrong_rank);
  Objection check_conduct_of_ranks() const;
  Objection check_outputs(const Trial& trial);

  RankReference& reference_;
  const RankStudy& study_;
  const Seating& seating_;
  const Candidate& candidate_;
  const JudgeOptions& options_;
  std::list<Site::Reservation> reservations_;  // outlive the workers that use the memory
  Group group_;
  std::deque<Contestant> contestants_;
  std::vector<SharedTurn> turns_;
  Group::Limits limits_;
  int mailbox_ = -1;
  std::vector<Json> inputs_;  // of the call in hand, by rank
  std::vector<CallReport> reports_;
  std::vector<Trace> traces_;
  bool overflowed_ = false;
  Errors errors_;
  std::vector<CollectiveUse> collectives_;                         // of the last call
  std::optional<std::vector<CollectiveUse>> settled_collectives_;  // of the first traced one
};

}  // namespace kettlecorn
