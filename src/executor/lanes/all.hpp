#pragma once

#include "executor/lanes/algebra.hpp"
#include "executor/lanes/conversion.hpp"
#include "executor/lanes/integer.hpp"
#include "executor/lanes/movement.hpp"
#include "executor/lanes/real.hpp"

namespace kettlecorn::executor {
namespace {

// The routines, for the instruction set that the including file is compiled for.
constexpr Routines compiled_routines(const char* name) {
  return {name,
          table(kIntegerEntries),
          table(kRealEntries),
          table(kConversionEntries),
          fill,
          generate,
          copy_strided,
          gather,
          replace_inactive,
          address_range,
          fold,
          dot};
}

}  // namespace
}  // namespace kettlecorn::executor
