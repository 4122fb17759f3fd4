#pragma once

#include <fstream>

#include "export/format.hpp"
#include "util/files.hpp"

namespace kettlecorn::exporting {

// Writes aside, so that what was at the path stays until all is written.
class Output {
 public:
  // Throws a UserError if the path cannot be written, or holds anything but an earlier export. With `overwrite`, any
  // file may be replaced.
  Output(const fs::path& path, Container container, bool overwrite);

  void add(const Record& record);
  // Completes the draft. Throws a UserError if it is empty and would replace an export that is not.
  void finish();
  void publish();
  int64_t count() const { return count_; }

 private:
  fs::path draft() const { return aside_.path() / "draft"; }

  fs::path path_;
  Container container_;
  bool overwrite_;
  TempDir aside_;
  std::ofstream file_;  // for a folder, its manifest
  int64_t count_ = 0;
};

}  // namespace kettlecorn::exporting
