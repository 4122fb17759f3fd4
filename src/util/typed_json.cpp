#include "util/typed_json.hpp"

#include <algorithm>

namespace kettlecorn::typed_json {

std::string take_name(std::string_view& names) {
  const std::string_view name = names.substr(0, names.find(','));
  names.remove_prefix(std::min(names.size(), names.find_first_not_of(", ", name.size())));
  return std::string(name);
}

const Json& take_field(const Json& object, std::string_view& names, bool may_be_missing) {
  static const Json null;
  const std::string name = take_name(names);
  return may_be_missing && object.is_object() && !object.contains(name) ? null : object.at(name);
}

void throw_unknown_name(const Json& name) {
  throw Json::other_error::create(501, "unknown name " + dump_json(name).substr(0, 100), nullptr);
}

}  // namespace kettlecorn::typed_json
