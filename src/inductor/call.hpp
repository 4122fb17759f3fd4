// Inductor's module as the middle of a candidate: helpers, kernels and `call(args)`.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "inductor/launch.hpp"
#include "inductor/python_text.hpp"
#include "inductor/trace.hpp"
#include "syntax/parser.hpp"

namespace kettlecorn::inductor {

// A tensor that `forward` passes to `call`.
struct Argument {
  std::size_t source = 0;
  std::string expression;  // as `forward` reaches it
  std::string name;        // for people: that expression for an input, and a `state_dict` key for state
};

struct CallCode {
  std::set<std::string> imports;
  std::vector<std::string> definitions;
};

// The module-level names that CallCode may bind whatever `names` says.
const syntax::NameSet& fixed_names();

bool has_kernel(const syntax::Tree& inductor_module);

// `call` takes the arguments in the order given, checks them, and returns the graph's results as a list.
CallCode write_call(const syntax::Tree& module, const Trace& trace, const std::vector<Argument>& arguments,
                    const syntax::Tree& helper_library, const LaunchPicks& picks, Namer& names, Parser& parser);

}  // namespace kettlecorn::inductor
