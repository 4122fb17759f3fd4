#pragma once

#include <string>
#include <vector>

#include "languages/language.hpp"
#include "spec/task.hpp"

namespace kettlecorn {

// A Python file with `<entry point>New` or `ModelNew`, or with solution() for a multi-rank task. As with a task, the
// constructor parses it, and the code cannot be changed afterwards.
class Candidate {
 public:
  // `modules` are the files beside it that it imports.
  Candidate(std::string name, std::string source, Modules modules = {});

  std::string name;  // for people

  const std::string& source() const { return source_; }
  const Modules& modules() const { return modules_; }
  // Those whose markers are in its files, in the order of their table. The rules go by what ran, and never by these.
  const std::vector<const Language*>& languages() const { return languages_; }
  const DeviceUse& device_use() const { return device_use_; }
  // It has a function get_inputs(), as a copy of its task has, and so probably the task's sizes too.
  bool defines_inputs() const { return defines_inputs_; }

  // Of all its code, for keys in a store.
  std::string digest() const;

 private:
  std::string source_;
  Modules modules_;
  std::vector<const Language*> languages_;
  DeviceUse device_use_;
  bool defines_inputs_ = false;
};

}  // namespace kettlecorn
