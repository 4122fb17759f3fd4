// The functions that Inductor's kernels call, copied into a candidate from the installed torch.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "inductor/python_text.hpp"
#include "syntax/tree.hpp"

namespace kettlecorn::inductor {

// Collects what one candidate's kernels need, and nothing more.
class Helpers {
 public:
  // `library` is torch's `triton_helpers` module. Both arguments must outlive this object.
  Helpers(const syntax::Tree& library, Namer& names) : library_(&library), names_(&names) {}

  // What the candidate calls a name of the library: its definition is taken in with all that it needs.
  // Throws CannotEmit for one that is not plain Triton.
  std::string use(std::string_view name);
  // Takes in a function that Inductor wrote for one kernel, given as the text after its name. Returns its new name.
  std::string add(std::string_view name, const std::string& text_after_name);

  const std::set<std::string>& imports() const { return imports_; }
  // Each is defined after those that it calls.
  const std::vector<std::string>& definitions() const { return definitions_; }

 private:
  const syntax::Tree* library_;
  Namer* names_;
  std::map<std::string, std::string, std::less<>> copied_;
  std::map<std::string, std::string> added_;
  std::set<std::string> imports_;
  std::vector<std::string> definitions_;
};

}  // namespace kettlecorn::inductor
