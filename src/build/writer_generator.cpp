// Pairs from Kettlecorn's own kernel writer.
#include <algorithm>
#include <mutex>

#include "build/stage_jobs.hpp"
#include "writer/writer.hpp"

namespace kettlecorn {
namespace {

class WriterGenerator : public Generator {
 public:
  explicit WriterGenerator(GeneratorContext context) : context_(std::move(context)) {}

  void make_pair(const Task& task, Progress& progress) override {
    const ClassRecord blank = progress.record;
    const std::optional<Json> pair = attempt(task, true, progress);
    // The judge allows for TF32 unless it leaves too little of a task's output to compare.
    const bool is_wrong = progress.record.drop && progress.record.drop->reason == DropReason::Wrong;
    if (is_wrong && context_.options.judge.precision == Precision::Fp32 && pair->at("uses_tensor_cores")) {
      progress.record = blank;
      attempt(task, false, progress);
    }
  }

 private:
  Outcome<Json> write(const Task& task, bool allows_tf32) {
    const JudgeOptions& judge = context_.options.judge;
    std::call_once(started_, [&] {
      context_.run->judge().start();
      writer_.emplace(context_.options.workers, *context_.parser, judge.precision, judge.mode);
    });
    const Outcome<Written> outcome = writer_->write(task, judge.timeout_seconds, allows_tf32);
    if (const auto* drop = std::get_if<Drop>(&outcome)) return *drop;
    const auto& pair = std::get<Written>(outcome);
    return Json{{"generator", "writer"},         {"triton_code", pair.triton_code},
                {"original_triton_code", ""},    {"ops", pair.ops},
                {"families", pair.families},     {"precision", kPrecisions.of(judge.precision)},
                {"mode", kModes.of(judge.mode)}, {"uses_tensor_cores", pair.uses_tensor_cores},
                {"other_task", pair.other_task}, {"has_other_batch", pair.has_other_batch}};
  }

  std::optional<Json> attempt(const Task& task, bool allows_tf32, Progress& progress) {
    ClassRecord& record = progress.record;
    const JudgeOptions& judge = context_.options.judge;
    const JobResult result = context_.run->jobs().run(
        {"write", record.id, kPrecisions.of(judge.precision), kModes.of(judge.mode), allows_tf32 ? "tf32" : "exact"},
        [&] { return run_stage([&] { return write(task, allows_tf32); }); });
    std::optional<Json> pair = unless_dropped(result, progress);
    if (!pair) return pair;
    record.pair_key = result.key;
    Verification verification(*context_.run, task, *pair, progress);
    if (!verification.passes(context_.tunes)) return pair;
    if (const std::string other = pair->at("other_task"); !other.empty()) {
      record.dynamic = verification.passes_as(other) && pair->at("has_other_batch");
      // Other sizes may leave a task that cannot be scored, which says nothing against the pair.
      if (record.drop && record.drop->reason != DropReason::BadTask) return pair;
      record.drop.reset();
    }
    verification.accept();
    return pair;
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
