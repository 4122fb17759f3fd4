#pragma once

// Inside a struct, lists the members that util/typed_json.hpp reads and writes, each under its own name.
#define KC_FIELDS(...)                                                        \
  void visit_fields(auto&& kc_visit) { kc_visit(#__VA_ARGS__, __VA_ARGS__); } \
  void visit_fields(auto&& kc_visit) const { kc_visit(#__VA_ARGS__, __VA_ARGS__); }
