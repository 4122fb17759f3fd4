// Puts a candidate together from a task, its trace and Inductor's module.
#pragma once

#include <string>

#include "inductor/launch.hpp"
#include "inductor/trace.hpp"
#include "syntax/parser.hpp"

namespace kettlecorn::inductor {

// `helper_library` is torch's `triton_helpers` module. Throws CannotEmit.
std::string write_candidate(const syntax::Tree& original, const Trace& trace, const syntax::Tree& inductor_module,
                            const syntax::Tree& helper_library, const LaunchPicks& picks, Parser& parser);

}  // namespace kettlecorn::inductor
