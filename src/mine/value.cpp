#include "mine/value.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "spec/code_names.hpp"
#include "syntax/edits.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn::mine {
namespace {

using Sort = Value::Sort;

std::string tuple_text(const std::vector<std::string>& items) {
  return fmt::format("({}{})", join(items, ", "), items.size() == 1 ? "," : "");
}

std::string tensor_text(const Value& value) {
  std::vector<std::string> sizes = value.axis_names;
  sizes.resize(value.shape.size());
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis].empty()) sizes[axis] = std::to_string(value.shape[axis]);
  }
  const std::string bound = value.bound_name.empty() ? std::to_string(value.number) : value.bound_name;
  const std::string dtype = value.text.empty() ? "" : ", dtype=" + value.text;
  const std::string arguments = (sizes.empty() ? "()" : join(sizes, ", ")) + dtype;
  switch (value.fill) {
    case Fill::Normal:
      return fmt::format("torch.randn({})", arguments);
    case Fill::Uniform:
      return fmt::format("torch.rand({})", arguments);
    case Fill::Lengths:
      if (value.shape.size() == 1) return fmt::format("{0} - torch.arange({1}) * {0} // (4 * {1})", bound, sizes[0]);
      [[fallthrough]];
    case Fill::Index:
      return fmt::format("torch.randint({}, {}, {}{})", value.low, bound, tuple_text(sizes), dtype);
    case Fill::Mask:
      return fmt::format("torch.rand({}) > 0.5", arguments);
    case Fill::Binary:
      return fmt::format("torch.rand({}).round()", arguments);
    case Fill::Rising:
      return fmt::format("torch.rand({}).cumsum(-1)", arguments);
    case Fill::AllTrue:
      return fmt::format("torch.ones({}, dtype=torch.bool)", arguments);
    case Fill::AllFalse:
      return fmt::format("torch.zeros({}, dtype=torch.bool)", arguments);
  }
  return {};
}

}  // namespace

const Value* Value::find(std::string_view key) const {
  const auto found = std::ranges::find(keys, key);
  return found == keys.end() ? nullptr : &items[static_cast<std::size_t>(found - keys.begin())];
}

Value* Value::find(std::string_view key) {
  const auto found = std::ranges::find(keys, key);
  return found == keys.end() ? nullptr : &items[static_cast<std::size_t>(found - keys.begin())];
}

void Value::set(const std::string& key, Value value) {
  if (Value* existing = key.empty() ? nullptr : find(key)) {
    *existing = std::move(value);
    return;
  }
  const auto place = key.empty() ? std::ranges::count(keys, "") : std::ssize(keys);
  keys.insert(keys.begin() + place, key);
  items.insert(items.begin() + place, std::move(value));
}

void Value::erase(std::string_view key) {
  const auto found = std::ranges::find(keys, key);
  if (found == keys.end()) return;
  items.erase(items.begin() + (found - keys.begin()));
  keys.erase(found);
}

Value boolean(bool truth) { return {.sort = Sort::Boolean, .number = truth ? 1 : 0}; }

Value integer(std::int64_t number) { return {.sort = Sort::Integer, .number = number}; }

Value real(double number) {
  std::string text = fmt::format("{}", number);
  if (text.find('n') != std::string::npos) return {.sort = Sort::Real, .text = fmt::format("float(\"{}\")", text)};
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return {.sort = Sort::Real, .text = text};
}

Value string(std::string text) { return {.sort = Sort::String, .text = std::move(text)}; }

Value tuple(Values items) { return {.sort = Sort::Tuple, .items = std::move(items)}; }

Value list(Values items) { return {.sort = Sort::List, .items = std::move(items)}; }

Value integers(const Shape& numbers, Sort sort) {
  Value sequence{.sort = sort};
  for (const std::int64_t number : numbers) sequence.items.push_back(integer(number));
  return sequence;
}

