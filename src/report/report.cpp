#include "report/report.hpp"

#include <fmt/core.h>

#include "util/error.hpp"

namespace kettlecorn {

std::vector<RunKind> runs_in(StoreSnapshot& store) {
  std::vector<RunKind> held;
  if (store.has_table("classes")) held.push_back(RunKind::Build);
  for (const RunKind kind : {RunKind::Eval, RunKind::Audit}) {
    if (has_verdict_log(store, kind)) held.push_back(kind);
  }
  return held;
}

RunKind choose_run(StoreSnapshot& store, std::string_view asked) {
  const std::string folder = store.folder().string();
  const std::vector<RunKind> held = runs_in(store);
  if (held.empty()) throw UserError(folder + " holds no build, eval or audit: run one with it as --run-dir first");
  if (asked.empty()) {
    for (size_t i = 1; i < held.size(); ++i) {
      fmt::print(stderr, "kettlecorn: {0} also holds an {1}: see --of {1}\n", folder, kRunKinds.of(held[i]));
    }
    return held.front();
  }
  if (!kRunKinds.find(asked)) throw UserError(fmt::format("--of takes build, eval or audit, not {}", asked));
  for (const RunKind kind : held) {
    if (kRunKinds.of(kind) == asked) return kind;
  }
  throw UserError(fmt::format("{} holds no {}: try --of {}", folder, asked, kRunKinds.of(held.front())));
}

std::string title_of(const StoreSnapshot& store) { return fs::canonical(store.folder()).filename(); }

}  // namespace kettlecorn
