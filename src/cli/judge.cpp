#include <fmt/core.h>

#include <cstdio>
#include <map>
#include <numeric>

#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/unused_flags.hpp"
#include "judge/judge.hpp"
#include "spec/definition.hpp"
#include "spec/reply.hpp"
#include "spec/solution.hpp"
#include "spec/task_set.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/json.hpp"
#include "util/ordered_output.hpp"
#include "util/records.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

struct Request {
  CommonOptions common;
  std::string task;
  std::vector<std::string> candidates;
  std::filesystem::path batch;
  std::string entry_point;
};

struct Work {
  std::vector<Task> tasks;
  std::vector<std::pair<size_t, Candidate>> candidates;  // each with its task
};

std::string text_field(const Json& record, std::initializer_list<const char*> names, bool required = true) {
  for (const char* name : names) {
    if (!record.contains(name)) continue;
    if (record[name].is_null()) return "";
    if (!record[name].is_string()) throw UserError(fmt::format("\"{}\" is not a string", name));
    return record[name];
  }
  if (required) throw UserError(fmt::format("there is no \"{}\"", *names.begin()));
  return "";
}

Work read_batch(const std::filesystem::path& file) {
  Work work;
  std::map<std::pair<std::string, std::string>, size_t> known;
  for_each_record(file, [&](const Json& record, size_t line) {
    const Json id = record.value("id", Json(line));
    const std::string name = id.is_string() ? id.get<std::string>() : dump_json(id);
    Task task{{name}, text_field(record, {"task"}), text_field(record, {"entry_point"}, false)};
    const auto [found, is_new] = known.try_emplace({task.source(), task.entry_point()}, work.tasks.size());
    if (is_new) work.tasks.push_back(std::move(task));
    work.candidates.emplace_back(found->second,
                                 Candidate{name, extract_code(text_field(record, {"reply", "candidate"}))});
  });
  if (work.candidates.empty()) throw UserError(file.string() + " holds no records");
  return work;
}

// A solution names its definition, which decides only among several tasks.
size_t find_task_of(const Candidate& candidate, const std::vector<Task>& tasks, const std::string& folder) {
  const auto is_named = [&](const Task& task) {
    return candidate.spec() && task.definition() != nullptr && task.definition()->name == candidate.spec()->definition;
  };
  if (tasks.size() == 1) return 0;
  if (std::ranges::count_if(tasks, is_named) == 1) return std::ranges::find_if(tasks, is_named) - tasks.begin();
  throw UserError(
      fmt::format("{} has {} tasks, and {} does not name one alone: give one task's file or folder, or use eval",
                  folder, tasks.size(), candidate.name));
}

Work read_work(const Request& request) {
  if (request.batch.empty() ? request.candidates.empty() : !request.task.empty()) {
    throw UserError("give a TASK and at least one CANDIDATE, or else --batch FILE (see --help)");
  }
  if (!request.batch.empty()) return read_batch(request.batch);
  Work work;
  const bool is_set = is_folder(request.task);
  work.tasks = is_set ? load_task_set(request.task, request.common.worker_settings())
                      : std::vector{read_task_file(request.task, request.entry_point)};
  if (work.tasks.front().definition() != nullptr || is_set)
    request.common.given.refuse({"--entry-point"}, "on a folder or a definition");
  for (const std::string& path : request.candidates) {
    Candidate candidate = read_candidate(path);
    const size_t task = find_task_of(candidate, work.tasks, request.task);
    work.candidates.emplace_back(task, std::move(candidate));
  }
  return work;
}

std::string describe(const RankReport& report) {
  std::vector<std::string> parts;
  parts.reserve(report.collectives.size() + 1);
  for (const auto& [name, calls, bytes] : report.collectives) {
    parts.push_back(fmt::format("{} x {} ({})", calls, name, format_bytes(bytes)));
  }
  if (report.symmetric_bytes > 0) parts.push_back(format_bytes(report.symmetric_bytes) + " of symmetric memory");
  return fmt::format("{}, placed as {}: {}", format_count(report.ranks, "rank"), report.placement,
                     parts.empty() ? "no collectives" : join(parts, ", "));
}

