#pragma once

#include <functional>

#include "judge/references.hpp"
#include "judge/session.hpp"

namespace kettlecorn {

// What the executor found in a candidate that runs on a GPU.
struct SecondOpinion {
  Objection objection;
  std::string note;
};

// Runs a GPU's candidates on the CPU executor as well, with their tasks shrunk to fit there.
class SecondOpinions {
 public:
  SecondOpinions(Site& cpu, Extensions& extensions, const JudgeOptions& options);

  SecondOpinion ask(const Task& task, const Candidate& candidate);
  // As `name_store`, for an element that was wrong at the sizes of `study`.
  std::string name_store(const Task& task, const Candidate& candidate, const Study& study, WrongElement wrong);

 private:
  // Calls `body` with a session that has started. Returns what `body` does, or what went wrong first.
  Objection with_session(const Task& task, const Candidate& candidate, const std::function<Objection(Session&)>& body);

  Extensions& extensions_;
  JudgeOptions options_;
  References references_;
};

}  // namespace kettlecorn
