#pragma once

#include <string>
#include <string_view>

namespace kettlecorn {

// UTF-8 with '\n' line ends, from bytes that are UTF-8 or have the byte-order mark of UTF-16, with LF, CRLF or CR line
// ends. For any others it throws a UserError that names the line, counting from `first_line`.
std::string decode_text(std::string_view bytes, size_t first_line = 1);

// The same, with U+FFFD for what is not valid: for other people's files, which the user cannot be asked to mend.
std::string decode_text_loosely(std::string_view bytes);

}  // namespace kettlecorn
