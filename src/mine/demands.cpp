#include "mine/demands.hpp"

#include <algorithm>
#include <utility>

namespace kettlecorn::mine {
namespace {

using Sort = Value::Sort;

Values other_than_tensors(Values inputs) {
  for (Value& input : inputs)
    input = input.is(Sort::Tensor) || !input.items.empty() ? Value{.sort = Sort::Tensor} : input;
  return inputs;
}

// Its layers are then of the same kinds.
Value without_sizes(Value model) {
  for (const std::string& key : std::vector(model.keys)) {
    bool is_size = !key.empty();
    visit(std::as_const(*model.find(key)), [&](const Value& part) {
      is_size = is_size && (part.is_sequence() || (part.is(Sort::Integer) && part.number > 3));
    });
    if (is_size) model.erase(key);
  }
  return model;
}

}  // namespace

void Demands::note(const Plan& plan, const Trial& trial) {
  Values inputs = plan.inputs.value_or(Values());
  const std::vector<Value*> tensors = tensors_in(inputs);
  for (const Use& use : trial.uses) {
    const bool is_known = use.layer.kind.starts_with("Conv") || use.layer.kind == "Linear";
    for (std::size_t input = 0; use.is_direct && is_known && input < inputs.size(); ++input) {
      const auto place = std::ranges::find(tensors, &inputs[input]) - tensors.begin();
      if (place >= 62 || place == std::ssize(tensors) || use.sources != Sources{1} << place) continue;
      const Demand demand{plan.model, other_than_tensors(inputs), input, use.layer};
      const auto is_same = [&](const Demand& one) {
        return one.input == input && one.others == demand.others && one.model == demand.model;
      };
      if (std::ranges::none_of(demands_, is_same)) demands_.push_back(demand);
    }
  }
}

bool Demands::meet(Plan& plan) const {
  if (!plan.inputs) return true;
  const Values others = other_than_tensors(*plan.inputs);
  const Value kinds = without_sizes(plan.model);
  for (const Demand& demand : demands_) {
    if (demand.others != others || (demand.model != plan.model && without_sizes(demand.model) != kinds)) continue;
    Value& input = (*plan.inputs)[demand.input];
    if (!input.is(Sort::Tensor)) continue;
    const bool is_linear = demand.layer.kind == "Linear";
    const std::size_t rank = is_linear ? input.shape.size() : demand.layer.kind[demand.layer.kind.size() - 2] - '0' + 2;
    if (input.shape.size() != rank || rank == 0 || input.fill == Fill::Index || input.fill == Fill::Mask) return false;
    if (demand.model == plan.model) input.shape[is_linear ? rank - 1 : 1] = demand.layer.shape.front();
  }
  return true;
}

Values carried_over(Values inputs, const std::vector<Layer>& from, const std::vector<Layer>& to) {
  std::map<std::int64_t, std::int64_t> widths;
  for (std::size_t index = 0; index < std::min(from.size(), to.size()) && from[index].kind == to[index].kind; ++index) {
    for (std::size_t axis = 0; axis < from[index].shape.size() && from[index].shape.size() == to[index].shape.size();
         ++axis)
      widths.emplace(from[index].shape[axis], to[index].shape[axis]);
  }
  const auto carry = [&](std::int64_t& size) {
    size = widths.contains(size) && widths[size] > 0 ? widths[size] : size;
  };
  for (Value* input : tensors_in(inputs)) {
    Shape& shape = input->shape;
    if (shape.size() > 1) carry(shape[1]);
    if (shape.size() == 3) carry(shape[2]);
    if (input->fill == Fill::Index) carry(input->number);
  }
  return inputs;
}

}  // namespace kettlecorn::mine
