#include "judge/session.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "judge/error_pattern.hpp"
#include "judge/feedback.hpp"
#include "judge/ranks/collectives.hpp"
#include "judge/ranks/merge_traces.hpp"
#include "judge/stated_tolerance.hpp"
#include "util/error.hpp"
#include "util/transformed.hpp"

namespace kettlecorn {
namespace {

constexpr double kGiB = 1 << 30;
// Where shapes depend on values, fresh inputs may give larger outputs than the trials did.
constexpr double kBufferGrowth = 1.5;
constexpr double kBufferSlack = 1 << 20;
// A reference with no more work than this is worth several more calls, to explain a wrong answer.
constexpr double kQuickWorkOnCpu = 4e9;
constexpr double kQuickWorkOnGpu = 2e12;
// One run of the reference may by chance have had a small rounding error, so a near miss is compared with more.
constexpr int kFurtherDraws = 4;
constexpr double kNearMiss = 0.25;  // of the output's size

struct Compared {
  std::vector<OutputNode> expected;
  Distances distances;
  KC_FIELDS(expected, distances)
};
// `buffer` is the number of a session's shared buffer in the reference's workers.
KC_CALL(kOpenBuffer, "judge.reference.open_buffer", void(int buffer, int64_t size));
KC_CALL(kCloseBuffer, "judge.reference.close_buffer", void(int buffer));
KC_CALL(kSendWeights, "judge.reference.send_weights", Layout(int buffer, std::vector<std::string> names));
KC_CALL(kSendInputs, "judge.reference.send_inputs", SentInputs(int buffer, Trial trial));
KC_CALL(kCompare, "judge.reference.compare",
        Compared(int buffer, Trial trial, Layout layout, std::vector<double> scales, double limit));
KC_CALL(kFindPattern, "judge.reference.find_pattern",
        ErrorPattern(int buffer, Trial trial, std::optional<size_t> output, double scale, double limit, int64_t index));
KC_CALL(kTryTransposes, "judge.reference.try_transposes",
        std::vector<ErrorPattern::Guess>(int buffer, Trial trial, size_t output));

struct Loaded {
  bool found = false;
  std::vector<std::string> replaced;
  KC_FIELDS(found, replaced)
};
KC_CALL(kLoad, "judge.candidate.load",
        OrRaised<Loaded>(std::string source, Modules modules, bool names_gpu, bool defines_inputs,
                         std::vector<std::string> entry_points, std::optional<SolutionSpec> spec));
KC_CALL(kTakeTask, "judge.candidate.take_task", OrRaised<>(WorkerSetup setup));
const CandidateCall<NoValue, std::vector<Weight>> kBuild("judge.candidate.build");
KC_CALL(kBind, "judge.candidate.bind",
        OrRaised<>(int64_t size, std::vector<std::string> sources, std::vector<std::string> names, Layout layout,
                   std::vector<std::string> stateful, std::map<std::string, double> gains));
// The call is traced if `output_sizes` are given.
KC_CALL(kRun, "judge.candidate.run",
        OrRaised<CallReport>(SentInputs inputs, std::optional<std::vector<int64_t>> output_sizes));
KC_CALL(kRelease, "judge.candidate.release", OrRaised<double>(double allowed_bytes));
KC_CALL(kFindStores, "judge.candidate.find_stores",
        OrRaised<std::vector<KernelStore>>(SentInputs inputs, std::optional<size_t> output,
                                           std::optional<int64_t> index));
const CandidateCall<NoValue, DryRun> kDryRun("judge.candidate.dry_run");

// Every rank must take part in a call that only one of them has a question for.
std::optional<size_t> output_for(int rank, const WrongElement& wrong) {
  return rank == wrong.rank ? std::optional(wrong.output) : std::nullopt;
}

}  // namespace

struct Session::Comparison {
  MaybeFinding finding;  // of the first rank that is wrong
  std::vector<int> right_ranks;
  bool in_values = false;  // and not in shapes, types or unwritten memory
  bool is_near_miss = false;
};

Session::Session(Reference& reference, Extensions& extensions, const Candidate& candidate, const JudgeOptions& options,
                 WarmCandidate* warm)
    : reference_(reference),
      task_(reference.analysis()),
      placement_(reference.placement()),
      candidate_(candidate),
      options_(options),
      workers_(reference, extensions, candidate, options, warm) {}

Session::~Session() {
  if (buffer_ < 0 || !reference_.alive()) return;
  try {
    const SharedGpuLock lock(placement_);
    close_buffer();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): its next user finds the reference gone
  }
}

