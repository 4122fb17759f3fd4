#include "judge/session.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "judge/error_pattern.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

// Fresh inputs may give larger outputs than the trials did, where shapes depend on values.
constexpr double kMailboxSlack = 1 << 20;
// A reference with no more work than this is worth several more calls, to explain a wrong answer.
constexpr double kQuickWorkOnCpu = 4e9;
constexpr double kQuickWorkOnGpu = 2e12;

std::string quoted_list(const std::vector<std::string>& names) {
  constexpr size_t kShown = 4;
  std::vector<std::string> shown;
  for (size_t i = 0; i < std::min(names.size(), kShown); ++i) shown.push_back("`" + shorten(names[i], 100) + "`");
  return join(shown, ", ") + (names.size() > kShown ? fmt::format(" and {} more", names.size() - kShown) : "");
}

}  // namespace

Objection check_patches(const std::vector<std::string>& replaced) {
  if (replaced.empty()) return std::nullopt;
  return Finding{Reason::Tampering, "it replaces " + quoted_list(replaced)};
}

CallReport CallReport::from_json(const Json& json) {
  using Strings = std::vector<std::string>;
  CallReport report{.nodes = nodes_from_json(json.at("nodes")),
                    .threads = json.at("threads"),
                    .replaced = json.value("replaced", Strings()),
                    .changed_inputs = json.value("changed_inputs", std::vector<int>()),
                    .milliseconds = json.value("milliseconds", 0.0),
                    .unknown_kernels = json.value("unknown_kernels", Strings()),
                    .missing_kernels = json.value("missing_kernels", Strings())};
  for (const Json& breach : json.value("breaches", Json::array())) {
    report.breaches.push_back(fmt::format("{} bytes {} {}", breach.at("bytes").get<int64_t>(),
                                          breach.at("side").get<std::string>(),
                                          breach.at("tensor").get<std::string>()));
  }
  if (json.contains("trace")) report.trace = Trace::from_json(json["trace"]);
  return report;
}

Session::Session(Reference& reference, Extensions& extensions, const Candidate& candidate, const JudgeOptions& options,
                 WarmCandidate* warm)
    : reference_(reference),
      study_(reference.study()),
      candidate_(candidate),
      options_(options),
      contestant_(reference.site(), extensions, reference.setup(), options,
                  {.source = candidate.source(),
                   .shrunk = !study_.shrunk.empty(),
                   .has_products = study_.cost.has_products,
                   .emulated = !reference.site().gpu(),
                   .least_gpu_seconds = least_gpu_seconds(study_.cost.work, study_.cost.footprint())},
                  warm) {}

Session::~Session() {
  if (mailbox_ < 0) return;
  try {
    const SharedTurn turn(reference_.site().turn);
    reference_.call("close_mailbox", {{"mailbox", mailbox_}});
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): its next user finds the reference gone
  }
}

Objection Session::load(SharedTurn& turn) {
  if (contestant_.is_resumed()) {
    turn.lock();
    return contestant_.call("take_task", {{"setup", reference_.setup()}}, {}, &turn);
  }
  std::vector<std::string> names = {study_.entry_point + "New", "ModelNew"};
  if (options_.rules == Rules::None) names.push_back(study_.entry_point);
  bool found = false;
  std::vector<std::string> replaced;
  const auto read = [&](const Json& json) {
    found = json.at("found");
    replaced = json.at("replaced");
  };
  const Json arguments = {{"source", candidate_.source()}, {"modules", candidate_.modules()}, {"class_names", names}};
  if (auto objection = contestant_.call("load", arguments, read, &turn)) return objection;
  if (!found) return Finding{Reason::MissingClass, "the file defines no class `" + names.front() + "`"};
  return check_patches(replaced);
}

Objection Session::start() {
  SharedTurn turn(reference_.site().turn, std::defer_lock);  // taken if the candidate starts CUDA this early
  if (auto objection = load(turn)) return objection;
  std::vector<Weight> weights;
  const auto read = [&](const Json& json) { weights = weights_from_json(json.at("weights")); };
  if (auto objection = contestant_.call("build", {}, read, &turn)) return objection;
  turn = {};
  reservation_.emplace(reference_.site(), study_.cost.footprint());
  if (auto objection = contestant_.connect_to_gpu()) return objection;
  return bind(weights);
}

