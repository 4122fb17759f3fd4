#include "eval/traces.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <set>

#include "run/verdict_log.hpp"
#include "spec/code_names.hpp"
#include "spec/definition.hpp"
#include "spec/fields.hpp"
#include "spec/solution.hpp"
#include "spec/statements.hpp"
#include "store/receipts.hpp"
#include "util/hash.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr const char* kAuthor = "kettlecorn";

// The names come from files that anyone may have written.
std::string file_name(std::string_view name) {
  std::string safe = shorten(name, 150);
  std::ranges::replace_if(
      safe, [](char c) { return !is_name_char(c) && c != '-'; }, '_');
  return safe == name && !safe.empty() ? safe : safe + "_" + hash_hex({name}).substr(0, 8);
}

// FlashInfer-Bench has no status for a broken rule.
const char* status_name(Suite suite, Status status, const std::string& reason) {
  switch (status) {
    case Status::Correct:
      return "PASSED";
    case Status::Wrong:
      if (reason == "shape" || reason == "structure") return "INCORRECT_SHAPE";
      return reason == "dtype" ? "INCORRECT_DTYPE" : "INCORRECT_NUMERICAL";
    case Status::Rejected:
      return suite == Suite::SolExecBench ? "REWARD_HACK" : "RUNTIME_ERROR";
    case Status::CompileError:
      return "COMPILE_ERROR";
    case Status::Timeout:
      return "TIMEOUT";
    case Status::BadTask:
      return suite == Suite::SolExecBench && reason != "missing_data" ? "INVALID_REFERENCE" : "RUNTIME_ERROR";
    default:
      return "RUNTIME_ERROR";
  }
}

// One that was not run gets the failure that ended the candidate.
WorkloadResult result_for(const DefinedWorkload& workload, const Verdict& verdict) {
  const auto found = std::ranges::find(verdict.workloads, std::optional(workload.id), &WorkloadResult::uuid);
  if (found != verdict.workloads.end() && found->status) return *found;
  return {
      .status = verdict.status, .reason = verdict.reason, .message = "not run, after this failure: " + verdict.message};
}

Json evaluation_of(Suite suite, const WorkloadResult& result, const Verdict& verdict, const Json& settings) {
  const std::string status = status_name(suite, result.status.value(), result.reason);
  Json correctness, performance;
  if (status == "PASSED" || status == "INCORRECT_NUMERICAL") {
    const auto finite = [](std::optional<double> error) { return error && std::isfinite(*error) ? *error : 0; };
    correctness = {{"max_relative_error", finite(result.max_error)},
                   {"max_absolute_error", finite(result.max_abs_error)}};
  }
  if (status == "PASSED") {
    const Timing timing = result.timing.value_or(Timing());
    performance = {{"latency_ms", timing.candidate_ms},
                   {"reference_latency_ms", timing.reference_ms},
                   {"speedup_factor", result.speedup.value_or(0)}};
  }
  const std::string log = result.message
                              ? fmt::format("{} ({}): {}", kStatuses.of(*result.status), result.reason, *result.message)
                          : result.timing ? ""
                                          : "correct, and not timed";
  const Json libraries = {{"torch", text_at(settings, "torch_version")},
                          {"triton", text_at(settings, "triton_version")},
                          {"kettlecorn", text_at(settings, "kettlecorn_version")}};
  const std::string hardware = result.timing ? result.timing->gpu : verdict.device.empty() ? "cpu" : verdict.device;
  return {{"status", status},
          {"environment", {{"hardware", hardware}, {"libs", libraries}}},
          {"timestamp", fmt::format("{:%Y-%m-%dT%H:%M:%S}Z", fmt::gmtime(std::time(nullptr)))},
          {"log", log},
          {"correctness", correctness},
          {"performance", performance}};
}

// As the judge's worker decides it: `run` has a parameter with no default for each input and each output.
bool takes_outputs(std::string_view code, const TaskSignature& signature) {
  size_t required = 0;
  for (const SourceStatement& statement : split_statements(code)) {
    if (!statement.is_global || !statement.code.starts_with("def run(")) continue;
    required = 0;
    int depth = 0;
    for (std::string parameter; const char c : statement.code.substr(statement.code.find('('))) {
      depth += contains("([{", {&c, 1}) ? 1 : contains(")]}", {&c, 1}) ? -1 : 0;
      if (depth == 1 && c != ',' && c != '(') parameter += c;
      if (depth > 1 || (depth == 1 && c != ',')) continue;
      required += !leading_name(trim(parameter)).empty() && !contains(parameter, "=") ? 1 : 0;
      parameter.clear();
      if (depth == 0) break;
    }
  }
  return required == signature.inputs.size() + signature.outputs.size();
}