void Session::close_buffer() { reference_.call(kCloseBuffer, {std::exchange(buffer_, -1)}); }

// Memory is reserved as late as possible, since importing a candidate may build CUDA C++ for minutes.
MaybeFinding Session::start(bool alone) {
  if (alone) reservations_ = placement_.reserve(placement_.device().capacity());
  const bool connects_first = workers_.runner().connects_before_import();
  if (auto finding = connects_first ? connect() : std::nullopt) return finding;
  SharedGpuLock lock(placement_, std::defer_lock);
  if (connects_first || workers_.is_warm()) lock.lock();
  if (auto finding = load(lock)) return finding;
  const auto built = workers_.call(kBuild, {}, {.lock = &lock});
  if (built.finding) return built.finding;
  lock = {};
  if (auto finding = connects_first ? std::nullopt : connect()) return finding;
  return bind(built.by_rank.front());
}

MaybeFinding Session::connect() {
  if (reservations_.empty()) reservations_ = placement_.reserve(task_.footprint);
  return workers_.connect();
}

MaybeFinding Session::load(SharedGpuLock& lock) {
  if (workers_.is_warm()) return workers_.call(kTakeTask, {task_.setup}, {.lock = &lock}).finding;
  const EntryPoint& wanted = task_.entry_point;
  const std::optional<SolutionSpec>& spec = candidate_.spec();
  if (spec && !spec->unsupported.empty()) return Finding{Reason::NeedsPackage, spec->unsupported};
  if (auto finding = workers_.prepare_languages(lock)) return finding;
  std::vector<std::string> names = spec ? std::vector{spec->function} : wanted.names;
  if (options_.rules == Rules::None && !spec) names.push_back(task_.setup.entry_point);
  const std::tuple request(candidate_.source(), candidate_.modules(), candidate_.device_use().names_gpu,
                           candidate_.defines_inputs(), names, spec);
  const auto check = [&](const Loaded& loaded) -> MaybeFinding {
    if (loaded.found) return check_patches(loaded.replaced);
    return Finding{Reason::MissingClass,
                   fmt::format("the file defines no {} `{}`", wanted.kind, shorten(names.front(), 200))};
  };
  return workers_.call(kLoad, request, {.lock = &lock, .check = check, .importing = true}).finding;
}

MaybeFinding Session::bind(const std::vector<Weight>& weights) {
  binding_ = bind_weights(task_.weights, weights);
  const double tensor_bytes = std::max(task_.plan.input_bytes, task_.plan.output_bytes);
  const double bytes = std::max(task_.weight_bytes, (task_.cost.complete ? 1 : kBufferGrowth) * tensor_bytes);
  const auto size = static_cast<int64_t>(bytes + kBufferSlack);
  std::vector<std::string> sources, targets, stateful;
  for (const auto& [weight, target, changes] : binding_.pairs) {
    sources.push_back(weight.name);
    targets.push_back(target);
    if (weight.stateful) stateful.push_back(target);
  }

  SharedGpuLock lock(placement_);
  const int buffer = reference_.next_buffer();
  const auto opened = reference_.call(kOpenBuffer, {buffer, size});
  opened.value();
  buffer_ = buffer;
  const auto descriptors = transformed(opened.by_rank, [](const auto& reply) { return reply.descriptors.at(0).get(); });
  const Layout layout = reference_.call(kSendWeights, {buffer_, sources}).value();
  return workers_
      .call(kBind, {size, sources, targets, layout, stateful, binding_.gains},
            {.lock = &lock, .descriptors = descriptors})
      .finding;
}

std::vector<SentInputs> Session::send_inputs(const Trial& trial) {
  const auto sent = reference_.call(kSendInputs, {buffer_, trial});
  std::vector<SentInputs> inputs(placement_.ranks);
  for (int rank = 0; rank < placement_.ranks; ++rank) inputs[rank] = sent.value(rank);
  return inputs;
}

CandidateReplies<CallReport> Session::call(const Trial& trial, bool traced, SharedGpuLock* lock) {
  const std::vector<SentInputs> inputs = send_inputs(trial);
  const auto request_of = [&](int rank) {
    return std::tuple(inputs[rank], traced ? std::optional(trial.output_sizes(rank)) : std::nullopt);
  };
  const auto has_trace = [&](const CallReport& report) {
    return traced && !report.trace ? forged_reply() : MaybeFinding();
  };
  // The verdict gives the collectives of the first traced call, since the call before it may fill caches.
  auto replies =
      workers_.call_each(kRun, request_of, {.lock = lock, .check = has_trace, .report_collectives = traces_.empty()});
  if (replies.finding && traced && replies.finding->reason != Reason::Timeout) {
    replies.finding->message += " (on " + trial.name + ")";
  }
  return replies;
}

