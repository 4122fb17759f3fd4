#include "serve/health.hpp"

#include <fmt/core.h>

#include "util/accident.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"

namespace kettlecorn::env {
namespace {

constexpr double kSecondsBetweenChecks = 5;
constexpr double kDeadlineSeconds = 600;

constexpr const char* kTrivialTask = R"(import torch
class Model(torch.nn.Module):
    def forward(self, x):
        return x + 1
def get_inputs():
    return [torch.rand(8)]
def get_init_inputs():
    return []
)";

}  // namespace

void check_that_it_judges(Judge& judge) {
  require_room_for_workers();
  const TaskReport report = judge.examine({{"check"}, fmt::format("{}# {}\n", kTrivialTask, random_seed()), "Model"});
  if (report.status != Status::Correct) {
    throw InternalError(
        fmt::format("the judge cannot run a trivial task: {} (try `kettlecorn doctor`)", report.message));
  }
}

void Health::tick() {
  if (!check_wanted_ || checking_ || (since_check_ && since_check_->seconds() < kSecondsBetweenChecks)) return;
  check_wanted_ = false;
  checking_ = true;
  Job job{"health", "health", [&judge = judge_](const std::stop_token&) {
            check_that_it_judges(judge);
            return Verdict{.status = Status::Correct};
          }};
  // No client has this name, since theirs begin with an address.
  const Caller caller{.client = "health", .deadline_seconds = kDeadlineSeconds};
  scheduler_.submit(std::move(job), caller, [this](const std::variant<Verdict, Refusal>& outcome) {
    checking_ = false;
    since_check_.emplace();
    const auto* verdict = std::get_if<Verdict>(&outcome);
    if (verdict != nullptr) good_ = verdict->status == Status::Correct;
    check_wanted_ |= verdict == nullptr || !good_;
  });
}

}  // namespace kettlecorn::env
