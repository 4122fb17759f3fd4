#include "judge/ranks/rank_session.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "judge/error_pattern.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr double kJoinSeconds = 300;
// Fresh inputs may give larger outputs than the trials did, where shapes depend on values.
constexpr double kMailboxGrowth = 1.5;
constexpr double kMailboxSlack = 1 << 20;
constexpr size_t kLeastShownBytes = 100;  // of one rank's output

}  // namespace

RankSession::RankSession(RankReference& reference, Extensions& extensions, const Candidate& candidate,
                         const JudgeOptions& options)
    : reference_(reference),
      study_(reference.study()),
      seating_(reference.seating()),
      candidate_(candidate),
      options_(options),
      reservations_(seating_.reserve(study_.fit.footprint)),
      group_(seating_),
      inputs_(seating_.ranks),
      reports_(seating_.ranks) {
  JudgeOptions terms = options;
  terms.stop = group_.ending();
  const Circumstances circumstances{
      .source = candidate.source(), .shrunk = study_.fit.cap > 0, .emulated = !seating_.on_gpu()};
  Json arguments = start_arguments(reference.task(), seating_, options);
  arguments["target_check"] = options.target_check;
  std::vector<Worker> workers = group_.spawn();
  for (int rank = 0; rank < seating_.ranks; ++rank) {
    arguments["seat"] = group_.seat(rank);
    contestants_.emplace_back(seating_.site_of(rank), extensions, std::move(workers[rank]), terms, circumstances,
                              arguments, group_.descriptors(rank));
  }
}

RankSession::~RankSession() {
  turns_.clear();
  if (mailbox_ < 0 || !reference_.alive()) return;
  try {
    const auto turns = seating_.share_turns();
    reference_.call("reference.close_mailbox", [&](int) { return Json{{"mailbox", mailbox_}}; });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): its next user finds the reference gone
  }
}

Objection RankSession::call(const std::function<Objection(int, Contestant&)>& body) {
  // While every rank waits for a compiler, others may use the GPUs.
  const bool had_turns = !turns_.empty();
  limits_.is_building = [&] {
    const bool all = std::ranges::all_of(contestants_, &Contestant::is_building);
    if (had_turns && all != turns_.empty()) turns_ = all ? std::vector<SharedTurn>() : seating_.share_turns();
    return std::ranges::any_of(contestants_, &Contestant::is_building);
  };
  Group::Outcome outcome = group_.run([&](int rank) { return body(rank, contestants_[rank]); }, limits_);
  limits_.is_building = nullptr;
  limits_.seconds -= outcome.seconds;
  collectives_ = std::move(outcome.collectives);
  for (Contestant& contestant : contestants_) contestant.worker().suspend();
  if (!outcome.objection || outcome.objection->reason != Reason::Timeout || outcome.culprit >= 0)
    return outcome.objection;
  Finding late{};
  for (const Contestant& contestant : contestants_) {
    if (late.reason != Reason::ExecutorTooSlow) late = contestant.explain({.kind = Failure::Kind::Timeout});
  }
  if (outcome.held_too_long) late = held_gpu_too_long(limits_.hold);
  return Finding{late.reason, late.message + ": " + outcome.objection->message};
}

Objection RankSession::start() {
  turns_ = seating_.share_turns();
  limits_ = {.seconds = kJoinSeconds, .cancel = options_.stop};
  if (const Objection failure = call([](int, Contestant& contestant) { return contestant.call("join", {}); })) {
    throw InternalError("cannot join the ranks: " + failure->message);
  }
  limits_.seconds = options_.timeout_seconds;
  limits_.patience = kPatienceSeconds;
  if (seating_.on_gpu() && options_.gpu_hold_seconds > 0) {
    // Ranks cannot pause in a call, and they wait for each other's kernels and connections.
    limits_.hold =
        seating_.ranks * (options_.gpu_hold_seconds + least_gpu_seconds(study_.fit.work, study_.fit.footprint));
    // Ranks that wait for each other would reach that limit too, and a deadlock says more.
    limits_.patience = std::min(kPatienceSeconds, std::ceil(0.8 * limits_.hold));
  }
  for (Contestant& contestant : contestants_) contestant.worker().forget_output();  // the backend's, on joining
  const auto load = [&](int, Contestant& contestant) -> Objection {
    Objection objection;
    const auto read = [&](const Json& json) {
      objection = json.at("found") ? check_patches(json.at("replaced"))
                                   : Finding{Reason::MissingClass, "the file defines no function `solution`"};
    };
    const Objection failure =
        contestant.call("load", {{"source", candidate_.source()}, {"modules", candidate_.modules()}}, read);
    return failure ? failure : objection;
  };
  Objection objection = call(load);
  if (!objection) objection = bind();
  turns_.clear();
  return objection;
}

