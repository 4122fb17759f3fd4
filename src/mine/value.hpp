// A constructor argument or an input, in a form that the search can change and write as Python.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "mine/unit.hpp"

namespace kettlecorn::mine {

using Shape = std::vector<std::int64_t>;

// What a tensor is filled with.
enum class Fill : std::uint8_t {
  Normal,
  Uniform,
  Index,    // integers from `low` up to, but without, `number`
  Lengths,  // falling integers from `number`
  Mask,     // random booleans
  Binary,   // random zeros and ones, as floats
  Rising,   // positive, and growing along the last axis, as the corners of a box do
  AllTrue,
  AllFalse,
};

// Under this key, the call of a task's class holds a dictionary of the globals that the class's script would have set.
inline constexpr std::string_view kGlobalsKey = "<globals>";

struct Value {
  enum class Sort : std::uint8_t { None, Boolean, Integer, Real, String, Tuple, List, Dict, Tensor, Symbol, Call };

  Sort sort = Sort::None;
  std::int64_t number = 0;
  // A real's literal, a string, a tensor's dtype if unusual, or what a symbol or call names outside the repository.
  std::string text;
  Definition definition;  // what a symbol or call names inside the repository
  std::vector<Value> items;
  std::vector<std::string> keys;  // of a dict's items, or a call's, where "" marks a positional argument
  Shape shape;
  Fill fill = Fill::Normal;
  std::int64_t low = 0;
  bool is_array = false;  // a tensor that is given as numpy's
  // In a task's text, the expressions that stand for `shape` and `number`. An empty one leaves the number.
  std::vector<std::string> axis_names;
  std::string bound_name;

  bool operator==(const Value&) const = default;
  bool is(Sort wanted) const { return sort == wanted; }
  bool is_sequence() const { return sort == Sort::Tuple || sort == Sort::List; }
  // Whether it takes any field.
  bool is_open_object() const { return is(Sort::Dict) || (is(Sort::Call) && text.ends_with("Namespace")); }

  const Value* find(std::string_view key) const;
  Value* find(std::string_view key);
  void set(const std::string& key, Value value);
  void erase(std::string_view key);
};

using Values = std::vector<Value>;

Value boolean(bool truth);
Value integer(std::int64_t number);
Value real(double number);
Value string(std::string text);
Value tuple(Values items);
Value list(Values items);
Value integers(const Shape& numbers, Value::Sort sort = Value::Sort::Tuple);
Value tensor(Shape shape, Fill fill = Fill::Normal, std::int64_t bound = 0);
Value symbol(std::string dotted);
Value symbol(Definition definition);
Value call(Value callee, Values positional = {});

// With each dictionary or configuration in it made an object like `empty_object`, if its keys are names.
Value with_attributes(Value value, const Value& empty_object);
// 4 for "4".
std::optional<Value> number_in_text(const Value& value);

// Calls `action` on a value and on all values inside it.
void visit(Value& value, const std::function<void(Value&)>& action);
void visit(const Value& value, const std::function<void(const Value&)>& action);
// In the order in which they are written.
std::vector<Value*> tensors_in(Values& values);
// Appends a value unless it is there already.
void add_new(Values& values, Value value);
void append(Values& values, const Values& more);  // those that are new

// The names that the repository's definitions have in the text that a value is written for.
using DefinitionNames = std::map<const Node*, std::string>;
std::string python_text(const Value& value, const DefinitionNames& names);

}  // namespace kettlecorn::mine
