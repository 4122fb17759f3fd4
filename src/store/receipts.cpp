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

void remove_if_ours(Store& store, const fs::path& name) {
  if (is_present(store.folder() / name) && !is_anothers(store, name)) fs::remove(store.folder() / name);
}

}  // namespace kettlecorn
