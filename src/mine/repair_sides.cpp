#include "mine/repair_sides.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace kettlecorn::mine {

void SideRepairs::try_other_sides() {
  const bool is_geometry = diagnosis_.symptom == Symptom::TooSmall || diagnosis_.symptom == Symptom::NotDivisible;
  const bool wants_channels = operation_.starts_with("conv") || diagnosis_.symptom == Symptom::WrongRank;
  int cost = is_geometry ? 1 : (wants_channels ? 8 : 3);
  if (diagnosis_.symptom == Symptom::TooSmall || diagnosis_.misses_by_one()) round_sides_up();
  if (is_geometry || diagnosis_.misses_by_one()) {
    multiply_sides(0, 2, 1);
    multiply_sides(1, 4, 1);
    propose(1, [](Value& video) {
      if (video.shape.size() == 5) video.shape[2] = std::max<std::int64_t>(video.shape[2], 16);
    });
  }
  // An input that is viewed at once may be just what the view asks for.
  if (diagnosis_.view.size() > 2 && trial_.operands.size() == 1) {
    Shape viewed(diagnosis_.view.begin(), diagnosis_.view.end() - 1);
    std::ranges::replace(viewed, -1, 2);
    const std::int64_t width = std::accumulate(
        viewed.begin() + 1, viewed.end(), 1L, [](std::int64_t a, std::int64_t b) { return std::min(a * b, 1L << 30); });
    for (const Shape& shape : {Shape{viewed.front(), width}, viewed})
      propose(1,
              [&](Value& tensor) { tensor.shape = tensor.shape == trial_.operands[0].shape ? shape : tensor.shape; });
  }
  // Or the view may cut the batch into groups, as an episode has ways and shots.
  if (const Shape& view = diagnosis_.view; view.size() > 4 && view[0] == 0 && view[1] * view[2] <= 128) {
    Values inputs = inputs_;
    for (Value* input : tensors_in(inputs)) {
      if (!input->shape.empty()) input->shape.front() = view[1] * view[2];
    }
    if (has_valid_sizes(inputs)) out_.push_back({0, {plan_.model, std::move(inputs)}});
  }
  // A view that cuts the sides into windows names the window among its sizes.
  for (const std::int64_t window : diagnosis_.view) {
    propose(1, [&](Value& tensor) {
      for (const std::size_t axis :
           window > 1 && window <= 16 ? guesser_.free_axes(tensor) : std::vector<std::size_t>())
        tensor.shape[axis] = std::max(tensor.shape[axis] / window, 1L) * window;
    });
    for (std::int64_t side = 4 * window; diagnosis_.view.size() == 1 && side <= 256 && window > 1; side *= 2) {
      propose(1, [&](Value& tensor) {
        for (const std::size_t axis : guesser_.free_axes(tensor)) tensor.shape[axis] = side;
      });
    }
  }
  // Feature maps that must be alike, of which one has a fixed size.
  if (const auto maps = unequal_operands(trial_); maps && maps->first.size() > 3) {
    for (const auto& [met, wanted] : {*maps, std::pair(maps->second, maps->first)}) {
      propose(1, [&, &met = met, &wanted = wanted](Value& tensor) {
        for (std::size_t axis = 2; axis < met.size() && tensor.shape.size() == met.size(); ++axis)
          tensor.shape[axis] = tensor.shape[axis] * wanted[axis] / std::max(met[axis], 1L);
      });
    }
  }
  for (const auto& [side, length] :
       {std::pair(32, 64), {64, 49}, {56, 65}, {84, 100}, {128, 50}, {28, 16}, {224, 196}, {256, 256}, {8, 1024}}) {
    propose(cost++, [&, side = side, length = length](Value& tensor) {
      const std::vector<std::size_t> axes = guesser_.free_axes(tensor);
      for (const std::size_t axis : axes) tensor.shape[axis] = axes.size() > 1 ? side : length;
    });
  }
}

void SideRepairs::round_sides_up() {
  propose(0, [&](Value& tensor) {
    const std::vector<std::size_t> axes = guesser_.free_axes(tensor);
    std::uint64_t side = 1;
    for (const std::size_t axis : axes)
      side = std::max(side, std::bit_ceil(static_cast<std::uint64_t>(tensor.shape[axis])));
    for (const std::size_t axis : axes) tensor.shape[axis] = static_cast<std::int64_t>(side);
  });
}

void SideRepairs::multiply_sides(int cost, std::int64_t times, std::int64_t parts) {
  propose(cost, [&](Value& tensor) {
    for (const std::size_t axis : guesser_.free_axes(tensor)) tensor.shape[axis] = tensor.shape[axis] * times / parts;
  });
}

void SideRepairs::scale_sides(int cost, double factor, bool to_usual) {
  static const Shape kUsual = {7, 8, 14, 16, 28, 32, 48, 56, 64, 84, 96, 112, 128, 224, 256, 299};
  propose(cost, [&](Value& tensor) {
    const std::vector<std::size_t> axes = guesser_.free_axes(tensor);
    if (axes.size() != 2) return;
    const double side = factor * std::sqrt(static_cast<double>(tensor.shape[axes[0]] * tensor.shape[axes[1]]));
    const auto distance = [side](std::int64_t usual) { return std::abs(std::log(static_cast<double>(usual) / side)); };
    tensor.shape[axes[0]] = tensor.shape[axes[1]] =
        to_usual ? std::ranges::min(kUsual, {}, distance) : std::llround(std::min(side, 1e4));
  });
}

}  // namespace kettlecorn::mine
