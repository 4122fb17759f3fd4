// A function of `kettlecorn.worker` that the executable calls. tests/worker/test_calls.py checks every declaration
// against the Python function's annotations.
#pragma once

#include <algorithm>
#include <typeindex>

#include "util/typed_json.hpp"
#include "worker/worker.hpp"

// Declares a call by its signature, as in `KC_CALL(kCanRead, "machine.can_read", bool(fs::path path))`.
#define KC_CALL(constant, name, ...) const CallOf<__VA_ARGS__>::Type constant(name, #__VA_ARGS__)

namespace kettlecorn {

// A type as JSON, such as ["struct", {"line": "int", "names": ["list", "str"]}]. `outer` are the structs around it.
template <class T>
Json describe_type(const std::vector<std::type_index>& outer) {
  using namespace typed_json;
  if constexpr (std::is_same_v<T, Json> || std::is_same_v<T, NoValue>) {
    return std::is_same_v<T, Json> ? "Any" : "None";
  } else if constexpr (std::is_arithmetic_v<T>) {
    return std::is_same_v<T, bool> ? "bool" : std::is_integral_v<T> ? "int" : "float";
  } else if constexpr (Text<T>) {
    return "str";
  } else if constexpr (Struct<T>) {
    if (std::ranges::count(outer, std::type_index(typeid(T))) > 0) return Json::array({"recursive"});
    std::vector<std::type_index> around = outer;
    around.emplace_back(typeid(T));
    Json fields;
    T().visit_fields([&]<class... Fields>(std::string_view names, const Fields&...) {
      ((fields[take_name(names)] = describe_type<Fields>(around)), ...);
    });
    return Json::array({"struct", fields});
  } else if constexpr (std::is_enum_v<T>) {
    return Json::array({"enum", enum_names(T()).all()});
  } else if constexpr (Optional<T>) {
    return Json::array({"union", describe_type<typename T::value_type>(outer), "None"});
  } else if constexpr (Variant<T> || Tuple<T>) {
    return [&]<template <class...> class Holder, class... Types>(const Holder<Types...>*) {
      return Json::array({Variant<T> ? "union" : "tuple", describe_type<Types>(outer)...});
    }(static_cast<T*>(nullptr));
  } else if constexpr (Map<T>) {
    return Json::array({"dict", describe_type<typename T::mapped_type>(outer)});
  } else {
    return Json::array({"list", describe_type<typename T::value_type>(outer)});
  }
}

// Gives `values` the names of the parameters in a signature such as "bool(int line, std::string name)".
Json name_arguments(std::string_view signature, Json values);

using DescribeType = Json (*)(const std::vector<std::type_index>&);
void declare_call(std::string_view name, std::string_view signature, DescribeType request, DescribeType reply);
// A line for each declared call: its name, and the types of its request and reply.
std::string list_declared_calls();

// The function's keyword arguments are the request's fields, or a tuple's values under the names in `signature`.
template <class Request, class Value = NoValue>
struct WorkerCall {
  std::string_view name;  // "module.function"
  std::string_view signature;

  explicit WorkerCall(std::string_view name, std::string_view signature = {}) : name(name), signature(signature) {
    declare_call(name, signature, describe_type<Request>, describe_type<Value>);
  }
};

template <class Signature>
struct CallOf;
template <class Value, class... Parameters>
struct CallOf<Value(Parameters...)> {
  using Type = WorkerCall<std::tuple<Parameters...>, std::conditional_t<std::is_void_v<Value>, NoValue, Value>>;
};

template <class Request, class Value>
CallResult<Value> Worker::call(const WorkerCall<Request, Value>& function, const std::type_identity_t<Request>& request,
                               double timeout_seconds, const CallExtras& extras) {
  CallResult<Value> result;
  const auto read = [&](const Json& value) { result = CallResult<Value>(json_as<Value>(value)); };
  const Json arguments = name_arguments(function.signature, json_of(request));
  static_cast<CallStatus&>(result) = send_request(function.name, arguments, timeout_seconds, extras, read);
  return result;
}

}  // namespace kettlecorn
