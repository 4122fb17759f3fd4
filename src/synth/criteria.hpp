// What a task must meet. The messages also go to a model.
#pragma once

#include <optional>

#include "dataset/graph.hpp"
#include "synth/fault.hpp"
#include "synth/sampler.hpp"
#include "worker/worker.hpp"

namespace kettlecorn::synth {

Rejection assess_failure(const Failure& failure);
std::optional<Rejection> assess_sizes(const TaskGraph& graph, TaskSize size);
// Runs the task in `worker`.
std::optional<Rejection> assess_values(Worker& worker, const std::string& source, const TaskGraph& graph,
                                       double timeout_seconds);

}  // namespace kettlecorn::synth
