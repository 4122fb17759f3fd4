// Pairs from Kettlecorn's own kernel writer: whole ones, or partial ones that leave to PyTorch what it lacks.
#include <fmt/format.h>

#include "build/stage_jobs.hpp"
#include "util/status_line.hpp"
#include "writer/writer.hpp"

namespace kettlecorn {
namespace {

class WriterGenerator : public Generator {
 public:
  WriterGenerator(GeneratorContext context, bool is_partial) : context_(std::move(context)), is_partial_(is_partial) {}

  bool is_last_resort() const override { return is_partial_; }

  void start() override { writer(); }

  Worker spawn() override { return writer().spawn(); }

  void make_pair(const Task& task, bool allows_tf32, LazyWorker& worker, Progress& progress) override {
    Run& run = *context_.run;
    const JudgeOptions& judge = context_.options.judge;
    const WriterOptions options = {progress.precision,    judge.mode, judge.backward, allows_tf32, context_.is_large,
                                   judge.timeout_seconds, is_partial_};
    const std::string settings = fmt::format("{} {} {} {} {}", kPrecisions.of(options.precision),
                                             kModes.of(options.mode), options.backward, allows_tf32, options.is_large);
    StatusLine::Item::enter("writing");
    const JobResult result = run.jobs().run({is_partial_ ? "write partly" : "write", progress.record.id, settings},
                                            [&] { return run_stage([&] { return write(task, options, worker); }); });
    worker.end();
    const std::optional<Json> pair = unless_dropped(result, progress);
    if (!pair) return;
    progress.record.pair_key = result.key;
    verify(task, *pair, false, progress);
    if (!context_.tunes || progress.record.drop) return;
    tune_pair(
        run, task, progress, [&](const Json&, const Measure& measure) { return write(task, options, worker, measure); },
        [&](const Json& one, Progress& own) { verify(task, one, true, own); });
  }

 private:
  Writer& writer() {
    LazyWriter& lazy = *context_.writer;
    std::call_once(lazy.started, [&] {
      context_.run->judge().start();
      lazy.writer.emplace(context_.options.workers, *context_.parser);
    });
    return lazy.writer.value();
  }

  Outcome<Json> write(const Task& task, const WriterOptions& options, LazyWorker& worker, const Measure& measure = {}) {
    const Outcome<Written> outcome = writer().write(worker.take(), task, options, measure);
    if (const auto* drop = std::get_if<Drop>(&outcome)) return *drop;
    const auto& pair = std::get<Written>(outcome);
    return Json{{"generator", "writer"},
                {"triton_code", pair.triton_code},
                {"original_triton_code", ""},
                {"ops", pair.ops},
                {"families", pair.families},
                {"plan", pair.plan},
                {"precision", kPrecisions.of(options.precision)},
                {"backward", options.backward},
                {"mode", kModes.of(options.mode)},
                {"uses_tf32", pair.uses_tf32},
                {"other_task", pair.other_task},
                {"has_other_batch", pair.has_other_batch}};
  }

  // Judges at the task's sizes, and at others with other constructor arguments.
  void verify(const Task& task, const Json& pair, bool timed, Progress& progress) const {
    ClassRecord& record = progress.record;
    Verification verification(context_.run->judge(), task, pair, progress);
    if (!verification.passes(timed)) return;
    if (!task.small_sizes().empty() && verification.was_shrunk()) {  // So it has passed at other sizes already.
      record.dynamic = pair.at("has_other_batch");
    } else if (const std::string other = pair.at("other_task"); !other.empty()) {
      record.dynamic = verification.passes_as(other) && pair.at("has_other_batch");
      // Other sizes may leave a task that cannot be scored, which says nothing against the pair.
      if (record.drop && record.drop->reason != DropReason::BadTask) return;
      record.drop.reset();
    }
    verification.accept();
  }

  GeneratorContext context_;
  bool is_partial_;
};

}  // namespace

std::unique_ptr<Generator> make_writer_generator(const GeneratorContext& context) {
  return std::make_unique<WriterGenerator>(context, false);
}

std::unique_ptr<Generator> make_partial_generator(const GeneratorContext& context) {
  return std::make_unique<WriterGenerator>(context, true);
}

}  // namespace kettlecorn
