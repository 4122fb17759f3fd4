// Puts calls of launchers in the place of a task's computation. Its loops, views and sizes stay as its author wrote
// them.
#pragma once

#include "syntax/edits.hpp"
#include "writer/launchers.hpp"
#include "writer/source_edits.hpp"

namespace kettlecorn::writer {

// The result is in `calls`. If `first` is no longer empty, the task needs those changes and another trace instead.
void rewrite(const OperatorTable& table, SourceEdits& first, Launchers& launchers, syntax::Edits& calls);

}  // namespace kettlecorn::writer