std::string describe(const KernelProfile& kernel) {
  std::vector<std::string> facts = {format_count(kernel.launches, "launch", "launches")};
  if (kernel.time_share)
    facts.push_back(
        fmt::format("{:.4g} ms, {:.0f}% of the time", kernel.milliseconds.value_or(0), 100 * *kernel.time_share));
  if (kernel.roofline_share) facts.push_back(fmt::format("{:.0f}% of the roofline", 100 * *kernel.roofline_share));
  if (kernel.bytes > 0) {
    const auto size = [](double bytes) { return format_bytes(static_cast<uint64_t>(std::min(bytes, 1e18))); };
    facts.push_back(
        fmt::format("moves {} and needs {}", size(kernel.bytes + kernel.wasted_bytes), size(kernel.least_bytes)));
  }
  if (kernel.operations > 0) facts.push_back(fmt::format("{:.3g} GFLOP", kernel.operations / 1e9));
  if (kernel.registers) {
    facts.push_back(fmt::format("{} registers, {} bytes spilled, {} bytes shared, {:.0f}% occupancy", *kernel.registers,
                                kernel.spilled_bytes.value_or(0), kernel.shared_memory.value_or(0),
                                100 * kernel.occupancy.value_or(0)));
  }
  return fmt::format("\n    {}\n      {}", kernel.sentence, join(facts, ", "));
}

std::string describe(const Verdict& verdict) {
  std::string text = fmt::format("{}: {}", one_line(verdict.candidate), kStatuses.of(verdict.status));
  if (verdict.status != Status::Correct) {
    text += fmt::format(" ({})\n    {}", verdict.reason, replace_all(verdict.message, "\n", "\n    "));
  } else {
    text += fmt::format(
        " on {}, {}, error {:.1e}", verdict.device,
        verdict.pure == true ? "pure" : fmt::format("{:.1f}% in kernels", 100 * verdict.kernel_share.value_or(0)),
        verdict.max_error.value_or(0));
    if (const auto& timing = verdict.timing) {
      text += fmt::format(", {:.4g} ms, {:.2f}x {} ({:.2f} to {:.2f}), {:.0f}% of the roofline", timing->candidate_ms,
                          verdict.speedup.value_or(0), timing->baseline, timing->speedup_low, timing->speedup_high,
                          100 * timing->roofline_share);
    }
    if (verdict.sol_score) text += fmt::format(", sol_score {:.3f}", *verdict.sol_score);
    if (verdict.ranks) text += "\n    " + describe(*verdict.ranks);
    for (const std::string& note : verdict.notes) text += "\n    " + one_line(note);
  }
  for (const WorkloadResult& workload : verdict.workloads) {
    if (!workload.status) continue;
    text += fmt::format("\n    {}: {}", one_line(workload.describe()), kStatuses.of(*workload.status));
    if (workload.status != Status::Correct) text += fmt::format(" ({})", workload.reason);
    if (workload.timing)
      text += fmt::format(", {:.4g} ms, {:.2f}x", workload.timing->candidate_ms, workload.speedup.value_or(0));
  }
  for (const KernelProfile& kernel : verdict.profile.value_or(std::vector<KernelProfile>())) text += describe(kernel);
  if (!verdict.printed.empty()) text += "\n    it printed:" + replace_all("\n" + verdict.printed, "\n", "\n      ");
  // A message quotes the candidate, which must not drive the terminal.
  std::erase_if(text, [](char c) { return c != '\n' && static_cast<unsigned char>(c) < ' '; });
  return text;
}

int run_judge(const Request& request) {
  const GivenFlags& given = request.common.given;
  if (!request.batch.empty()) given.refuse({"--entry-point"}, R"(with --batch: give each record an "entry_point")");
  const Work work = read_work(request);
  check_task_flags(given, [&] {
    TaskKinds kinds;
    for (const Task& task : work.tasks) kinds.add(task);
    return kinds;
  });
  Judge judge(request.common.worker_settings(), request.common.judge);
  std::vector<size_t> order(work.candidates.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t index) { return work.candidates[index].first; });

  OrderedOutput output([](const std::string& text) {
    fmt::print("{}\n", text);
    std::fflush(stdout);
  });
  std::vector<int> statuses(order.size());
  parallel_for(order.size(), request.common.jobs, [&](size_t job) {
    const auto& [task, candidate] = work.candidates[order[job]];
    const Verdict verdict = judge.judge(work.tasks[task], candidate);
    statuses[job] = verdict.status == Status::InternalError ? 3 : static_cast<int>(verdict.status != Status::Correct);
    output.add(order[job], request.common.json ? dump_json(verdict_to_json(verdict)) : describe(verdict));
  });
  return std::ranges::max(statuses);
}

}  // namespace

std::function<int()> declare_judge(Arguments& arguments) {
  auto request = std::make_shared<Request>();
  arguments.add("TASK", request->task,
                "A Python file with get_inputs() and a module or a function, or a folder with definition.json");
  arguments.add("CANDIDATE", request->candidates,
                "Python files with ModelNew or the task's function, or solutions' JSON");
  arguments.add("--batch", request->batch,
                R"(JSON Lines of {"task": code, "reply": text, "id": name}, in place of files)");
  arguments.add("--entry-point", request->entry_point, "The task's class or function, if it cannot be guessed");
  request->common.declare(arguments);
  request->common.declare_profile(arguments);
  return [request] { return run_judge(*request); };
}

}  // namespace kettlecorn
