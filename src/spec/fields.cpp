#include "spec/fields.hpp"

#include <fmt/core.h>

#include "util/error.hpp"
#include "util/loose_json.hpp"
#include "util/text.hpp"

namespace kettlecorn {

const Json* optional_field(const Json& object, const std::string& key, JsonTest is_wanted, std::string_view wanted) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return nullptr;
  if (((*found).*is_wanted)()) return &*found;
  throw UserError(
      fmt::format(R"("{}" is {}, not {})", shorten(one_line(key), 100), shorten(dump_json(*found), 60), wanted));
}

const Json& required_field(const Json& object, const std::string& key, JsonTest is_wanted, std::string_view wanted) {
  if (const Json* found = optional_field(object, key, is_wanted, wanted)) return *found;
  throw UserError(fmt::format(R"(there is no "{}")", shorten(one_line(key), 100)));
}

std::string required_text(const Json& object, const std::string& key) {
  return required_field(object, key, &Json::is_string, "text");
}

std::string optional_text(const Json& object, const std::string& key) {
  return optional_field(object, key, &Json::is_string, "text") != nullptr ? required_text(object, key) : "";
}

std::vector<std::string> optional_texts(const Json& object, const std::string& key) {
  const Json* list = optional_field(object, key, &Json::is_array, "a list");
  std::vector<std::string> texts;
  for (const Json& item : list != nullptr ? *list : Json::array()) {
    if (!item.is_string())
      throw UserError(fmt::format(R"("{}" holds {}, which is not text)", key, shorten(dump_json(item), 60)));
    texts.push_back(item);
  }
  return texts;
}

Json parse_object(std::string_view text) {
  std::string why;
  std::optional<Json> json = parse_json(to_standard_json(text), &why);
  if (!json) throw UserError("it is not JSON: " + why);
  if (!json->is_object()) throw UserError("it is not a JSON object");
  return std::move(*json);
}

}  // namespace kettlecorn
