#include "generate/generate.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

#include "generate/conversation.hpp"
#include "judge/defined_workloads.hpp"
#include "llm/endpoint.hpp"
#include "llm/sample_folder.hpp"
#include "llm/template.hpp"
#include "llm/wire.hpp"
#include "spec/split.hpp"
#include "spec/standard_form.hpp"
#include "util/console.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/parallel.hpp"
#include "util/status_line.hpp"
#include "util/table.hpp"
#include "util/text.hpp"
#include "util/typed_json.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

// The chosen tasks, and what the model is shown of each.
class Prompts {
 public:
  explicit Prompts(const GenerateOptions& options)
      : options_(&options), parser_(options.run.workers), tasks_(load_task_set(options.tasks, options.run.workers)) {
    std::erase_if(tasks_, [&](const Task& task) { return !options.selection.has(task); });
    if (tasks_.empty()) throw UserError("no task is in the chosen levels, problems and split");
    if (const size_t left = std::erase_if(tasks_, std::not_fn(has_data)); left > 0) {
      const std::string message =
          format_count(static_cast<int64_t>(left), "task") + " with no workload whose data is there";
      if (tasks_.empty()) throw UserError("there is nothing to ask for: " + message);
      fmt::print(stderr, "kettlecorn: left out {}\n", message);
    }
    if (!options.prompt_template.empty()) template_.emplace(options.prompt_template, parser_);
  }

  const std::vector<Task>& tasks() const { return tasks_; }
  std::string template_hash() const { return template_ ? hash_hex({template_->fill("{task}")}) : ""; }

  llm::ClientOptions client_options() const {
    llm::ClientOptions client = options_->client;
    if (client.api == llm::Api::Auto && template_ && template_->is_raw()) client.api = llm::Api::Completions;
    return client;
  }

  llm::Trajectory start(const Task& task, int64_t sample) {
    const auto form = StandardForm::of(task, parser_);
    const JudgeOptions& judge = options_->run.judge;
    const Task& shown = form ? form->task() : task;
    std::string prompt =
        template_ ? template_->fill(shown.source()) : llm::task_prompt(shown, *options_->language, judge);
    return {.name = {task.level, task.problem, sample},
            .task = keeping_split_id(shown, split_id(task)),
            .task_hash = hash_hex({task.source()}),
            .model = options_->client.model,
            .language = options_->language,
            .rules = judge.rules,
            .system = options_->client.system,
            .prompt = std::move(prompt),
            .conditions = llm::Conditions{judge.precision, judge.mode, judge.backward}};
  }

 private:
  const GenerateOptions* options_;
  Parser parser_;
  std::vector<Task> tasks_;
  std::optional<llm::Template> template_;
};

// What all samples in one folder must share for its scores to mean something, by flag.
Json shared_settings(const GenerateOptions& options, const llm::ClientOptions& client, const Prompts& prompts) {
  const JudgeOptions& judge = options.run.judge;
  Json settings = llm::sampling_to_json(client);
  settings.update({{"language", options.language->name},
                   {"rules", kRules.of(judge.rules)},
                   {"precision", kPrecisions.of(judge.precision)},
                   {"allow_lower_precision", judge.allow_lower_precision},
                   {"mode", kModes.of(judge.mode)},
                   {"backward", judge.backward},
                   {"ranks", judge.ranks},
                   {"shape", judge.shape},
                   {"template", prompts.template_hash()},
                   {"seed", json_of(options.run.seed)}});
  return settings;
}

// A flag that applies to none of these tasks is refused, so the folder's earlier value is kept.
std::vector<std::string> unused_settings(const std::vector<Task>& tasks) {
  if (std::ranges::all_of(tasks, &Task::is_multi_rank)) return {"mode", "backward"};
  if (std::ranges::none_of(tasks, &Task::is_multi_rank)) return {"ranks", "shape"};
  return {};
}

class Tally {
 public:
  void add(const llm::Trajectory& trajectory, StatusLine& status) {
    const llm::Turn& last = trajectory.turns.back();
    const llm::Turn& turn = last.completion.finish == llm::Finish::Failed ? last : trajectory.chosen();
    const std::scoped_lock lock(mutex_);
    if (++outcomes_[std::string(turn.outcome())] == 1 && turn.code.empty()) {
      status.note(fmt::format("{}, sample {}: {}", trajectory.task.name, trajectory.name.sample, turn.shortfall()));
    }
    if (const llm::Completion& first = trajectory.turns.front().completion; !first.text.empty()) {
      ++replies_;
      prompts_.insert(hash64(trajectory.prompt));
      distinct_replies_.insert(hash64(first.reasoning + first.text, hash64(trajectory.prompt)));
    }
    if (turn.verdict) ++statuses_[std::string(kStatuses.of(turn.verdict->status))];
    status.advance(!turn.code.empty(), last.completion.reused);
  }

  int64_t count(const std::string& name) const {
    const auto& counts = outcomes_.contains(name) ? outcomes_ : statuses_;
    return counts.contains(name) ? counts.at(name) : 0;
  }

