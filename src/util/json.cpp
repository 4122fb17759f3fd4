#include "util/json.hpp"

#include <cstdlib>
#include <map>
#include <vector>

namespace kettlecorn {
namespace {

constexpr size_t kMaxDepth = 2000;

// Builds a value from the parser's events. The library's own builder searches an object for each key that it adds, and
// copies all that the object holds whenever it grows, so its time is quadratic in the keys and in the nesting.
class Builder {
 public:
  Json result;
  std::string error;

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(int64_t value) { return add(value); }
  bool number_unsigned(uint64_t value) { return add(value); }
  bool number_float(double value, const std::string&) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  bool binary(Json::binary_t&) { return false; }
  bool start_array(size_t) { return start(); }
  bool start_object(size_t) { return start(); }

  bool key(std::string& name) {
    open_.back().keys.push_back(std::move(name));
    return true;
  }

  bool end_array() { return add(finish().values); }

  // A key that repeats keeps its first place and its last value.
  bool end_object() {
    Container members = finish();
    Json::object_t object;
    object.reserve(members.keys.size());
    std::map<std::string_view, Json*> places;
    for (size_t i = 0; i < members.keys.size(); ++i) {
      Json*& place = places[members.keys[i]];
      if (place == nullptr) place = &object.emplace_back(members.keys[i], nullptr).second;
      *place = std::move(members.values[i]);
    }
    Json value = Json::object();
    value.get_ref<Json::object_t&>().swap(object);
    return add(std::move(value));
  }

  bool parse_error(size_t, const std::string&, const Json::exception& failure) {
    error = failure.what();
    error.erase(0, error.find("] ") + 2);  // the library's own code for the error
    return false;
  }

 private:
  struct Container {
    std::vector<std::string> keys;
    Json::array_t values;
  };

  bool add(Json value) {
    (open_.empty() ? result : open_.back().values.emplace_back()) = std::move(value);
    return true;
  }

  bool start() {
    open_.emplace_back();
    if (open_.size() > kMaxDepth) error = "nested more than " + std::to_string(kMaxDepth) + " levels deep";
    return error.empty();
  }

  Container finish() {
    Container last = std::move(open_.back());
    open_.pop_back();
    return last;
  }

  std::vector<Container> open_;
};

}  // namespace

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::optional<Json> parse_json(std::string_view text, std::string* error) {
  Builder builder;
  if (Json::sax_parse(text, &builder)) return std::move(builder.result);
  if (error != nullptr) *error = builder.error;
  return std::nullopt;
}

std::string text_at(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

double json_number(const Json& value) {
  return value.is_string() ? std::strtod(value.get_ref<const std::string&>().c_str(), nullptr) : value.get<double>();
}

}  // namespace kettlecorn
