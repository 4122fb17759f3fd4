#pragma once

#include <functional>
#include <optional>

#include "worker/worker.hpp"

namespace kettlecorn {

// One worker for several jobs on the same foreign code, since a fork costs as much as a small job. It starts when a job
// first needs it, and again if an earlier job has ended it.
class LazyWorker {
 public:
  explicit LazyWorker(std::function<Worker()> spawn) : spawn_(std::move(spawn)) {}

  Worker& get() { return worker_ && worker_->alive() ? *worker_ : worker_.emplace(spawn_()); }
  // For a job that leaves it of no use to another.
  Worker take() {
    Worker worker = std::move(get());
    end();
    return worker;
  }
  void end() { worker_.reset(); }

 private:
  std::function<Worker()> spawn_;
  std::optional<Worker> worker_;
};

}  // namespace kettlecorn
