#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

#include "writer/techniques.hpp"

namespace kettlecorn::writer {

// What may differ between two right pairs for one task.
struct Style {
  uint64_t seed = 0;
  bool allows_tf32 = true;
  // The task's time goes on its kernels and not on launching them, so it is worth longer code and more compiling.
  bool is_large = false;
  size_t alternative = 0;  // see schedule.hpp
  bool is_float32 = true;
  bool may_be_empty = false;  // a tensor may have no elements, as after `x[mask]`
  Techniques left_out;

  bool uses(Technique technique) const { return !left_out.contains(technique); }

  // One of several wordings, the same throughout a pair, so that a model learns the idea and not one spelling.
  std::string pick(std::initializer_list<const char*> wordings) const {
    uint64_t mixed = seed;
    for (const char* letter = *wordings.begin(); *letter != '\0'; ++letter)
      mixed = (mixed + *letter) * 0x9E3779B97F4A7C15;
    return wordings.begin()[(mixed >> 32) % wordings.size()];
  }
};

}  // namespace kettlecorn::writer
