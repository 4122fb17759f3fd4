// Names, messages and output of candidates, tasks, files and servers must stay text when a terminal shows them.
#pragma once

#include <string>
#include <string_view>

namespace kettlecorn {

// Writes as escapes whatever could steer a terminal, or reorder or hide its text: control characters, bidirectional
// controls, invisible separators and bytes that are not UTF-8. With `keep_layout`, tabs and line feeds stay. JSON keeps
// its value.
std::string printable(std::string_view text, bool keep_layout = false);

// From now on, all that is written to stdout and stderr is made printable, with its layout, so that no command can
// forget to. Pipes and files are no exception, since what they hold reaches a terminal later. std::cout and std::cerr
// are not covered: do not use them.
void escape_standard_streams();

// For code or a prompt that another program will read: exact on standard output, unless that is a terminal.
void print_verbatim(std::string_view text);

// Clears the line that the cursor is on. Standard error must be a terminal.
void erase_terminal_line();

}  // namespace kettlecorn
