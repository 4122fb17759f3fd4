#include "mine/probe.hpp"

#include "mine/task_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "mine/observation.hpp"
#include "util/accident.hpp"
#include "util/clock.hpp"
#include "worker/call.hpp"

namespace kettlecorn::mine {

// Each call fills the parts that bear on it. Trial and Cost say what the fields mean.
struct ProbeReport {
  struct Error {
    std::string type, message, name;
    std::vector<int> lines;
    ErrorCauses causes;
    FailingLine line;
    KC_FIELDS(type, message, name, lines, causes, line)
  };
  struct Work {
    std::int64_t steps = 0, places = 0;
    std::vector<Use> uses;
    double work = 0, flops = 0, elements = 0, operations = 0;
    std::string operation;
    std::vector<Operand> operands;
    bool is_width_fixed = false;
    KC_FIELDS(steps, places, uses, work, flops, elements, operations, operation, operands, is_width_fixed)
  };
  struct Model {
    std::vector<Layer> layers;
    double weights = 0;
    KC_FIELDS(layers, weights)
  };

  std::optional<Error> error;
  std::optional<Work> work;
  std::optional<Model> model;
  std::optional<int> slice_number;
  std::vector<Observation> observations;
  KC_FIELDS(error, work, model, slice_number, observations)
};

namespace {

using Stage = Trial::Stage;

constexpr int kMaxCrashes = 2;
// A trial is stopped beyond this much work, in floating-point operations; an element written counts as 100.
constexpr double kWorkLimit = 2.5e9;
constexpr double kHighLimit = 2e10;
constexpr double kWorkOfSmallTrial = 3e8;
constexpr double kMostEffortOfTrial = 20;  // so that one wild guess does not end a search
constexpr double kWorkOfCall = 5e5;        // what Python spends on any call of torch

KC_CALL(kLoad, "probe.load", ProbeReport(std::string source));
KC_CALL(kBuild, "probe.build",
        ProbeReport(int slice_number, std::string settings, std::string expression, double limit));
KC_CALL(kCall, "probe.call", ProbeReport(std::string expression, double limit));
KC_CALL(kTrace, "probe.trace",
        ProbeReport(int slice_number, std::string settings, std::string model, std::string inputs, std::string wanted,
                    double limit));
KC_CALL(kCheck, "probe.check", ProbeReport(std::string source, std::string entry_point));

void read_report(const ProbeReport& report, Trial& trial) {
  if (const auto& error = report.error) {
    trial.type = error->type;
    trial.message = error->message;
    trial.name = error->name;
    trial.accident = error->causes.is_accident();
    trial.lines = error->lines;
    trial.line = error->line;
  }
  if (const auto& work = report.work) {
    trial.steps = work->steps;
    trial.places = work->places;
    trial.uses = work->uses;
    trial.operation = work->operation;
    trial.operands = work->operands;
    trial.is_width_fixed = work->is_width_fixed;
    trial.cost = {work->flops, trial.cost.weights, work->elements, work->operations};
  }
  if (report.model) {
    trial.cost.weights = report.model->weights;
    trial.layers = report.model->layers;
  }
}

double work_of(const ProbeReport::Work& work) { return work.work + (kWorkOfCall * static_cast<double>(work.steps)); }

DropReason reason_for(const Failure& failure) {
  if (failure.kind == Failure::Kind::Timeout) return DropReason::Timeout;
  return failure.kind == Failure::Kind::Memory ? DropReason::OutOfMemory : DropReason::Crash;
}

}  // namespace

template <class Request>
ProbeReport Probe::call(const WorkerCall<Request, ProbeReport>& function, const std::type_identity_t<Request>& request,
                        Trial& trial) {
  if (!worker_) worker_.emplace(workers_.pool.spawn());
  const Stopwatch watch;
  const CallResult reply = worker_->call(function, request, std::max(seconds_left(), 0.001));
  charge(watch.seconds());
  if (!reply.failure) {
    read_report(reply.value(), trial);
    if (reply.value().work) effort_ += std::min(work_of(*reply.value().work) / kWorkOfSmallTrial, kMostEffortOfTrial);
    return reply.value();
  }
  trial.end = reason_for(*reply.failure);
  trial.accident = reply.failure->accident;
  trial.type = "WorkerEnded";
  trial.message = trial.end == DropReason::Timeout ? fmt::format("no result within {:g} seconds", timeout_seconds_)
                                                   : reply.failure->describe();
  if (trial.end == DropReason::Timeout || ++crashes_ >= kMaxCrashes) ended_ = trial;
  worker_.reset();
  loaded_.clear();
  built_ = {};
  return {};
}

Probe::Loaded Probe::load(const Plan& plan) {
  SliceRequest request = slice_request_for(plan);
  std::pair<std::vector<const Node*>, NameSet> key = {{}, request.modules};
  key.second.insert(request.registry_keys.begin(), request.registry_keys.end());
  for (const Definition& root : request.roots) key.first.push_back(root.node);
  if (const auto found = loaded_.find(key); found != loaded_.end()) return found->second;
  request.forwards = forwards_;
  Loaded loaded;
  do {
    request.absent = absences();
    loaded = {{.slice = std::make_shared<const SliceText>(write_slice(repository_, request))}};
    effort_ += static_cast<double>(loaded.trial.slice->source.size()) / 20'000;
    workers_.preloader.note(loaded.trial.slice->source);
    loaded.number = call(kLoad, {loaded.trial.slice->source}, loaded.trial).slice_number.value_or(-1);
  } while (absent_.note_load(loaded.trial));
  return loaded_[key] = loaded;
}

Trial Probe::run(const Plan& plan, bool high_limit) {
  if (ended_) return *ended_;
  Trial trial = run_once(plan, high_limit);
  while (absent_.note(trial, plan)) {
    loaded_.clear();
    trial = run_once(plan, high_limit);
  }
  absent_.blame(trial);
  return trial;
}

Trial Probe::run_once(const Plan& plan, bool high_limit) {
  if (ended_) return *ended_;
  effort_ += 1;
  const Loaded loaded = load(plan);
  if (loaded.number < 0) return loaded.trial;
  const DefinitionNames& names = loaded.trial.slice->names;
  const std::tuple wanted(loaded.number, globals_text(plan, *loaded.trial.slice), python_text(plan.model, names));
  if (wanted != built_ || (high_limit && build_.type == "TooLarge")) {
    built_ = wanted;
    build_ = {.stage = Stage::Build, .slice = loaded.trial.slice};
    if (high_limit) large_.insert(std::get<2>(wanted));
    const double limit = large_.contains(std::get<2>(wanted)) ? kHighLimit : kWorkLimit;
    call(kBuild, std::tuple_cat(wanted, std::tuple(limit)), build_);
    if (build_.type.empty()) build_.stage = Stage::Built;
  }
  if (build_.stage != Stage::Built || !plan.inputs) return build_;
  Trial trial = build_;
  trial.stage = Stage::Call;
  call(kCall, {python_text(list(*plan.inputs), names), high_limit ? kHighLimit : kWorkLimit}, trial);
  if (trial.type.empty()) trial.stage = Stage::Done;
  if (trial.type == "BadOutput" || trial.type == "IdleForward") trial.stage = Stage::Output;
  return trial;
}

Trial Probe::check(const Plan& plan, const Trial& passed) {
  if (ended_) return *ended_;
  Trial trial = passed;
  call(kCheck, {task_text(plan, *passed.slice).source, plan.model.definition.node->text()}, trial);
  if (!trial.type.empty()) trial.stage = trial.type == "BadOutput" ? Stage::Output : Stage::Call;
  return trial;
}

std::vector<Example> Probe::trace(const Plan& plan, const Absences& absent, const Definition& inner) {
  if (ended_) return {};
  absent_ = AbsenceFinder(absent);
  loaded_.clear();
  Loaded loaded = load(plan);
  const SliceText& source = *loaded.trial.slice;
  if (loaded.number < 0 || !source.names.contains(inner.node)) return {};
  const std::tuple request(loaded.number, globals_text(plan, source), python_text(plan.model, source.names),
                           python_text(list(plan.inputs.value_or(Values())), source.names), source.names.at(inner.node),
                           kWorkLimit);
  const ProbeReport report = call(kTrace, request, loaded.trial);
  built_ = {};
  std::vector<Example> examples = read_observations(report.observations, repository_, source);
  for (Example& example : examples) {
    if (const Value* globals = plan.model.find(kGlobalsKey)) example.model.set(std::string(kGlobalsKey), *globals);
  }
  return examples;
}

}  // namespace kettlecorn::mine
