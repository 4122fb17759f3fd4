// The file around the kernels: imports, the class's new name, and none of the task's code that the model does not need.
#pragma once

#include <string>

#include "syntax/edits.hpp"
#include "syntax/parser.hpp"
#include "writer/trace.hpp"

namespace kettlecorn::writer {

// The task without TorchScript, and with the imports that the writer's code relies on.
std::string prepared_source(const syntax::Tree& task, const std::string& entry_point);
// Throws Unwritable unless the model of the task, under another name, would run the candidate's own classes.
void require_own_classes(const Trace& trace, const std::string& entry_point);
// Every name that the task has anywhere.
syntax::NameSet names_in(const syntax::Tree& task);
// Removes the methods that nothing calls, and makes a `forward` that never ran raise.
void remove_unused_methods(const Trace& trace, syntax::Edits& edits);

std::string candidate_file(const std::string& rewritten_task, const std::string& entry_point,
                           const std::string& kernels, Parser& parser);

}  // namespace kettlecorn::writer
