#include "synth/placement.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn::synth {
namespace {

constexpr size_t kMostInputs = 4;
constexpr size_t kLongestFormula = 32;

// One try at one row, on a copy of the program.
class Placement {
 public:
  Placement(const Row& row, const Slot& slot, const Scale& scale, Random& random, Program program)
      : row_(row),
        slot_(slot),
        scale_(scale),
        random_(random),
        program_(std::move(program)),
        input_(program_.values.at(slot.input).shape),
        step_{.row = &row, .code = random.pick(row.spellings), .operands = {{"x", slot.input}}},
        in_code_(placeholders_in(step_.code)) {}

  std::optional<Program> run() {
    draw_parameters();
    draw_dim();
    if (row_.sets_features()) draw_out();
    if (!divides(input_.features) || !add_operands()) return std::nullopt;
    const auto shape = result_shape(row_.family, input_, geometry_);
    if (!shape || !fits(*shape)) return std::nullopt;
    write_templates();
    step_.result = program_.values.size();
    program_.values.push_back(result(*shape));
    program_.steps.push_back(std::move(step_));
    return std::move(program_);
  }

 private:
  int64_t setting(std::string_view name, int64_t otherwise) const {
    const auto found = bindings_.find(name);
    return found == bindings_.end() ? otherwise : parse_integer(found->second).value_or(otherwise);
  }

  void draw_parameters() {
    for (const auto& [name, values] : row_.parameters) bindings_[name] = random_.pick(values);
    // As in PyTorch's pools, a window without a stride moves by its own width.
    const bool is_pool = row_.family == Family::Window && row_.role == Role::Supporting;
    geometry_.kernel = setting("kernel", row_.family == Family::Spread ? setting("stride", 1) : 1);
    geometry_.stride = setting("stride", is_pool ? geometry_.kernel : 1);
    geometry_.dilation = setting("dilation", 1);
    geometry_.output_padding = setting("output_padding", 0);
    geometry_.size = setting("size", 1);
    geometry_.parts = setting("parts", 2);
    if (!row_.parameters.contains("padding")) return;
    geometry_.padding = setting("padding", geometry_.dilation * (geometry_.kernel - 1) / 2);
    bindings_["padding"] = std::to_string(geometry_.padding);
  }

  void draw_dim() {
    const bool may_be_features = row_.family != Family::Reduce || slot_.last;
    geometry_.dim = input_.feature_dim();
    if (!input_.spatial.empty() && (!may_be_features || random_.percent(35))) {
      geometry_.dim = input_.layout == Layout::Sequence ? 1 : static_cast<int>(random_.within({2, input_.rank() - 1}));
    }
    geometry_.keepdim = in_code_.contains("keepdim") && slot_.last && random_.percent(40);
    const bool from_end = geometry_.dim == input_.rank() - 1 && random_.percent(70);
    bindings_["dim"] = from_end ? "-1" : std::to_string(geometry_.dim);
    bindings_["keepdim"] = geometry_.keepdim ? "True" : "False";
  }

  void draw_out() {
    geometry_.out = slot_.out;
    if (geometry_.out) return;
    const int64_t groups = setting("groups", 1);
    const int64_t size = draw_size(random_, scale_.of(input_.layout).features);
    geometry_.out = program_.add_global("", (size + groups - 1) / groups * groups);
  }

  // Each group or head keeps at least two features, because normalising a single value gives a constant.
  bool divides(const Axis& features) const {
    return std::ranges::all_of(std::array{setting("groups", 1), setting("heads", 1)},
                               [&](int64_t count) { return features.size % count == 0 && features.size >= 2 * count; });
  }

  bool is_operand(size_t value) const {
    return std::ranges::any_of(step_.operands, [&](const auto& operand) { return operand.second == value; });
  }

  // An earlier value of the input's shape, which makes a skip connection, or else a new input.
  std::optional<size_t> find_peer() {
    std::vector<size_t> earlier;
    for (const Step& step : program_.steps) {
      const size_t value = step.operands.at("x");
      if (program_.values[value].shape == input_ && !is_operand(value) && !is_source(value)) earlier.push_back(value);
    }
    const bool may_add = input_.writable() && program_.inputs.size() < kMostInputs;
    if (!earlier.empty() && (!may_add || random_.percent(50))) return random_.pick(earlier);
    return may_add ? std::optional(program_.add_input(input_)) : std::nullopt;
  }

  // Two values that differ by one supporting operator combine trivially: max(relu(x), x) is relu(x).
  bool is_source(size_t value) const {
    return std::ranges::any_of(program_.steps, [&](const Step& step) {
      return step.result == slot_.input && step.operands.at("x") == value && step.row->role == Role::Supporting;
    });
  }

