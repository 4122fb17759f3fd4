// Which variables running some code changes: in place, through aliases, and in the functions that it calls.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "mine/repository.hpp"

namespace kettlecorn::mine {

struct Change {
  Resolution of;            // a variable, or a name in a library
  std::string attribute{};  // when that alone is assigned
  bool is_sure = true;      // false for a method whose name does not tell, such as `logger.info()`
};

class Changes {
 public:
  explicit Changes(const Repository& repository) : repository_(repository) {}

  // Both give only module-level variables. Code that trains a model is left out of slices, so it counts as no change.
  std::vector<Change> by_statement(const Unit& unit, const Node& statement);
  std::vector<Change> by_calling(const Unit& unit, const Node& callee);

 private:
  struct Found {
    std::vector<Change> changes;
    bool trains = false;
  };

  const Found& in_function(const Definition& function);
  Definition function_called(const Unit& unit, const Node& callee) const;
  void visit(const Unit& unit, const Node& node, bool is_top_level, Found& found);
  void follow_call(const Unit& unit, const Node& call, bool is_top_level, Found& found);
  void add_object(const Unit& unit, const Node& object, Change change, Found& found, int depth = 0) const;

  const Repository& repository_;
  std::map<const Node*, Found> functions_;
  int open_calls_ = 0;
};

}  // namespace kettlecorn::mine
