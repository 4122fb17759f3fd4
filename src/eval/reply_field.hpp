#pragma once

#include <filesystem>
#include <string>

namespace kettlecorn {

// The one field of a file's records that can hold the replies, as a path such as "choices.0.text": the only text that
// is neither a task's name nor a prompt, or else the only such text that has several lines in any record. Empty if
// there is no record. Throws a UserError that lists the choices if there is not exactly one.
std::string find_reply_field(const std::filesystem::path& file);

}  // namespace kettlecorn
