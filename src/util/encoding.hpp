#pragma once

#include <string>
#include <string_view>

namespace kettlecorn {

// UTF-8 with '\n' line ends, from a text file as editors and shells save it: UTF-8 with or without a byte-order mark,
// UTF-16 with one, or else Windows-1252; with LF, CRLF or CR line ends.
std::string decode_text(std::string_view bytes);

}  // namespace kettlecorn
