#pragma once

#include <map>
#include <set>
#include <unordered_set>

#include "synth/model_engine.hpp"

namespace kettlecorn::synth {

struct Sample {
  SampledTask plan;
  Draft draft;
};

// A run's yield and coverage.
class Statistics {
 public:
  Statistics(const Catalogue& catalogue, int64_t requested);

  // The sample is a task unless it has a rejection.
  void add(int64_t number, const Sample& sample);

  int64_t samples() const { return samples_; }
  int64_t written() const { return written_; }
  Json summary() const;
  std::string describe() const;
  // The first dropped samples, as JSON Lines.
  const std::string& dropped_lines() const { return dropped_lines_; }

 private:
  std::vector<std::string> unused() const;

  int64_t requested_;
  int64_t samples_ = 0;
  int64_t written_ = 0;
  int64_t mended_ = 0;  // tasks that took more than one reply
  std::map<Fault, int64_t> dropped_;
  std::map<std::string, int64_t> tasks_with_;  // for each operator that may be sampled
  std::unordered_set<uint64_t> outlines_;
  std::string dropped_lines_;
};

}  // namespace kettlecorn::synth
