#include "judge/judge.hpp"

#include <future>

#include "judge/kernel_times.hpp"
#include "judge/other_sizes.hpp"
#include "judge/ranks/rank_judge.hpp"
#include "judge/references.hpp"
#include "judge/second_opinion.hpp"
#include "judge/timing.hpp"
#include "util/accident.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/text.hpp"
#include "worker/admission.hpp"

namespace kettlecorn {
namespace {

// Our own failure is tried again with a new reference.
constexpr int kAttempts = 2;

std::vector<GpuInfo> gpus_for(Device device) {
  std::vector<GpuInfo> gpus = device == Device::Cpu ? std::vector<GpuInfo>() : find_gpus();
  if (device == Device::Cuda && gpus.empty()) {
    throw UserError("--device cuda: no NVIDIA GPU was found (see `kettlecorn doctor`, or use --device cpu)");
  }
  return gpus;
}

void conclude(Verdict& verdict, const Finding& finding) {
  verdict.status = status_of(finding.reason);
  verdict.reason = code_of(finding.reason);
  verdict.message = finding.message;
}

std::vector<std::string> notes_of(const Study& study) {
  std::vector<std::string> notes = study.plan.notes;
  if (!study.shrunk.empty()) notes.insert(notes.begin(), "shrunk to " + describe_knobs(study.shrunk));
  return notes;
}

Objection broken_rule(Rules rules, const Objection& mixed, const Objection& strict) {
  if (rules == Rules::None) return std::nullopt;
  return rules == Rules::Strict ? strict : mixed;
}

Objection apply_rules(const Session& session, Verdict& verdict) {
  const Assessment assessment = session.assess_calls();
  verdict.pure = !assessment.strict;
  verdict.kernel_share = assessment.kernel_share;
  return broken_rule(session.options().rules, assessment.mixed, assessment.strict);
}

}  // namespace

struct Judge::State {
  State(const WorkerSettings& settings, const JudgeOptions& given)
      : options(given),
        gpus(gpus_for(given.device)),
        pool(settings,
             gpus.empty() ? std::vector<std::string>{"judge"} : std::vector<std::string>{"judge", "judge.gpu"}),
        cpu(pool, std::nullopt) {
    options.device = gpus.empty() ? Device::Cpu : Device::Cuda;
    options.timing &= !gpus.empty();
    std::vector<Site*> sites;
    sites.reserve(gpus.size());
    for (const GpuInfo& gpu : gpus) sites.push_back(&gpu_sites.emplace_back(pool, gpu));
    if (gpus.empty()) sites = {&cpu};
    references.emplace(sites, options);
    ranks.emplace(sites, extensions, options);
    if (!gpus.empty() && options.executor_seconds > 0) second_opinions.emplace(cpu, extensions, options);
    pool.start();
  }

  // Runs `body` with the task's reference. Returns what went wrong on our side, if that happened every time.
  template <class Body>
  Objection with_reference(const Task& task, Depth depth, const Body& body, const std::stop_token& stop = {}) {
    Objection our_failure;
    run_admitted([&] { our_failure = try_with_reference(task, depth, body); }, stop);
    return our_failure;
  }

  template <class Body>
  Objection try_with_reference(const Task& task, Depth depth, const Body& body) {
    for (int attempt = 1;; ++attempt) {
      const std::shared_ptr<Reference> reference = references.value().get(task, depth);
      try {
        body(*reference);
        return std::nullopt;
      } catch (const UserError&) {
        throw;
      } catch (const std::exception& error) {
        references->forget(reference);
        if (attempt == kAttempts) return Finding{Reason::Internal, shorten(error.what(), 1000)};
      }
    }
  }

  // The verdict for a multi-rank task; with no candidate, whether it can be scored.
  Verdict judge_ranks(const Task& task, const Candidate* candidate, const JudgeOptions& terms) {
    Verdict verdict;
    conclude(verdict, {Reason::Internal, "it was cancelled"});
    run_admitted([&] { verdict = try_ranks(task, candidate, terms); }, terms.stop);
    return verdict;
  }

  Verdict try_ranks(const Task& task, const Candidate* candidate, const JudgeOptions& terms) {
    for (int attempt = 1;; ++attempt) {
      Verdict verdict{.candidate = candidate != nullptr ? candidate->name : "",
                      .device = std::string(kDevices.of(options.device))};
      try {
        const Objection objection = candidate != nullptr ? ranks.value().judge(task, *candidate, terms, verdict)
                                                         : ranks.value().examine(task, verdict);
        conclude(verdict, objection.value_or(Finding{Reason::Passed, ""}));
      } catch (const UserError&) {
        throw;
      } catch (const std::exception& error) {
        if (attempt < kAttempts && !terms.stop.stop_requested()) continue;
        conclude(verdict, {Reason::Internal, shorten(error.what(), 1000)});
      }
      return verdict;
    }
  }

