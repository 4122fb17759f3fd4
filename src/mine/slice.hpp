// One module class, with the code of its repository that it needs.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace kettlecorn {

namespace mine {
class Catalog;
struct ClassInfo;
}  // namespace mine

// Cheap to copy: the slices of one scan share the parsed repository, and their text is made on demand.
class Slice {
 public:
  Slice(std::shared_ptr<const mine::Catalog> catalog, const mine::ClassInfo& info)
      : catalog_(std::move(catalog)), info_(&info) {}

  // A standalone file with the class and exactly the definitions, constants and imports that it needs.
  std::string source() const;
  // The files that source() takes code from, relative to the root and sorted.
  std::vector<std::string> files() const;

  const std::shared_ptr<const mine::Catalog>& catalog() const { return catalog_; }
  const mine::ClassInfo& info() const { return *info_; }

 private:
  std::shared_ptr<const mine::Catalog> catalog_;
  const mine::ClassInfo* info_;
};

// A hash of all that the repository contributes to the class's task: its files, and those that hold evidence about it.
std::string fingerprint(const Slice& slice);

}  // namespace kettlecorn
