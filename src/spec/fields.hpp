// Reads the fields of JSON that people wrote. Each function throws a UserError that names a field of the wrong type.
#pragma once

#include <string>
#include <vector>

#include "util/json.hpp"

namespace kettlecorn {

using JsonTest = bool (Json::*)() const noexcept;

// Null if it is absent or null. `wanted` reads after "is not".
const Json* optional_field(const Json& object, const std::string& key, JsonTest is_wanted, std::string_view wanted);
const Json& required_field(const Json& object, const std::string& key, JsonTest is_wanted, std::string_view wanted);

std::string required_text(const Json& object, const std::string& key);
// These are empty if it is absent.
std::string optional_text(const Json& object, const std::string& key);
std::vector<std::string> optional_texts(const Json& object, const std::string& key);

// The JSON object in a file's text, which may have comments and trailing commas.
Json parse_object(std::string_view text);

}  // namespace kettlecorn
