// Reads what kettlecorn.worker.probe_record saw of a class inside a larger model.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mine/evidence.hpp"
#include "mine/slice_text.hpp"
#include "util/fields.hpp"
#include "util/names.hpp"

namespace kettlecorn::mine {

// A Python value, as the worker describes it.
struct Description {
  enum class Sort : std::uint8_t {
    Unknown,
    None,
    Boolean,
    Integer,
    Real,
    String,
    Tensor,
    Symbol,
    List,
    Tuple,
    Dict,
    Call
  };

  Sort sort = Sort::Unknown;
  std::string text;      // a scalar's, a tensor's dtype, or the dotted name of a library's symbol or callee
  std::string own_name;  // of a symbol or callee that the slice defines
  std::vector<Description> items;
  std::string key;  // as an item: its keyword or its key in a dict, if it has one
  Shape shape;
  double low = 0;  // a tensor's least element
  double high = 0;
  KC_FIELDS(sort, text, own_name, items, key, shape, low, high)
};

constexpr auto enum_names(Description::Sort) {
  return names_of<Description::Sort>("unknown", "none", "bool", "int", "float", "str", "tensor", "symbol", "list",
                                     "tuple", "dict", "call");
}

// How one instance was made, and how it was first called.
struct Observation {
  Description model;
  std::optional<Description> inputs;
  KC_FIELDS(model, inputs)
};

// Keyword arguments that cannot be written down are left out, and so are positional ones from the first such on.
std::vector<Example> read_observations(const std::vector<Observation>& observations, const Repository& repository,
                                       const SliceText& source);

}  // namespace kettlecorn::mine
