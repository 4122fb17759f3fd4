// What an error says about the guess that caused it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "mine/plan.hpp"
#include "syntax/tree.hpp"

namespace kettlecorn::mine {

enum class Symptom : std::uint8_t {
  None,
  Unavailable,         // a missing package, name or GPU, which no other size can fix
  MissingArgument,     // `words` names them
  UnexpectedArgument,  // `words` names them
  MissingField,        // of a config object or a dict; `words` names it
  WantsSequence,
  WantsList,  // and not a tuple
  WantsScalar,
  WantsNumber,  // or a truth value, and not a tensor
  WantsCallable,
  WantsMapping,
  WantsValue,    // and not None
  WantsLengths,  // of padded sequences
  WantsIntegers,
  WantsFloats,
  WantsBooleans,
  IndexOutOfRange,  // `bound` if the error gives it
  WrongRank,        // `rank` if the error gives it
  TooSmall,
  NotDivisible,
  TooLarge,
  BadValues,
  ReturnsInputs,  // forward returns its inputs unchanged
};

struct Diagnosis {
  Symptom symptom = Symptom::None;
  std::vector<std::string> words;  // those that the message quotes
  std::string member;              // the attribute that something lacked
  std::size_t rank = 0;
  std::int64_t bound = 0;
  Shape view;                                                     // the sizes that a failed view asked for
  std::vector<std::pair<std::int64_t, std::int64_t>> mismatches;  // sizes that should have been equal

  // A side that is no power of two can lose a row to down- and upsampling, so that skip connections differ by one.
  bool misses_by_one() const;
};

Diagnosis diagnose(const Trial& trial);
// The first operand of the failing call, and another of its rank but not its shape.
std::optional<std::pair<Shape, Shape>> unequal_operands(const Trial& trial);
bool needs_gpu(const Trial& trial);
// The package that is not installed, or the dotted name that an installed one lacks; empty after any other error.
std::string failed_import(const Trial& trial);

// The names that the failing lines depend on. 0 is a name on the innermost line; each step away adds to the distance.
std::map<std::string, int> names_behind_error(const syntax::Tree& slice, const std::vector<int>& lines);

// Why a class gives no task, if this is the furthest that it got.
Drop drop_for(const Trial& trial, const Plan& plan);

}  // namespace kettlecorn::mine