Value tensor(Shape shape, Fill fill, std::int64_t bound) {
  return {.sort = Sort::Tensor, .number = bound, .shape = std::move(shape), .fill = fill};
}

Value symbol(std::string dotted) { return {.sort = Sort::Symbol, .text = std::move(dotted)}; }

Value symbol(Definition definition) { return {.sort = Sort::Symbol, .definition = definition}; }

Value call(Value callee, Values positional) {
  callee.sort = Sort::Call;
  callee.keys.assign(positional.size(), "");
  callee.items = std::move(positional);
  return callee;
}

Value with_attributes(Value value, const Value& empty_object) {
  static const std::vector<std::string_view> kReserved = split(
      "False None True and as assert async await break class continue def del elif else except finally for from global "
      "if import in is lambda nonlocal not or pass raise return try while with yield",
      ' ');
  const auto is_name = [](const std::string& key) {
    return !key.empty() && leading_name(key) == key && std::isdigit(static_cast<unsigned char>(key[0])) == 0 &&
           std::ranges::count(kReserved, key) == 0;
  };
  if (value.is(Sort::Call) && !value.is_open_object()) return value;
  for (Value& item : value.items) item = with_attributes(std::move(item), empty_object);
  if (!value.is_open_object() || !std::ranges::all_of(value.keys, is_name)) return value;
  std::tie(value.sort, value.text, value.definition) =
      std::tie(empty_object.sort, empty_object.text, empty_object.definition);
  return value;
}

std::optional<Value> number_in_text(const Value& value) {
  const std::optional<Json> number = value.is(Sort::String) ? parse_json(value.text) : std::nullopt;
  if (!number || !number->is_number()) return std::nullopt;
  return number->is_number_integer() ? integer(*number) : real(*number);
}

void visit(Value& value, const std::function<void(Value&)>& action) {
  action(value);
  for (Value& item : value.items) visit(item, action);
}

void visit(const Value& value, const std::function<void(const Value&)>& action) {
  action(value);
  for (const Value& item : value.items) visit(item, action);
}

std::vector<Value*> tensors_in(Values& values) {
  std::vector<Value*> found;
  for (Value& value : values) {
    visit(value, [&](Value& inner) {
      if (inner.is(Sort::Tensor)) found.push_back(&inner);
    });
  }
  return found;
}

void append(Values& values, const Values& more) {
  for (const Value& value : more) add_new(values, value);
}

void add_new(Values& values, Value value) {
  if (std::ranges::find(values, value) == values.end()) values.push_back(std::move(value));
}

std::string python_text(const Value& value, const DefinitionNames& names) {
  std::vector<std::string> items;
  for (std::size_t index = 0; index < value.items.size(); ++index) {
    if (value.is(Sort::Call) && value.keys[index] == kGlobalsKey) continue;
    std::string label;
    if (value.is(Sort::Dict)) label = syntax::quote(value.keys[index]) + ": ";
    if (value.is(Sort::Call) && !value.keys[index].empty()) label = value.keys[index] + "=";
    items.push_back(label + python_text(value.items[index], names));
  }
  const std::string& name = value.definition.node == nullptr ? value.text : names.at(value.definition.node);
  switch (value.sort) {
    case Sort::None:
      return "None";
    case Sort::Boolean:
      return value.number != 0 ? "True" : "False";
    case Sort::Integer:
      return std::to_string(value.number);
    case Sort::String:
      return syntax::quote(value.text);
    case Sort::Tuple:
      return tuple_text(items);
    case Sort::List:
      return "[" + join(items, ", ") + "]";
    case Sort::Dict:
      return "{" + join(items, ", ") + "}";
    case Sort::Tensor:
      return tensor_text(value) + (value.is_array ? ".numpy()" : "");
    case Sort::Call:
      return name + "(" + join(items, ", ") + ")";
    case Sort::Real:
    case Sort::Symbol:
      break;
  }
  return name;
}

}  // namespace kettlecorn::mine
