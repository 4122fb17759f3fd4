#include "trajectories/trajectories.hpp"

#include <fmt/format.h>

#include "dataset/row_origin.hpp"
#include "dataset/split_log.hpp"
#include "run/shard_log.hpp"
#include "spec/split.hpp"
#include "trajectories/ladder.hpp"
#include "trajectories/repair.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/status_line.hpp"

namespace kettlecorn::trajectories {
namespace {

class Teacher {
 public:
  Teacher(const Options& options, Run& run, Parser& parser) : options_(options), run_(run), parser_(parser) {}

  JobResult teach(const Json& row, const RowOrigin& origin) {
    const std::string settings =
        fmt::format("{} {} {}", kKinds.of(options_.kind), options_.samples, origin.task.problem);
    return run_.jobs().run({"trajectories", run_.judge().key(), settings, origin.task.name, dump_json(row)}, [&] {
      RowResult result;
      try {
        result = result_of(row, origin);
      } catch (const InternalError& error) {
        result = {.dropped = kInternalError, .message = error.what()};
      }
      result.task_id = origin.task.name;
      result.problem = origin.task.problem;
      const Keep keep = result.dropped.empty()             ? Keep::Always
                        : result.dropped == kInternalError ? Keep::Never
                                                           : Keep::WhileUnchanged;
      return JobResult{dump_json(json_of(result)), keep};
    });
  }

 private:
  llm::Trajectory blank_for(const Json& row, const RowOrigin& origin, const Task& shown) const {
    JudgeOptions judge = run_.judge().options();
    judge.precision = kPrecisions.find(text_at(row, "precision")).value_or(judge.precision);
    const Task in_set = levelled_id(row).empty() ? origin.task : keeping_split_id(origin.task, origin.split_id);
    return {.name = {0, origin.task.problem},
            .task = keeping_split_id(shown, origin.split_id),
            .task_hash = hash_hex({in_set.source()}),
            .model = kAuthor,
            .rules = judge.rules,
            .prompt = llm::task_prompt(shown, kTriton, judge),
            .conditions = llm::Conditions{judge.precision, judge.mode, judge.backward},
            .kind = std::string(kKinds.of(options_.kind)),
            .origin = origin.fields,
            .licences = origin.licences};
  }

  RowResult result_of(const Json& row, const RowOrigin& origin) {
    if (text_at(row, "generator") != "writer") return {.dropped = "not_written"};
    const std::optional<StandardForm> form = StandardForm::of(origin.task, parser_);
    if (!form || !form->answer(text_at(row, "triton_code"), parser_)) return {.dropped = "malformed"};
    Lesson lesson(run_, parser_, *form, blank_for(row, origin, form->task()));
    if (options_.kind == Kind::Repair) {
      teach_repair(lesson, text_at(row, "triton_code"), options_.samples);
    } else {
      std::call_once(started_, [&] { writer_.emplace(options_.run.workers, parser_); });
      teach_optimising(lesson, writer_.value(), origin.task, options_.run.judge.timeout_seconds);
    }
    return std::move(lesson.result);
  }

  const Options& options_;
  Run& run_;
  Parser& parser_;
  std::once_flag started_;
  std::optional<Writer> writer_;
};

RowOrigin origin_of(const PairRow& row, const PairRows& rows, const fs::path& dataset) {
  try {
    return RowOrigin::of(row.values, rows.ids(), row.position);
  } catch (const Json::exception&) {
    throw UserError(fmt::format("{}: row {} has a value of the wrong type", dataset.string(), row.position));
  }
}

// Each shard takes its share of all the dataset's rows.
void log_split(const Options& options, Parser& parser, Store& store) {
  PairRows rows({.dataset = options.rows.dataset, .shard = options.rows.shard}, options.run.workers,
                {"id", "synthetic", "repo_name", "source_path"});
  const int64_t shards = options.rows.shard.value_or(Shard()).count;
  std::vector<SplitRow> all(rows.count());
  StatusLine status("rows to split", "parsed");
  status.expect(rows.count());
  rows.for_each(options.run.threads, [&](const PairRow& row) {
    const RowOrigin origin = origin_of(row, rows, options.rows.dataset);
    const auto parsed = parser.parse(origin.task.source());
    const auto* tree = std::get_if<syntax::Tree>(&parsed);
    all.at(row.job / shards) = {origin.task.problem, origin.split_id,
                                tree == nullptr ? std::nullopt : sketch_text(*tree)};
    status.advance(tree != nullptr, false);
  });
  add_to_split_log(store, all, shards == 1);
}

}  // namespace

Report make_trajectories(const Options& options) {
  std::vector<std::string> columns = RowOrigin::kColumns;
  columns.emplace_back("generator");
  PairRows rows(options.rows, options.run.workers, columns);
  RunOptions chosen = rows.with_own_settings(options.run);
  // A ladder is for large tasks, and each of its steps is checked as `build --size large` checks a pair.
  chosen.judge.shrinks_further = options.kind == Kind::Optimise;
  Run run(chosen);
  Json settings = run.describe();
  settings.update(
      {{"kind", kKinds.of(options.kind)}, {"samples", options.samples}, {"no_timing", !run.judge().options().timing}});

  check_shard_folder(run.store(), RunKind::Trajectories, options.rows.shard);
  Parser parser(chosen.workers);
  Output output(run.store(), settings);
  ShardLog part(run.store(), RunKind::Trajectories, options.rows.shard);
  {
    Teacher teacher(options, run, parser);
    StatusLine status("rows", "with a trajectory");
    status.expect(rows.count());
    rows.for_each(chosen.threads, [&](const PairRow& row) {
      const RowOrigin origin = origin_of(row, rows, options.rows.dataset);
      const JobResult job = teacher.teach(row.values, origin);
      const auto result = json_as<RowResult>(Json::parse(job.value));
      output.add(row.job, job.key, result);
      status.advance(!result.trajectories.empty(), job.reused);
    });
  }
  log_split(options, parser, run.store());
  Report report = output.finish();
  part.finish(rows.digest(), options.run.judge, settings);
  return report;
}

}  // namespace kettlecorn::trajectories
