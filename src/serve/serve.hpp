#pragma once

#include "serve/episode_store.hpp"
#include "serve/server.hpp"

namespace kettlecorn::env {

struct ServeOptions {
  fs::path tasks;  // empty: $KERNELBENCH_DIR, or else the built-in ones
  Selection selection;
  uint64_t task_seed = 0;        // of the built-in ones
  bool keep_benchmarks = false;  // among the built-in ones
  std::optional<Rules> rules;
  Terms terms;
  int max_turns = 4;
  int warm_tasks = 0;  // 0: as the device's memory suggests

  WorkerSettings workers;
  int jobs = 1;
  int queue = 1024;
  double deadline_seconds = 55;  // OpenEnv's client waits 60

  ServerOptions server;
  double rate = 1000;
  fs::path token_file;
  fs::path run_folder;  // empty: the default
  bool store = true;
  bool until_stdin_closes = false;
  bool json = false;
};

// Empty for the built-in tasks.
fs::path set_to_serve(const ServeOptions& options);
// Those of that set which the selection has. Throws a UserError if there is none.
std::vector<Task> load_tasks(const ServeOptions& options, bool on_gpu);

// Prints the address once the judge is warm, and returns after a signal and the drain.
void serve(ServeOptions options);

}  // namespace kettlecorn::env
