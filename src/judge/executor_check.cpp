#include "judge/executor_check.hpp"

#include "util/text.hpp"

namespace kettlecorn {
namespace {

JudgeOptions for_executor(JudgeOptions options) {
  options.shrink = true;
  options.shrinks_further = false;
  options.target_check = false;
  options.timeout_seconds = options.executor_seconds;
  return options;
}

bool a_gpu_may_hide(const MaybeFinding& found) {
  return found &&
         (found->reason == Reason::OutOfBounds || found->reason == Reason::Race || found->reason == Reason::FalseHint);
}

}  // namespace

ExecutorCheck::ExecutorCheck(ComputeDevice& cpu, Extensions& extensions, const JudgeOptions& options)
    : extensions_(extensions), options_(for_executor(options)), references_({Placement{{&cpu}}}, options_) {}

MaybeFinding ExecutorCheck::with_session(const Task& task, const Candidate& candidate, const TaskAnalysis& judged,
                                         const std::function<MaybeFinding(Session&)>& body) {
  try {
    const std::shared_ptr<Reference> reference = references_.get(task, Depth::OneCall, judged.setup.precision);
    const std::optional<int> workload = judged.setup.workload;
    if (reference->analysis().problem) return reference->analysis().problem;
    Reference& chosen = workload ? *reference->workloads().at(*workload) : *reference;
    if (chosen.analysis().problem) return chosen.analysis().problem;
    Session session(chosen, extensions_, candidate, options_);
    if (auto finding = session.start()) return finding;
    return body(session);
  } catch (const std::exception& error) {
    return Finding{Reason::Internal, error.what()};
  }
}

// The executor overturns a pass only for what a GPU may hide, and only if it finds that at the task's own sizes.
ExecutorCheck::Result ExecutorCheck::run(const Task& task, const Candidate& candidate, const TaskAnalysis& judged) {
  bool shrunk = false;
  const MaybeFinding found = with_session(task, candidate, judged, [&](Session& session) {
    MaybeFinding finding = session.look_for_faults();
    if (session.task().shrunk_to.empty()) return finding;
    MaybeFinding at_full_size = session.try_full_size().fault;
    shrunk = !a_gpu_may_hide(at_full_size);
    return shrunk ? finding : at_full_size;
  });
  if (!found) return {};
  if ((a_gpu_may_hide(found) && !shrunk) || found->accident) return {.finding = found};
  const char* lead =
      a_gpu_may_hide(found) ? "at a smaller size the CPU executor found: " : "the CPU executor's checks ended early: ";
  return {.note = lead + shorten(found->message, 400)};
}

std::string ExecutorCheck::find_store(const Task& task, const Candidate& candidate, const TaskAnalysis& judged,
                                      WrongElement wrong) {
  std::string sentence;
  with_session(task, candidate, judged, [&](Session& session) {
    if (session.task().workload.sizes != judged.workload.sizes) wrong.index.reset();
    sentence = session.find_store(wrong);
    return MaybeFinding();
  });
  return sentence;
}

}  // namespace kettlecorn
