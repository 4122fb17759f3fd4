#pragma once

#include "executor/program.hpp"
#include "executor/run/value.hpp"

// Instructions whose result's lanes draw on other lanes. `file` is the register file. Those that only move elements
// serve for the registers' taints too.
namespace kettlecorn::executor {

void move(const Instruction& in, Value* file);
void remap(const Workspace& space, const Instruction& in, Value* file);
void interleave(const Workspace& space, const Instruction& in, Value* file);
void extract(const Workspace& space, const Instruction& in, Value* file, uint32_t lane);
void insert(const Workspace& space, const Instruction& in, Value* file, uint32_t lane);
void gather(const Workspace& space, const Instruction& in, Value* file, Value& indices);
void histogram(const Workspace& space, const Instruction& in, Value* file);
void fold(const Workspace& space, const Instruction& in, Value* file);
void running_sum(const Workspace& space, const Instruction& in, Value* file);
void dot(const Workspace& space, const Instruction& in, Value* file);

// The layout of a value that varies with `bits_varied`, which include the axis.
Extent extent_of(uint32_t bits_varied, Axis axis);

// The bits that are left, moved together, when the axis is taken out.
uint32_t without_axis(uint32_t bits_varied, Axis axis);

}  // namespace kettlecorn::executor
