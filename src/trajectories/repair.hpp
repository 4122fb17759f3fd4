// A faulty answer, the judge's feedback, and the mended answer with its diagnosis.
#pragma once

#include "trajectories/lesson.hpp"

namespace kettlecorn::trajectories {

// Adds up to `samples` trajectories, no two with the same kind of mistake.
void teach_repair(Lesson& lesson, const std::string& triton_code, int samples);

}  // namespace kettlecorn::trajectories