  Verdict judge_once(const Task& task, const Candidate& candidate, const VerdictOptions& overrides);
  TaskReport examine_once(const Task& task);
  Objection try_candidate(Session& session, const Task& task, const Candidate& candidate, Verdict& verdict);
  Objection judge_at(Reference& reference, const Task& task, const Candidate& candidate, const JudgeOptions& terms,
                     WarmCandidate* warm, Verdict& verdict);
  void judge_at_all_sizes(Reference& reference, const Task& task, const Candidate& candidate, const JudgeOptions& terms,
                          WarmCandidate* warm, Verdict& verdict);

  JudgeOptions options;
  std::vector<GpuInfo> gpus;
  Pool pool;
  Site cpu;
  std::list<Site> gpu_sites;
  Extensions extensions;
  std::optional<References> references;
  std::optional<SecondOpinions> second_opinions;
  std::optional<RankJudge> ranks;
};

Objection Judge::State::try_candidate(Session& session, const Task& task, const Candidate& candidate,
                                      Verdict& verdict) {
  const std::vector<Trial>& trials = session.reference().study().plan.trials;
  if (auto objection = session.start()) return objection;
  if (auto objection = session.run_trial(trials.front(), true)) return objection;

  std::future<SecondOpinion> second_opinion;
  const auto consult_executor = [&] {
    if (!second_opinions || second_opinion.valid()) return;
    if (!session.contestant().has_launched_triton()) return;
    second_opinion =
        std::async(std::launch::async, in_current_job([&] { return second_opinions->ask(task, candidate); }));
  };
  consult_executor();
  for (size_t i = 1; i < trials.size(); ++i) {
    if (auto objection = session.run_trial(trials[i], false)) return objection;
    consult_executor();
  }
  if (auto objection = apply_rules(session, verdict)) return objection;
  if (verdict.shrunk && session.contestant().has_launched_triton() && gpus.empty()) {
    const FullSize full = session.try_full_size();
    if (full.fault) return full.fault;
    if (!full.note.empty()) verdict.notes.push_back(full.note);
    if (full.strict) verdict.pure = false;
    if (auto objection = broken_rule(session.options().rules, full.mixed, full.strict)) return objection;
  }

  if (session.options().timing && !verdict.shrunk) {
    auto timed = time_candidate(session, session.options());
    if (const auto* finding = std::get_if<Finding>(&timed)) return *finding;
    if (auto objection = apply_rules(session, verdict)) return objection;
    verdict.timing = std::get<Timing>(std::move(timed));
  }
  if (!second_opinion.valid()) return std::nullopt;
  const SecondOpinion opinion = second_opinion.get();
  if (!opinion.note.empty()) verdict.notes.push_back(opinion.note);
  return opinion.objection;
}

// Returns the objection if the first trial raised it.
Objection Judge::State::judge_at(Reference& reference, const Task& task, const Candidate& candidate,
                                 const JudgeOptions& terms, WarmCandidate* warm, Verdict& verdict) {
  const Study& study = reference.study();
  verdict.shrunk = !study.shrunk.empty();
  verdict.notes = notes_of(study);
  verdict.sandbox = reference.sandbox_layers();
  if (study.objection) {
    conclude(verdict, *study.objection);
    return std::nullopt;
  }

  Session session(reference, extensions, candidate, terms, warm);
  Objection objection = try_candidate(session, task, candidate, verdict);
  if (objection && objection->reason == Reason::RefusesShrunkShape) {
    // It is only the smaller size that it refuses if it gets further at the full one.
    const Objection fault = gpus.empty() ? session.try_full_size().fault : std::nullopt;
    objection = fault.value_or(Finding{objection->reason, "it refuses the task's shrunk sizes: " + objection->message});
  }
  if (objection && second_opinions && session.wrong_element()) {
    objection->message += second_opinions->name_store(task, candidate, study, *session.wrong_element());
  }
  if (!objection) objection = session.contestant().accident();
  if (session.contestant().needs_gpu()) objection = session.contestant().needs_gpu();
  conclude(verdict, objection.value_or(Finding{Reason::Passed, ""}));
  verdict.sandbox = session.contestant().sandbox_layers();
  verdict.printed = session.contestant().printed();
  verdict.max_error = session.max_error();
  verdict.max_abs_error = session.max_abs_error();
  if (objection) verdict.timing.reset();
  if (!objection && warm != nullptr) session.contestant().stand_by(*warm);
  if (verdict.timing) verdict.speedup = verdict.timing->reference_ms / verdict.timing->candidate_ms;
  if (verdict.shrunk && (verdict.status == Status::Wrong || verdict.status == Status::RuntimeError) &&
      !verdict.message.starts_with("at the task's full size")) {
    verdict.message += " (the task was " + verdict.notes.front() + ")";
  }
  return session.trials_passed() == 0 ? objection : std::nullopt;
}

void Judge::State::judge_at_all_sizes(Reference& reference, const Task& task, const Candidate& candidate,
                                      const JudgeOptions& terms, WarmCandidate* warm, Verdict& verdict) {
  const Verdict blank = verdict;
  const Objection at_once = judge_at(reference, task, candidate, terms, warm, verdict);
  if (!verdict.shrunk) return;
  const std::shared_ptr<Reference> aligned =
      at_once ? OtherSizes(reference, extensions, candidate, terms).aligned_after(*at_once) : nullptr;
  if (aligned) judge_at(*aligned, task, candidate, terms, warm, verdict = blank);
  if (!verdict.shrunk || verdict.status != Status::Correct) return;
  OtherSizes other_sizes(aligned ? *aligned : reference, extensions, candidate, terms);
  if (const Objection objection = other_sizes.try_full_lengths(verdict.notes)) {
    conclude(verdict, *objection);
    verdict.pure.reset();
    verdict.kernel_share.reset();
  }
}

Judge::Judge(const WorkerSettings& settings, const JudgeOptions& options)
    : state_(std::make_unique<State>(settings, options)) {}

Judge::~Judge() = default;

const JudgeOptions& Judge::options() const { return state_->options; }

Verdict Judge::judge(const Task& task, const Candidate& candidate) { return judge(task, candidate, VerdictOptions()); }

Verdict Judge::judge(const Task& task, const Candidate& candidate, Rules rules, const std::stop_token& stop) {
  return judge(task, candidate, {.rules = rules, .stop = stop});
}

Verdict Judge::judge(const Task& task, const Candidate& candidate, const VerdictOptions& overrides) {
  Verdict verdict = despite_accidents([&] { return state_->judge_once(task, candidate, overrides); });
  for (const auto& [path, source] : candidate.modules()) verdict.imported.push_back(path);
  return verdict;
}

Verdict Judge::State::judge_once(const Task& task, const Candidate& candidate, const VerdictOptions& overrides) {
  JudgeOptions terms = options;
  terms.rules = overrides.rules.value_or(terms.rules);
  terms.stop = overrides.stop;
  terms.timing |= overrides.timed && terms.device == Device::Cuda;
  if (task.is_multi_rank()) return judge_ranks(task, &candidate, terms);
  const Verdict blank{.candidate = candidate.name, .device = std::string(kDevices.of(options.device))};
  Verdict verdict = blank;
  const Depth depth = overrides.tight ? Depth::NoRounding : Depth::Whole;
  const auto try_it = [&](Reference& reference) {
    verdict = blank;
    judge_at_all_sizes(reference, task, candidate, terms, overrides.warm, verdict);
  };
  const Objection our_failure = with_reference(task, depth, try_it, overrides.stop);
  if (our_failure) conclude(verdict = blank, *our_failure);
  if (overrides.stop.stop_requested()) conclude(verdict = blank, {Reason::Internal, "it was cancelled"});
  return verdict;
}

std::vector<std::map<std::string, double>> Judge::time_kernels(const Task& task,
                                                               const std::vector<std::string>& variants) {
  std::vector<std::map<std::string, double>> times(variants.size());
  JudgeOptions terms = options();
  terms.timeout_seconds *= static_cast<double>(variants.size());
  const Candidate first = {"", variants.at(0)};
  const Objection our_failure = state_->with_reference(task, Depth::Whole, [&](Reference& reference) {
    if (reference.study().objection) return;
    Session session(reference, state_->extensions, first, terms);
    times = kettlecorn::time_kernels(session, variants);
  });
  if (our_failure) throw InternalError(our_failure->message);
  return times;
}

TaskReport Judge::examine(const Task& task) {
  return despite_accidents([&] { return state_->examine_once(task); });
}

TaskReport Judge::State::examine_once(const Task& task) {
  if (task.is_multi_rank()) {
    const Verdict found = judge_ranks(task, nullptr, options);
    const std::string reason = found.status == Status::Correct ? "" : found.reason;
    return {.status = found.status,
            .reason = reason,
            .message = found.message,
            .shrunk = found.shrunk,
            .notes = found.notes};
  }
  TaskReport report;
  Objection objection;
  const Objection our_failure = with_reference(task, Depth::Whole, [&](Reference& reference) {
    const Study& study = reference.study();
    objection = study.objection;
    report.shrunk = !study.shrunk.empty();
    report.overrides = dump_json(knobs_to_json(study.shrunk));
    report.notes = notes_of(study);
  });
  if (our_failure) objection = our_failure;
  if (objection) {
    report.status = status_of(objection->reason);
    report.reason = code_of(objection->reason);
    report.message = objection->message;
  }
  return report;
}

}  // namespace kettlecorn
