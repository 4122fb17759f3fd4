// What a parameter is for, going by the names that people give such parameters.
#pragma once

#include <cstdint>
#include <string_view>

namespace kettlecorn::mine {

enum class Role : std::uint8_t {
  Unknown,
  // Sizes, which the miner makes small.
  Width,
  HiddenWidth,
  HeadWidth,
  Heads,
  Depth,
  Classes,
  Length,
  ImageSide,
  ImageShape,
  Patch,
  Batch,  // the inputs follow it
  // Kept as the evidence gives them.
  ImageChannels,
  Frames,
  Window,
  Kernel,
  Stride,
  Padding,
  Groups,
  Factor,
  Count,
  Index,
  Probability,
  Epsilon,
  Scale,
  Flag,
  Choice,
  Activation,
  Normalisation,
  Module,
  Config,
  Device,
  Logger,
};

enum class InputRole : std::uint8_t {
  Features,
  Image,
  Video,
  Vector,  // one row for each sample, such as a latent code
  Tokens,
  Labels,
  Mask,
  Lengths,
  Adjacency,
  Edges,
  Time,
  Side,  // a height or a width, as an integer
  Sides,
  Flag,
  Scalar,
  Count,
  State,    // of a recurrent layer
  Several,  // a list of tensors
};

Role role_of(std::string_view parameter_name);
// "b" for `a.b` and for `a["b"]`.
std::string last_name(std::string_view expression);
// "a" for both.
std::string first_name(std::string_view expression);
InputRole input_role_of(std::string_view parameter_name);

inline bool is_width(Role role) { return role == Role::Width || role == Role::HiddenWidth || role == Role::HeadWidth; }
inline bool is_callable(Role role) {
  return role == Role::Module || role == Role::Activation || role == Role::Normalisation;
}

}  // namespace kettlecorn::mine
