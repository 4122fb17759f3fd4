#include "judge/ranks/rank_reference.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "judge/ranks/group_trace.hpp"
#include "util/hash.hpp"

namespace kettlecorn {
namespace {

// What one rank may keep of its trials' inputs and outputs.
constexpr double kKeptBytesOnCpu = 256 << 20;
constexpr double kKeptBytesOnGpu = 1 << 30;

// One list of every rank's; null if any is.
Json joined(const ReferenceRanks::Replies& replies, const char* key) {
  Json all = Json::array();
  for (const Reply& reply : replies.by_rank) {
    const Json& part = key != nullptr ? reply.value().at(key) : reply.value();
    if (part.is_null()) return nullptr;
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

template <class T>
std::vector<T> slice(const std::vector<T>& all, const std::vector<size_t>& starts, int rank) {
  return {all.begin() + static_cast<std::ptrdiff_t>(starts.at(rank)),
          all.begin() + static_cast<std::ptrdiff_t>(starts.at(rank + 1))};
}

}  // namespace

RankReference::RankReference(const Seating& seating, Task task, const JudgeOptions& options)
    : seating_(seating), task_(std::move(task)), options_(options), seed_(hash64(task_.source(), options.seed)) {}

const RankStudy& RankReference::study() {
  std::call_once(studied_, [&] {
    study_.objection = prepare();
    if (study_.objection) ranks_.reset();
    alive_ = true;
    shelf_life_.begin(study_.objection);
  });
  return study_;
}

ReferenceRanks::Replies RankReference::call(const std::string& method, const std::function<Json(int)>& arguments) {
  const std::lock_guard lock(mutex_);
  const bool keeps = study_.fit.case_bytes * options_.trials <= (seating_.on_gpu() ? kKeptBytesOnGpu : kKeptBytesOnCpu);
  ReferenceRanks::Replies replies = ranks_.value().call(method, [&](int rank) {
    Json given = arguments(rank);
    if (given.contains("trial") && !keeps) given["trial"]["keep"] = false;
    return given;
  });
  if (!ranks_->intact() && !study_.plan.trials.empty()) alive_ = false;
  return replies;
}

Trial RankReference::share_of(const Trial& trial, int rank) const {
  const std::vector<size_t>& starts = first_outputs_.at(trial.index >= 0 ? trial.index : 1);
  Trial share = trial;
  share.allowances = slice(trial.allowances, starts, rank);
  share.output_sizes = slice(trial.output_sizes, starts, rank);
  return share;
}

ReferenceRanks::Replies RankReference::survey(const Json& arguments) {
  const auto turns = seating_.share_turns();
  if (!ranks_ || !ranks_->intact()) study_.sandbox = ranks_.emplace(task_, seating_, options_).sandbox_layers();
  last_survey_ = arguments;
  last_survey_.update({{"trial", own_trial(seed_).to_json()},
                       {"shape", parse_shape(options_.shape)},
                       {"cast", options_.precision_given}});
  return call("ranks.reference.build", [&](int) { return last_survey_; });
}

// Inputs outside the reference's domain may leave its ranks out of step.
void RankReference::restore() {
  if (ranks_.value().intact()) return;
  survey(Json(last_survey_)).value(0);
  const auto turns = seating_.share_turns();
  if (tilts_) call("ranks.reference.tilt", [](int) { return Json(); }).value(0);
  if (!first_outline_.is_null()) call("reference.outline", [&](int) { return first_outline_; }).value(0);
}

Reply RankReference::merge_outlines(const Json& trial, const ReferenceRanks::Replies& replies) {
  Json merged = {{"nodes", Json::array()},
                 {"summaries", joined(replies, "summaries")},
                 {"contrast", joined(replies, "contrast")},
                 {"facts", replies.value(0).at("facts")}};
  std::vector<size_t>& starts = first_outputs_[trial.at("index")] = {0};
  for (int rank = 0; rank < seating_.ranks; ++rank) {
    const Json& outline = replies.value(rank);
    starts.push_back(starts.back() + outline.at("summaries").size());
    merged["nodes"].insert(merged["nodes"].end(), outline.at("nodes").begin(), outline.at("nodes").end());
    for (const auto& [key, fact] : outline.at("facts").items()) {
      merged["facts"][key] = std::max(merged["facts"][key], fact);
    }
  }
  return Reply(std::move(merged));
}

// Answers the planner as one worker would whose outputs are those of all the ranks.
Reply RankReference::call_as_one(std::string_view method, const Json& arguments) {
  restore();
  const auto turns = seating_.share_turns();
  const ReferenceRanks::Replies replies = call("reference." + std::string(method), [&](int rank) {
    Json share = arguments;
    if (share.contains("scales")) {
      share["scales"] =
          slice(share["scales"].get<std::vector<double>>(), first_outputs_.at(share["trial"].at("index")), rank);
    }
    return share;
  });
  if (replies.failure) return Reply(*replies.failure);
  if (method == "repeat") {
    return Reply(
        Json{{"distances", joined(replies, "distances")}, {"changed_inputs", joined(replies, "changed_inputs")}});
  }
  if (method != "outline") return Reply(joined(replies, nullptr));
  if (first_outline_.is_null()) first_outline_ = arguments;
  return merge_outlines(arguments.at("trial"), replies);
}

Objection RankReference::weigh() {
  const auto turns = seating_.share_turns();
  const auto width = [](const Trial& trial) {
    return trial.kind == "spread" ? trial.size : trial.index == 1 ? 0.5 : 0;
  };
  const Json trial = std::ranges::max(study_.plan.trials, {}, width).to_json();
  const ReferenceRanks::Replies replies = call("ranks.reference.trace", [&](int) { return Json{{"trial", trial}}; });
  if (replies.failure) return task_failure(*replies.failure);
  std::vector<RankTrace> traces;
  traces.reserve(replies.by_rank.size());
  for (const Reply& reply : replies.by_rank) traces.push_back(RankTrace::from_json(reply.value()));
  if (std::ranges::all_of(traces, &RankTrace::complete)) study_.workload = ReferenceWork::of(merge_traces(traces));
  call("reference.release", [](int) { return Json(); });
  return std::nullopt;
}

TrialPlan RankReference::plan_with(TrialSettings settings) {
  while (true) {
    TrialPlan plan =
        plan_trials([&](auto method, const Json& arguments) { return call_as_one(method, arguments); }, settings);
    if (plan.fatal.empty()) return plan;
    settings.fatal.insert(plan.fatal);
  }
}

Objection RankReference::prepare() {
  auto reservations = seating_.reserve(0);
  const Fit& fit = study_.fit =
      fit_to_seating([&](const Json& arguments) { return survey(arguments); }, seating_, options_.shrink);
  std::vector<std::string>& notes = study_.notes;
  if (fit.cap > 0) notes.push_back(fmt::format("shrunk to sizes of at most {}", fit.cap));
  if (fit.objection) return fit.objection;
  if (!options_.shape.empty() && !fit.takes_shape)
    notes.emplace_back("--shape is not used: `get_inputs` takes no `shape`");
  if (fit.ranks_are_alike && seating_.ranks > 1) {
    notes.emplace_back("the task gives every rank the same inputs, so they were made to differ");
  }

  reservations.clear();
  reservations = seating_.reserve(fit.footprint);
  const TrialSettings settings{.seed = seed_,
                               .tolerance = options_.tolerance,
                               .has_products = fit.work > 0,
                               .float64_fits = fit.is_light,
                               .count = options_.trials};
  TrialPlan plan = plan_with(settings);
  if (plan.objection && plan.objection->reason == Reason::ConstantOutput) {
    notes.emplace_back("its output hardly changes, so the columns of its inputs were scaled unevenly");
    restore();
    tilts_ = true;
    call("ranks.reference.tilt", [](int) { return Json(); }).value(0);
    plan = plan_with(settings);
  }
  if (plan.objection) return plan.objection;
  restore();
  study_.plan = std::move(plan);
  for (const std::string& note : study_.plan.notes) {
    if (std::ranges::count(notes, note) == 0) notes.push_back(note);  // most come once for each rank
  }
  return weigh();
}

}  // namespace kettlecorn