// A Python answer is wrapped in one.
Json solution_of(const TaskDefinition& definition, const LoggedAnswer& answer, const std::string& code) {
  if (is_solution(code) && answer.verdict.reason != "unreadable") return parse_object(code);
  const bool is_sol = definition.signature.suite == Suite::SolExecBench;
  const Candidate candidate("", code);
  std::string language = is_sol ? "pytorch" : "python";
  for (const Language* used : candidate.languages()) {
    if (used == &kTriton) language = "triton";
    if (used == (is_sol ? &kCuteDsl : &kTileLang)) language = is_sol ? "cute_dsl" : "tilelang";
  }
  const Json spec = {{is_sol ? "languages" : "language", is_sol ? Json::array({language}) : Json(language)},
                     {"target_hardware", {is_sol ? "LOCAL" : "cuda"}},
                     {"entry_point", "kernel.py::run"},
                     {"destination_passing_style", takes_outputs(code, definition.signature)}};
  return {{"name", fmt::format("{}_sample_{}", definition.name, answer.sample)},
          {"definition", definition.name},
          {"author", kAuthor},
          {"spec", spec},
          {"sources", Json::array({Json{{"path", "kernel.py"}, {"content", code.empty() ? "# no code\n" : code}}})}};
}

class TraceWriter {
 public:
  TraceWriter(Store& store, const LoggedRun& run) : store_(store), settings_(Json::parse(run.settings)) {}

  void add(const LoggedTask& task, const TaskDefinition& definition) {
    for (const LoggedAnswer& answer : task.answers) {
      if (answer.verdict.status == Status::InternalError) continue;
      Json solution = solution_of(definition, answer, logged_code(store_, RunKind::Eval, answer));
      // FlashInfer-Bench refuses a folder in which two solutions have one name.
      std::string name = text_at(solution, "name");
      while (name.empty() || !names_.insert(name).second) name += fmt::format("_{}", answer.sample);
      solution["name"] = name;
      Json traces = Json::array();
      for (const DefinedWorkload& workload : definition.workloads) {
        const Json evaluation =
            evaluation_of(definition.signature.suite, result_for(workload, answer.verdict), answer.verdict, settings_);
        traces.push_back(trace_of(definition, workload, name, evaluation));
      }
      if (definition.signature.suite == Suite::FlashInfer) {
        add_to_trace_set(definition, solution, traces);
        continue;
      }
      fs::path folder = fmt::format("sample_{}", answer.sample);
      for (const std::string_view part : split(task.id, '/')) folder /= file_name(part);
      files_[folder / "solution.json"] = dump_json(solution, 2) + '\n';
      files_[folder / "traces.json"] = dump_json(traces, 2) + '\n';
    }
  }

  bool write() const {
    const fs::path folder = store_.folder() / kTraceFolder;
    std::vector<fs::path> outdated;
    std::error_code absent;
    for (const fs::path& file : fs::recursive_directory_iterator(folder, absent)) {
      const fs::path name = file.lexically_relative(folder);
      const bool may_be_ours = (file.extension() == ".json" || file.extension() == ".jsonl") && is_plain_file(file);
      if (may_be_ours && !files_.contains(name)) outdated.push_back(name);
    }
    for (const fs::path& name : outdated) remove_if_ours(store_, kTraceFolder / name);
    for (const auto& [name, text] : files_) store_.write_beside_others(kTraceFolder / name, text);
    return !files_.empty();
  }

 private:
  static Json trace_of(const TaskDefinition& definition, const DefinedWorkload& workload, const Json& solution = {},
                       const Json& evaluation = {}) {
    return {{"definition", definition.name},
            {"workload", Json::parse(workload.record)},
            {"solution", solution},
            {"evaluation", evaluation}};
  }

  void add_to_trace_set(const TaskDefinition& definition, const Json& solution, const Json& traces) {
    const fs::path place = fs::path(file_name(definition.signature.op_type)) / file_name(definition.name);
    const fs::path author = file_name(text_at(solution, "author"));
    files_["definitions" / place += ".json"] = dump_json(Json::parse(definition.record), 2) + '\n';
    std::string& workloads = files_["workloads" / place += ".jsonl"] = "";
    for (const DefinedWorkload& workload : definition.workloads)
      workloads += dump_json(trace_of(definition, workload)) + '\n';
    files_["solutions" / author / place / (file_name(text_at(solution, "name")) + ".json")] =
        dump_json(solution, 2) + '\n';
    for (const Json& trace : traces) files_["traces" / author / place += ".jsonl"] += dump_json(trace) + '\n';
  }

  Store& store_;
  Json settings_;
  std::set<std::string> names_;
  std::map<fs::path, std::string> files_;
};

}  // namespace

bool write_traces(Store& store) {
  const std::optional<LoggedRun> run = read_last_finished(store, RunKind::Eval);
  if (!run) return false;
  TraceWriter writer(store, *run);
  bool has_definitions = false;
  for (const LoggedTask& task : run->tasks) {
    if (task.answers.empty()) continue;
    const auto definition = TaskDefinition::of_text(logged_code(store, RunKind::Eval, task));
    if (definition) writer.add(task, *definition);
    has_definitions |= definition.has_value();
  }
  return has_definitions && writer.write();
}

}  // namespace kettlecorn
