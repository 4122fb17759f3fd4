// Repairs of one input tensor at a time, from what the trial shows of the layers and operands that it met.
#include <algorithm>
#include <bit>

#include "mine/repairs.hpp"

namespace kettlecorn::mine {
namespace {

constexpr std::size_t kPartsTried = 5;
constexpr std::size_t kTensorsRepaired = 6;

// The shapes that are left when axes are taken away: those nearest to `rank`, and with the earliest axes, first.
std::vector<Shape> parts_of(const Shape& shape, std::int64_t rank) {
  std::vector<Shape> parts;
  for (unsigned kept = 1; kept < 1U << std::min<std::size_t>(shape.size(), 6); ++kept) {
    Shape& part = parts.emplace_back();
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (((kept >> axis) & 1U) != 0) part.push_back(shape[axis]);
    }
  }
  std::ranges::stable_sort(parts, {}, [&](const Shape& part) {
    return (2 * std::abs(std::ssize(part) - rank)) + (part.front() == shape.front() ? 0 : 3);
  });
  parts.resize(std::min(parts.size(), kPartsTried));
  return parts;
}

class TensorRepairs {
 public:
  TensorRepairs(Planner& planner, const Plan& plan, const Trial& trial, const Diagnosis& diagnosis, Proposals& out)
      : plan_(plan), trial_(trial), diagnosis_(diagnosis), guesser_(planner.inputs(plan, trial)), out_(out) {
    Values inputs = *plan.inputs;
    for (const Value* value : tensors_in(inputs)) tensors_.push_back(*value);
  }

  void run() {
    const Sources failing = trial_.failing_tensors();
    std::size_t repaired = 0;
    for (std::size_t index = std::min<std::size_t>(tensors_.size(), 62); index-- > 0;) {
      const Sources bit = Sources{1} << index;
      if ((failing & bit) == 0 || ++repaired > kTensorsRepaired) continue;
      // The fewer tensors reach the failure, the likelier each is to blame.
      const int cost = std::min(std::popcount(failing) - 1, 3);
      for (const Use& use : trial_.uses) {
        if (use.sources == bit) fit_layer(index, use, cost);
      }
      for (const Operand& own : trial_.operands) {
        for (const Operand& other : trial_.operands) {
          const bool is_partner = (own.sources & bit) != 0 && (other.sources & bit) == 0 && !other.shape.empty();
          if (is_partner && !trial_.operation.empty() && (other.sources != 0 || trial_.uses.empty()))
            fit_partner(index, own, other, std::popcount(own.sources) + (index == 0 ? 2 : 0));
        }
      }
      refill(index, cost);
      reshape(index, cost + (diagnosis_.symptom == Symptom::WrongRank ? 1 : 4));
    }
  }

 private:
  void replace(std::size_t index, const Value& value, int cost) {
    // Tensors that were alike, such as the items of a list or the two sides of a loss, may have to stay so.
    for (const bool with_equals : {false, true}) {
      Values inputs = *plan_.inputs;
      const std::vector<Value*> places = tensors_in(inputs);
      if (value == tensors_[index] || (with_equals && std::ranges::count(tensors_, tensors_[index]) == 1)) return;
      for (std::size_t other = 0; other < places.size(); ++other) {
        if (other == index || (with_equals && tensors_[other] == tensors_[index])) *places[other] = value;
      }
      if (has_valid_sizes(inputs)) out_.push_back({cost + (with_equals ? 1 : 0), {plan_.model, std::move(inputs)}});
    }
  }

  void give_shape(std::size_t index, Shape shape, int cost) {
    Value value = tensors_[index];
    value.shape = std::move(shape);
    replace(index, value, cost);
  }

  void fit_layer(std::size_t index, const Use& use, int cost) {
    if (use.layer.kind == "State") {
      replace(index, tensor(use.layer.shape), 0);
      if (use.is_direct) return;
      // The code may take the two parts out of the input, and one layer's state out of each.
      Shape layers = use.layer.shape;
      layers.insert(layers.begin(), 2);
      replace(index, tuple(Values(2, tensor(use.layer.shape))), 0);
      return replace(index, tuple(Values(2, tensor(layers))), 1);
    }
    if (use.layer.kind == "States") return replace(index, tuple(Values(2, tensor(use.layer.shape))), 0);
    const Value& own = tensors_[index];
    if (use.layer.kind == "Embedding" && (own.fill != Fill::Index || own.number > use.layer.shape.front())) {
      const Shape rows(own.shape.begin(), own.shape.begin() + std::min(std::ssize(own.shape), 2L));
      replace(index, tensor(own.fill == Fill::Index ? own.shape : rows, Fill::Index, use.layer.shape.front()), 0);
    }
    const Shape& first = tensors_.front().shape;
    Values choices =
        guesser_.for_layer(use.layer, index > 0 && first.size() != 3 ? InputRole::Vector : InputRole::Features);
    for (Value& choice : choices) {
      if (index > 0 && !first.empty()) choice.shape.front() = first.front();
      if (index > 0 && first.size() > 3 && choice.shape.size() == first.size())
        std::copy(first.begin() + 2, first.end(), choice.shape.begin() + 2);
      // Where the rank is right, the other repairs keep more of what has been found.
      replace(index, choice, choice.shape.size() == own.shape.size() ? cost + 3 : cost++);
    }
  }

