// The values that a repository's configuration files, configuration classes and command lines give to names.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "mine/unit.hpp"
#include "util/json_fwd.hpp"

namespace kettlecorn::mine {

class Settings {
 public:
  void add_code(const Unit& unit);
  // Each mapping inside the file is a setting too, and the whole file is one with an empty name.
  void add_file(const std::string& path, const Json& contents);

  // The distinct values of a name, those from the files nearest to `path` first.
  std::vector<Json> find(const std::string& name, const std::string& path) const;
  std::string digest() const;

 private:
  struct Entry {
    std::string path;
    std::string json;
  };

  void add(const std::string& path, const std::string& name, const Json& value);

  std::map<std::string, std::vector<Entry>> entries_;
  std::size_t bytes_ = 0;
};

}  // namespace kettlecorn::mine
