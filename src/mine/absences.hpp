// Learns from failed trials what is lacking, on this machine or in the source, so that later slices do without it.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "mine/plan.hpp"

namespace kettlecorn::mine {

class AbsenceFinder {
 public:
  explicit AbsenceFinder(Absences known = {}) : absent_(std::move(known)) {}

  const Absences& absences() const { return absent_; }
  // Whether the trial shows something new to be lacking.
  bool note(const Trial& trial, const Plan& plan);
  // The same, for a slice that has only been loaded.
  bool note_load(const Trial& trial) { return !trial.type.empty() && note(trial, {}); }
  // If the trial failed for want of what its slice leaves out, gives it the error for which that was left out.
  void blame(Trial& trial) const;

 private:
  Absences absent_;
  std::map<std::string, Trial> failures_;  // the first for each cause
  // Code is taken for Python 2 only if the same plan then gets further. This is how far it got before.
  std::optional<std::pair<Trial::Stage, std::int64_t>> before_rounding_;
  int vain_roundings_ = 0;
  bool is_undoing_ = false;
};

}  // namespace kettlecorn::mine
