// A candidate has its own copies of the task's classes, and one under another name. These edits keep that from showing.
#pragma once

#include "syntax/edits.hpp"
#include "syntax/scopes.hpp"

namespace kettlecorn::inductor {

// What the file defines of these names, of those that their definitions read, and so on.
syntax::NameSet names_reached(const syntax::Tree& task, syntax::NameSet reached);
// The classes of which the task makes its arguments and inputs. A candidate is given the original's, and not its own.
syntax::NameSet given_classes(const syntax::Tree& task);
// Makes each `isinstance` that asks for such a class, and each comparison of such an enumeration, go by name.
void compare_given_classes_by_name(const syntax::Tree& task, syntax::Edits& edits);
// Python stores `self.__w` under a name made from the class's, which is also its key in the `state_dict`.
void keep_private_names(const syntax::Node& definition, syntax::Edits& edits);

}  // namespace kettlecorn::inductor
