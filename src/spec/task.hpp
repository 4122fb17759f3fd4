#pragma once

#include <map>
#include <memory>
#include <string>

namespace kettlecorn {

// Python files that may be imported, by path.
using Modules = std::map<std::string, std::string>;

// A Python file with a module class, get_inputs() and get_init_inputs(). A multi-rank task has solution() and
// get_inputs(rank, world_size) instead.
struct Task {
  std::string name;  // for people: a path or an id
  std::string source;
  std::string entry_point;                 // the class; if empty, `Model`, or else the file's last module class
  std::shared_ptr<const Modules> modules;  // of a multi-rank task; may be null
};

// A Python file with `ModelNew`, or `<entry point>New`; for a multi-rank task, with solution().
struct Candidate {
  std::string name;
  std::string source;
  Modules modules;  // the files beside it that it imports
};

}  // namespace kettlecorn
