#pragma once

#include <string>

namespace kettlecorn {

// A Python file with a module class, get_inputs() and get_init_inputs().
struct Task {
  std::string name;  // for people: a path or an id
  std::string source;
  std::string entry_point;  // the class; if empty, `Model`, or else the file's last module class
};

// A Python file with `ModelNew`, or `<entry point>New`.
struct Candidate {
  std::string name;
  std::string source;
};

}  // namespace kettlecorn
