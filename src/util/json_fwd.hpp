#pragma once

#include <nlohmann/json_fwd.hpp>

namespace kettlecorn {

// Objects keep the order of their keys, so that output reads as it was written.
using Json = nlohmann::ordered_json;

}  // namespace kettlecorn
