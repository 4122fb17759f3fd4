// A plain answer, and then one technique at a time.
#pragma once

#include "trajectories/lesson.hpp"
#include "writer/writer.hpp"

namespace kettlecorn::trajectories {

// Adds one trajectory, if some technique gains. `task` is the row's own.
void teach_optimising(Lesson& lesson, Writer& writer, const Task& task, double timeout_seconds);

}  // namespace kettlecorn::trajectories