  bool add_operands() {
    for (const char* name : {"y", "z"}) {
      if (!in_code_.contains(name)) continue;
      const auto peer = slot_.partner && name == std::string_view("y") ? slot_.partner : find_peer();
      if (!peer) return false;
      step_.operands[name] = *peer;
    }
    if (in_code_.contains("y")) geometry_.other = program_.values[step_.operands["y"]].shape.features;
    if (slot_.partner && !in_code_.contains("y")) return false;
    const auto add = [&](const char* operand, const char* name, const std::string& call,
                         const std::vector<Axis>& axes) {
      if (!in_code_.contains(operand)) return true;
      if (program_.inputs.size() >= kMostInputs || !std::ranges::all_of(axes, &Axis::writable)) return false;
      step_.operands[operand] = program_.add_input({}, {name}, call, axes);
      return true;
    };
    const Axis out = geometry_.out.value_or(Axis());
    std::vector<Axis> places = input_.axes();
    places.erase(places.begin() + input_.feature_dim());
    const std::string draw_ids =
        fmt::format("torch.randint(0, {}, ({{shape}}{}))", setting("vocabulary", 2), places.size() == 1 ? "," : "");
    return add("mask", "mask", "torch.rand({shape}) > 0.7", input_.axes()) && add("ids", "ids", draw_ids, places) &&
           add("matrix", "w", "torch.randn({shape})", {input_.features, out}) &&
           add("matrices", "w", "torch.randn({shape})", {input_.batch, input_.features, out});
  }

  bool fits(const TensorShape& shape) const {
    if (slot_.like && !shape.alike_but_for_features(*slot_.like)) return false;
    if (geometry_.out && !divides(*geometry_.out)) return false;
    if (row_.family == Family::Reduce && geometry_.dim == input_.feature_dim() && !slot_.last) return false;
    if (shape.elements() > scale_.most_elements || shape.features.formula.size() > kLongestFormula) return false;
    if (row_.role != Role::Core) return true;
    // Attention sums over the sequence, and a convolution over its window.
    int64_t terms = input_.features.size;
    if (!row_.sets_features() && input_.layout == Layout::Sequence) terms += 2 * input_.spatial[0].size;
    for (size_t axis = 0; axis < input_.spatial.size(); ++axis) terms *= geometry_.kernel;
    return terms <= scale_.most_products / std::min(shape.elements(), input_.elements() * 4);
  }

  void write_templates() {
    std::vector<std::string> dims;
    std::string ones;
    for (int dim = 1; dim < input_.rank(); ++dim) {
      if (dim != input_.feature_dim()) dims.push_back(std::to_string(dim));
      if (dim > input_.feature_dim()) ones += ", 1";
    }
    bindings_["n"] = std::to_string(std::max<size_t>(input_.spatial.size(), 1));
    bindings_["feature_dim"] = input_.features_last() ? "-1" : "1";
    bindings_["spatial_dims"] = dims.size() == 1 ? dims[0] : "(" + join(dims, ", ") + ")";
    bindings_["bias_shape"] = input_.features.formula + ones;
    bindings_["features"] = input_.features.formula;
    if (geometry_.out) bindings_["out"] = geometry_.out->formula;
    if (in_code_.contains("self")) step_.init = fill(row_.init, bindings_);
    bindings_["features"] = "{x}.size(" + bindings_["feature_dim"] + ")";
    step_.code = fill(step_.code, bindings_);
  }

  Value result(const TensorShape& shape) const {
    const auto gives = [&](Effect effect) { return row_.gives.contains(effect); };
    Value value = {
        .shape = shape, .producer = &row_, .positive = row_.role == Role::Supporting && !gives(Effect::Signed)};
    for (const auto& [name, index] : step_.operands) {
      const Value& operand = program_.values[index];
      if (name != "mask") value.positive &= operand.positive;
      value.large |= operand.large;
      value.flat |= operand.flat;
    }
    if (gives(Effect::Normal)) value.positive = value.large = value.flat = false;
    value.positive |= gives(Effect::Positive);
    value.large |= gives(Effect::Large);
    value.flat |= gives(Effect::Flat);
    return value;
  }

  const Row& row_;
  const Slot& slot_;
  const Scale& scale_;
  Random& random_;
  Program program_;
  TensorShape input_;
  Step step_;
  NameSet in_code_;
  Bindings bindings_;
  Geometry geometry_;
};

}  // namespace

bool suits(const Row& row, const Program& program, const Slot& slot) {
  const Value& input = program.values.at(slot.input);
  if (std::ranges::find(row.layouts, input.shape.layout) == row.layouts.end()) return false;
  if (slot.partner) {
    const bool same_shape = program.values.at(*slot.partner).shape == input.shape;
    if (!row.uses("y") || (!same_shape && row.family != Family::Concat)) return false;
  }
  if (input.producer != nullptr && row.role == Role::Supporting) {
    if (input.producer == &row || (!row.group.empty() && input.producer->group == row.group)) return false;
  }
  if (row.needs.contains(Need::Input) && input.producer != nullptr) return false;
  if (row.needs.contains(input.positive ? Need::Signed : Need::Positive)) return false;
  return !(input.large && row.gives.contains(Effect::Large)) &&
         !((input.flat || input.large) && row.gives.contains(Effect::Flat));
}

bool place(const Row& row, const Slot& slot, const Scale& scale, Random& random, Program& program) {
  std::optional<Program> longer = Placement(row, slot, scale, random, program).run();
  if (longer) program = std::move(*longer);
  return longer.has_value();
}

}  // namespace kettlecorn::synth
