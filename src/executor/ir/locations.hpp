#pragma once

#include <string_view>
#include <unordered_map>

#include "executor/errors.hpp"

namespace kettlecorn::executor {

// The `#loc` aliases of a module's text, which must outlive this object.
class Locations {
 public:
  explicit Locations(std::string_view module_text);

  // The innermost line of a `loc(...)` that the kernel's author wrote: `tl.sum` is blamed on its caller.
  SourceLine resolve(std::string_view location) const;

 private:
  bool search(std::string_view location, SourceLine& found, int& budget) const;

  std::unordered_map<std::string_view, std::string_view> aliases_;
};

}  // namespace kettlecorn::executor
