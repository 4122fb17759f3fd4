#pragma once

#include "dataset/ledger.hpp"
#include "util/json_fwd.hpp"

namespace kettlecorn {

// Writes datasets/README.md, in the form of Hugging Face's dataset cards. `settings` are those of summary.json. A card
// that someone has edited stays, and the new one goes beside it.
void write_card(Store& store, Ledger& ledger, const Json& settings);

}  // namespace kettlecorn
