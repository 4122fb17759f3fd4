// Tries plans in a sandboxed worker.
#pragma once

#include <map>
#include <optional>

#include "mine/absences.hpp"
#include "mine/evidence.hpp"
#include "mine/plan.hpp"
#include "worker/pool.hpp"
#include "worker/preloader.hpp"

namespace kettlecorn::mine {

struct ProbeReport;

// Slices hold classes that end up in no task, so what they import is preloaded for these workers alone.
struct ProbeWorkers {
  explicit ProbeWorkers(const WorkerSettings& settings) : pool(settings, {"probe", "preloading"}) {}

  Pool pool;
  Preloader preloader{[this] { return pool.spawn(); }, [this](const std::string& name) { pool.preload(name); }};
};

class Probe {
 public:
  // For plans that build `model`. The clock starts when the first worker is ready.
  Probe(ProbeWorkers& workers, const Repository& repository, const ClassInfo& model, double timeout_seconds)
      : workers_(workers),
        repository_(repository),
        forwards_(model.methods("forward")),
        timeout_seconds_(timeout_seconds) {}

  // A trial stops with TooLarge when it has done several times the work of a task of the right size, or, with
  // `high_limit`, more than any task that could be verified.
  Trial run(const Plan& plan, bool high_limit);
  // Runs the plan's finished text from the start. Returns `passed`, the plan's trial, or else the failure.
  Trial check(const Plan& plan, const Trial& passed);
  // How the plan's model makes and calls the instances of `inner` inside it. `absent` is from the search that found the
  // plan.
  std::vector<Example> trace(const Plan& plan, const Absences& absent, const Definition& inner);

  // After a timeout, or when too many workers have died, every further trial fails in the same way.
  bool exhausted() const { return ended_.has_value(); }
  const Absences& absences() const { return absent_.absences(); }
  double seconds_left() const { return timeout_seconds_ - seconds_used_; }
  void charge(double seconds) { seconds_used_ += seconds; }
  double seconds_used() const { return seconds_used_; }
  // The work of all trials so far, in units of one small trial. Unlike time, it is the same on every run.
  double effort() const { return effort_; }

 private:
  struct Loaded {
    Trial trial;
    int number = -1;  // negative if the slice did not load
  };

  // Notes in `trial` what the worker reports, or how it ended.
  template <class Request>
  ProbeReport call(const WorkerCall<Request, ProbeReport>& function, const std::type_identity_t<Request>& request,
                   Trial& trial);
  Loaded load(const Plan& plan);
  Trial run_once(const Plan& plan, bool high_limit);

  ProbeWorkers& workers_;
  const Repository& repository_;
  std::vector<Definition> forwards_;
  double timeout_seconds_;
  double seconds_used_ = 0;
  double effort_ = 0;
  int crashes_ = 0;
  std::optional<Trial> ended_;
  std::optional<Worker> worker_;
  AbsenceFinder absent_;
  std::map<std::pair<std::vector<const Node*>, NameSet>, Loaded> loaded_;
  std::tuple<int, std::string, std::string> built_;  // the slice, globals and expression of the worker's model
  Trial build_;
  NameSet large_;  // the expressions of models that took the high limit to build
};

}  // namespace kettlecorn::mine
