#include "executor/lanes/all.hpp"

namespace kettlecorn::executor {

const Routines& portable_routines() {
  static constexpr Routines kRoutines = compiled_routines("portable");
  return kRoutines;
}

}  // namespace kettlecorn::executor