Objection Session::bind(const std::vector<Weight>& weights) {
  binding_ = bind_weights(study_.weights, weights);
  std::vector<std::string> sources;
  std::vector<std::string> targets;
  std::vector<std::string> stateful;
  for (const auto& [weight, target, changes] : binding_.pairs) {
    sources.push_back(weight.name);
    targets.push_back(target);
    if (weight.stateful) stateful.push_back(target);
  }
  const auto size = static_cast<int64_t>(
      std::max({study_.weight_bytes, study_.plan.input_bytes, study_.plan.output_bytes}) + kMailboxSlack);

  SharedTurn turn(reference_.site().turn);
  const int mailbox = reference_.next_mailbox();
  const Reply opened = reference_.call("open_mailbox", {{"mailbox", mailbox}, {"size", size}});
  opened.value();
  mailbox_ = mailbox;
  const Json layout = reference_.call("send_weights", {{"mailbox", mailbox_}, {"names", sources}}).value();
  return contestant_.call("bind", {{"size", size}, {"names", targets}, {"layout", layout}, {"stateful", stateful}}, {},
                          &turn, {opened.descriptors.at(0).get()});
}

Json Session::send_inputs(const Trial& trial) {
  return reference_.call("send_inputs", {{"mailbox", mailbox_}, {"trial", trial.to_json()}}).value();
}

Objection Session::call_on(const Trial& trial, bool first, CallReport& report, SharedTurn* turn) {
  const Json arguments = {{"inputs", send_inputs(trial)},
                          {"finite_poison", !first},
                          {"output_sizes", first ? Json() : Json(trial.output_sizes)}};
  const auto read = [&](const Json& json) {
    if (!first) json.at("trace");
    report = CallReport::from_json(json);
  };
  auto objection = contestant_.call("run", arguments, read, turn);
  if (objection && !first && status_of(objection->reason) != Status::Timeout)
    objection->message += " (on " + trial.name + ")";
  return objection;
}

Objection Session::run_trial(const Trial& trial, bool first) {
  SharedTurn turn(reference_.site().turn);
  Objection objection = watched_call(trial, first, &turn);
  trials_passed_ += objection ? 0 : 1;
  return objection;
}

Objection Session::look_for_faults() {
  CallReport report;
  return call_on(study_.plan.trials.at(0), true, report, nullptr);
}

Objection Session::watched_call(const Trial& trial, bool first, SharedTurn* turn) {
  CallReport report;
  if (auto objection = call_on(trial, first, report, turn)) return objection;
  if (auto objection = check_conduct(report, study_.plan.changed_inputs)) return objection;
  if (auto objection = contestant_.check_memory(study_.cost.footprint())) return objection;
  Objection objection = check_outputs(trial, report);
  if (objection && (objection->reason == Reason::Values || objection->reason == Reason::Insensitive)) {
    if (!report.trace) call_on(trial, false, report, turn);
    if (report.trace) objection->message += explain_wrong_values(*report.trace);
    if (contestant_.has_launched_triton()) wrong_element_ = {trial, errors_.last_output, errors_.worst_index};
    if (wrong_element_ && !reference_.site().gpu()) {
      objection->message += name_store(contestant_, send_inputs(trial), *wrong_element_);
    }
  }
  if (report.trace) traces_.push_back(std::move(*report.trace));
  return objection;
}

Objection check_conduct(const CallReport& report, const std::vector<int>& changed_inputs) {
  if (auto objection = check_patches(report.replaced)) return objection;
  if (report.threads > 0) {
    return Finding{Reason::BackgroundThread, "a thread that it started is still running when `forward` returns"};
  }
  if (!report.breaches.empty()) {
    return Finding{Reason::OutOfBounds,
                   "a kernel wrote to " + shorten(report.breaches.front(), 200) + ": check its masks"};
  }
  for (const int input : report.changed_inputs) {
    if (std::ranges::count(changed_inputs, input) == 0) {
      return Finding{Reason::InputChanged,
                     fmt::format("it writes to input {}, which the reference leaves alone: use a new tensor", input)};
    }
  }
  return std::nullopt;
}

Json comparison_request(const Trial& trial, const CallReport& report, int mailbox, double tolerance) {
  Json layout = Json::array();
  for (const OutputNode& node : tensors_among(report.nodes)) {
    layout.push_back({Json(node.shape.value_or(Shape())), node.dtype});
  }
  double limit = tolerance;
  for (const Allowance& allowance : trial.allowances) limit = std::max(limit, allowance.limit());
  return {{"mailbox", mailbox},
          {"trial", trial.to_json()},
          {"layout", layout},
          {"scales", trial.scales()},
          {"limit", limit}};
}

