// Each of these gives the schedule with the plain choice for every technique that the launcher's style leaves out.
#pragma once

#include "writer/launcher.hpp"
#include "writer/schedule.hpp"

namespace kettlecorn::writer {

ProductSchedule as_allowed(ProductSchedule schedule, Launcher& launcher);
AttentionSchedule as_allowed(AttentionSchedule schedule, Launcher& launcher);
ReductionSchedule as_allowed(ReductionSchedule schedule, bool is_column, Launcher& launcher);
TileSchedule as_allowed(TileSchedule schedule, Launcher& launcher);

}  // namespace kettlecorn::writer
