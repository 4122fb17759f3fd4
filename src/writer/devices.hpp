// Code that was written for the CPU makes tensors with no device, which no kernel on a GPU could reach.
#pragma once

#include <vector>

#include "writer/source_edits.hpp"

namespace kettlecorn::writer {

// Whether a condition may come out otherwise on a GPU.
bool asks_for_device(const Trace& trace, const syntax::Node& test);
// If the task mixes such tensors with others, it runs on a GPU only with that as the default device. Then each call
// such as `torch.zeros(n)` is given a device.
void name_devices(SourceEdits& edits);
// The operands of a call or an operator that are such tensors, or sequences with one.
std::vector<const syntax::Node*> host_operands(const Trace& trace, const syntax::Node& operation);
// Moves them to where its other operands are. An operation that has no other runs on the CPU, and is Unwritable.
void move_to_device(SourceEdits& edits, const syntax::Node& operation);

}  // namespace kettlecorn::writer
