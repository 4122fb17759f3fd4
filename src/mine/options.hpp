// The defaults of a script's argparse options, which are what its modules see when it runs with no arguments.
#pragma once

#include <string>
#include <vector>

#include "mine/unit.hpp"

namespace kettlecorn::mine {

struct Option {
  std::string name;
  const Node* default_value;  // null if the option states none
  std::string source;         // the default as an expression that needs no other name; empty if there is none such
};

std::vector<Option> command_line_options(const Unit& unit);
// Whether a binding is `name = parser.parse_args()` or `name, _ = parser.parse_known_args()`.
bool binds_parsed_options(const Binding& binding);
bool parses_command_line(const Node& call);

}  // namespace kettlecorn::mine
