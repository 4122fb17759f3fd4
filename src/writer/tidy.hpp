// The passes over a finished function.
#pragma once

#include <map>
#include <string>

#include "syntax/scopes.hpp"
#include "writer/code.hpp"

namespace kettlecorn::writer {

void remove_dead_code(Function& function);
// Writes a nameless value where it is used, if that is one place and the line stays short, and joins assertions.
void shorten_code(Function& function);
bool reads(const Function& function, const Variable* variable);

// Gives each variable its wish where it can. A name is used again once its variable is no longer needed.
std::map<Variable*, std::string> choose_names(const Function& function, const syntax::NameSet& reserved);

}  // namespace kettlecorn::writer
