// Pairs from Kettlecorn's own kernel writer.
#include <mutex>

#include "build/stage_jobs.hpp"
#include "writer/writer.hpp"

namespace kettlecorn {
namespace {

class WriterGenerator : public Generator {
 public:
  explicit WriterGenerator(GeneratorContext context) : context_(std::move(context)) {}

  void make_pair(const Task& task, bool allows_tf32, Progress& progress) override {
    Run& run = *context_.run;
    const JudgeOptions& judge = context_.options.judge;
    const JobResult result = run.jobs().run({"write", progress.record.id, kPrecisions.of(judge.precision),
                                             kModes.of(judge.mode), allows_tf32 ? "tf32" : "exact"},
                                            [&] { return run_stage([&] { return write(task, allows_tf32); }); });
    const std::optional<Json> pair = unless_dropped(result, progress);
    if (!pair) return;
    progress.record.pair_key = result.key;
    verify(task, *pair, false, progress);
    if (!context_.tunes || progress.record.drop) return;
    tune_pair(
        run, task, progress, [&](const Json&, const Measure& measure) { return write(task, allows_tf32, measure); },
        [&](const Json& one, Progress& own) { verify(task, one, true, own); });
  }

 private:
  Outcome<Json> write(const Task& task, bool allows_tf32, const Measure& measure = {}) {
    const JudgeOptions& judge = context_.options.judge;
    std::call_once(started_, [&] {
      context_.run->judge().start();
      writer_.emplace(context_.options.workers, *context_.parser, judge.precision, judge.mode);
    });
    const Outcome<Written> outcome = writer_->write(task, judge.timeout_seconds, allows_tf32, measure);
    if (const auto* drop = std::get_if<Drop>(&outcome)) return *drop;
    const auto& pair = std::get<Written>(outcome);
    return Json{{"generator", "writer"},         {"triton_code", pair.triton_code},
                {"original_triton_code", ""},    {"ops", pair.ops},
                {"families", pair.families},     {"precision", kPrecisions.of(judge.precision)},
                {"mode", kModes.of(judge.mode)}, {"uses_tf32", pair.uses_tf32},
                {"other_task", pair.other_task}, {"has_other_batch", pair.has_other_batch}};
  }

  // Judges at the task's sizes, and at others with other constructor arguments.
  void verify(const Task& task, const Json& pair, bool timed, Progress& progress) const {
    ClassRecord& record = progress.record;
    Verification verification(context_.run->judge(), task, pair, progress);
    if (!verification.passes(timed)) return;
    if (const std::string other = pair.at("other_task"); !other.empty()) {
      record.dynamic = verification.passes_as(other) && pair.at("has_other_batch");
      // Other sizes may leave a task that cannot be scored, which says nothing against the pair.
      if (record.drop && record.drop->reason != DropReason::BadTask) return;
      record.drop.reset();
    }
    verification.accept();
  }

  GeneratorContext context_;
  std::once_flag started_;
  std::optional<Writer> writer_;
};

}  // namespace

std::unique_ptr<Generator> make_writer_generator(const GeneratorContext& context) {
  return std::make_unique<WriterGenerator>(context);
}

}  // namespace kettlecorn
