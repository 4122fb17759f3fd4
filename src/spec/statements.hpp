// The statements of a Python file, read without Python: the file may be broken, and a task set holds thousands.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kettlecorn {

// A simple statement, or the header of a compound one without its colon.
struct SourceStatement {
  std::string code;       // on one line, without indentation, comments or what strings hold
  bool is_global = true;  // it runs in the file's own scope when the file is imported
  size_t equals = 0;      // the offset of its last assignment sign outside brackets, or 0

  // The names that it defines, imports or assigns.
  std::vector<std::string> bound_names() const;
};

std::vector<SourceStatement> split_statements(std::string_view source);

}  // namespace kettlecorn
