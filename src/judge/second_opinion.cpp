#include "judge/second_opinion.hpp"

#include "util/accident.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

JudgeOptions for_executor(JudgeOptions options) {
  options.shrink = true;
  options.target_check = false;
  options.timeout_seconds = options.executor_seconds;
  return options;
}

bool a_gpu_may_hide(const Objection& found) {
  return found &&
         (found->reason == Reason::OutOfBounds || found->reason == Reason::Race || found->reason == Reason::FalseHint);
}

}  // namespace

SecondOpinions::SecondOpinions(Site& cpu, Extensions& extensions, const JudgeOptions& options)
    : extensions_(extensions), options_(for_executor(options)), references_({&cpu}, options_) {}

Objection SecondOpinions::with_session(const Task& task, const Candidate& candidate,
                                       const std::function<Objection(Session&)>& body) {
  try {
    const std::shared_ptr<Reference> reference = references_.get(task, Depth::OneCall);
    if (reference->study().objection) return reference->study().objection;
    Session session(*reference, extensions_, candidate, options_);
    if (auto objection = session.start()) return objection;
    return body(session);
  } catch (const std::exception& error) {
    return Finding{Reason::Internal, error.what()};
  }
}

// The executor overturns a pass only for what a GPU may hide, and only if it finds that at the task's own sizes.
SecondOpinion SecondOpinions::ask(const Task& task, const Candidate& candidate) {
  bool shrunk = false;
  const Objection found = with_session(task, candidate, [&](Session& session) {
    Objection objection = session.look_for_faults();
    if (session.reference().study().shrunk.empty()) return objection;
    Objection at_full_size = session.try_full_size().fault;
    shrunk = !a_gpu_may_hide(at_full_size);
    return shrunk ? objection : at_full_size;
  });
  if (!found) return {};
  if ((a_gpu_may_hide(found) && !shrunk) || is_accident(found->message)) return {.objection = found};
  const char* lead =
      a_gpu_may_hide(found) ? "at a smaller size the CPU executor found: " : "the CPU executor's checks ended early: ";
  return {.note = lead + shorten(found->message, 400)};
}

std::string SecondOpinions::name_store(const Task& task, const Candidate& candidate, const Study& study,
                                       WrongElement wrong) {
  std::string sentence;
  with_session(task, candidate, [&](Session& session) {
    if (knobs_to_json(session.reference().study().shrunk) != knobs_to_json(study.shrunk)) wrong.index.reset();
    sentence = kettlecorn::name_store(session.contestant(), session.send_inputs(wrong.trial), wrong);
    return Objection();
  });
  return sentence;
}

}  // namespace kettlecorn
