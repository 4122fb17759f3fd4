#pragma once

#include <functional>

#include "judge/ranks/group.hpp"
#include "spec/task.hpp"

namespace kettlecorn {

// What the workers of both sides are started with. It holds no seed of any input.
Json start_arguments(const Task& task, const Seating& seating, const JudgeOptions& options);

// The workers that hold a multi-rank task's reference.
class ReferenceRanks {
 public:
  struct Replies {
    std::optional<Failure> failure;  // the first cause, with the rank and where the others were
    std::vector<Reply> by_rank;

    // Throws an InternalError after a failure.
    const Json& value(size_t rank) const;
  };

  // Starts them and joins them. Throws an InternalError if that fails.
  ReferenceRanks(const Task& task, const Seating& seating, const JudgeOptions& options);

  // Calls `judge.<method>` on every rank.
  Replies call(const std::string& method, const std::function<Json(int rank)>& arguments);

  // False once they are out of step, or one is lost.
  bool intact() const { return group_.intact(); }
  const std::vector<std::string>& sandbox_layers() const { return workers_.front().sandbox_layers(); }

 private:
  double seconds_;
  double patience_ = INFINITY;
  Group group_;
  std::vector<Worker> workers_;
};

}  // namespace kettlecorn
