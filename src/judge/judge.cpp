#include "judge/judge.hpp"

#include "judge/evaluation.hpp"
#include "judge/kernel_times.hpp"
#include "judge/warm_candidate.hpp"
#include "util/error.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"
#include "worker/admission.hpp"

namespace kettlecorn {
namespace {

// Code that meets an accident this often in a row has caused it.
constexpr int kAttemptsForAccident = 3;
constexpr int kAttemptsForInternalError = 2;

int attempts_for(const MaybeFinding& finding) {
  if (finding && finding->accident) return kAttemptsForAccident;
  return finding && finding->reason == Reason::Internal ? kAttemptsForInternalError : 1;
}

std::vector<GpuInfo> gpus_for(Device device) {
  std::vector<GpuInfo> gpus = device == Device::Cpu ? std::vector<GpuInfo>() : find_gpus();
  if (device == Device::Cuda && gpus.empty()) {
    throw UserError("--device cuda: no NVIDIA GPU was found (see `kettlecorn doctor`, or use --device cpu)");
  }
  return gpus;
}

// `Result` is a Verdict or a TaskReport.
template <class Result>
void conclude(Result& result, const Finding& finding) {
  result.status = status_of(finding.reason);
  result.reason = code_of(finding.reason);
  result.message = finding.message;
  result.accident = finding.accident;
}

}  // namespace

struct Judge::State {
  // What serves the tasks that have one kind of runner.
  struct Backend {
    std::optional<ReferenceCache> references;
    std::optional<ExecutorCheck> executor_check;
  };

  State(const WorkerSettings& settings, const JudgeOptions& given)
      : options(given),
        gpus(gpus_for(given.device)),
        pool(settings,
             gpus.empty() ? std::vector<std::string>{"judge"} : std::vector<std::string>{"judge", "judge.gpu"}),
        cpu(pool, std::nullopt) {
    parse_shape(options.shape);  // to refuse a bad one at once
    options.device = gpus.empty() ? Device::Cpu : Device::Cuda;
    options.timing &= !gpus.empty();
    auto devices = transformed(gpus, [&](const GpuInfo& gpu) { return &gpu_devices.emplace_back(pool, gpu); });
    if (gpus.empty()) devices = {&cpu};
    const auto singles = transformed(devices, [](ComputeDevice* device) { return Placement{{device}}; });
    one_process.references.emplace(singles, options);
    if (!gpus.empty() && options.executor_seconds > 0) one_process.executor_check.emplace(cpu, extensions, options);
    rank_group.references.emplace(std::vector{Placement::for_group(options.ranks, devices)}, options);
    pool.start();
  }

  Backend& backend_for(const Task& task) { return task.is_multi_rank() ? rank_group : one_process; }

  // Runs `body` with the task's reference once there is memory for it, and again after an accident or an exception.
  MaybeFinding with_reference(const Task& task, Depth depth, Precision precision, const std::stop_token& stop,
                              const std::function<MaybeFinding(Reference&)>& body, WarmCandidate* warm = nullptr) {
    ReferenceCache& references = backend_for(task).references.value();
    MaybeFinding finding;
    const auto run_once = [&] {
      const std::shared_ptr<Reference> reference = references.get(
          task, depth, precision, warm != nullptr ? std::exchange(warm->reference, {}) : std::weak_ptr<Reference>());
      try {
        finding = body(*reference);
        references.touch(reference);
        if (warm != nullptr && !finding) warm->reference = reference;
      } catch (const UserError&) {
        throw;
      } catch (const std::exception& error) {
        references.forget(reference);
        finding = Finding{Reason::Internal, shorten(error.what(), 1000)};
      }
    };
    for (int attempt = 1;; ++attempt) {
      run_admitted(run_once, stop);
      if (stop.stop_requested()) return Finding{Reason::Internal, "it was cancelled"};
      if (attempt >= attempts_for(finding)) return finding;
    }
  }

  JudgeOptions options;
  std::vector<GpuInfo> gpus;
  Pool pool;
  ComputeDevice cpu;
  std::list<ComputeDevice> gpu_devices;
  Extensions extensions;
  Backend one_process;
  Backend rank_group;
};

Judge::Judge(const WorkerSettings& settings, const JudgeOptions& options)
    : state_(std::make_unique<State>(settings, options)) {}

Judge::~Judge() = default;

Worker Judge::spawn_on_cpu() { return state_->cpu.spawn(); }

const JudgeOptions& Judge::options() const { return state_->options; }

Verdict Judge::judge(const Task& task, const Candidate& candidate) { return judge(task, candidate, VerdictOptions()); }

Verdict Judge::judge(const Task& task, const Candidate& candidate, Rules rules, const std::stop_token& stop) {
  return judge(task, candidate, {.rules = rules, .stop = stop});
}

Verdict Judge::judge(const Task& task, const Candidate& candidate, const VerdictOptions& overrides) {
  JudgeOptions options = state_->options;
  options.rules = overrides.rules.value_or(options.rules);
  options.precision = overrides.precision.value_or(options.precision);
  options.stop = overrides.stop;
  options.profile |= overrides.profile;
  options.timing |= overrides.timed && options.device == Device::Cuda;
  State::Backend& backend = state_->backend_for(task);
  Verdict blank{.candidate = candidate.name,
                .device = std::string(kDevices.of(options.device)),
                .ranks = backend.references.value().first_placement().report()};
  for (const auto& [path, source] : candidate.modules()) blank.imported.push_back(path);

  Verdict verdict;
  const Depth depth = overrides.only_sizes ? Depth::Sizes : Depth::Whole;
  ExecutorCheck* check = backend.executor_check ? &*backend.executor_check : nullptr;
  const MaybeFinding finding = state_->with_reference(
      task, depth, options.precision, options.stop,
      [&](Reference& reference) {
        verdict = blank;
        return Evaluation(task, candidate, options, state_->extensions, check, overrides.warm, verdict).run(reference);
      },
      overrides.warm);
  if (finding && finding->reason == Reason::Internal) verdict = blank;
  conclude(verdict, finding.value_or(Finding{Reason::Passed, ""}));
  return verdict;
}

std::vector<std::map<std::string, double>> Judge::time_kernels(const Task& task, Precision precision,
                                                               const std::vector<std::string>& variants) {
  std::vector<std::map<std::string, double>> times(variants.size());
  JudgeOptions options = state_->options;
  options.timeout_seconds *= static_cast<double>(variants.size());
  const Candidate first("", variants.at(0));
  const MaybeFinding failure = state_->with_reference(task, Depth::Whole, precision, {}, [&](Reference& reference) {
    if (reference.analysis().problem) return MaybeFinding();
    Session session(reference, state_->extensions, first, options);
    times = kettlecorn::time_kernels(session, variants);
    return MaybeFinding();
  });
  if (failure) throw InternalError(failure->message);
  return times;
}

TaskReport Judge::examine(const Task& task, std::optional<Precision> precision) {
  TaskReport report;
  const MaybeFinding problem = state_->with_reference(task, Depth::Whole, precision.value_or(options().precision), {},
                                                      [&](Reference& reference) {
                                                        const TaskAnalysis& analysis = reference.analysis();
                                                        report.shrunk = !analysis.shrunk_to.empty();
                                                        report.workload = analysis.workload;
                                                        report.notes = analysis.notes;
                                                        return analysis.problem;
                                                      });
  if (problem) conclude(report, *problem);
  return report;
}

}  // namespace kettlecorn
