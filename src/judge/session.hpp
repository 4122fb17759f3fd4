#pragma once

#include <optional>

#include "judge/contestant.hpp"
#include "judge/full_size.hpp"
#include "judge/reference.hpp"
#include "judge/store_line.hpp"

namespace kettlecorn {

// What a candidate's worker says of one call. The outputs themselves are in the mailbox.
struct CallReport {
  std::vector<OutputNode> nodes;
  int threads = 0;                    // that it left running
  std::vector<std::string> replaced;  // functions that it has patched
  std::vector<int> changed_inputs;
  std::vector<std::string> breaches;  // of guard bands
  std::optional<Trace> trace;
  double milliseconds = 0;
  std::vector<std::string> unknown_kernels;  // that no traced call launched
  std::vector<std::string> missing_kernels;  // of its own, that the last traced call launched and this one did not

  static CallReport from_json(const Json& json);
};

Objection check_patches(const std::vector<std::string>& replaced);
// What a call may not do, whatever its outputs. `changed_inputs` are those that the reference changes.
Objection check_conduct(const CallReport& report, const std::vector<int>& changed_inputs);

// How far a candidate's outputs have been from the reference's.
struct Errors {
  std::optional<double> ratio;
  std::optional<double> absolute;
  size_t last_output = 0;   // that was compared
  int64_t worst_index = 0;  // in it
};

// The arguments of the reference's `compare`, for outputs that lie in a mailbox.
Json comparison_request(const Trial& trial, const CallReport& report, int mailbox, double tolerance);
// What its reply means.
Objection judge_outputs(const Trial& trial, const CallReport& report, const Json& compared, Errors& errors);
// The arguments of the reference's `find_patterns`, once `judge_outputs` has found wrong values.
Json pattern_request(const Trial& trial, int mailbox, const Errors& errors);
// ". It was last written by ...", or nothing.
std::string describe_writer(const Trace& trace, size_t output);

// One candidate set against one reference: loading it, giving it the weights, and checking its calls.
class Session {
 public:
  Session(Reference& reference, Extensions& extensions, const Candidate& candidate, const JudgeOptions& options,
          WarmCandidate* warm = nullptr);
  ~Session();

  // Imports and builds the candidate, and binds its weights.
  Objection start();
  // A watched call, and its checks. The first is not traced, so that it may compile, tune and fill caches.
  Objection run_trial(const Trial& trial, bool first);
  // One call whose values are not compared.
  Objection look_for_faults();
  // For a shrunk task: calls the candidate at full size, without values.
  FullSize try_full_size();
  // The rules, over all the traced calls so far.
  Assessment assess_calls() const;

  // These serve a caller that holds the site's `turn` itself.
  Json send_inputs(const Trial& trial);
  Objection check_outputs(const Trial& trial, const CallReport& report);

  Reference& reference() { return reference_; }
  const JudgeOptions& options() const { return options_; }
  Contestant& contestant() { return contestant_; }
  int mailbox() const { return mailbox_; }
  int trials_passed() const { return trials_passed_; }
  const std::optional<WrongElement>& wrong_element() const { return wrong_element_; }  // that failed a trial
  std::optional<double> max_error() const { return errors_.ratio; }
  std::optional<double> max_abs_error() const { return errors_.absolute; }

 private:
  Objection load(SharedTurn& turn);
  Objection watched_call(const Trial& trial, bool first, SharedTurn* turn);
  Objection bind(const std::vector<Weight>& weights);
  Objection call_on(const Trial& trial, bool first, CallReport& report, SharedTurn* turn);
  Objection compare(const Trial& trial, const CallReport& report);
  std::string describe_errors(const Trial& trial, const OutputNode& output);
  std::string explain_wrong_values(const Trace& trace) const;

  Reference& reference_;
  const Study& study_;
  const Candidate& candidate_;
  const JudgeOptions& options_;
  std::optional<Site::Reservation> reservation_;  // outlives the worker that uses the memory
  Contestant contestant_;
  int mailbox_ = -1;
  Binding binding_;
  std::vector<Trace> traces_;
  Errors errors_;
  std::optional<WrongElement> wrong_element_;
  int trials_passed_ = 0;
};

}  // namespace kettlecorn
