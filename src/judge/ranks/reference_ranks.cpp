#include "judge/ranks/reference_ranks.hpp"

#include <algorithm>

#include "util/hash.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr double kLeastSeconds = 300;  // a short --timeout is meant for candidates

Failure failure_of(const Group::Outcome& outcome, const Finding& finding, const std::vector<Reply>& replies) {
  Failure failure{.kind = finding.reason == Reason::Timeout ? Failure::Kind::Timeout : Failure::Kind::Exception};
  if (outcome.culprit >= 0) failure = replies.at(outcome.culprit).failure.value_or(failure);
  failure.message = finding.message;
  return failure;
}

}  // namespace

Json start_arguments(const Task& task, const Seating& seating, const JudgeOptions& options) {
  const Json setup = {{"source", task.source()},
                      {"entry_point", "solution"},
                      {"device", seating.site_of(0).device()},
                      {"precision", kPrecisions.of(options.precision)},
                      {"train", false},
                      {"seed", hash64("weights", hash64(task.source(), options.seed)) >> 33},
                      {"overrides", Json::object()}};
  return {{"setup", setup}, {"modules", task.modules()}};
}

const Json& ReferenceRanks::Replies::value(size_t rank) const {
  if (failure) Reply(*failure).value();
  return by_rank.at(rank).value();
}

ReferenceRanks::ReferenceRanks(const Task& task, const Seating& seating, const JudgeOptions& options)
    : seconds_(std::max(options.timeout_seconds, kLeastSeconds)), group_(seating), workers_(group_.spawn()) {
  Json arguments = start_arguments(task, seating, options);
  for (int rank = 0; rank < seating.ranks; ++rank) {
    arguments["seat"] = group_.seat(rank);
    workers_[rank]
        .call("judge.ranks.reference.start", arguments, seconds_, {.descriptors = group_.descriptors(rank)})
        .value();
  }
  call("ranks.reference.join", [](int) { return Json(); }).value(0);
  patience_ = kPatienceSeconds;
}

ReferenceRanks::Replies ReferenceRanks::call(const std::string& method, const std::function<Json(int)>& arguments) {
  Replies replies{.by_rank = std::vector<Reply>(workers_.size())};
  const std::stop_token ending = group_.ending();
  const auto call_rank = [&](int rank) -> Objection {
    const Reply& reply = replies.by_rank[rank] = workers_[rank].call(
        "judge." + method, arguments(rank), INFINITY, {.give_up = [&] { return ending.stop_requested(); }});
    if (reply.failure) return Finding{Reason::TaskError, reply.failure->message};
    return std::nullopt;
  };
  const Group::Outcome outcome = group_.run(call_rank, {.seconds = seconds_, .patience = patience_});
  if (!outcome.objection) return replies;
  replies.failure = failure_of(outcome, *outcome.objection, replies.by_rank);
  if (!std::ranges::all_of(workers_, &Worker::alive) || contains(replies.failure->message, "CUDA error")) group_.end();
  return replies;
}

}  // namespace kettlecorn
