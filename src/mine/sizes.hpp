// Chooses the sizes of a task: small, different from one another, and not all multiples of a block.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "mine/roles.hpp"
#include "mine/value.hpp"

namespace kettlecorn::mine {

// How far sizes may differ from those that the repository uses (the evidence), from the most to the least.
enum class SizePolicy : std::uint8_t {
  Small,         // sizes of our own; those that are equal in the evidence stay equal
  Uniform,       // one width for all, for models that need widths to be equal although the evidence does not show it
  Proportional,  // a quarter of each width, with the geometry as it is
  Shallow,       // only fewer layers
  Literal,       // no change
  Equal,         // kEqualSize for every size, so that only ranks and dtypes are left to find
};

// As many as a box has coordinates, and a multiple of the heads that are guessed.
inline constexpr std::int64_t kEqualSize = 4;

// Remembers its choices, so that one plan's sizes agree. They depend on `seed` alone.
class Sizes {
 public:
  Sizes(SizePolicy policy, std::uint64_t seed) : policy_(policy), seed_(seed) {}

  // A size for a parameter about which there is no evidence.
  std::int64_t fresh(Role role, const std::string& name);
  // The evidence for a parameter, with its integers made small.
  Value resized(Role role, const Value& evidence);
  // An example's input, to suit the arguments that were resized before.
  Value resized_input(const Value& evidence);

  // The first width that fresh() gives out.
  std::int64_t first_width() const;
  std::int64_t batch() const { return pick(0, {3, 5, 4}); }
  std::int64_t images() const { return pick(0, {2}); }         // in a batch
  std::int64_t rows() const { return pick(0, {14, 22, 18}); }  // in a batch of vectors
  std::int64_t spare() const { return pick(0, {7}); }          // for an axis that nothing explains
  std::int64_t length() const { return pick(1, {37, 50, 29, 45, 61}); }
  std::int64_t height() const { return pick(2, {20, 28, 36}); }
  std::int64_t width() const { return pick(2, {28, 44, 20}); }

 private:
  std::int64_t pick(std::uint64_t question, const Shape& answers) const;
  std::int64_t unused(Role role);
  std::int64_t resized(Role role, std::int64_t size);
  std::int64_t small(Role role, std::int64_t size);
  void scale_stages(const Value& widths);

  SizePolicy policy_;
  std::uint64_t seed_;
  std::map<Role, std::uint64_t> drawn_;
  std::map<std::string, std::int64_t> by_name_;
  std::map<std::int64_t, std::int64_t> widths_;  // by their size in the evidence; likewise below
  std::map<std::int64_t, std::int64_t> sides_;
  std::map<std::int64_t, std::int64_t> counts_;  // classes and lengths
};

}  // namespace kettlecorn::mine
