#include "build/stages.hpp"

#include "build/stage_jobs.hpp"
#include "build/task_sizes.hpp"
#include "dataset/files.hpp"
#include "spec/paritybench.hpp"
#include "spec/python_file.hpp"
#include "spec/split.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/parallel.hpp"
#include "util/status_line.hpp"
#include "util/text.hpp"
#include "util/typed_json.hpp"
#include "worker/parent.hpp"

namespace kettlecorn {
namespace {

// With fewer, a generator that may not be needed would take time from those that are.
constexpr int kCoresToStartAll = 4;

std::string row_id(const Task& task) { return hash_hex({task.entry_point(), task.source()}); }

// So that the row that is made of the task is split by `id`.
Task split_as(Task task, const std::string& id) {
  task.name = row_id(task);
  return keeping_split_id(task, id);
}

Task standing_alone(const Task& task) {
  std::string source = with_own_helpers(task.source());
  return source == task.source() ? task : split_as(task.with_source(std::move(source)), split_id(task));
}

Outcome<Json> as_json(const Outcome<Mined>& outcome) {
  if (const auto* drop = std::get_if<Drop>(&outcome)) return *drop;
  const auto& [given, effort, real] = std::get<Mined>(outcome);
  const Task task = standing_alone(given);
  return Json{
      {"entry_point", task.entry_point()}, {"python_code", task.source()}, {"effort", effort}, {"real", json_of(real)}};
}

Outcome<Mined> read_task(const fs::path& file) {
  try {
    Task task = Task({file.stem()}, read_python_file(file)).guessing_from(file.stem().string());
    if (!task.outline().is_task()) return Drop{DropReason::BadTask, "a task needs a module class and get_inputs()"};
    return Mined{std::move(task)};
  } catch (const UserError& error) {
    return Drop{DropReason::BadTask, error.what()};
  }
}

Outcome<Mined> read_task(const SavedRow& row) {
  const RowTask saved = row.read();
  const Task task({saved.name}, saved.python_code, saved.entry_point);
  if (!task.outline().is_task()) return Drop{DropReason::BadTask, "a task needs a module class and get_inputs()"};
  return Mined{saved.split_id.empty() ? task : split_as(task, saved.split_id)};
}

// Stores the pair again, with why an earlier generator did not make it.
void note_fallback(Run& run, ClassRecord& record, const std::string& cause) {
  const auto annotate = [&] {
    Json pair = stored_result(run.store(), record.pair_key);
    pair["fallback_cause"] = cause;
    return JobResult{dump_json(pair)};
  };
  record.pair_key = run.jobs().run({"fallback", record.pair_key, cause}, annotate).key;
}

Progress make_with(Generator& generator, const Task& task, LazyWorker& worker, RowFilter& filter,
                   const Progress& blank) {
  filter.prepare(task, worker);
  Progress progress = blank;
  generator.make_pair(task, true, worker, progress);
  if (progress.needs_exact_products()) {
    progress = {blank.record, blank.precision, progress.reused};
    generator.make_pair(task, false, worker, progress);
  }
  return progress;
}

// Where the last resort fails too, the earlier reason says more.
Progress after_last_resort(Progress earlier, Progress last) {
  earlier.reused = last.reused = earlier.reused && last.reused;
  const std::optional<Drop>& drop = last.record.drop;
  if (!drop || drop->reason == DropReason::BadTask) return last;
  std::string& message = earlier.record.drop.value().message;
  if (!contains(message, drop->message)) message += "\nAs a partial pair: " + drop->message;
  return earlier;
}

}  // namespace

Stages::Stages(const GeneratorContext& context, const std::string& generator)
    : context_(context),
      generators_(make_generators(generator, context)),
      preloader_([run = context.run] { return run->judge().live().spawn_on_cpu(); }, import_in_parents) {
  if (context.tunes && context.run->judge().options().device != Device::Cuda) {
    throw UserError(context.options.judge.device == Device::Cpu
                        ? "--tune measures on a GPU, so it cannot go with --device cpu"
                        : "--tune measures on a GPU, and no NVIDIA GPU was found (see `kettlecorn doctor`)");
  }
}

// Each parent takes seconds to import torch. Started on first use, they would keep every job waiting in turn.
void Stages::start_generators() {
  const bool starts_all = std::min(context_.options.threads, core_count()) >= kCoresToStartAll;
  for (size_t i = 0; i < (starts_all ? generators_.size() : 1); ++i) generators_[i]->start();
}

MinedClass Stages::mine(FoundClass found) {
  Run& run = *context_.run;
  JobResult result;
  if (const auto* drop = std::get_if<Drop>(&found.input)) {
    result = to_result(*drop);
    result.reused = true;
  } else if (const auto* slice = std::get_if<Slice>(&found.input)) {
    StatusLine::Item::enter("mining");
    result = run.jobs().run({"mine", fingerprint(*slice)}, [&] {
      std::call_once(mining_, [&] {
        start_generators();
        miner_.emplace(context_.options.workers, *context_.parser);
      });
      return run_stage([&] { return as_json(miner_->make_task(*slice, context_.options.judge.timeout_seconds)); });
    });
  } else {
    const auto* row = std::get_if<SavedRow>(&found.input);
    JobResult read = run_stage(
        [&] { return as_json(row != nullptr ? read_task(*row) : read_task(std::get<fs::path>(found.input))); });
    result = run.jobs().run({"read", read.value}, [&] { return read; });
  }
  Progress progress = {std::move(found.record)};
  const auto value = unless_dropped(result, progress);
  MinedClass mined = {.record = std::move(progress.record),
                      .precision = found.precision,
                      .ready_made = !std::holds_alternative<Slice>(found.input),
                      .reused = progress.reused};
  if (!value) return mined;
  const Task& task = mined.task.emplace(Task{{mined.record.name}, value->at("python_code"), value->at("entry_point")});
  mined.effort = value->value("effort", 0.0);
  mined.real = json_as<std::vector<Size>>(value->value("real", Json::array()));
  mined.record.task_key = result.key;
  mined.record.id = row_id(task);
  return mined;
}

// A mined task loses those of our workloads that it, or its pair, cannot take.
Progress Stages::generate(Generator& generator, const MinedClass& mined, RowFilter& filter) {
  Progress blank = {mined.record, mined.precision};
  LazyWorker worker([&] {
    start_generators();
    preloader_.note(mined.task.value().source());
    return generator.spawn();
  });
  StatusLine::Item::enter("sizing");
  std::optional<Task> task = size_task(context_, mined.task.value(),
                                       {mined.real, mined.ready_made, generator.keeps_arguments()}, worker, blank);
  if (!task) return blank;
  Progress progress = make_with(generator, *task, worker, filter, blank);
  const bool has_ours = task->outline().has_workloads && !mined.ready_made;
  const bool is_bad = progress.record.drop && progress.record.drop->reason == DropReason::BadTask;
  if (!has_ours || !progress.record.drop || (!is_bad && !progress.workloads_taken)) return progress;
  blank.reused = progress.reused;
  task = with_workloads(context_, *task, progress.workloads_taken.value_or(std::vector<Workload>()), blank);
  return task ? make_with(generator, *task, worker, filter, blank) : blank;
}

Progress Stages::make_pair(const MinedClass& mined, RowFilter& filter) {
  Progress best = generate(*generators_.front(), mined, filter);
  for (size_t i = 1; i < generators_.size() && !best.record.pure; ++i) {
    const std::optional<Drop>& drop = best.record.drop;
    if (drop && drop->reason == DropReason::BadTask) break;
    if (generators_[i]->is_last_resort()) {
      if (drop) best = after_last_resort(std::move(best), generate(*generators_[i], mined, filter));
      continue;
    }
    const std::string cause = !drop ? "the writer's pair left some of the work to PyTorch"
                              : drop->reason == DropReason::Unwritable
                                  ? drop->message
                                  : "the writer's pair was refused: " + to_string(drop->reason) + ": " + drop->message;
    Progress next = generate(*generators_[i], mined, filter);
    best.reused = next.reused = best.reused && next.reused;
    if (!drop && !next.record.pure) continue;
    best = std::move(next);
    if (best.record.drop) {
      best.record.drop->message += "\nBefore that, " + cause;
    } else {
      note_fallback(*context_.run, best.record, cause);
    }
  }
  if (!best.record.drop && !best.record.pure && context_.options.judge.rules == Rules::Strict) {
    best.record.drop = Drop{DropReason::NotPure, "the pair is right, but leaves some of the work to PyTorch"};
  }
  return best;
}

void Stages::finish(MinedClass& mined, RowFilter& filter) {
  if (!mined.task) return;
  Progress progress = make_pair(mined, filter);
  mined.reused &= progress.reused;
  // Mining has shown that a task runs. For a ready-made one the judge does, and it is asked last: a reference that was
  // studied before generating would be gone by the time that it is needed.
  if (progress.record.drop && mined.ready_made) {
    if (const TaskReport report = context_.run->judge().examine(*mined.task, nullptr, mined.precision);
        report.status != Status::Correct) {
      mined.record.task_key.clear();
      mined.record.id.clear();
      mined.record.drop = drop_for(report.status, report.reason, report.message);
      return;
    }
  }
  mined.record = std::move(progress.record);
}

}  // namespace kettlecorn
