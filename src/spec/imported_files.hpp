#pragma once

#include <filesystem>
#include <functional>

#include "spec/task.hpp"

namespace kettlecorn {

// Whether an `import` statement of the text names that module, or something in it.
bool imports_module(std::string_view source, std::string_view module);

// The Python files in a candidate's folder, and below it, that the `import` statements in its `source` name, and those
// that these import in turn. The candidate is not trusted, so links that lead out of the folder are not followed, and
// files for whose real path `is_withheld` is true are left out. Throws a UserError if a file cannot be read, or if they
// are too many or too large.
Modules read_imported_files(const std::filesystem::path& file, std::string_view source,
                            const std::function<bool(const std::filesystem::path&)>& is_withheld = {});

}  // namespace kettlecorn
