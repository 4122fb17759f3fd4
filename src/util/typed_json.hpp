// JSON to and from C++ values: structs with KC_FIELDS, enums with an `enum_names(Enum)` that returns their Names,
// numbers, strings, paths, optionals, variants, vectors, sets, tuples, maps with string keys, and Json itself.
#pragma once

#include <filesystem>
#include <tuple>
#include <variant>

#include "util/fields.hpp"
#include "util/json.hpp"

namespace kettlecorn {

// Written as null. Any JSON can be read as it.
struct NoValue {};

namespace typed_json {

struct AnyVisitor {
  void operator()(const char* /*names*/, const auto&... /*fields*/) const {}
};

template <class T>
concept Struct = requires(const T& value) {
  value.visit_fields(AnyVisitor());
};
template <class T>
concept Text = std::is_convertible_v<T, std::string_view> || std::is_same_v<T, std::filesystem::path>;
template <class T>
concept Tuple = requires {
  std::tuple_size<T>::value;
};
template <class T>
concept Variant = requires {
  std::variant_size<T>::value;
};
template <class T>
concept Optional = requires(T value) {
  value.has_value();
};
template <class T>
concept Map = requires {
  typename T::mapped_type;
};

// Removes the first name from a list such as "a, b, c", and returns it.
std::string take_name(std::string_view& names);
// A missing field is null if it may be missing. Otherwise this throws.
const Json& take_field(const Json& object, std::string_view& names, bool may_be_missing);
[[noreturn]] void throw_unknown_name(const Json& name);

template <class T>
void read(const Json& json, T& value);

// Whether `json` is meant as a T, rather than as another of a variant's types. A struct is known by its first field.
template <class T>
bool is_meant_as(const Json& json) {
  bool found = false;
  if constexpr (Struct<T>) {
    T().visit_fields([&](std::string_view names, const auto&...) { found = json.contains(take_name(names)); });
  } else if constexpr (std::is_same_v<T, NoValue>) {
    found = json.is_null();
  } else if constexpr (std::is_arithmetic_v<T>) {
    found = std::is_same_v<T, bool> ? json.is_boolean()
            : std::is_integral_v<T> ? json.is_number_integer()
                                    : json.is_number();
  } else {
    found = Text<T> || std::is_enum_v<T> ? json.is_string() : Map<T> ? json.is_object() : json.is_array();
  }
  return found;
}

template <size_t kIndex = 0, class... Types>
void read_variant(const Json& json, std::variant<Types...>& value) {
  if constexpr (kIndex + 1 < sizeof...(Types)) {
    if (!is_meant_as<std::variant_alternative_t<kIndex, std::variant<Types...>>>(json)) {
      return read_variant<kIndex + 1>(json, value);
    }
  }
  read(json, value.template emplace<kIndex>());
}

template <class T>
void read(const Json& json, T& value) {
  if constexpr (std::is_same_v<T, Json>) {
    value = json;
  } else if constexpr (std::is_same_v<T, NoValue>) {
  } else if constexpr (Struct<T>) {
    value.visit_fields([&]<class... Fields>(std::string_view names, Fields&... fields) {
      (read(take_field(json, names, Optional<Fields>), fields), ...);
    });
  } else if constexpr (std::is_floating_point_v<T>) {
    value = json_number(json);
  } else if constexpr (std::is_integral_v<T>) {
    value = json.get<T>();
  } else if constexpr (Text<T>) {
    value = json.get_ref<const std::string&>();
  } else if constexpr (std::is_enum_v<T>) {
    const auto found = enum_names(value).find(json.get_ref<const std::string&>());
    if (!found) throw_unknown_name(json);
    value = *found;
  } else if constexpr (Optional<T>) {
    value = json.is_null() ? T() : T(typename T::value_type{});
    if (value) read(json, *value);
  } else if constexpr (Variant<T>) {
    read_variant(json, value);
  } else if constexpr (Tuple<T>) {
    size_t index = 0;
    std::apply([&](auto&... items) { (read(json.at(index++), items), ...); }, value);
  } else if constexpr (Map<T>) {
    value.clear();
    for (const auto& [key, item] : json.get_ref<const Json::object_t&>()) read(item, value[key]);
  } else {
    value.clear();
    for (const Json& item : json.get_ref<const Json::array_t&>()) {
      typename T::value_type element{};
      read(item, element);
      value.insert(value.end(), std::move(element));
    }
  }
}

}  // namespace typed_json

// Throws a Json::exception if a type is wrong, or if a field is missing that is not optional. Other keys are ignored.
template <class T>
T json_as(const Json& json) {
  T value{};
  typed_json::read(json, value);
  return value;
}

template <class T>
Json json_of(const T& value) {
  using namespace typed_json;
  Json json;
  if constexpr (std::is_same_v<T, Json> || std::is_arithmetic_v<T>) {
    json = value;
  } else if constexpr (std::is_same_v<T, NoValue>) {
  } else if constexpr (Struct<T>) {
    value.visit_fields(
        [&](std::string_view names, const auto&... fields) { ((json[take_name(names)] = json_of(fields)), ...); });
  } else if constexpr (Text<T>) {
    json = std::string(value);
  } else if constexpr (std::is_enum_v<T>) {
    json = std::string(enum_names(value).of(value));
  } else if constexpr (Optional<T>) {
    if (value) json = json_of(*value);
  } else if constexpr (Variant<T>) {
    std::visit([&](const auto& held) { json = json_of(held); }, value);
  } else if constexpr (Tuple<T>) {
    std::apply([&](const auto&... items) { (json.push_back(json_of(items)), ...); }, value);
  } else if constexpr (Map<T>) {
    json = Json::object();
    for (const auto& [key, item] : value) json[key] = json_of(item);
  } else {
    json = Json::array();
    for (const typename T::value_type& item : value) json.push_back(json_of(item));
  }
  return json;
}

}  // namespace kettlecorn