  void report(Json& json, std::string& text) const {
    json["outcomes"] = outcomes_;
    json["statuses"] = statuses_;
    Table table = {{"samples", dump_json(json.at("samples"))}};
    for (const auto& [outcome, count] : outcomes_) {
      table.push_back({"  " + outcome, std::to_string(count)});
      if (outcome != "answered") continue;
      for (const auto& [status, judged] : statuses_) table.push_back({"    " + status, std::to_string(judged)});
    }
    text += format_table(table);
    if (count("cut_off") > 0) text += "With a larger --max-tokens, the same command asks again for what was cut off.\n";
    if (replies_ > prompts_.size() && distinct_replies_.size() == prompts_.size()) {
      text += "Every task's samples are the same: the server may not be sampling, and pass@k would be pass@1.\n";
    }
  }

 private:
  std::mutex mutex_;
  std::map<std::string, int64_t> outcomes_;
  std::map<std::string, int64_t> statuses_;
  size_t replies_ = 0;
  std::set<uint64_t> prompts_;
  std::set<uint64_t> distinct_replies_;
};

void check_complete(const Tally& tally, int64_t samples) {
  if (tally.count("failed") > 0) {
    throw UserError(fmt::format("the server failed on {}; the same command tries again",
                                format_count(tally.count("failed"), "sample")));
  }
  if (tally.count("too_long") == samples) {
    throw UserError("no prompt fits the model's context: lower --max-tokens, or give the server a longer one");
  }
  if (const int64_t errors = tally.count("internal_error"); errors > 0) {
    throw InternalError(fmt::format("an internal error left {} unjudged; the same command tries again",
                                    format_count(errors, "answer")));
  }
}

}  // namespace

GenerateReport generate(const GenerateOptions& options) {
  Prompts prompts(options);
  const llm::ClientOptions client_options = llm::resolve(prompts.client_options());
  // One turn needs no judge, and so no torch.
  std::optional<Run> run;
  std::optional<Store> plain_store;
  Store& store = options.turns > 1 ? run.emplace(options.run).store() : plain_store.emplace(options.run.folder);
  const Json settings = shared_settings(options, client_options, prompts);
  llm::SampleFolder folder(store, settings, unused_settings(prompts.tasks()));
  for (const Task& task : prompts.tasks()) {
    for (int sample = 0; sample < options.samples; ++sample)
      folder.check({task.level, task.problem, sample}, task, options.turns);
  }

  std::optional<StatusLine> status(std::in_place, "samples", "with code");
  llm::Client client(client_options, store, [&](std::string_view message) { status->note(message); });
  Conversations conversations(options, client, run ? &run->judge() : nullptr);
  const int64_t samples = std::ssize(prompts.tasks()) * options.samples;
  status->expect(samples);
  Tally tally;
  const auto take_sample = [&](size_t i) {
    const Task& task = prompts.tasks()[i / options.samples];
    llm::Trajectory trajectory = prompts.start(task, static_cast<int64_t>(i % options.samples));
    trajectory.api = client_options.api;
    folder.keep_prompt(trajectory);
    conversations.converse(task, trajectory);
    // The server's failure is no part of the model's score, so it leaves no sample.
    if (trajectory.turns.back().completion.finish != llm::Finish::Failed) folder.write(trajectory);
    tally.add(trajectory, *status);
  };
  GenerateReport report;
  try {
    parallel_for(samples, client_options.concurrency + (run ? options.run.threads : 0), take_sample);
    check_complete(tally, samples);
  } catch (const std::runtime_error&) {
    if (client.totals().replies + client.totals().reused == 0) throw;
    report.stop = std::current_exception();
  }
  status.reset();

  Json summary = {{"format", 1}, {"settings", settings}, {"tasks", prompts.tasks().size()}, {"samples", samples}};
  summary["settings"].update({{"max_tokens", client_options.max_tokens}, {"turns", options.turns}});
  tally.report(summary, report.text);
  summary["requests"] = llm::totals_to_json(client.totals());
  report.json = dump_json(summary, 2) + '\n';
  store.write_beside_others("generate_summary.json", report.json);
  report.text += fmt::format("{}\nwrote to {}\n", client.totals().describe(), options.run.folder.string());
  return report;
}

void print_prompts(const GenerateOptions& options, bool json) {
  Prompts prompts(options);
  llm::ClientOptions client = prompts.client_options();
  client.api = llm::api_of(client);
  const llm::RefusedFields dropped =
      client.drop_start_token ? llm::RefusedFields{"add_special_tokens"} : llm::RefusedFields();
  for (const Task& task : prompts.tasks()) {
    std::string prompt = prompts.start(task, 0).prompt;
    Json line = {{"task_id", task.name}, {"level", task.level}, {"problem_id", task.problem}};
    if (client.api == llm::Api::Completions) {
      llm::ClientOptions plain = client;
      plain.extra_body.clear();
      prompt = llm::request_body(plain, {.messages = {{llm::Role::User, prompt}}}, dropped).at("prompt");
    } else if (!client.system.empty()) {
      line["system"] = client.system;
    }
    line["prompt"] = prompt;
    if (!json && prompts.tasks().size() > 1) prompt = fmt::format("==> {} <==\n{}\n", one_line(task.name), prompt);
    json ? fmt::print("{}\n", dump_json(line)) : print_verbatim(prompt);
  }
}

}  // namespace kettlecorn
