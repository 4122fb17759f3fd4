#include "store/receipts.hpp"

#include "util/hash.hpp"

namespace kettlecorn {

std::string receipt_for(const fs::path& name, std::string_view content) {
  return hash_hex({"written", name.string(), content});
}

bool is_anothers(Store& store, const fs::path& name) {
  const fs::path file = store.folder() / name;
  return fs::exists(file) && !store.get(receipt_for(name, read_file(file)));
}

}  // namespace kettlecorn
