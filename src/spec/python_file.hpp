// Python source as text. A coding line says how a file's bytes are read, and means nothing once they have been.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace kettlecorn {

// The text that Python reads from a file, through declare_utf8() and with "\n" line ends. Throws a UserError if the
// file is unreadable, over 16 MiB, or not in the encoding that it declares.
std::string read_python_file(const std::filesystem::path& file);

// Makes a coding line say UTF-8 where another encoding would misread the text.
std::string declare_utf8(std::string text);

}  // namespace kettlecorn
