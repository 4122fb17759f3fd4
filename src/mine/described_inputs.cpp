// Inputs whose axes the source names, in a comment or by unpacking their shape.
#include <algorithm>
#include <array>
#include <cstdlib>

#include "mine/inputs.hpp"
#include "util/text.hpp"

namespace kettlecorn::mine {
namespace {

bool is_among(const std::string& name, std::string_view names) {
  return std::ranges::count(split(names, ' '), name) > 0;
}

bool is_batch(const std::string& axis, std::size_t place) {
  return axis.starts_with("bat") || axis.ends_with("batch") || is_among(axis, "b bs bsz bz mb") ||
         (place == 0 && axis == "n");
}

bool is_feature(const std::string& axis) {
  return is_among(axis, "c d e f h hidden emb") || is_width(role_of(replace_all(axis, " ", "_")));
}

}  // namespace

std::int64_t InputGuesser::axis_size(const std::vector<std::string>& axes, std::size_t place, const std::string& name,
                                     std::map<std::string, std::int64_t>& known) const {
  if (const std::int64_t literal = std::strtoll(name.c_str(), nullptr, 10); literal > 0)
    return std::min(literal, 4096L);
  if (const auto found = known.find(name); found != known.end() && name != "_") return found->second;
  const Layer* layer = first_sized_layer();
  const bool has_sides = std::ranges::count(axes, "w") + std::ranges::count(axes, "width") > 0;
  const Role role = role_of(name);
  if (is_batch(name, place)) return known[name] = has_sides ? setting(Role::Batch, 2) : batch();
  if (has_sides && is_among(name, "h height w width")) return known[name] = sides(2)[name.front() == 'h' ? 0 : 1];
  if (role == Role::Heads || role == Role::Classes) return known[name] = setting(role, role == Role::Heads ? 4 : 10);
  if (is_feature(name)) {
    const bool has_width = layer != nullptr && !layer->kind.starts_with("Embedding");
    return known[name] = has_width ? layer->shape.back() : setting(Role::Width, sizes_.first_width());
  }
  const std::array<std::int64_t, 7> lengths = {place == 0 || axes.size() > 3 ? 11 : length(), 7, 13, 9, 6, 15, 17};
  const auto* unused = std::ranges::find_if(lengths, [&](std::int64_t size) {
    return std::ranges::none_of(known, [&](const auto& entry) { return entry.second == size; });
  });
  return known[name] = unused == lengths.end() ? lengths.front() : *unused;
}

Values InputGuesser::described(const Parameter& parameter, InputRole role, const Values& earlier) const {
  const ShapeComment& comment = parameter.usage.shape;
  if (comment.axes.empty()) return {};
  std::map<std::string, std::int64_t> known = arguments_;
  std::int64_t steps = length();
  for (std::size_t index = 0; index < std::min(earlier.size(), forward_.size()); ++index) {
    const std::vector<std::string>& axes = forward_[index].usage.shape.axes;
    const Shape& shape = earlier[index].shape;
    for (std::size_t axis = 0; axis < axes.size() && axes.size() == shape.size(); ++axis)
      known[axes[axis]] = shape[axis];
    if (shape.size() > 1) steps = shape[axes.size() > 1 && is_batch(axes[1], 1) ? 0 : 1];
    if (index == 0 && axes.empty() && !shape.empty() && is_batch(comment.axes[0], 0)) known[comment.axes[0]] = shape[0];
  }
  Value made = tensor({});
  for (std::size_t place = 0; place < comment.axes.size(); ++place) {
    std::int64_t size = 1;
    for (const std::string_view factor : split(comment.axes[place], '*'))
      size = std::min(size * axis_size(comment.axes, place, std::string(factor), known), 1L << 16);
    made.shape.push_back(size);
  }
  const Value integral = tensor(made.shape, Fill::Index, indices(made.shape, role).front().number);
  const bool has_table = std::ranges::any_of(layers_, [](const Layer& layer) { return layer.kind == "Embedding"; });
  const bool has_features = is_feature(comment.axes.back()) || made.shape.size() > 2;
  Values found = {made, integral};
  if (role == InputRole::Mask) {
    found = {tensor(made.shape, Fill::Mask), tensor(made.shape, Fill::Binary)};
  } else if (role == InputRole::Lengths || (made.shape.size() == 1 && contains(comment.words, "length"))) {
    Value lengths = tensor(made.shape, Fill::Lengths, steps);
    lengths.low = 1;
    found = {lengths};
  } else if (contains(parameter.name, "box") && made.shape.back() <= 6) {
    found = {tensor(made.shape, Fill::Rising)};
  } else if (role == InputRole::Tokens || contains(comment.words, "long") ||
             (!has_features && (has_table || role == InputRole::Labels))) {
    std::swap(found[0], found[1]);
  }
  if (role != InputRole::Several) return found;
  const bool is_list = contains(comment.words, "list") || contains(comment.words, "tuple");
  return {is_list ? list(Values(std::max<std::size_t>(parameter.usage.length, 2), found.front())) : found.front()};
}

}  // namespace kettlecorn::mine
