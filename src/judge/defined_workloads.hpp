// What is particular to judging the workloads of a TaskDefinition.
#pragma once

#include "judge/reference.hpp"

namespace kettlecorn {

// In the order in which they are judged. The first gets every trial, so it is a small one that has its data. The
// largest follows, so that the rest need not be tried at full length again.
std::vector<DefinedCall> order_workloads(const Task& task);

std::map<std::string, Json> axes_of(const DefinedWorkload& workload);

// The variable axes that may be shrunk: none beside data from a file, which may hold indices along any of them, and
// none that a scalar input may repeat.
std::vector<Size> shrinkable_axes(const DefinedWorkload& workload);

// The bits of its narrowest float, or 64.
int narrowest_float(const TaskSignature& signature);

MaybeFinding check_data(const Task& task, const DefinedWorkload& workload);

// False for a definition none of whose workloads can be run.
bool has_data(const Task& task);

// Hands the workload's files to the reference's worker, which cannot open them.
MaybeFinding send_data(const Task& task, const DefinedWorkload& workload, Worker& worker);

}  // namespace kettlecorn
