#pragma once

#include <optional>
#include <string>

#include "judge/contestant.hpp"
#include "judge/trials.hpp"

namespace kettlecorn {

struct WrongElement {
  Trial trial;
  size_t output = 0;
  std::optional<int64_t> index;  // row-major; none where the output has another size than when it was wrong
};

// Calls a candidate on the executor once more, with the trial's `inputs`, and returns ". The worst element was stored
// on line 12, ...". With no index it names a line only if no other stores to that output. Empty if it cannot tell.
std::string name_store(Contestant& contestant, const Json& inputs, const WrongElement& wrong);

}  // namespace kettlecorn
