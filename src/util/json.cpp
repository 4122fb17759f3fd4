#include "util/json.hpp"

#include <cstdlib>

namespace kettlecorn {
namespace {

constexpr int kMaxDepth = 2000;

bool is_too_deep(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size() && depth <= kMaxDepth; ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++i;
    } else if (c == '[' || c == '{') {
      ++depth;
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  return depth > kMaxDepth;
}

}  // namespace

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::optional<Json> parse_json(std::string_view text, std::string* error) {
  std::string why = "nested more than " + std::to_string(kMaxDepth) + " levels deep";
  if (!is_too_deep(text)) {
    try {
      return Json::parse(text);
    } catch (const Json::exception& failure) {
      why = failure.what();
      why.erase(0, why.find("] ") + 2);  // the library's own code for the error
    }
  }
  if (error != nullptr) *error = why;
  return std::nullopt;
}

double json_number(const Json& value) {
  return value.is_string() ? std::strtod(value.get_ref<const std::string&>().c_str(), nullptr) : value.get<double>();
}

}  // namespace kettlecorn
