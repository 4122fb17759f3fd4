#include "serve/serve.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <future>

#include "serve/benchmark_filter.hpp"
#include "serve/service.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/process.hpp"
#include "util/units.hpp"
#include "worker/gpus.hpp"

namespace kettlecorn::env {
namespace {

// A task's study cannot be interrupted, and is not worth waiting for.
constexpr double kStopSeconds = 5;
// A reference on a GPU holds a context and up to 2 GiB of cases there.
constexpr int kWarmOnGpu = 4;
constexpr uint64_t kBytesForEachWarm = uint64_t{2} << 30;

std::vector<Task> tasks_to_serve(std::vector<Task> tasks, const ServeOptions& options) {
  if (options.keep_benchmarks || !set_to_serve(options).empty()) return tasks;
  tasks = without_benchmarks(std::move(tasks), options.workers);
  if (tasks.empty())
    throw UserError("each of the chosen tasks matches one of KernelBench; --keep-benchmarks keeps them");
  return tasks;
}

void stop_when_stdin_closes() {
  std::thread([] {
    char byte = 0;
    for (ssize_t count = 1; count > 0 || (count < 0 && errno == EINTR);) count = ::read(STDIN_FILENO, &byte, 1);
    ::kill(::getpid(), SIGTERM);
  }).detach();
}

void announce(const std::string& url, const TaskPool& task_pool, const Judge& judge, const EpisodeWriter* store,
              bool json) {
  const auto count = [&](Split split) { return std::ssize(task_pool.in(split)); };
  const std::string_view device = kDevices.of(judge.options().device);
  if (json) {
    fmt::print("{{\"url\":\"{}\",\"device\":\"{}\",\"tasks\":{}}}\n", url, device, count(Split::All));
  } else {
    fmt::print("Serving {} ({} train, {} eval) on {} at {}\n", format_count(count(Split::All), "task"),
               count(Split::Train), count(Split::Eval), device, url);
    if (store != nullptr) fmt::print("Episodes go to {}\n", store->file().string());
  }
  std::fflush(stdout);
}

}  // namespace

fs::path set_to_serve(const ServeOptions& options) {
  return options.tasks.empty() ? fs::path(current_environment()["KERNELBENCH_DIR"]) : options.tasks;
}

std::vector<Task> load_tasks(const ServeOptions& options, bool on_gpu) {
  const fs::path set = set_to_serve(options);
  std::vector<Task> tasks =
      set.empty() ? built_in_tasks(options.task_seed, on_gpu) : load_task_set(set, options.workers);
  std::erase_if(tasks, [&](const Task& task) { return !options.selection.has(task); });
  if (tasks.empty()) throw UserError("no task is left after --level, --problems and --split");
  return tasks;
}

void serve(ServeOptions options) {
  const std::string token = take_token(options.token_file);
  std::signal(SIGPIPE, SIG_IGN);
  Server server(options.server);
  if (token.empty() && !server.on_loopback()) {
    throw UserError(
        fmt::format("this server runs the code that it is sent, so on {} it needs a token: set KETTLECORN_TOKEN, or "
                    "pass --token-file",
                    options.server.host));
  }
  if (options.until_stdin_closes) stop_when_stdin_closes();

  JudgeOptions& judging = options.terms.judge;
  const bool on_gpu = judging.device != Device::Cpu && !find_gpus().empty();
  const int by_memory = static_cast<int>(std::clamp<uint64_t>(machine_memory_bytes() / kBytesForEachWarm, 2, 64));
  judging.warm_tasks = options.warm_tasks > 0 ? options.warm_tasks : (on_gpu ? kWarmOnGpu : by_memory);
  judging.seed = random_seed();  // never from the command line, which a candidate can read
  Judge judge(options.workers, judging);
  std::vector<Task> tasks = load_tasks(options, on_gpu);

  std::optional<EpisodeWriter> store;
  if (options.store)
    store.emplace(options.run_folder.empty() ? default_run_folder() : options.run_folder, options.terms);
  EpisodeWriter* writer = store ? &*store : nullptr;
  check_hidden_from_workers({options.token_file, store ? store->file() : ""}, options.workers);
  // The tasks are compared while the judge warms up.
  auto kept = std::async(std::launch::async, [&] { return tasks_to_serve(std::move(tasks), options); });
  check_that_it_judges(judge);  // it also keeps the wait for PyTorch's import out of the first client's time
  TaskPool task_pool(kept.get(), options.rules, options.selection.eval_percent());

  Metrics metrics;
  EventLoop loop;
  Scheduler scheduler(loop, metrics, {options.jobs, options.queue, judging.timeout_seconds});
  {
    Environment environment(loop, judge, task_pool, scheduler, metrics, writer, options.terms.reward,
                            options.max_turns);
    Service service(loop, scheduler, environment, metrics, Guard(token, options.rate), options.deadline_seconds);
    server.run(service, [&] { announce(server.url(), task_pool, judge, writer, options.json); });
  }
  store.reset();
  if (!scheduler.stop(kStopSeconds)) std::_Exit(0);  // the workers end when we do
}

}  // namespace kettlecorn::env
