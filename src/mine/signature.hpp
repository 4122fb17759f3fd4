// The parameters of a constructor or of `forward`, with what their use in the code says about them.
#pragma once

#include <string>
#include <vector>

#include "mine/catalog.hpp"
#include "mine/shape_comments.hpp"

namespace kettlecorn::mine {

struct Usage {
  std::vector<const Node*> calls;  // of it
  bool iterated = false;           // looped over, measured with len(), or spread with `*`
  bool indexed = false;            // subscripted with something other than a string or slices
  bool arithmetic = false;
  bool counted = false;              // given to range()
  bool holds_modules = false;        // given to ModuleList, or spread into Sequential
  bool tested = false;               // used as a truth value
  std::size_t length = 0;            // how many items it is unpacked into, or is asserted or indexed to have
  std::size_t rank = 0;              // as a tensor; 0 if unknown
  bool spread = false;               // with `**`
  ShapeComment shape;                // from a comment, or else the names that its shape is unpacked into
  std::vector<const Node*> classes;  // that it is tested to be an instance of
  std::vector<std::string> attributes;
  std::vector<std::string> methods;
  std::vector<std::string> keys;
  std::vector<const Node*> constants;   // that it is compared with
  std::vector<std::string> item_names;  // that it is unpacked into
  const Node* unpacking = nullptr;      // the assignment that does that
  std::vector<const Node*> handed_on;   // its uses as an argument of a call

  bool called() const { return !calls.empty(); }
  bool is_opened() const { return !attributes.empty() || !methods.empty() || !keys.empty() || iterated || indexed; }
};

struct Parameter {
  enum class Passing : std::uint8_t { Ordinary, KeywordOnly, Variadic };

  std::string name;
  const Unit* unit = nullptr;
  const Node* default_value = nullptr;
  const Node* annotation = nullptr;
  const Node* node = nullptr;
  Passing passing = Passing::Ordinary;
  bool positional_only = false;
  bool is_field = false;  // of a config object or a dict, and so declared nowhere
  Usage usage;

  bool required() const { return default_value == nullptr && passing != Passing::Variadic; }
  // The annotation as written; empty if there is none.
  std::string_view type() const { return annotation == nullptr ? std::string_view() : unit->tree.source(*annotation); }
};

using Signature = std::vector<Parameter>;

// Without `self`. What `*args` and `**kwargs` forward to a base class is listed in their place.
Signature constructor_signature(const ClassInfo& info);
Signature forward_signature(const ClassInfo& info);
Signature function_signature(const Definition& function);
// A variable of a method, as it is used after it is first assigned.
Parameter local_variable(const Definition& method, const std::string& name);
// A global variable, as the classes of a file use it.
Parameter global_variable(const Unit& unit, const std::string& name);
// A field of a config object, as the first of these files to read it as `cfg.name` or `cfg["name"]` uses it.
Parameter config_field(const std::string& name, const std::vector<const Unit*>& units);

// Whether this is a `forward` with a required keyword-only parameter that could come by position. A task passes its
// inputs by position, so its file drops the `*`, and signatures count such parameters as ordinary.
bool has_keyword_only_input(const Node& function);
// Whether a `*name` parameter is there only to ignore or forward extra arguments, as `*args` is.
bool is_catch_all(std::string_view name);
const Parameter* find_parameter(const Signature& signature, std::string_view name);

}  // namespace kettlecorn::mine
