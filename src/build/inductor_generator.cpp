// Pairs from PyTorch's Inductor.
#include <fmt/core.h>

#include <mutex>

#include "build/stage_jobs.hpp"
#include "build/task_sizes.hpp"
#include "inductor/compiler.hpp"
#include "util/status_line.hpp"

namespace kettlecorn {
namespace {

using inductor::Generality;
using inductor::LeastBatch;

// Empty if the pair refuses a batch of 1.
std::string single_task(const Json& pair) { return pair.at("single_task"); }
Generality generality_of(const Json& pair) { return pair.at("generality").get<Generality>(); }

class InductorGenerator : public Generator {
 public:
  explicit InductorGenerator(GeneratorContext context) : context_(std::move(context)), run_(*context_.run) {}

  bool keeps_arguments() const override { return true; }

  void start() override {
    std::call_once(started_, [&] {
      run_.judge().start();
      compiler_.emplace(context_.options.workers, *context_.parser, context_.options.judge.mode);
    });
  }

  Worker spawn() override { return run_.judge().live().spawn_on_cpu(); }

  // The most general pair that is verified and pure, or else the most general that is verified.
  void make_pair(const Task& task, bool allows_tf32, LazyWorker& worker, Progress& progress) override {
    worker.end();
    ClassRecord& record = progress.record;
    const ClassRecord blank = record;
    Generality tried = attempt(task, {Generality::AnySize, LeastBatch::One, allows_tf32}, progress);
    if (progress.needs_exact_products() || progress.workloads_taken) return;
    // A variable size can leave an operator to PyTorch, and a pure pair is worth more than a general one.
    while (tried != Generality::Fixed && !record.pure) {
      Progress next = {blank, progress.precision};
      tried = attempt(task, {inductor::less_general(tried), LeastBatch::One, allows_tf32}, next);
      progress.reused &= next.reused;
      progress.used_tf32 |= next.used_tf32;
      const bool is_too_large = next.record.drop && next.record.drop->reason == DropReason::TooLarge;
      if (is_too_large || (!record.drop && !next.record.pure)) continue;
      record = std::move(next.record);
      progress.workloads_taken = std::move(next.workloads_taken);
    }
    if (context_.tunes && !record.drop) tune(task, allows_tf32, progress);
  }

 private:
  // What is left to try after a pair has been judged.
  enum class Next { Nothing, LargerBatch, LessGeneral };

  struct Form {
    Generality most;
    LeastBatch least;
    bool allows_tf32;
  };

  Outcome<Json> compile(const Task& task, const Form& form, Precision precision, const Measure& measure = {}) {
    const JudgeOptions& judge = context_.options.judge;
    start();
    const Outcome<Task> small = with_small_inputs(context_, task);  // since it traces real tensors
    if (const auto* drop = std::get_if<Drop>(&small)) return *drop;
    const bool is_shrunk = std::get<Task>(small).source() != task.source();
    Drop too_large = {DropReason::TooLarge,
                      "Inductor's pair takes one size only, and the task has to be shrunk: "
                      "--no-shrink runs it at full size"};
    if (is_shrunk && form.most == Generality::Fixed) return too_large;
    const Outcome<Compiled> outcome = compiler_->compile(std::get<Task>(small), judge.timeout_seconds, form.most,
                                                         form.least, measure, form.allows_tf32, precision);
    if (const auto* drop = std::get_if<Drop>(&outcome)) return *drop;
    const auto& pair = std::get<Compiled>(outcome);
    if (is_shrunk && pair.generality == Generality::Fixed) return too_large;
    return Json{{"generator", "inductor"},
                {"triton_code", pair.triton_code},
                {"original_triton_code", pair.original_triton_code},
                {"ops", pair.ops},
                {"generality", pair.generality},
                {"variable_batch", pair.variable_batch},
                {"uses_tf32", pair.uses_tf32},
                {"precision", kPrecisions.of(precision)},
                {"mode", kModes.of(judge.mode)},
                {"second_task", pair.second_task},
                {"single_task", pair.single_task}};
  }

  // Judges at the task's shapes, with a batch of 1 if the pair accepts that, and at a second shape.
  Next verify(const Task& task, const Json& pair, bool timed, Progress& progress) {
    const Task fixed = task.keeping_arguments();
    Verification verification(run_.judge(), fixed, pair, progress);
    if (!verification.passes(timed))
      return progress.record.drop->reason == DropReason::BadTask ? Next::Nothing : Next::LessGeneral;
    if (!single_task(pair).empty() && !verification.passes_as(single_task(pair))) return Next::LargerBatch;
    if (generality_of(pair) != Generality::Fixed) {
      if (!verification.passes_as(pair.at("second_task"))) return Next::LessGeneral;
      progress.record.dynamic = pair.at("variable_batch");
    }
    verification.accept();
    return Next::LessGeneral;
  }

  // Compiles and verifies. Returns Fixed if nothing less general is left to try, and otherwise this pair's generality.
  Generality attempt(const Task& task, const Form& form, Progress& progress) {
    const JudgeOptions& judge = context_.options.judge;
    const std::string settings = fmt::format(
        "{} {} {} {} {} {} {}", judge.shrink, judge.shrinks_further, static_cast<int>(form.most),
        static_cast<int>(form.least), form.allows_tf32, kPrecisions.of(progress.precision), kModes.of(judge.mode));
    StatusLine::Item::enter("compiling");
    const JobResult result = run_.jobs().run({"compile", progress.record.id, settings}, [&] {
      return run_stage([&] { return compile(task, form, progress.precision); });
    });
    const auto pair = unless_dropped(result, progress);
    if (!pair) return Generality::Fixed;
    progress.record.pair_key = result.key;
    const Next next = verify(task, *pair, false, progress);
    if (next != Next::LargerBatch) return next == Next::LessGeneral ? generality_of(*pair) : Generality::Fixed;
    progress.record.drop.reset();
    return attempt(task, {generality_of(*pair), LeastBatch::Two, form.allows_tf32}, progress);
  }

  void tune(const Task& task, bool allows_tf32, Progress& progress) {
    const auto remake = [&](const Json& untuned, const Measure& measure) -> Outcome<Json> {
      const LeastBatch least = single_task(untuned).empty() ? LeastBatch::Two : LeastBatch::One;
      Outcome<Json> tuned = compile(task, {generality_of(untuned), least, allows_tf32}, progress.precision, measure);
      const Json* pair = std::get_if<Json>(&tuned);
      if (pair == nullptr || generality_of(*pair) == generality_of(untuned)) return tuned;
      return Drop{DropReason::LoweringFailed, "the tuned pair takes fewer sizes"};
    };
    tune_pair(run_, task, progress, remake, [&](const Json& pair, Progress& own) { verify(task, pair, true, own); });
  }

  GeneratorContext context_;
  Run& run_;
  std::once_flag started_;
  std::optional<Compiler> compiler_;
};

}  // namespace

std::unique_ptr<Generator> make_inductor_generator(const GeneratorContext& context) {
  return std::make_unique<InductorGenerator>(context);
}

}  // namespace kettlecorn
