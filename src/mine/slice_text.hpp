// Writes a closure out as one standalone file.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "mine/old_usages.hpp"
#include "mine/repository.hpp"

namespace kettlecorn::mine {

// What trials have shown to be lacking, on this machine or in the source.
struct Absences {
  // Packages, and dotted names in installed ones. What has no substitute is imported in the functions that use it.
  NameSet imports{};
  // Those that fail on import, each with its cause: one of `imports`, or else a text that stands for its error.
  std::map<const Node*, std::string> statements{};
  bool gpu = false;
  bool stored_weights = false;
  bool initial_weights = false;
  bool legacy_functions = false;  // autograd Functions whose instances are called
  bool integer_division = false;  // as in Python 2
  bool evaluation_mode = false;   // since a class has its own `train` or `eval`, for another purpose
  std::set<OldExpression> old_usages{};
};

struct SliceRequest {
  std::vector<Definition> roots;       // the definitions to include; the first keeps its name
  NameSet modules{};                   // to import under their own names
  std::vector<Definition> forwards{};  // of the first root; they must take their inputs by position
  NameSet registry_keys{};             // that the task's arguments ask a registry for
  Absences absent{};
};

struct SliceText {
  std::string source;
  std::vector<std::string> files;
  std::map<const Node*, std::string> names;    // what each class and function is called in `source`
  std::map<std::string, std::string> unbound;  // names left undefined by a broken import, and why
  std::map<std::string, std::string>
      omitted;                            // names and attributes that one of the Absences leaves undefined, and which
  std::string replaced_base;              // the one of Absences::imports whose class a plain module stands in for
  bool may_round_down = false;            // Absences::integer_division would change it
  std::map<int, const Node*> statements;  // by their last line
};

SliceText write_slice(const Repository& repository, const SliceRequest& request);

}  // namespace kettlecorn::mine