Objection RankSession::bind() {
  const auto size = static_cast<int64_t>(kMailboxGrowth * std::max(study_.plan.input_bytes, study_.plan.output_bytes) +
                                         kMailboxSlack);
  const int mailbox = reference_.next_mailbox();
  const auto opened = reference_.call("reference.open_mailbox", [&](int) {
    return Json{{"mailbox", mailbox}, {"size", size}};
  });
  opened.value(0);
  mailbox_ = mailbox;
  const Json none = Json::array();
  return call([&](int rank, Contestant& contestant) {
    return contestant.call("bind", {{"size", size}, {"names", none}, {"layout", none}, {"stateful", none}}, {}, nullptr,
                           {opened.by_rank[rank].descriptors.at(0).get()});
  });
}

void RankSession::send_inputs(const Trial& trial) {
  const auto sent = reference_.call("reference.send_inputs", [&](int) {
    return Json{{"mailbox", mailbox_}, {"trial", trial.to_json()}};
  });
  for (int rank = 0; rank < seating_.ranks; ++rank) inputs_[rank] = sent.value(rank);
}

Objection RankSession::run_trial(const Trial& trial, bool traced) {
  turns_ = seating_.share_turns();
  Objection objection = watched_call(trial, traced);
  turns_.clear();
  return objection;
}

Objection RankSession::watched_call(const Trial& trial, bool traced) {
  send_inputs(trial);
  std::vector<RankTrace> traces(seating_.ranks);
  Objection objection = call([&](int rank, Contestant& contestant) {
    const Json sizes = traced ? Json(reference_.share_of(trial, rank).output_sizes) : Json();
    const auto read = [&](const Json& json) {
      reports_[rank] = CallReport::from_json(json);
      if (traced) traces[rank] = RankTrace::from_json(json.at("trace"));
    };
    return contestant.call("run", {{"inputs", inputs_[rank]}, {"finite_poison", traced}, {"output_sizes", sizes}},
                           read);
  });
  if (objection && trial.index != 0) objection->message += " (on " + trial.name + ")";
  if (objection) return objection;
  if (traced) {
    if (!settled_collectives_) settled_collectives_ = collectives_;
    overflowed_ |= !std::ranges::all_of(traces, &RankTrace::complete);
    traces_.push_back(merge_traces(traces));
  }
  objection = check_conduct_of_ranks();
  if (!objection && seating_.on_gpu()) {
    const std::vector<CollectiveUse> collectives = collectives_;
    objection = call([&](int, Contestant& contestant) { return contestant.check_memory(study_.fit.footprint); });
    collectives_ = collectives;
  }
  return objection ? objection : check_outputs(trial);
}

Objection RankSession::check_conduct_of_ranks() const {
  for (int rank = 0; rank < seating_.ranks; ++rank) {
    if (const Objection objection = check_conduct(reports_[rank], study_.plan.changed_inputs)) {
      return Finding{objection->reason, name_ranks({rank}) + ": " + objection->message};
    }
  }
  return std::nullopt;
}

Objection RankSession::check_outputs(const Trial& trial) {
  const auto compared = reference_.call("reference.compare", [&](int rank) {
    return comparison_request(reference_.share_of(trial, rank), reports_[rank], mailbox_, options_.tolerance);
  });
  Objection first;
  std::vector<int> right;
  for (int rank = 0; rank < seating_.ranks; ++rank) {
    const CallReport& report = reports_[rank];
    const Objection objection = judge_outputs(reference_.share_of(trial, rank), report, compared.value(rank), errors_);
    if (!objection) right.push_back(rank);
    if (!objection || first) continue;
    first = {objection->reason, name_ranks({rank}) + ": " + objection->message};
    if (objection->reason == Reason::Values) first->message += describe_errors(trial, rank);
    if (report.trace && objection->reason == Reason::Values)
      first->message += describe_writer(*report.trace, errors_.last_output);
  }
  if (first && seating_.ranks > 1) {
    first->message += right.empty() ? ". No rank is right" : ". It is right on " + name_ranks(right);
  }
  return first;
}

