#pragma once

#include "spec/definition.hpp"

namespace kettlecorn::llm {

// For a prompt: its axes, inputs and outputs, with the values that its workloads give them.
std::string describe_definition(const TaskDefinition& definition);

}  // namespace kettlecorn::llm
