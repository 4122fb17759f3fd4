#pragma once

#include <memory>

#include "judge/session.hpp"

namespace kettlecorn {

// Tries a candidate for a shrunk task at other sizes, since shrinking may both hide a fault and cause one. No session
// of the candidate's may be open: each of these waits for memory of its own.
class OtherSizes {
 public:
  OtherSizes(Reference& shrunk, Extensions& extensions, const Candidate& candidate, const JudgeOptions& options)
      : shrunk_(shrunk), extensions_(extensions), candidate_(candidate), options_(options) {}

  // After `failure` on the first trial: the task at sizes as well aligned as its own, if the candidate passes there.
  std::shared_ptr<Reference> aligned_after(const Finding& failure);

  // A few trials with each shrunk size at full length. What does not decide goes to `notes`.
  Objection try_full_lengths(std::vector<std::string>& notes);

 private:
  Objection try_briefly(const Shrunk& sizes);
  Objection try_once(const Shrunk& sizes);

  Reference& shrunk_;
  Extensions& extensions_;
  const Candidate& candidate_;
  const JudgeOptions& options_;
};

}  // namespace kettlecorn
