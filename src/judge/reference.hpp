#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "judge/binding.hpp"
#include "judge/rules.hpp"
#include "judge/shelf_life.hpp"
#include "judge/site.hpp"
#include "judge/trials.hpp"
#include "spec/candidate.hpp"

namespace kettlecorn {

// All that is known of a task once its reference has been studied.
struct Study {
  Objection objection;  // it cannot be scored
  std::string entry_point;
  std::vector<Knob> shrunk;
  Cost cost;
  std::vector<Weight> weights;
  double weight_bytes = 0;
  TrialPlan plan;
  ReferenceWork workload;
};

// The baseline's times, which candidates share when it is slow. Guarded by the site's `turn`.
struct SharedBaseline {
  std::vector<double> samples_ms;
};

// A task's reference, alive in a worker of its own and shared by the task's candidates. Thread-safe.
class Reference {
 public:
  // Unless `sizes` are given, the task is shrunk as far as the site needs.
  Reference(Site& site, Task task, const JudgeOptions& options, Depth depth,
            std::optional<Shrunk> sizes = std::nullopt);

  // The first call does the work; the others wait for it.
  const Study& study();

  // Calls `judge.reference.<method>`. The caller holds the site's `turn`.
  Reply call(std::string_view method, const Json& arguments);
  bool alive() const { return alive_ && !shelf_life_.is_over(); }

  // Other sizes for a task that was shrunk, found when they are first asked for.
  const std::optional<Shrunk>& realigned();
  const std::vector<Lengthened>& lengthened();
  // The same task at other sizes, shared like this one.
  std::shared_ptr<Reference> at(const Shrunk& sizes, Depth depth);

  Depth depth() const { return depth_; }
  Site& site() const { return site_; }
  // What both workers are set up from. It holds no seed of any input.
  Json setup() const;
  uint64_t seed() const { return seed_; }
  int next_mailbox() { return mailboxes_++; }
  const std::vector<std::string>& sandbox_layers() const { return layers_; }

  SharedBaseline baseline;

 private:
  Objection fit_to_site();
  Estimator estimator_in(Worker& worker) const;
  Objection prepare();
  Objection build(bool signed_weights);
  Reply call_worker(const std::string& method, const Json& arguments);
  Reply call_in_turn(std::string_view method, const Json& arguments);

  Site& site_;
  Task task_;
  JudgeOptions options_;
  Depth depth_;
  uint64_t seed_;
  std::optional<Shrunk> given_sizes_;
  std::once_flag studied_;
  Study study_;
  ShelfLife shelf_life_;
  std::mutex mutex_;
  std::optional<Worker> worker_;
  std::vector<std::string> layers_;
  std::atomic<bool> alive_ = true;
  std::atomic<int> mailboxes_ = 0;

  std::vector<Knob> knobs_;
  Cost full_cost_;
  std::once_flag realigned_once_;
  std::optional<Shrunk> realigned_;
  std::once_flag lengthened_once_;
  std::vector<Lengthened> lengthened_;
  std::mutex resized_mutex_;
  std::map<std::pair<std::string, Depth>, std::shared_ptr<Reference>> resized_;
};

}  // namespace kettlecorn
