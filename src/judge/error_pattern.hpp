#pragma once

#include <optional>
#include <string>
#include <vector>

#include "judge/comparison.hpp"

namespace kettlecorn {

// What the reference's worker found in one wrong output.
struct ErrorPattern {
  struct Axis {
    Shape indices;  // that have a wrong element: the first few thousand, rising
    int64_t last = 0;
  };

  // What a common mistake would have made of the right answer.
  struct Guess {
    std::string kind;     // "factor", "offset", "transposed", "shifted" or "misread"
    double residual = 1;  // the share of the error that it leaves unexplained
    double value = 0;
    int axis = -1;
    int other = -1;
    bool varies = false;  // a factor or offset depends on `axis` alone; otherwise on all but `axis`
    std::string name;     // of the matrix that is misread
  };

  double count = 0;  // of the elements that are off
  double zeros = 0;  // among them
  std::vector<Axis> axes;
  std::vector<Guess> guesses;

  static ErrorPattern from_json(const Json& json);
  static std::vector<Guess> guesses_from_json(const Json& json);
};

// Sentences, each led by ". ", on what the errors have in common. Empty if nothing stands out.
std::string describe_pattern(const OutputNode& output, const ErrorPattern& pattern);

}  // namespace kettlecorn
