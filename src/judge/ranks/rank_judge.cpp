#include "judge/ranks/rank_judge.hpp"

#include <algorithm>

#include "judge/ranks/rank_session.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

// The rules tell hidden work by what differs between two traced calls.
constexpr size_t kLeastTracedCalls = 2;

Objection apply_rules(const RankSession& session, Rules rules, Verdict& verdict) {
  const std::optional<Assessment> assessment = session.assess_calls();
  if (!assessment) {
    if (rules == Rules::None) return std::nullopt;
    return Finding{Reason::TooManyOperations,
                   "a rank runs too many launches and operators in one call for the rules to follow"};
  }
  verdict.pure = !assessment->strict;
  verdict.kernel_share = assessment->kernel_share;
  if (rules == Rules::None) return std::nullopt;
  return rules == Rules::Strict ? assessment->strict : assessment->mixed;
}

Objection run_trials(RankSession& session, const std::vector<Trial>& trials, bool on_gpu) {
  // The tracer waits for the GPU between launches. A second plain call tells that from a flag that is never reset.
  for (int call = 0; call < (on_gpu ? 2 : 1); ++call) {
    if (auto objection = session.run_trial(trials.front(), false)) return objection;
  }
  for (size_t i = 1; i < trials.size(); ++i) {
    Objection objection = session.run_trial(trials[i], true);
    if (objection && on_gpu && i == 1 && objection->reason == Reason::Deadlock) {
      return Finding{
          Reason::UnsupportedOperation,
          "it hangs only while it is traced, when a rank waits for each kernel before it launches the next: " +
              objection->message};
    }
    if (objection) return objection;
  }
  return trials.size() > kLeastTracedCalls ? std::nullopt : session.run_trial(trials.front(), true);
}

Objection try_candidate(RankSession& session, RankReference& reference, const JudgeOptions& terms, Verdict& verdict) {
  const Seating& seating = reference.seating();
  if (auto objection = session.start()) return objection;
  if (auto objection = run_trials(session, reference.study().plan.trials, seating.on_gpu())) return objection;
  if (auto objection = apply_rules(session, terms.rules, verdict)) return objection;
  if (!terms.timing || verdict.shrunk || seating.placement != Placement::GpuPerRank) return std::nullopt;

  auto timed = play_rounds(session, terms);
  if (const auto* finding = std::get_if<Finding>(&timed)) return *finding;
  if (auto objection = apply_rules(session, terms.rules, verdict)) return objection;
  const Timing& timing = verdict.timing.emplace(std::get<Timing>(std::move(timed)));
  verdict.speedup = timing.reference_ms / timing.candidate_ms;
  return std::nullopt;
}

}  // namespace

RankJudge::RankJudge(const std::vector<Site*>& sites, Extensions& extensions, const JudgeOptions& options)
    : seating_(Seating::choose(options.ranks, sites)), extensions_(extensions), options_(options) {
  parse_shape(options.shape);
}

std::shared_ptr<RankReference> RankJudge::reference_for(const Task& task) {
  std::list<std::shared_ptr<RankReference>> ended;  // after the lock has gone, since that takes a while
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(references_, [&](const auto& reference) {
    return reference->alive() && reference->task().source() == task.source() &&
           reference->task().modules() == task.modules();
  });
  if (found != references_.end()) {
    references_.splice(references_.begin(), references_, found);
  } else {
    references_.push_front(std::make_shared<RankReference>(seating_, task, options_));
  }
  std::shared_ptr<RankReference> reference = references_.front();
  // Each idle one holds a process for every rank.
  const int most_idle = std::max(1, options_.warm_tasks / seating_.ranks_for_each_site());
  int idle = 0;
  for (auto next = references_.begin(); next != references_.end();) {
    const auto entry = next++;
    if (entry->use_count() == 1 && ++idle > most_idle) ended.splice(ended.end(), references_, entry);
  }
  return reference;
}

Objection RankJudge::with_reference(const Task& task, Verdict& verdict,
                                    const std::function<Objection(RankReference&)>& body) {
  verdict.ranks = {seating_.ranks, std::string(kPlacements.of(seating_.placement))};
  const std::shared_ptr<RankReference> reference = reference_for(task);
  try {
    const RankStudy& study = reference->study();
    verdict.shrunk = study.fit.cap > 0;
    verdict.notes = study.notes;
    verdict.sandbox = study.sandbox;
    return study.objection ? study.objection : body(*reference);
  } catch (const std::exception&) {
    const std::lock_guard lock(mutex_);
    references_.remove(reference);
    throw;
  }
}

Objection RankJudge::examine(const Task& task, Verdict& verdict) {
  return with_reference(task, verdict, [](RankReference&) { return std::nullopt; });
}

Objection RankJudge::judge(const Task& task, const Candidate& candidate, const JudgeOptions& terms, Verdict& verdict) {
  return with_reference(task, verdict, [&](RankReference& reference) {
    RankSession session(reference, extensions_, candidate, terms);
    Objection objection = try_candidate(session, reference, terms, verdict);
    session.report(verdict);
    if (Objection missing = session.missing_hardware(objection)) return missing;
    if (objection) objection->message = replace_all(objection->message, "`forward`", "`solution`");
    if (objection && verdict.shrunk) objection->message += " (the task was " + verdict.notes.front() + ")";
    return objection;
  });
}

}  // namespace kettlecorn
