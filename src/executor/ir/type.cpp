#include "executor/ir/type.hpp"

#include <array>
#include <numeric>

namespace kettlecorn::executor {
namespace {

struct ScalarInfo {
  std::string_view name;
  int width;
};

// In the order of `Scalar`.
constexpr std::array<ScalarInfo, 12> kScalars{{{"i1", 1},
                                               {"i8", 1},
                                               {"i16", 2},
                                               {"i32", 4},
                                               {"i64", 8},
                                               {"f8E4M3FN", 1},
                                               {"f8E5M2", 1},
                                               {"f16", 2},
                                               {"bf16", 2},
                                               {"f32", 4},
                                               {"f64", 8},
                                               {"an unknown type", 1}}};

}  // namespace

std::optional<Scalar> scalar_named(std::string_view name) {
  if (name.starts_with("si") || name.starts_with("ui")) name.remove_prefix(1);
  for (size_t i = 0; i < kScalars.size(); ++i) {
    if (kScalars[i].name == name) return static_cast<Scalar>(i);
  }
  if (name == "index") return Scalar::i64;
  if (name.starts_with("f8E") || name.starts_with("f4E") || name.starts_with("f6E")) return Scalar::other;
  return std::nullopt;
}

std::string_view name_of(Scalar scalar) { return kScalars[static_cast<size_t>(scalar)].name; }

int width_of(Scalar scalar) { return kScalars[static_cast<size_t>(scalar)].width; }

Scalar integer_of_width(int bytes) {
  for (const Scalar each : {Scalar::i8, Scalar::i16, Scalar::i32, Scalar::i64}) {
    if (width_of(each) == bytes) return each;
  }
  return Scalar::other;
}

int Type::bits_after(int axis) const { return std::accumulate(shape.begin() + (axis + 1), shape.end(), 0); }

}  // namespace kettlecorn::executor
