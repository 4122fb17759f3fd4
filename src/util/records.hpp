#pragma once

#include <filesystem>
#include <functional>

#include "util/json_fwd.hpp"

namespace kettlecorn {

// Visits the objects of a JSON Lines file, one at a time, or of a JSON array, with their line's or entry's number.
// Blank lines and comments are passed over. A UserError, from `visit` too, gains the file's name and that number.
// A file in another format is refused with the format's name.
void for_each_record(const std::filesystem::path& file, const std::function<void(const Json&, size_t)>& visit);

}  // namespace kettlecorn
