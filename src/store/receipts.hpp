// A store remembers what it wrote into a folder that other tools write to.
#pragma once

#include "store/store.hpp"

namespace kettlecorn {

// The key that says that we wrote this text to the file `name`.
std::string receipt_for(const fs::path& name, std::string_view content);

// Whether the run folder has a file `name` that is not as we left it.
bool is_anothers(Store& store, const fs::path& name);
void remove_if_ours(Store& store, const fs::path& name);

}  // namespace kettlecorn
