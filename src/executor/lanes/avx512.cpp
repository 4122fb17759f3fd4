#include "executor/lanes/all.hpp"

namespace kettlecorn::executor {

const Routines& avx512_routines() {
  static constexpr Routines kRoutines = compiled_routines("avx512");
  return kRoutines;
}

}  // namespace kettlecorn::executor
