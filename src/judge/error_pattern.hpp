#pragma once

#include <string>
#include <vector>

#include "judge/comparison.hpp"

namespace kettlecorn {

// What the reference's worker found in one wrong output.
struct ErrorPattern {
  struct Axis {
    Shape indices;  // that have a wrong element: the first few thousand, rising
    int64_t last = 0;
    KC_FIELDS(indices, last)
  };

  // What a common mistake would have made of the right answer.
  struct Guess {
    enum class Kind { Factor, Offset, Transposed, Shifted, Misread };
    Kind kind = Kind::Factor;
    double residual = 1;  // the share of the error that it leaves unexplained
    double value = 0;
    int axis = -1;
    int other = -1;
    bool varies = false;  // a factor or offset depends on `axis` alone; otherwise on all but `axis`
    std::string name;     // of the matrix that is read with its strides exchanged
    KC_FIELDS(kind, residual, value, axis, other, varies, name)
  };

  double count = 0;  // of the elements that are off
  double zeros = 0;  // among them
  std::vector<Axis> axes;
  std::vector<Guess> guesses;
  KC_FIELDS(count, zeros, axes, guesses)
};

inline constexpr auto kGuessKinds =
    names_of<ErrorPattern::Guess::Kind>("factor", "offset", "transposed", "shifted", "misread");
constexpr auto& enum_names(ErrorPattern::Guess::Kind) { return kGuessKinds; }

// Sentences, each led by ". ", on what the errors have in common. Empty if nothing stands out.
std::string describe_pattern(const OutputNode& output, const ErrorPattern& pattern);

}  // namespace kettlecorn