  // `own`, which was computed from the tensor, did not go with `other`.
  void fit_partner(std::size_t index, const Operand& own, const Operand& other, int cost) {
    const Shape& shape = tensors_[index].shape;
    const std::int64_t rank = std::ssize(other.shape) - std::ssize(own.shape) + std::ssize(shape);
    const bool takes_classes = trial_.operation == "cross_entropy" || trial_.operation == "nll_loss";
    if (takes_classes && other.shape.size() > 1 && &own != &trial_.operands.front()) {
      Shape rows = other.shape;
      rows.erase(rows.begin() + 1);
      replace(index, tensor(rows, Fill::Index, other.shape[1]), 0);
    }
    // The axes that the operand has kept follow those that it has to match.
    if (own.shape.size() == other.shape.size()) {
      Shape matched = shape;
      for (std::int64_t& size : matched) {
        const auto place = std::ranges::find(own.shape, size);
        if (size > 1 && place != own.shape.end())
          size = other.shape[static_cast<std::size_t>(place - own.shape.begin())];
      }
      give_shape(index, matched, cost);
    }
    for (const Shape& part : parts_of(other.shape, rank)) give_shape(index, part, cost++);
  }

  void refill(std::size_t index, int cost) {
    const Value& own = tensors_[index];
    const Shape& first = tensors_.front().shape;
    if (diagnosis_.symptom == Symptom::IndexOutOfRange && diagnosis_.bound > 0 && own.number > diagnosis_.bound)
      replace(index, tensor(own.shape, own.fill, diagnosis_.bound), 0);
    if (diagnosis_.symptom != Symptom::WantsLengths || first.size() < 2 || index == 0) return;
    const Shape& padded =
        trial_.operands.empty() || trial_.operands[0].shape.size() < 2 ? first : trial_.operands[0].shape;
    replace(index, tensor({padded[0]}, Fill::Lengths, padded[1]), cost);
    replace(index, tensor({padded[1]}, Fill::Lengths, padded[0]), cost);
  }

  void reshape(std::size_t index, int cost) {
    const Value& own = tensors_[index];
    const Shape& shape = own.shape;
    if (shape.empty()) return;
    const auto changed = [&](std::int64_t axis, std::int64_t removed, const Shape& added) {
      Shape result = shape;
      result.erase(result.begin() + axis, result.begin() + axis + removed);
      result.insert(result.begin() + axis, added.begin(), added.end());
      return result;
    };
    const std::int64_t rank = std::ssize(shape);
    std::vector<Shape> shapes = {changed(1, 0, {guesser_.sizes().spare()}), changed(rank, 0, {1}), changed(1, 0, {1})};
    if (rank > 1) {
      shapes.insert(shapes.begin(), {changed(1, 1, {}), changed(rank - 1, 1, {})});
      shapes.insert(shapes.end(), {changed(0, 2, {shape[1], shape[0]}), changed(0, 1, {}), changed(1, 1, {1}),
                                   changed(rank - 1, 1, {1}), changed(0, 1, {1})});
    }
    if (rank > 3) shapes.insert(shapes.begin(), {changed(2, 1, {}), {shape.front(), shape[1]}});
    int extra = 0;
    for (const Shape& other : shapes)
      give_shape(index, other, other.size() == diagnosis_.rank ? cost : cost + 1 + (extra++ / 2));
    // Points, boxes, and boxes with a label.
    for (const std::int64_t size : {4, 2, 5, 3}) {
      if (trial_.uses.empty() && rank > 1) give_shape(index, changed(rank - 1, 1, {size}), cost + 1 + (extra++ / 4));
    }
    if (diagnosis_.symptom == Symptom::WantsSequence) replace(index, list({own, own}), 1);
  }

  const Plan& plan_;
  const Trial& trial_;
  const Diagnosis& diagnosis_;
  InputGuesser guesser_;
  Proposals& out_;
  Values tensors_;
};

}  // namespace

void repair_tensors(Planner& planner, const Plan& plan, const Trial& trial, const Diagnosis& diagnosis,
                    Proposals& out) {
  TensorRepairs(planner, plan, trial, diagnosis, out).run();
}

}  // namespace kettlecorn::mine
