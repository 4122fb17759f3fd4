// Failures that the machine causes, and that say nothing of the code that met them.
#pragma once

#include <string_view>

namespace kettlecorn {

// Whether the signal comes from outside a worker, as a rule. A scheduler that ends a job signals its workers too, and
// the kernel kills a worker first when memory runs short.
bool is_outside_signal(int signal);
// Whether a failure's text names a full disk, or such a signal.
bool is_accident(std::string_view failure);

// Throws an InternalError if the disk that workers write to is all but full.
void require_room_for_workers();

}  // namespace kettlecorn
