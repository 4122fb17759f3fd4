#pragma once

#include <string>

#include "util/fields.hpp"
#include "util/names.hpp"

namespace kettlecorn::synth {

// Why a sample gave no task. The names are stored and shown, so they never change.
enum class Fault : uint8_t {
  // a model's reply
  NoReply,
  CutOff,
  NoCode,
  MissingOperators,
  // the run
  Error,
  Timeout,
  WrongSize,
  NonFinite,
  Random,
  Constant,
  Insensitive,
  IllConditioned,
  // among the others
  Duplicate,
  Excluded,
};

inline constexpr auto kFaults =
    names_of<Fault>("no_reply", "cut_off", "no_code", "missing_operators", "error", "timeout", "wrong_size",
                    "non_finite", "random", "constant", "insensitive", "ill_conditioned", "duplicate", "excluded");
static_assert(kFaults.of(Fault::Excluded) == "excluded", "each fault needs its name");
constexpr auto& enum_names(Fault) { return kFaults; }

struct Rejection {
  Fault fault = Fault::Error;
  std::string message;    // what to mend
  bool accident = false;  // see Failure::accident
  KC_FIELDS(fault, message)
};

}  // namespace kettlecorn::synth
