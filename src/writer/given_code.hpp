// A caller builds a model's arguments from the original's classes, and only the candidate's copies have the kernels.
#pragma once

#include <string>

#include "syntax/edits.hpp"
#include "syntax/scopes.hpp"

namespace kettlecorn::writer {

// Makes the model's constructor exchange such a class, or the classes of such a module, for this file's. Returns
// whether that needs `import copy`.
bool adopt_arguments(const syntax::Tree& task, const std::string& entry_point, syntax::Edits& edits);
// The task's top-level names that those arguments are made of.
syntax::NameSet adopted_names(const syntax::Tree& task, const std::string& entry_point);

}  // namespace kettlecorn::writer
