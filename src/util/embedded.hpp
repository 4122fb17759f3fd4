// Data files that CMake's embed_files() compiles into a source file. That file lists them, sorted by name, with
//
//   constexpr EmbeddedFile kFiles[] = {
//   #include "embedded_files.inc"
//   };
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "util/error.hpp"

namespace kettlecorn {

struct EmbeddedFile {
  std::string_view name;  // its path inside the embedded folder
  std::string_view text;
};

inline std::string_view embedded_text(std::span<const EmbeddedFile> files, std::string_view name) {
  for (const EmbeddedFile& file : files) {
    if (file.name == name) return file.text;
  }
  throw InternalError("no file is embedded as " + std::string(name));
}

}  // namespace kettlecorn
