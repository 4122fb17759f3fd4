#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "spec/task.hpp"

namespace kettlecorn {

// The Python files in a candidate's folder, and below it, that the `import` statements in its `source` name, and those
// that theirs do. The candidate chooses the names, so it gets no file through a link that leads out of the folder, and
// none that `is_withheld`, which is given a path without links. Throws a UserError if one cannot be read, or past a
// limit.
Modules read_imported_files(const std::filesystem::path& file, std::string_view source,
                            const std::function<bool(const std::filesystem::path&)>& is_withheld = {});

}  // namespace kettlecorn
