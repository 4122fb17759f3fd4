#include "mine/inputs.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "util/text.hpp"

namespace kettlecorn::mine {
namespace {

using Sort = Value::Sort;

constexpr std::size_t kLayersConsidered = 6;

// 2 for Conv2d, BatchNorm2d and their like; 0 for a layer that does not say.
std::size_t side_count(const Layer& layer) {
  const bool says =
      layer.kind.size() > 2 && layer.kind.back() == 'd' && std::isdigit(layer.kind[layer.kind.size() - 2]) != 0;
  return says ? static_cast<std::size_t>(layer.kind[layer.kind.size() - 2] - '0') : 0;
}

bool is_embedding(const Layer& layer) { return layer.kind.starts_with("Embedding") && !layer.shape.empty(); }

bool is_recurrent(const Layer& layer) {
  return layer.kind.starts_with("LSTM") || layer.kind.starts_with("GRU") || layer.kind.starts_with("RNN");
}

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

const Value* first_tensor(const Values& inputs) {
  for (const Value& input : inputs) {
    if (input.is(Sort::Tensor)) return &input;
    if (const Value* inner = first_tensor(input.items)) return inner;
  }
  return nullptr;
}

bool is_dict(const Parameter& parameter) {
  const std::vector<std::string>& methods = parameter.usage.methods;
  // A sparse tensor has `values` too.
  const bool has_only_values = !methods.empty() && std::ranges::count(methods, "values") == std::ssize(methods) &&
                               parameter.usage.attributes.empty();
  return to_lower(parameter.type()).starts_with("dict") || !parameter.usage.keys.empty() || has_only_values ||
         std::ranges::count(methods, "items") + std::ranges::count(methods, "keys") > 0;
}

// Cross entropy also takes probabilities, but its authors mostly mean classes.
bool takes_classes(const Parameter& parameter) {
  return std::ranges::any_of(parameter.usage.handed_on,
                             [](const Node* use) { return callee_name(*use->parent()) == "cross_entropy"; });
}

InputRole role_of_input(const Parameter& parameter) {
  const std::string type = to_lower(parameter.type());
  InputRole role = input_role_of(parameter.name);
  if (parameter.passing == Parameter::Passing::Variadic) return InputRole::Features;
  if (is_dict(parameter)) return InputRole::Several;
  if (type == "bool") return InputRole::Flag;
  if (type == "int") return InputRole::Side;
  if (type.starts_with("list[int") || type.starts_with("tuple[int")) return InputRole::Sides;
  if (type.starts_with("list") || type.starts_with("tuple") || type.starts_with("sequence")) return InputRole::Several;
  if (contains(type, "longtensor") && role == InputRole::Features) return InputRole::Tokens;
  const Usage& usage = parameter.usage;
  const bool is_opened = usage.is_opened();
  if (usage.counted && !is_opened) return role == InputRole::Features ? InputRole::Count : role;
  if (role == InputRole::Features && usage.tested && !is_opened && !usage.arithmetic) return InputRole::Flag;
  if (is_opened && (role == InputRole::Scalar || role == InputRole::Count || role == InputRole::State))
    role = InputRole::Features;
  if (type == "float") return InputRole::Scalar;
  const bool is_list = (parameter.usage.iterated || parameter.usage.indexed) && parameter.usage.attributes.empty() &&
                       parameter.usage.methods.empty();
  return role == InputRole::Features && is_list ? InputRole::Several : role;
}

}  // namespace

Parameter item_of(const Parameter& whole, const std::string& name) {
  const Node* method =
      whole.usage.unpacking == nullptr ? nullptr : whole.usage.unpacking->enclosing(Kind::function_def);
  const bool is_unpacked = method != nullptr && whole.unit->tree.root().contains(*method) &&
                           std::ranges::count(whole.usage.item_names, name) > 0;
  return is_unpacked ? local_variable({whole.unit, method}, name) : Parameter{name};
}

std::size_t required_inputs(const Signature& forward) {
  std::size_t count = forward.empty() ? 0 : 1;
  for (std::size_t index = 0; index < forward.size(); ++index) {
    if (forward[index].required() && forward[index].passing == Parameter::Passing::Ordinary) count = index + 1;
    if (forward[index].passing == Parameter::Passing::Variadic && forward[index].usage.length > 0)
      count = index + forward[index].usage.length;
  }
  return count;
}

InputGuesser::InputGuesser(const Signature& forward, const Value& settings, const std::vector<Layer>& layers,
                           const Sizes& sizes)
    : forward_(forward), layers_(layers), sizes_(sizes) {
  visit(settings, [&](const Value& owner) {
    for (std::size_t index = 0; index < owner.keys.size(); ++index) {
      const Value& value = owner.items[index];
      const std::string& name = owner.keys[index];
      const Value& first = value.is_sequence() && !value.items.empty() ? value.items.front() : value;
      if (!first.is(Sort::Integer) || first.number <= 0) continue;
      if (value.is(Sort::Integer) && role_of(name) != Role::Batch) arguments_.emplace(to_lower(name), value.number);
      const bool counts_colours = name.ends_with("channels") && first.number <= 4 && !contains(name, "out");
      settings_.emplace(counts_colours ? Role::ImageChannels : role_of(name), value);
    }
  });
}

std::int64_t InputGuesser::setting(Role role, std::int64_t fallback) const {
  const auto found = settings_.lower_bound(role);
  if (found == settings_.end() || found->first != role) return fallback;
  return found->second.is_sequence() ? found->second.items.front().number : found->second.number;
}

std::int64_t InputGuesser::batch() const { return setting(Role::Batch, sizes_.batch()); }

std::int64_t InputGuesser::rows() const { return setting(Role::Batch, sizes_.rows()); }

std::int64_t InputGuesser::length() const {
  const std::int64_t limit = setting(Role::Length, sizes_.length());
  return limit > 128 ? sizes_.length() : limit;
}

Shape InputGuesser::sides(std::size_t count) const {
  if (count == 1) return {length()};
  Shape plane = {sizes_.height(), sizes_.width()};
  for (const Role role : {Role::ImageShape, Role::ImageSide}) {
    const auto found = settings_.lower_bound(role);
    if (found == settings_.end() || found->first != role) continue;
    const Values& items = found->second.items;
    plane = items.size() < 2 ? Shape(2, setting(role, 0)) : Shape{items[items.size() - 2].number, items.back().number};
  }
  if (count == 2) return plane;
  if (!settings_.contains(Role::ImageSide)) plane = {12, 20};
  return joined({setting(Role::Frames, 6)}, plane);
}

Shape InputGuesser::image(std::int64_t channels, std::size_t count) const {
  return joined({count == 1 ? batch() : setting(Role::Batch, sizes_.images()), channels}, sides(count));
}

const Layer* InputGuesser::first_sized_layer() const {
  const auto found = std::ranges::find_if(
      layers_, [](const Layer& layer) { return layer.kind != "Parameter" && !layer.shape.empty(); });
  return found == layers_.end() ? nullptr : &*found;
}

Values InputGuesser::for_layer(const Layer& layer, InputRole role) const {
  const std::int64_t batch = this->batch();
  const std::int64_t size = layer.shape.empty() ? sizes_.first_width() : layer.shape.back();
  if (is_embedding(layer)) return {tensor({batch, length()}, Fill::Index, size), tensor({batch}, Fill::Index, size)};
  if (layer.kind == "Parameter") {
    if (layer.shape.size() == 2) return {tensor({length(), layer.shape.front()}), tensor({batch, length(), size})};
    if (layer.shape.size() > 2 && size == 1) return {tensor(image(std::ranges::max(layer.shape), 2))};
    return {tensor({batch, length(), size}), tensor(image(size, 2))};
  }
  if (layer.kind == "GroupNorm") return {tensor(image(size, 2))};
  if (side_count(layer) > 0) {
    Values found = {tensor(image(size, std::min<std::size_t>(side_count(layer), 3)))};
    if (layer.kind == "ConvTranspose2d") append(found, {tensor({2, size, 1, 1}), tensor({2, size})});
    if (side_count(layer) == 1) append(found, {tensor({batch, length(), size}), tensor({sizes_.length(), size})});
    return found;
  }
  const Shape last = layer.shape.empty() ? Shape{size} : layer.shape;
  // A 2-D input, when a later layer normalises over the batch or reshapes the rows into images.
  const bool takes_rows = role == InputRole::Vector || layer.kind.ends_with("Cell") ||
                          std::ranges::any_of(layers_, [](const Layer& other) { return other.kind == "BatchNorm1d"; });
  const bool makes_images = std::ranges::any_of(layers_, [](const Layer& other) { return side_count(other) > 1; });
  Values found = {tensor(joined({batch, length()}, last)),
                  tensor(joined({makes_images ? sizes_.images() : rows()}, last))};
  if (takes_rows) std::swap(found[0], found[1]);
  return found;
}

Values InputGuesser::features(const Parameter& parameter, InputRole role) const {
  Values found;
  const Layer* first = first_sized_layer();
  const bool starts_with_convolution = first != nullptr && side_count(*first) > 1;
  const bool knows_image = settings_.contains(Role::ImageSide) || settings_.contains(Role::ImageShape);
  const std::int64_t colours =
      starts_with_convolution ? first->shape.front() : setting(Role::ImageChannels, setting(Role::ImageShape, 3));
  const bool is_video =
      role == InputRole::Video || (first != nullptr && side_count(*first) == 3) || settings_.contains(Role::Frames);
  const bool wants_image =
      role == InputRole::Image || role == InputRole::Video || (role == InputRole::Features && knows_image);
  if (wants_image && is_video) found.push_back(tensor(image(colours, 3)));
  if (wants_image) found.push_back(tensor(image(colours, 2)));
  if (first != nullptr && (!is_embedding(*first) || role != InputRole::Vector)) append(found, for_layer(*first, role));
  for (std::size_t index = 0; index < std::min(layers_.size(), kLayersConsidered); ++index) {
    if (!is_embedding(layers_[index]) || role != InputRole::Vector)
      add_new(found, for_layer(layers_[index], role).front());
  }
  const std::int64_t batch = this->batch();
  const std::int64_t width = setting(Role::Width, first == nullptr ? sizes_.first_width() : first->shape.back());
  const std::int64_t few = sizes_.images();
  if (role == InputRole::Vector) add_new(found, tensor({batch, width}));
  for (const Shape& shape :
       {Shape{batch, length(), width}, image(width, 2), Shape{rows(), width}, image(width, 1), image(colours, 2),
        joined(joined({few}, sides(2)), {width}), joined(joined({few}, sides(2)), {colours}),
        Shape{few, setting(Role::Heads, 4), length(), width}, image(width, 3), joined(joined({few}, sides(3)), {width}),
        Shape{width}}) {
    add_new(found, tensor(shape));
  }
  std::ranges::stable_partition(found, [&](const Value& value) { return value.shape.size() == parameter.usage.rank; });
  return found;
}

Values InputGuesser::indices(const Shape& first, InputRole role) const {
  std::int64_t bound = setting(Role::Classes, first.size() > 1 ? first[1] : 2);
  if (const auto table = std::ranges::find_if(layers_, is_embedding); table != layers_.end())
    bound = table->shape.front();
  const std::int64_t batch = first.empty() ? this->batch() : first.front();
  Values found = {tensor({batch}, Fill::Index, bound),
                  tensor({batch, first.size() > 1 ? first[1] : length()}, Fill::Index, bound)};
  if (role == InputRole::Tokens) std::swap(found[0], found[1]);
  if (first.size() > 2)
    found.push_back(tensor(joined({batch}, Shape(first.begin() + 2, first.end())), Fill::Index, bound));
  return found;
}

// Inputs whose shape follows from that of the first.
Values InputGuesser::companions(InputRole role, const Shape& first) const {
  const std::int64_t batch = first.empty() ? this->batch() : first.front();
  const std::int64_t steps = first.size() < 2 ? length() : first[first.size() == 4 ? 2 : 1];
  const auto root = static_cast<std::int64_t>(std::sqrt(static_cast<double>(steps)));
  switch (role) {
    case InputRole::Mask:
      if (first.size() > 3 && std::ranges::any_of(layers_, [](const Layer& layer) { return side_count(layer) > 1; })) {
        const Shape plane(first.begin() + 2, first.end());
        return {tensor(joined({batch, 1}, plane), Fill::Binary), tensor(first, Fill::Binary),
                tensor(joined({batch}, plane), Fill::Mask), tensor({batch, steps}, Fill::Mask), Value()};
      }
      return {tensor({batch, steps}, Fill::Mask),
              tensor({batch, 1, steps}, Fill::Mask),
              tensor({batch, 1, steps, steps}, Fill::Mask),
              tensor({steps, steps}, Fill::Mask),
              tensor({batch, steps, steps}, Fill::Mask),
              tensor({batch, steps}, Fill::Binary),
              tensor(first, Fill::Binary),
              Value()};
    case InputRole::Lengths:
      return {tensor({batch}, Fill::Lengths, steps), integer(steps)};
    case InputRole::Adjacency:
      return {tensor({batch, batch}, Fill::Binary), tensor({batch, steps, steps}, Fill::Binary),
              tensor({steps, steps}, Fill::Binary)};
    case InputRole::Edges:
      return {tensor({2, 3 * batch}, Fill::Index, batch)};
    case InputRole::Time:
      return {tensor({batch}, Fill::Uniform), tensor({batch}, Fill::Index, 10), tensor({batch, 1}, Fill::Uniform)};
    case InputRole::Side:
      return {integer(first.size() == 4 ? steps : root), integer(steps), integer(1)};
    case InputRole::Sides:
      return {first.size() == 4 ? integers({first[2], first[3]}) : integers({root, root}), integer(steps),
              integers(first)};
    case InputRole::Flag:
      return {boolean(false), boolean(true)};
    case InputRole::Scalar:
      return {real(0.5)};
    case InputRole::Count:
      return {integer(batch), integer(steps), integer(1)};
    case InputRole::State:
      return std::ranges::any_of(layers_, is_recurrent) ? Values{Value()} : Values();
    case InputRole::Tokens:
    case InputRole::Labels:
      return indices(first, role);
    default:
      return {};
  }
}

// The same tensor with each of the model's widths on its feature axis.
Values InputGuesser::with_other_widths(const Value& input) const {
  if (input.shape.size() < 2 || input.fill == Fill::Index) return {};
  const std::vector<std::size_t> axes = free_axes(input);
  const std::size_t axis = !axes.empty() && axes.front() == 1 ? input.shape.size() - 1 : 1;
  Values found;
  for (const auto& [role, value] : settings_) {
    if ((!is_width(role) && role != Role::Classes) || !value.is(Sort::Integer) || found.size() == 4) continue;
    Value other = input;
    other.shape[axis] = value.number;
    if (other != input) add_new(found, other);
  }
  return found;
}

Values InputGuesser::collections(const Parameter& parameter, const Values& tensors) const {
  Values found;
  // A list of widths among the arguments suggests one feature map for each, of one size or each half the last.
  for (const auto& [role, widths] : settings_) {
    if (!is_width(role) || widths.items.size() < 2 || !found.empty()) continue;
    found = {list({}), list({})};
    for (const Value& width : widths.items) {
      const std::int64_t side = std::max<std::int64_t>(32 >> std::min<std::size_t>(found[0].items.size(), 5), 1);
      found[0].items.push_back(tensor({2, std::max<std::int64_t>(width.number, 1), side, side}));
      found[1].items.push_back(tensor(image(std::max<std::int64_t>(width.number, 1), 2)));
    }
  }
  for (const Value& item : std::span(tensors).first(3)) {
    for (const std::size_t count : {parameter.usage.length, std::size_t{2}, std::size_t{4}, std::size_t{3}}) {
      if (count > 1) add_new(found, list(Values(count, item)));
    }
    if (item.shape.size() != 4) continue;
    Value& pyramid = found.emplace_back(list({}));
    for (std::size_t level = 0; level < std::clamp<std::size_t>(parameter.usage.length, 3, 5); ++level)
      pyramid.items.push_back(tensor({item.shape[0], item.shape[1], 32 >> level, 32 >> level}));
  }
  if (!is_dict(parameter)) return found;
  for (Value& collection : found) {
    collection.sort = Sort::Dict;
    if (!parameter.usage.keys.empty()) collection.items.resize(parameter.usage.keys.size(), collection.items.back());
    const Values items = std::exchange(collection.items, {});
    for (std::size_t index = 0; index < items.size(); ++index) {
      const bool has_key = index < parameter.usage.keys.size() && !parameter.usage.keys[index].empty();
      collection.set(has_key ? parameter.usage.keys[index] : std::to_string(index), items[index]);
    }
  }
  return found;
}

// A dictionary or tuple whose items are guessed from their own keys, or from the names that they are unpacked into.
Value InputGuesser::with_named_items(const Parameter& parameter, Values earlier) const {
  const bool has_keys = !parameter.usage.keys.empty();
  Value whole{.sort = has_keys ? Sort::Dict : Sort::List};
  for (const std::string& name : has_keys ? parameter.usage.keys : parameter.usage.item_names) {
    if (has_keys && (name.empty() || whole.find(name) != nullptr)) continue;
    earlier.push_back(choices(item_of(parameter, name), earlier).front());
    whole.items.push_back(earlier.back());
    if (has_keys) whole.keys.push_back(name);
  }
  return whole;
}

Values InputGuesser::choices(std::size_t index, const Values& inputs) const {
  const Parameter parameter = index < forward_.size() ? forward_[index] : Parameter{"x"};
  const Values earlier(inputs.begin(), inputs.begin() + static_cast<std::ptrdiff_t>(std::min(index, inputs.size())));
  Values found;
  if (index + 1 < required_inputs(forward_) && parameter.default_value != nullptr && first_tensor(earlier) != nullptr &&
      parameter.default_value->is(Kind::none)) {
    found.emplace_back();  // It is passed only because a required input follows.
  }
  append(found, choices(parameter, earlier));
  return found;
}

Values InputGuesser::choices(const Parameter& parameter, const Values& earlier) const {
  const InputRole role = role_of_input(parameter);
  const Value* first = first_tensor(earlier);
  // Names that a shape is unpacked into say less about the first input than the layers do.
  const bool is_described = first != nullptr || !parameter.usage.shape.words.empty();
  Values found;
  for (const Node* constant : parameter.usage.constants) {
    if (constant->is(Kind::string) && !parameter.usage.is_opened()) add_new(found, string(constant->text()));
  }
  if (is_described) append(found, described(parameter, role, earlier));
  // A mask or lengths mostly follow the sequence that they are for.
  if ((role == InputRole::Mask || role == InputRole::Lengths) && !earlier.empty() && earlier.back().shape.size() > 1 &&
      earlier.back().fill != Fill::Mask)
    add_new(found, companions(role, earlier.back().shape).front());
  append(found, companions(role, first == nullptr ? Shape() : first->shape));
  const bool takes_boxes = contains(parameter.name, "box") && role != InputRole::Mask && role != InputRole::Several;
  if (takes_boxes && found.empty() && (first != nullptr || first_sized_layer() == nullptr)) {
    const bool has_queries = first != nullptr && first->shape.size() == 3;
    const Shape rows = has_queries ? Shape{first->shape[0], first->shape[1]} : Shape{length()};
    found = {tensor(joined(rows, {4}), Fill::Rising)};
    if (first != nullptr && !first->shape.empty())
      add_new(found, tensor({first->shape[0], sizes_.spare(), 4}, Fill::Rising));
  }
  if (role == InputRole::Several && parameter.usage.keys.size() + parameter.usage.item_names.size() > 0)
    found.push_back(with_named_items(parameter, earlier));
  Values tensors = features(parameter, role);
  if (first != nullptr) {
    for (Value& value : tensors)
      value.shape.front() = first->shape.empty() ? value.shape.front() : first->shape.front();
    const bool is_alike = role != InputRole::Vector || first->shape.size() == 2;
    tensors.insert(is_alike ? tensors.begin() : tensors.end(), *first);
    if (role == InputRole::Labels && std::ranges::none_of(layers_, is_embedding)) {
      // A loss takes class indices or a tensor like its first input. A conditional generator takes one-hot rows.
      const bool prefers_classes = !parameter.usage.shape.axes.empty() || takes_classes(parameter);
      found.insert(found.begin() + (prefers_classes ? std::min(std::ssize(found), 3L) : 0),
                   tensor(first->shape, Fill::Uniform));
    }
  }
  if (first != nullptr) {
    const Values others = with_other_widths(*first);
    tensors.insert(tensors.begin() + 2, others.begin(), others.end());
  }
  if (first != nullptr && parameter.usage.rank > 0)
    std::ranges::stable_partition(tensors,
                                  [&](const Value& value) { return value.shape.size() == parameter.usage.rank; });
  const Values lists = collections(parameter, tensors);
  // What is indexed or looped over may be one tensor after all.
  if (role == InputRole::Several && !is_dict(parameter)) append(found, {lists[0], lists[1], tensors[0]});
  append(found, role == InputRole::Several ? lists : tensors);
  append(found, described(parameter, role, earlier));
  if (first != nullptr) append(found, indices(first->shape, role));
  append(found, role == InputRole::Several ? tensors : Values{lists.front()});
  if (first != nullptr && role == InputRole::Labels) add_new(found, tensor(first->shape, Fill::Binary));
  if (first != nullptr) append(found, {Value(), integer(2), companions(InputRole::Sides, first->shape).front()});
  return found;
}

std::vector<Values> InputGuesser::guesses(std::size_t count) const {
  if (required_inputs(forward_) == 0) return {Values()};
  std::vector<Values> found;
  for (const Value& first : choices(0, {})) {
    if (found.size() == count) break;
    Values& inputs = found.emplace_back(Values{first});
    while (inputs.size() < required_inputs(forward_)) inputs.push_back(choices(inputs.size(), inputs).front());
  }
  return found;
}

std::vector<std::size_t> InputGuesser::free_axes(const Value& input) const {
  const Shape& shape = input.shape;
  if (shape.size() == 2 && input.fill == Fill::Index) return {1};
  if (shape.size() < 3) return {};
  const auto expects = [&](bool with_sides, std::int64_t size) {
    return std::ranges::any_of(layers_, [&](const Layer& layer) {
      return (side_count(layer) > 0) == with_sides && !layer.shape.empty() && layer.shape.back() == size;
    });
  };
  const bool is_channels_first =
      expects(true, shape[1]) || (shape.size() > 3 && (shape[1] <= 4 || !expects(false, shape.back())));
  std::vector<std::size_t> axes;
  for (std::size_t axis = 1; axis + 1 < shape.size(); ++axis) axes.push_back(is_channels_first ? axis + 1 : axis);
  // A video's frame axis is small already, so it stays.
  if (axes.size() > 2) axes.erase(axes.begin());
  return axes;
}

}  // namespace kettlecorn::mine