MaybeFinding Session::look_for_faults() { return call(task_.plan.trials.at(0), false, nullptr).finding; }

MaybeFinding Session::run_trial(const Trial& trial, bool traced) {
  SharedGpuLock lock(placement_);
  return run_trial(trial, traced, &lock);
}

MaybeFinding Session::run_trial(const Trial& trial, bool traced, SharedGpuLock* lock) {
  auto [finding, reports] = call(trial, traced, lock);
  if (!finding) finding = check_side_effects(reports);
  if (!finding) finding = check_memory();
  if (!finding) finding = check_outputs(trial, reports, lock);
  if (finding) return finding;
  ++trials_passed_;
  if (!traced) return std::nullopt;
  traces_.push_back(merge_traces(transformed(reports, [](auto& report) { return std::move(report.trace).value(); })));
  return std::nullopt;
}

MaybeFinding Session::check_side_effects(const std::vector<CallReport>& reports) const {
  for (int rank = 0; rank < placement_.ranks; ++rank) {
    if (auto finding =
            kettlecorn::check_side_effects(reports[rank], task_.plan.changed_inputs, task_.entry_point.function)) {
      return Finding{finding->reason, workers_.runner().label(rank) + finding->message};
    }
  }
  return std::nullopt;
}

// GPU memory that it keeps between calls could make the reference or other jobs fail.
MaybeFinding Session::check_memory() {
  if (!placement_.on_gpu()) return std::nullopt;
  const double allowed = task_.footprint + 2 * kGiB;
  const auto check = [&](double held) -> MaybeFinding {
    if (held <= allowed) return std::nullopt;
    return Finding{Reason::OutOfMemory,
                   fmt::format("it keeps {:.1f} GiB of GPU memory between calls, and this task allows {:.1f}",
                               held / kGiB, allowed / kGiB)};
  };
  return workers_.call(kRelease, {allowed / 2}, {.check = check}).finding;
}

Session::Comparison Session::compare(const Trial& trial, const std::vector<CallReport>& reports) {
  const auto replies = reference_.call_each(kCompare, [&](int rank) {
    Layout layout;
    for (const OutputNode& node : tensors_among(reports[rank].nodes))
      layout.emplace_back(node.shape.value(), node.dtype);
    double limit = options_.tolerance;
    for (const Allowance& allowance : trial.allowances(rank)) limit = std::max(limit, allowance.limit());
    return std::tuple(buffer_, trial, layout, trial.scales(rank), limit);
  });
  Comparison comparison;
  for (int rank = 0; rank < placement_.ranks; ++rank) {
    const auto& [expected, distances] = replies.value(rank);
    MaybeFinding finding = compare_structure(reports[rank].nodes, expected);
    if (!finding && !distances) throw InternalError("the outputs on " + trial.name + " do not fit the shared memory");
    const std::vector<OutputNode> tensors = tensors_among(expected);
    const std::vector<OutputNode> returned = tensors_among(reports[rank].nodes);
    const std::vector<Allowance> allowances = trial.allowances(rank);
    for (size_t i = 0; !finding && i < tensors.size(); ++i) {
      const Distance& distance = distances.value().at(i);
      max_error_ = std::max(max_error_.value_or(0), distance.ratio);
      max_abs_error_ = std::max(max_abs_error_.value_or(0), distance.error_max);
      OutputNode node = tensors[i];
      node.is_missing = returned.at(i).is_missing;
      finding = compare_values(node, distance, allowances.at(i), trial.name);
      if (has_stated_tolerance() && !node.is_gradient && (finding || trial.is_own())) {
        MaybeFinding stated = compare_as_stated(reference_, buffer_, trial, node, i, !finding);
        if (!stated || !distance.poison) finding = std::move(stated);
      }
      if (!finding || comparison.finding) continue;
      wrong_ = {trial, rank, i, distance.index};
      comparison.in_values = !distance.poison && !node.is_missing;
      comparison.is_near_miss = node.is_float() && std::isfinite(distance.ratio) &&
                                (node.is_gradient || distance.error_rms < kNearMiss * allowances.at(i).scale);
    }
    if (!finding) comparison.right_ranks.push_back(rank);
    if (finding && !comparison.finding) {
      comparison.finding = Finding{finding->reason, workers_.runner().label(rank) + finding->message};
    }
  }
  return comparison;
}

