// Guesses at the inputs of `forward`, from their names and use, the constructor's arguments and the built layers.
#pragma once

#include <map>
#include <vector>

#include "mine/plan.hpp"
#include "mine/signature.hpp"
#include "mine/sizes.hpp"

namespace kettlecorn::mine {

class InputGuesser {
 public:
  // `settings` holds the sizes that the model was built with, by name: arguments, defaults and command-line options.
  InputGuesser(const Signature& forward, const Value& settings, const std::vector<Layer>& layers, const Sizes& sizes);

  // Whole lists of inputs, the likeliest first.
  std::vector<Values> guesses(std::size_t count) const;
  // What one input might be, given those before it; the likeliest first, and never empty.
  Values choices(std::size_t index, const Values& inputs) const;
  // The same for a parameter, or an item of one, that comes after these values.
  Values choices(const Parameter& parameter, const Values& earlier) const;
  // The axes of an input that the model's weights do not fix: a sequence's length, or an image's sides.
  std::vector<std::size_t> free_axes(const Value& input) const;
  // What a layer takes, the likeliest first.
  Values for_layer(const Layer& layer, InputRole role) const;
  const Sizes& sizes() const { return sizes_; }

 private:
  Values described(const Parameter& parameter, InputRole role, const Values& earlier) const;
  std::int64_t axis_size(const std::vector<std::string>& axes, std::size_t place, const std::string& name,
                         std::map<std::string, std::int64_t>& known) const;
  std::int64_t setting(Role role, std::int64_t fallback) const;
  std::int64_t batch() const;
  std::int64_t rows() const;
  std::int64_t length() const;
  Value with_named_items(const Parameter& parameter, Values earlier) const;
  Shape sides(std::size_t count) const;
  Shape image(std::int64_t channels, std::size_t side_count) const;
  Values features(const Parameter& parameter, InputRole role) const;
  Values indices(const Shape& first, InputRole role) const;
  Values companions(InputRole role, const Shape& first) const;
  Values collections(const Parameter& parameter, const Values& tensors) const;
  Values with_other_widths(const Value& input) const;
  const Layer* first_sized_layer() const;

  const Signature& forward_;
  const std::vector<Layer>& layers_;
  const Sizes& sizes_;
  std::multimap<Role, Value> settings_;
  std::map<std::string, std::int64_t> arguments_;  // the integers among the settings, by name
};

// An item of a dictionary or tuple, by its key or the name that it is unpacked into.
Parameter item_of(const Parameter& whole, const std::string& name);
// How many inputs `forward` must be given.
std::size_t required_inputs(const Signature& forward);

}  // namespace kettlecorn::mine