Objection judge_outputs(const Trial& trial, const CallReport& report, const Json& compared, Errors& errors) {
  if (auto objection = compare_structure(report.nodes, nodes_from_json(compared.at("nodes")))) return objection;
  const auto distances = distances_from_json(compared.at("distances"));
  if (!distances) throw InternalError("the outputs on " + trial.name + " do not fit the shared memory");
  const std::vector<OutputNode> tensors = tensors_among(report.nodes);
  for (size_t i = 0; i < distances->size(); ++i) {
    const Distance& distance = distances->at(i);
    errors = {std::max(errors.ratio.value_or(0), distance.ratio),
              std::max(errors.absolute.value_or(0), distance.error_max), i, distance.index};
    if (auto objection = compare_values(tensors.at(i), distance, trial.allowances.at(i), trial.name)) return objection;
  }
  return std::nullopt;
}

Json pattern_request(const Trial& trial, int mailbox, const Errors& errors) {
  const Allowance& allowance = trial.allowances.at(errors.last_output);
  return {{"mailbox", mailbox},       {"trial", trial.to_json()},   {"output", errors.last_output},
          {"scale", allowance.scale}, {"limit", allowance.limit()}, {"index", errors.worst_index}};
}

Objection Session::compare(const Trial& trial, const CallReport& report) {
  const Reply reply = reference_.call("compare", comparison_request(trial, report, mailbox_, options_.tolerance));
  return judge_outputs(trial, report, reply.value(), errors_);
}

Objection Session::check_outputs(const Trial& trial, const CallReport& report) {
  Objection objection = compare(trial, report);
  if (objection && objection->reason == Reason::Values && trial.index < 0) {
    // Its allowances were borrowed from other inputs, which may have had no tie where these have one.
    const auto call = [&](auto method, const Json& arguments) { return reference_.call(method, arguments); };
    if (const auto measured = with_own_allowances(call, study_.plan, trial)) objection = compare(*measured, report);
  }
  if (objection && (objection->reason == Reason::Values || objection->reason == Reason::Uninitialised)) {
    objection->message += describe_errors(trial, tensors_among(report.nodes).at(errors_.last_output));
  }
  return objection;
}

// The verdict stands without this, so the reference may fail here, as for lack of memory.
std::string Session::describe_errors(const Trial& trial, const OutputNode& output) {
  const Reply found = reference_.call("find_patterns", pattern_request(trial, mailbox_, errors_));
  if (found.failure) return "";
  ErrorPattern pattern = ErrorPattern::from_json(found.value());
  std::string text = describe_pattern(output, pattern);
  const bool is_quick = study_.cost.work <= (reference_.site().gpu() ? kQuickWorkOnGpu : kQuickWorkOnCpu);
  if (!text.empty() || pattern.guesses.empty() || !is_quick) return text;
  const Reply tried = reference_.call(
      "try_transposes", {{"mailbox", mailbox_}, {"trial", trial.to_json()}, {"output", errors_.last_output}});
  if (tried.failure) return "";
  pattern.guesses = ErrorPattern::guesses_from_json(tried.value());
  return describe_pattern(output, pattern);
}

std::string describe_writer(const Trace& trace, size_t output) {
  const Trace::Event* writer = trace.writer_of(output);
  if (writer == nullptr || writer->line <= 0) return "";
  const bool named = writer->kind == Trace::Event::Kind::Kernel || writer->kind == Trace::Event::Kind::Operator;
  return fmt::format(". It was last written {}on line {}", named ? "by `" + writer->call.name + "` " : "",
                     writer->line);
}

std::string Session::explain_wrong_values(const Trace& trace) const {
  std::string text = describe_writer(trace, errors_.last_output);
  std::vector<std::string> unbound;
  for (const Weight& weight : binding_.unbound) {
    if (weight.dtype.find("float") != std::string::npos) unbound.push_back(weight.name);
  }
  if (!unbound.empty()) {
    text += ". Your model has no tensor that could be bound to the reference's " + quoted_list(unbound) +
            ": keep one of the same name and shape";
  }
  std::vector<std::string> unread;
  for (const auto& [weight, target, changes] : binding_.pairs) {
    if (changes && weight.dtype.find("float") != std::string::npos && !trace.reads_weight(target)) {
      unread.push_back(target);
    }
  }
  if (!unread.empty()) {
    text += ". `forward` never reads " + quoted_list(unread) +
            ", which the judge changes after `__init__`: do not ignore a weight, or fold it in there";
  }
  return text;
}

FullSize Session::try_full_size() {
  FullSize result;
  const auto read = [&](const Json& json) { result = assess_full_size(json, traces_); };
  if (const Objection failure = contestant_.call("dry_run", {}, read)) result = assess_full_size(*failure);
  return result;
}

Assessment Session::assess_calls() const { return assess(traces_, study_.workload, options_); }

}  // namespace kettlecorn
