// A function of `kettlecorn.worker` that the executable calls. tests/worker/test_calls.py checks every declaration
// against the Python function's annotations.
#pragma once

#include <typeinfo>

#include "util/typed_json.hpp"
#include "worker/worker.hpp"

namespace kettlecorn {

// Writes types as JSON, such as ["struct", {"line": "int", "names": ["list", "str"]}].
class TypeWriter {
 public:
  std::string text;

  template <class T>
  void write() {
    using namespace typed_json;
    if constexpr (std::is_same_v<T, Json> || std::is_same_v<T, NoValue>) {
      write_scalar(std::is_same_v<T, Json> ? "Any" : "None");
    } else if constexpr (std::is_arithmetic_v<T>) {
      write_scalar(std::is_same_v<T, bool> ? "bool" : std::is_integral_v<T> ? "int" : "float");
    } else if constexpr (Text<T>) {
      write_scalar("str");
    } else if constexpr (Struct<T>) {
      if (!open_struct(typeid(T))) return;
      T().visit_fields([&]<class... Fields>(std::string_view names, const Fields&...) {
        ((write_scalar(take_name(names)), text += ": ", write<Fields>(), text += ", "), ...);
      });
      close_struct();
    } else if constexpr (std::is_enum_v<T>) {
      write_names(enum_names(T()).all());
    } else if constexpr (Optional<T>) {
      write_all<typename T::value_type, NoValue>("union");
    } else if constexpr (Variant<T>) {
      [&]<class... Types>(const std::variant<Types...>*) { write_all<Types...>("union"); }(static_cast<T*>(nullptr));
    } else if constexpr (Tuple<T>) {
      std::apply([&]<class... Types>(const Types&...) { write_all<Types...>("tuple"); }, T());
    } else if constexpr (Map<T>) {
      write_all<typename T::mapped_type>("dict");
    } else {
      write_all<typename T::value_type>("list");
    }
  }

  template <class... Types>
  void write_all(const char* kind) {
    text.append("[\"").append(kind).append("\"");
    ((text += ", ", write<Types>()), ...);
    text += "]";
  }

 private:
  void write_scalar(std::string_view name) { text.append("\"").append(name).append("\""); }
  // False for a struct inside itself, which is written as a reference.
  bool open_struct(const std::type_info& type);
  void close_struct();
  void write_names(const std::vector<std::string>& names);

  std::vector<const std::type_info*> open_;
};

void declare_call(std::string_view name, void (*write_types)(TypeWriter&));
// A line for each declared call: its name, and the types of its request and reply.
std::string list_declared_calls();

// The request's fields are the function's keyword arguments.
template <class Request, class Value = NoValue>
struct WorkerCall {
  std::string_view name;  // "module.function"

  explicit WorkerCall(std::string_view name) : name(name) {
    declare_call(name, [](TypeWriter& writer) { writer.write_all<Request, Value>("call"); });
  }
};

template <class Request, class Value>
CallResult<Value> Worker::call(const WorkerCall<Request, Value>& function, const std::type_identity_t<Request>& request,
                               double timeout_seconds, const CallExtras& extras) {
  CallResult<Value> result;
  const auto read = [&](const Json& value) { result = CallResult<Value>(json_as<Value>(value)); };
  static_cast<CallStatus&>(result) = send_request(function.name, json_of(request), timeout_seconds, extras, read);
  return result;
}

}  // namespace kettlecorn
