#include "build/stages.hpp"

#include <fmt/core.h>

#include "dataset/files.hpp"
#include "judge/warm_candidate.hpp"
#include "spec/task_file.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"

namespace kettlecorn {
namespace {

using inductor::Generality;
using inductor::LeastBatch;

JobResult to_result(const Drop& drop) {
  return {dump_json({{"dropped", kDropReasons.of(drop.reason)}, {"message", drop.message}}),
          drop.reason == DropReason::InternalError ? Keep::Never : Keep::WhileUnchanged};
}

JobResult to_result(const Mined& mined) {
  const auto& [task, effort] = mined;
  return {dump_json({{"entry_point", task.entry_point()}, {"python_code", task.source()}, {"effort", effort}})};
}

JobResult to_result(const Compiled& pair) {
  return {dump_json({{"triton_code", pair.triton_code},
                     {"original_triton_code", pair.original_triton_code},
                     {"ops", pair.ops},
                     {"generality", pair.generality},
                     {"variable_batch", pair.variable_batch},
                     {"precision", kPrecisions.of(pair.precision)},
                     {"mode", kModes.of(pair.mode)},
                     {"second_task", pair.second_task},
                     {"single_task", pair.single_task}})};
}

// A fault of ours in one class's stage costs that class alone.
template <class Stage>
JobResult attempt(const Stage& stage) {
  try {
    return std::visit([](const auto& value) { return to_result(value); }, stage());
  } catch (const UserError&) {
    throw;
  } catch (const std::exception& error) {
    return to_result(Drop{DropReason::InternalError, error.what()});
  }
}

// The job's value, unless it is a drop, which goes into the record.
std::optional<Json> unless_dropped(const JobResult& result, ClassRecord& record, bool& reused) {
  reused = reused && result.reused;
  Json value = Json::parse(result.value);
  if (!value.contains("dropped")) return value;
  const auto reason = kDropReasons.find(value.at("dropped").get<std::string>());
  record.drop = Drop{reason.value_or(DropReason::InternalError), value.at("message")};
  return std::nullopt;
}

// Empty if the pair refuses a batch of 1.
std::string single_task(const Json& pair) { return pair.value("single_task", ""); }

// Each status but `correct` has a drop reason of its name.
Drop drop_for(Status status, const std::string& reason, const std::string& message) {
  return {kDropReasons.find(kStatuses.of(status)).value_or(DropReason::InternalError), reason + ": " + message};
}

Outcome<Mined> read_task(const fs::path& file) {
  try {
    std::string source = read_python_file(file);
    if (!looks_like_task(source)) return Drop{DropReason::BadTask, "a task needs a module class and get_inputs()"};
    std::string entry_point = guess_entry_point(source, file.stem().string());
    return Mined{{{file.stem()}, std::move(source), std::move(entry_point)}};
  } catch (const UserError& error) {
    return Drop{DropReason::BadTask, error.what()};
  }
}

}  // namespace

Stages::Stages(Run& run, const RunOptions& options, Parser& parser, bool tune)
    : run_(&run), options_(options), parser_(&parser), tunes_(tune) {
  if (tune && run.judge().options().device != Device::Cuda) {
    throw UserError(options.judge.device == Device::Cpu
                        ? "--tune measures on a GPU, so it cannot go with --device cpu"
                        : "--tune measures on a GPU, and no NVIDIA GPU was found (see `kettlecorn doctor`)");
  }
}

void Stages::warm_up() {
  std::call_once(warm_, [this] {
    compiler_.emplace(options_.workers, *parser_, options_.judge.precision, options_.judge.mode);
    run_->judge().start();
  });
}

Begun Stages::begin(FoundClass work) {
  Begun begun = {.record = std::move(work.record), .ready_made = std::holds_alternative<fs::path>(work.input)};
  ClassRecord& record = begun.record;
  JobResult result;
  if (const auto* drop = std::get_if<Drop>(&work.input)) {
    result = to_result(*drop);
    result.reused = true;
  } else if (const auto* slice = std::get_if<Slice>(&work.input)) {
    result = run_->jobs().run({"mine", fingerprint(*slice)}, [&] {
      warm_up();
      std::call_once(mining_, [this] { miner_.emplace(options_.workers, *parser_); });
      return attempt([&] { return miner_->make_task(*slice, options_.judge.timeout_seconds); });
    });
  } else {
    JobResult read = attempt([&] { return read_task(std::get<fs::path>(work.input)); });
    result = run_->jobs().run({"read", read.value}, [&] { return read; });
  }
  const auto value = unless_dropped(result, record, begun.reused);
  if (!value) return begun;
  const Task& task = begun.task.emplace(Task{{record.name}, value->at("python_code"), value->at("entry_point")});
  begun.effort = value->value("effort", 0.0);
  record.task_key = result.key;
  record.id = hash_hex({task.entry_point(), task.source()});
  return begun;
}

Stages::Next Stages::verify(const Task& task, const Json& pair, bool timed, ClassRecord& record, bool& reused) {
  const Candidate candidate = {task.entry_point() + "New", pair.at("triton_code")};
  WarmCandidate warm;
  const auto passed = [&](StoredVerdict stored) -> std::optional<Verdict> {
    auto& [verdict, known] = stored;
    reused = reused && known;
    if (verdict.status == Status::Correct) return std::move(verdict);
    record.drop = drop_for(verdict.status, verdict.reason, verdict.message);
    return std::nullopt;
  };
  const auto passes_as = [&](const std::string& resized) {
    return passed(run_->judge().judge_at_new_shape(task.with_source(resized), candidate, warm));
  };
  const auto verdict = passed(run_->judge().judge(task, candidate, {.timed = timed, .warm = &warm}));
  if (!verdict) return record.drop->reason == DropReason::BadTask ? Next::Nothing : Next::LessGeneral;
  const std::string single = single_task(pair);
  if (!single.empty() && !passes_as(single)) return Next::LargerBatch;
  if (pair.at("generality").get<Generality>() != Generality::Fixed) {
    if (!passes_as(pair.at("second_task"))) return Next::LessGeneral;
    record.dynamic = pair.at("variable_batch");
  }
  record.verified_on = verdict->device;
  record.pure = verdict->pure.value_or(false);
  record.max_error = verdict->max_error;
  record.speedup = verdict->speedup;
  return Next::LessGeneral;
}

Generality Stages::make_pair(const Task& task, Generality most, LeastBatch least, ClassRecord& record, bool& reused) {
  const std::string form = fmt::format("{} {} {} {}", static_cast<int>(most), static_cast<int>(least),
                                       kPrecisions.of(options_.judge.precision), kModes.of(options_.judge.mode));
  const JobResult result = run_->jobs().run({"compile", record.id, form}, [&] {
    warm_up();
    return attempt([&] { return compiler_->compile(task, options_.judge.timeout_seconds, most, least); });
  });
  const auto pair = unless_dropped(result, record, reused);
  if (!pair) return Generality::Fixed;
  record.pair_key = result.key;
  const auto generality = pair->at("generality").get<Generality>();
  const Next next = verify(task, *pair, false, record, reused);
  if (next != Next::LargerBatch) return next == Next::LessGeneral ? generality : Generality::Fixed;
  record.drop.reset();
  return make_pair(task, generality, LeastBatch::Two, record, reused);
}

void Stages::make_best_pair(const Task& task, ClassRecord& record, bool& reused) {
  const ClassRecord blank = record;
  Generality tried = make_pair(task, Generality::AnySize, LeastBatch::One, record, reused);
  // A variable size can leave an operator to PyTorch, and a pure pair is worth more than a general one.
  while (tried != Generality::Fixed && !record.pure) {
    ClassRecord next = blank;
    tried = make_pair(task, inductor::less_general(tried), LeastBatch::One, next, reused);
    if (record.drop || next.pure) record = std::move(next);
  }
  if (!record.drop && !record.pure && options_.judge.rules == Rules::Strict) {
    record.drop = Drop{DropReason::NotPure, "the pair is right, but leaves some of the work to PyTorch"};
  }
}

void Stages::tune(const Task& task, ClassRecord& record, bool& reused) {
  const Json untuned = stored_result(run_->store(), record.pair_key);
  const JobResult result = run_->jobs().run({"tune", record.pair_key, run_->judge().key()}, [&] {
    warm_up();
    const auto measure = [&](const auto& variants) { return run_->judge().live().time_kernels(task, variants); };
    const auto generality = untuned.at("generality").get<Generality>();
    const LeastBatch least = single_task(untuned).empty() ? LeastBatch::Two : LeastBatch::One;
    return attempt(
        [&] { return compiler_->compile(task, options_.judge.timeout_seconds, generality, least, measure); });
  });
  ClassRecord tuned = record;
  tuned.pair_key = result.key;
  const auto pair = unless_dropped(result, tuned, reused);
  if (pair && pair->at("generality") == untuned.at("generality")) {
    verify(task, *pair, true, tuned, reused);
    if (!tuned.drop && tuned.pure == record.pure) {
      record = std::move(tuned);
      return;
    }
  }
  if (tuned.drop && tuned.drop->reason == DropReason::InternalError) {
    record.drop = tuned.drop;
  } else {
    verify(task, untuned, true, record, reused);
  }
  if (!record.drop) return;
  record.verified_on.clear();
  record.pure = record.dynamic = false;
}

void Stages::finish(Begun& begun) {
  if (!begun.task) return;
  const Task& task = *begun.task;
  ClassRecord& record = begun.record;
  ClassRecord blank = record;
  blank.task_key.clear();
  blank.id.clear();
  make_best_pair(task, record, begun.reused);
  if (tunes_ && !record.drop) tune(task, record, begun.reused);
  // Mining has shown that a task runs. For a ready-made one the judge does, and it is asked last: a reference that was
  // studied before compiling would be gone by the time that it is needed.
  if (record.drop && begun.ready_made) {
    if (const TaskReport report = run_->judge().examine(task); report.status != Status::Correct) {
      record = blank;
      record.drop = drop_for(report.status, report.reason, report.message);
    }
  }
}

}  // namespace kettlecorn