MaybeFinding Session::check_outputs(const Trial& trial, const std::vector<CallReport>& reports, SharedGpuLock* lock) {
  const std::optional<double> earlier_error = max_error_;
  Comparison comparison = compare(trial, reports);
  for (const int draws : {0, kFurtherDraws}) {
    // Allowances that were measured on other inputs, or not at all, know nothing of a tie in these.
    if (!comparison.in_values || (draws == 0 ? trial.is_measured : !comparison.is_near_miss)) continue;
    const auto measured = reference_.with_own_allowances(trial, draws);
    const auto* problem = std::get_if<Finding>(&measured);
    if (problem != nullptr && draws == 0 && trial.index >= 0 && problem->reason == Reason::IllConditioned &&
        !(has_stated_tolerance() && trial.is_own()))
      return *problem;
    if (problem != nullptr) break;
    max_error_ = earlier_error;  // a measured allowance may have another scale
    comparison = compare(std::get<Trial>(measured), reports);
  }
  MaybeFinding& finding = comparison.finding;
  const std::vector<int>& right = comparison.right_ranks;
  if (!finding) return std::nullopt;
  if ((comparison.in_values && finding->reason != Reason::Insensitive) || finding->reason == Reason::Uninitialised) {
    finding->message += describe_pattern_of(tensors_among(reports[wrong_.rank].nodes).at(wrong_.output));
  }
  if (lock != nullptr && comparison.in_values) finding->message += describe_origin(reports[wrong_.rank], *lock);
  if (placement_.ranks > 1) {
    finding->message += right.empty() ? ". No rank is right" : ". It is right on " + name_ranks(right);
  }
  return finding;
}

// The verdict stands without this, so the reference may fail here, as for lack of memory.
std::string Session::describe_pattern_of(const OutputNode& output) {
  const Allowance allowance = wrong_.trial.allowances(wrong_.rank).at(wrong_.output);
  const auto found = reference_.call_each(kFindPattern, [&](int rank) {
    return std::tuple(buffer_, wrong_.trial, output_for(rank, wrong_), allowance.scale, allowance.limit(),
                      wrong_.index.value());
  });
  if (found.failure) return "";
  ErrorPattern pattern = found.value(wrong_.rank);
  std::string text = describe_pattern(output, pattern);
  const bool is_quick = task_.cost.work <= (placement_.on_gpu() ? kQuickWorkOnGpu : kQuickWorkOnCpu);
  if (!text.empty() || pattern.guesses.empty() || !is_quick) return text;
  const auto tried = reference_.call(kTryTransposes, {buffer_, wrong_.trial, wrong_.output});
  if (tried.failure) return "";
  pattern.guesses = tried.value(wrong_.rank);
  return describe_pattern(output, pattern);
}

// What wrote the wrong element. If the call was not traced, it is repeated.
std::string Session::describe_origin(const CallReport& report, SharedGpuLock& lock) {
  const std::optional<Trace> trace =
      report.trace ? report.trace : call(wrong_.trial, true, &lock).by_rank.at(wrong_.rank).trace;
  std::string text = trace ? describe_writer(*trace, wrong_.output) + describe_unused_weights(binding_, *trace) : "";
  const bool from_other_ranks =
      trace && std::ranges::any_of(trace->writers_of(wrong_.output), &Trace::Event::is_collective);
  if (from_other_ranks || !workers_.has_launched_triton()) return text;
  wrong_store_ = wrong_;
  return placement_.on_gpu() ? text : text + find_store(wrong_);
}

std::string Session::find_store(const WrongElement& wrong) {
  const std::vector<SentInputs> inputs = send_inputs(wrong.trial);
  const auto [fault, stores] = workers_.call_each(
      kFindStores, [&](int rank) { return std::tuple(inputs[rank], output_for(rank, wrong), wrong.index); });
  // A race that gave wrong values on a GPU stops the executor, and is the better explanation.
  if (fault && fault->reason == Reason::Race && wrong.index) return ". The CPU executor found: " + fault->message;
  return describe_stores(stores.at(wrong.rank), wrong.index.has_value());
}

FullSize Session::try_full_size() {
  const auto [failure, runs] = workers_.call(kDryRun, {});
  return failure ? assess_full_size(*failure) : assess_full_size(runs.front(), traces_);
}

void Session::report(Verdict& verdict) const {
  verdict.max_error = max_error_;
  verdict.max_abs_error = max_abs_error_;
  workers_.report(verdict);
}

}  // namespace kettlecorn
