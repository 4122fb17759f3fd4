#include "mine/slice.hpp"

#include "mine/catalog.hpp"
#include "mine/slice_text.hpp"
#include "util/hash.hpp"

namespace kettlecorn {

std::string Slice::source() const { return mine::write_slice(catalog_->repository(), {{info_->definition}}).source; }

std::vector<std::string> Slice::files() const {
  return mine::write_slice(catalog_->repository(), {{info_->definition}}).files;
}

std::string fingerprint(const Slice& slice) {
  const mine::Definition& definition = slice.info().definition;
  return hash_hex({slice.catalog()->repository().component_hash(*definition.unit), definition.unit->path,
                   std::to_string(definition.node->span.begin)});
}

}  // namespace kettlecorn
