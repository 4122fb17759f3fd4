#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "util/json_fwd.hpp"

namespace kettlecorn {

// Never throws: invalid UTF-8 becomes U+FFFD, and NaN and infinity become null.
std::string dump_json(const Json& value, int indent = -1);

// Nothing if `text` is not JSON or is nested too deeply to copy safely; `error` then says why.
std::optional<Json> parse_json(std::string_view text, std::string* error = nullptr);

// Empty unless `object` is an object that has a string under `key`.
std::string text_at(const Json& object, const char* key);

// A number, or one of the strings "nan", "inf" and "-inf" that workers send in place of one.
double json_number(const Json& value);

}  // namespace kettlecorn
