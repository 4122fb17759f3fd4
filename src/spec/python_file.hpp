// Python source as text. A coding line says how a file's bytes are read, and means nothing once they have been.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace kettlecorn {

// The text that Python reads from a file, through declare_utf8() and with "\n" line ends. Throws a UserError if the
// file is unreadable, over 16 MiB, or not in the encoding that it declares.
std::string read_python_file(const std::filesystem::path& file);

// Makes a coding line say UTF-8 where another encoding would misread the text.
std::string declare_utf8(std::string text);

// The files with that extension in a folder and below it, relative to it and in natural order: `2_a.py` comes before
// `10_a.py`. Hidden folders and links to folders are passed over.
std::vector<std::filesystem::path> find_files(const std::filesystem::path& folder, std::string_view extension);

}  // namespace kettlecorn
