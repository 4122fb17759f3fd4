#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "discover/github.hpp"
#include "util/fd.hpp"

namespace kettlecorn::discover {

// The pages that an unfinished search has read, appended to a file a line each. What a search asks next depends only on
// the pages before, so one that starts again takes the same path through them and goes on where it stopped.
class Journal {
 public:
  // Throws a UserError if the file cannot be written, or another search has it.
  explicit Journal(std::filesystem::path path);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  // A page of an earlier run.
  std::optional<Page> take(const std::string& request);
  void add(const std::string& request, const Page& page);
  // The search is over: the file goes with this object, as it does if it holds nothing.
  void finish() { worth_keeping_ = false; }

 private:
  std::filesystem::path path_;
  Fd file_;
  std::map<std::string, Page> earlier_;
  bool worth_keeping_ = false;
};

}  // namespace kettlecorn::discover
