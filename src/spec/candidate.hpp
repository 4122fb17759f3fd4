#pragma once

#include <optional>
#include <string>
#include <vector>

#include "languages/language.hpp"
#include "spec/task.hpp"

namespace kettlecorn {

// What a solution's JSON says of its sources.
struct SolutionSpec {
  std::string entry_file;
  std::string function;
  bool takes_outputs = true;  // and writes to them, where another returns them
  bool is_native = false;     // C++, for torch's binding
  std::vector<std::string> cflags;
  std::vector<std::string> cuda_cflags;
  std::vector<std::string> ld_flags;
  KC_FIELDS(entry_file, function, takes_outputs, is_native, cflags, cuda_cflags, ld_flags)

  std::string definition;   // the name of its task
  std::string unsupported;  // why it cannot be run here, if it cannot
};

// A Python file with `<entry point>New` or `ModelNew`, with a task's function, or with solution() for a multi-rank
// task; or the files of a solution. As with a task, the constructor parses it, and the code cannot be changed
// afterwards.
class Candidate {
 public:
  // `modules` are the files beside it that it imports.
  Candidate(std::string name, std::string source, Modules modules = {},
            std::optional<SolutionSpec> spec = std::nullopt);

  std::string name;  // for people

  const std::string& source() const { return source_; }
  const Modules& modules() const { return modules_; }
  const std::optional<SolutionSpec>& spec() const { return spec_; }
  // Those whose modules its files import, in the order of their table. The rules go by what ran, and never by these.
  const std::vector<const Language*>& languages() const { return languages_; }
  const DeviceUse& device_use() const { return device_use_; }
  // It has a function get_inputs(), as a copy of its task has, and so probably the task's sizes too.
  bool defines_inputs() const { return defines_inputs_; }

  // Of all its code, for keys in a store.
  std::string digest() const;

 private:
  std::string source_;
  Modules modules_;
  std::optional<SolutionSpec> spec_;
  std::vector<const Language*> languages_;
  DeviceUse device_use_;
  bool defines_inputs_ = false;
};

}  // namespace kettlecorn
