#include "executor/lanes/all.hpp"

namespace kettlecorn::executor {

const Routines& avx2_routines() {
  static constexpr Routines kRoutines = compiled_routines("avx2");
  return kRoutines;
}

}  // namespace kettlecorn::executor
