#pragma once

#include "judge/diagnosis.hpp"
#include "judge/extensions.hpp"
#include "judge/reference.hpp"
#include "judge/warm_candidate.hpp"
#include "spec/candidate.hpp"

namespace kettlecorn {

struct Raised {
  CandidateError error;
  KC_FIELDS(error)
};

// The reply of a Python function with `@candidate_call`.
template <class Value = NoValue>
using OrRaised = std::variant<Raised, Value>;
template <class Request, class Value = NoValue>
using CandidateCall = WorkerCall<Request, OrRaised<Value>>;

template <class Value>
struct CandidateReplies {
  MaybeFinding finding;
  std::vector<Value> by_rank;  // valid if there is no finding
};

template <class Value>
struct CandidateCallOptions {
  SharedGpuLock* lock = nullptr;  // taken if a worker starts CUDA, and released while it compiles
  std::vector<int> descriptors;   // one for each rank
  std::function<MaybeFinding(const Value&)> check;
  bool importing = false;
  bool report_collectives = false;
};

// The workers that run a candidate. This enforces its time limits, builds its CUDA C++, suspends it between calls, and
// turns whatever goes wrong in it into a finding. Nothing that they return is trusted.
class CandidateWorkers {
 public:
  // It takes over the worker in `warm` if that has run this candidate in the same placement.
  CandidateWorkers(Reference& reference, Extensions& extensions, const Candidate& candidate,
                   const JudgeOptions& options, WarmCandidate* warm);

  // Calls every rank, with `request_of(rank)`.
  template <class Request, class Value>
  CandidateReplies<Value> call_each(const CandidateCall<Request, Value>& function,
                                    const std::type_identity_t<std::function<Request(int)>>& request_of,
                                    const std::type_identity_t<CandidateCallOptions<Value>>& options = {}) {
    CandidateReplies<Value> replies{.by_rank = std::vector<Value>(ranks_.size())};
    const auto step = [&](int rank, double seconds, CallExtras extras) -> MaybeFinding {
      if (!options.descriptors.empty()) extras.descriptors = {options.descriptors.at(rank)};
      auto result = runner_->worker(rank).call(function, request_of(rank), seconds, extras);
      if (result.failure) return explain(*result.failure);
      auto reply = std::move(result).value();
      if (const auto* raised = std::get_if<Raised>(&reply)) return explain(raised->error, options.importing);
      replies.by_rank[rank] = std::get<Value>(std::move(reply));
      return options.check ? options.check(replies.by_rank[rank]) : std::nullopt;
    };
    replies.finding = run(step, options.lock, options.report_collectives);
    return replies;
  }

  template <class Request, class Value>
  CandidateReplies<Value> call(const CandidateCall<Request, Value>& function,
                               const std::type_identity_t<Request>& request,
                               const std::type_identity_t<CandidateCallOptions<Value>>& options = {}) {
    return call_each(
        function, [&](int) { return request; }, options);
  }

  MaybeFinding connect();
  // Imports the packages of its languages, before any of its code has run.
  MaybeFinding prepare_languages(SharedGpuLock& lock);
  const Runner& runner() const { return *runner_; }
  // Its worker has loaded the candidate before, for another task.
  bool is_warm() const { return is_warm_; }
  // No call may follow.
  void keep_warm(WarmCandidate& warm);

  bool has_launched_triton() const;
  // What overrides the checks' `finding`: hardware or a package that it lacked, even if it caught the error, or else an
  // accident in a call whose failure was ignored.
  MaybeFinding overriding(const MaybeFinding& finding) const;
  // Fills in the sandbox's layers, what it printed and how it communicated.
  void report(Verdict& verdict) const;

 private:
  // The ranks' steps run at once, so each has its own.
  struct RankState {
    Fd clock;
    int builds = 0;
    double build_seconds = 0;
    MaybeFinding build_problem;  // its CUDA C++ cannot run here
  };

  MaybeFinding run(const Runner::Step& step, SharedGpuLock* lock, bool report_collectives);
  Reply build(int rank, const Json& arguments);
  Finding explain(const Failure& failure) const;
  Finding explain(const CandidateError& error, bool importing) const;
  Finding explain_timeout() const;
  MaybeFinding missing_for_language(const Finding& failure) const;

  const Placement& placement_;
  const TaskAnalysis& task_;
  Extensions& extensions_;
  const Candidate& candidate_;
  const JudgeOptions& options_;
  double seconds_left_;
  bool is_warm_;
  MaybeFinding accident_;
  std::map<std::string, std::string> import_errors_;  // by a language's module
  std::vector<RankState> ranks_;
  std::shared_ptr<Runner> runner_;
};

}  // namespace kettlecorn