// Every rank is asked, since they may have to run the reference again.
std::string RankSession::describe_errors(const Trial& trial, int wrong_rank) {
  const Json request = pattern_request(reference_.share_of(trial, wrong_rank), mailbox_, errors_);
  const auto found = reference_.call("reference.find_patterns", [&](int rank) {
    Json share = request;
    if (rank != wrong_rank) share["output"] = -1;
    return share;
  });
  if (found.failure) return "";
  const OutputNode output = tensors_among(reports_[wrong_rank].nodes).at(errors_.last_output);
  return describe_pattern(output, ErrorPattern::from_json(found.value(wrong_rank)));
}

std::optional<Assessment> RankSession::assess_calls() const {
  return overflowed_ ? std::nullopt : std::optional(assess(traces_, study_.workload, options_));
}

Objection RankSession::missing_hardware(const Objection& objection) const {
  for (const Contestant& contestant : contestants_) {
    if (contestant.needs_gpu()) return contestant.needs_gpu();
  }
  const auto needs = [&](const char* what) {
    return std::ranges::any_of(group_.journals(), [&](const Journal& journal) { return journal.needs.contains(what); });
  };
  if (needs("symmetric memory") && !seating_.on_gpu()) return Finding{Reason::NeedsGpu, "symmetric memory needs a GPU"};
  // One that looks for multicast may do without it.
  const Status status = status_of(objection ? objection->reason : Reason::Passed);
  if (!needs("multicast") || (status != Status::RuntimeError && status != Status::Wrong && status != Status::Timeout)) {
    return std::nullopt;
  }
  return Finding{Reason::NeedsMulticast,
                 "it uses a multicast pointer, which needs GPUs behind an NVSwitch, and without one: " +
                     objection.value().message};
}

void RankSession::report(Verdict& verdict) const {
  verdict.max_error = errors_.ratio;
  verdict.max_abs_error = errors_.absolute;
  std::vector<std::string> parts;
  for (int rank = 0; rank < seating_.ranks; ++rank) {
    const std::string printed =
        contestants_[rank].printed(std::max(kShownOutputBytes / seating_.ranks, kLeastShownBytes));
    if (!printed.empty()) parts.push_back(name_ranks({rank}) + ":\n" + printed);
  }
  verdict.printed = join(parts, "\n");
  RankReport& ranks = verdict.ranks.value();
  ranks.collectives = settled_collectives_.value_or(collectives_);
  for (const Journal& journal : group_.journals()) ranks.symmetric_bytes += journal.symmetric_bytes;
}

Match::Ground RankSession::ground() { return {seating_.site_of(0), study_.plan, reference_.baseline}; }

Json RankSession::measure_gpu() {
  return reference_.call("reference.measure_gpu", [](int) { return Json(); }).value(0);
}

double RankSession::time_baseline(const Trial& trial) {
  const auto timed = reference_.call("ranks.reference.time_call", [&](int) {
    return Json{
        {"trial", trial.to_json()}, {"mailbox", mailbox_}, {"compiled", options_.baseline == Baseline::Compile}};
  });
  double slowest = 0;
  for (int rank = 0; rank < seating_.ranks; ++rank) {
    inputs_[rank] = timed.value(rank).at("inputs");
    slowest = std::max<double>(slowest, timed.value(rank).at("milliseconds"));
  }
  return slowest;
}

Objection RankSession::time_call(CallReport& report, double& seconds) {
  const Stopwatch watch;
  Objection objection = call([&](int rank, Contestant& contestant) {
    const auto read = [&](const Json& json) { reports_[rank] = CallReport::from_json(json); };
    return contestant.call("time_call", {{"inputs", inputs_[rank]}}, read);
  });
  if (objection) return objection;
  seconds = watch.seconds();
  for (const CallReport& one : reports_) {
    report.milliseconds = std::max(report.milliseconds, one.milliseconds);
    std::ranges::copy(one.unknown_kernels, std::back_inserter(report.unknown_kernels));
    std::ranges::copy(one.missing_kernels, std::back_inserter(report.missing_kernels));
  }
  return check_conduct_of_ranks();
}

Objection RankSession::untraced_kernels(std::vector<std::string>& names) {
  std::vector<std::vector<std::string>> by_rank(seating_.ranks);
  Objection objection = call([&](int rank, Contestant& contestant) {
    return contestant.call("untraced_kernels", {}, [&](const Json& json) { json.at("names").get_to(by_rank[rank]); });
  });
  for (const std::vector<std::string>& some : by_rank) names.insert(names.end(), some.begin(), some.end());
  return objection;
}

}  // namespace kettlecorn
