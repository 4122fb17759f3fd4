#include <algorithm>
#include <cmath>

#include "mine/repair_sides.hpp"
#include "util/text.hpp"

namespace kettlecorn::mine {
namespace {

using Sort = Value::Sort;

void make_uniform(Value& tensor) { tensor.fill = tensor.fill == Fill::Normal ? Fill::Uniform : tensor.fill; }

class InputRepairs : public SideRepairs {
 public:
  using SideRepairs::SideRepairs;

  // The model got the size `from` where it expected `to`.
  void reconcile(std::int64_t from, std::int64_t to, int cost) {
    propose(cost, [&](Value& tensor) {
      const auto met = std::ranges::find(tensor.shape, from);
      const auto wanted = std::ranges::find(tensor.shape, to);
      if (met != tensor.shape.end() && wanted != tensor.shape.end() && std::min(met, wanted) != tensor.shape.begin())
        std::iter_swap(met, wanted);
    });
    // A convolution would take the batch for the channels of a single image.
    const std::ptrdiff_t kept = operation_.starts_with("conv") ? 1 : 0;
    propose(cost, [&](Value& tensor) {
      if (!tensor.shape.empty()) std::replace(tensor.shape.begin() + kept, tensor.shape.end(), from, to);
    });
    propose(trial_.line.comparisons.empty() ? cost + 6 : cost, [&](Value& tensor) {
      const std::vector<std::size_t> axes = guesser_.free_axes(tensor);
      if (axes.size() == 2 && (tensor.shape[axes[0]] == from || tensor.shape[axes[1]] == from))
        tensor.shape[axes[0]] = tensor.shape[axes[1]] = to;
    });
    // The size that it got may be a multiple of an input's, or a sum that includes one.
    for (const bool last : {true, false}) {
      const auto axis = [last](Value& tensor) -> std::int64_t& { return last ? tensor.shape.back() : tensor.shape[1]; };
      propose(cost + (kept > 0 && !last ? 1 : 2), [&](Value& tensor) {
        if (tensor.shape.size() > 1 && axis(tensor) * to % from == 0) axis(tensor) = axis(tensor) * to / from;
      });
      propose(cost + 3, [&](Value& tensor) {
        if (tensor.shape.size() > 1 && axis(tensor) <= from) axis(tensor) += to - from;
      });
      // Or what is left of one after a slice.
      propose(cost + 4, [&](Value& tensor) {
        if (tensor.shape.size() > 1 && axis(tensor) > from && axis(tensor) - from <= 16) axis(tensor) += to - from;
      });
    }
    split_width(from, to, cost + 2);
    Values numbers = inputs_;
    for (Value& input : numbers)
      visit(input, [&](Value& value) { value.number = value == integer(from) ? to : value.number; });
    add(cost, std::move(numbers));
    // No change of the sides gives a convolution other channels.
    if (operation_.starts_with("conv") || operation_ == "batch_norm") return;
    if (to == 2 * from || to == 4 * from || from == 2 * to || from == 4 * to) multiply_sides(cost + 1, to, from);
    if (operation_ == "linear") {
      propose(cost + 3, [&](Value& tensor) {
        if (tensor.shape.size() > 2) tensor.shape = {tensor.shape.front(), to};
      });
    }
    const double ratio = static_cast<double>(to) / static_cast<double>(from);
    for (const double power : {0.5, 1.0}) {
      scale_sides(cost + 2, std::pow(ratio, power), false);
      scale_sides(cost + 3, std::pow(ratio, power), true);
    }
  }

  void follow_symptom() {
    switch (diagnosis_.symptom) {
      case Symptom::WantsIntegers:
        return refill(Fill::Index, 4);
      case Symptom::WantsBooleans:
        return refill(Fill::Mask, 0);
      case Symptom::WantsFloats:
        propose(0, [](Value& tensor) { tensor.fill = tensor.fill == Fill::Mask ? Fill::Binary : tensor.fill; });
        return refill(Fill::Normal, 0);
      case Symptom::WantsNumber:
        return make_numbers();
      case Symptom::MissingField:
        return add_key();
      case Symptom::BadValues:
        propose(1, [](Value& tensor) { tensor.fill = tensor.fill == Fill::Uniform ? Fill::Binary : tensor.fill; });
        propose(0, make_uniform);
        for (const Fill fill : {Fill::AllTrue, Fill::AllFalse})
          propose(1, [&](Value& tensor) { tensor.fill = tensor.fill == Fill::Mask ? fill : tensor.fill; });
        return propose(2,
                       [](Value& tensor) { tensor.fill = tensor.fill == Fill::Uniform ? Fill::Rising : tensor.fill; });
      case Symptom::IndexOutOfRange:
        // The code may cast floats to indices itself.
        propose(1, make_uniform);
        if (diagnosis_.bound > 0 && diagnosis_.bound < 64) {
          propose(3, [&](Value& tensor) {
            std::replace(tensor.shape.begin() + std::min(std::ssize(tensor.shape), 1L), tensor.shape.end(),
                         diagnosis_.bound, 4 * diagnosis_.bound);
          });
        }
        propose(2, [&](Value& tensor) {
          for (const std::size_t axis : guesser_.free_axes(tensor))
            tensor.shape[axis] = std::min(tensor.shape[axis], 8L);
        });
        return lower_indices();
      case Symptom::MissingArgument:
      case Symptom::ReturnsInputs:
      case Symptom::WantsValue:
        return add_input(0);
      case Symptom::WantsScalar:
        make_tuples();
        unwrap_lists();
        return add_input(5);
      default:
        // A condition on values mostly asks for probabilities.
        if (trial_.operation.empty() && trial_.line.comparisons.empty() && trial_.line.sources != 0)
          propose(3, make_uniform);
        return add_input(5);
    }
  }

  void set_axis(int cost, std::int64_t axis, std::int64_t size) {
    propose(cost, [&](Value& tensor) {
      const std::int64_t rank = std::ssize(tensor.shape);
      if (axis < rank && axis >= -rank) tensor.shape[static_cast<std::size_t>((axis + rank) % rank)] = size;
    });
    propose(cost + 1, [&](Value& tensor) {
      if (tensor.shape.size() > 2 && std::abs(axis) == 1) tensor.shape = {tensor.shape.front(), size};
    });
  }

  // To the length that the code unpacks or asserts, or else by one more item.
  void resize_lists() {
    constexpr std::int64_t kLongest = 8;
    std::vector<std::pair<std::int64_t, std::int64_t>> lengths = diagnosis_.mismatches;
    for (const auto& [met, wanted] : diagnosis_.mismatches) lengths.emplace_back(wanted, met);
    for (std::int64_t length = 1; length < kLongest; ++length) {
      if (contains(trial_.message, "values to unpack")) lengths.emplace_back(length, diagnosis_.rank);
      if (contains(trial_.message, "list index out")) lengths.emplace_back(length, length + 1);
    }
    for (const auto& [from, to] : lengths) {
      Values inputs = inputs_;
      for (Value& input : inputs) {
        visit(input, [&, from = from, to = to](Value& value) {
          if (value.is_sequence() && std::ssize(value.items) == from && to > 0 && to <= kLongest)
            value.items.resize(static_cast<std::size_t>(to), Value(value.items.back()));
        });
      }
      add(0, std::move(inputs));
    }
  }

  void align_batches() {
    if (inputs_.empty() || inputs_.front().shape.size() < 2) return;
    propose(1, [batch = inputs_.front().shape.front()](Value& tensor) {
      if (!tensor.shape.empty() && tensor.shape.front() > 1 && tensor.shape.front() <= kLargestBatch)
        tensor.shape.front() = batch;
    });
  }

  void try_other_choices() {
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      int cost = reaches_failure(index) ? 2 : 5;
      for (const Value& choice : guesser_.choices(index, inputs_)) {
        Values inputs = inputs_;
        inputs[index] = choice;
        const bool fits_symptom = (diagnosis_.rank > 0 && choice.shape.size() == diagnosis_.rank) ||
                                  (diagnosis_.symptom == Symptom::WantsSequence && choice.is_sequence());
        if (choice == inputs_[index]) continue;
        const int price = fits_symptom ? cost / 3 : cost++;
        Values matching = inputs;
        for (std::size_t later = 1; index == 0 && later < inputs.size(); ++later)
          matching[later] = guesser_.choices(later, matching).front();
        add(price, matching);
        add(price + 1, inputs);
      }
    }
  }

  void try_other_items() {
    constexpr std::size_t kChoicesTried = 5;
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      const Value& whole = inputs_[index];
      if (index >= planner_.forward().size() || !reaches_failure(index)) continue;
      const Parameter& parameter = planner_.forward()[index];
      const std::vector<std::string>& names = whole.is(Sort::Dict) ? whole.keys : parameter.usage.item_names;
      if (names.size() != whole.items.size()) continue;
      Values earlier(inputs_.begin(), inputs_.begin() + static_cast<std::ptrdiff_t>(index));
      for (std::size_t item = 0; item < whole.items.size(); ++item) {
        const Values choices = guesser_.choices(item_of(parameter, names[item]), earlier);
        for (std::size_t rank = 0; rank < std::min(choices.size(), kChoicesTried); ++rank) {
          Values inputs = inputs_;
          inputs[index].items[item] = choices[rank];
          add(1 + static_cast<int>(rank), std::move(inputs));
        }
        earlier.push_back(whole.items[item]);
      }
    }
  }

 private:
  // Code that takes one tensor or several often tells them apart by `isinstance(x, tuple)`.
  void make_tuples() {
    Values inputs = inputs_;
    for (Value& input : inputs) input.sort = input.is(Sort::List) ? Sort::Tuple : input.sort;
    add(1, std::move(inputs));
  }

  void unwrap_lists() {
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      if (!inputs_[index].is_sequence() || inputs_[index].items.empty()) continue;
      Values inputs = inputs_;
      inputs[index] = inputs_[index].items.front();
      add(1, std::move(inputs));
    }
  }

  // Bounds indices by the model's next smaller embedding table, or else allows only two values.
  void lower_indices() {
    propose(1, [&](Value& tensor) {
      std::int64_t bound = tensor.low + 2;
      for (const Layer& layer : layers_) {
        if (layer.kind == "Embedding" && !layer.shape.empty() && layer.shape[0] < tensor.number)
          bound = std::max(bound, layer.shape[0]);
      }
      tensor.number = std::min(tensor.number, bound);
    });
  }

  // Inputs that are joined side by side must add up to the width that the next layer takes.
  void split_width(std::int64_t from, std::int64_t to, int cost) {
    for (const bool last : {false, true}) {
      Values inputs = inputs_;
      std::vector<std::int64_t*> widths;
      for (std::size_t index = 0; index < inputs.size(); ++index) {
        Shape& shape = inputs[index].shape;
        if (reaches_failure(index) && shape.size() > 1) widths.push_back(last ? &shape.back() : &shape[1]);
      }
      std::int64_t sum = 0;
      for (const std::int64_t* width : widths) sum += *width;
      if (sum != from || widths.size() < 2) continue;
      // Each part is a little narrower than the one before, so that no two can be mistaken for each other.
      std::int64_t left = to;
      for (std::size_t index = 0; index < widths.size(); ++index) {
        left -= *widths[index] = index + 1 == widths.size() ? left : (2 * left + 2) / 3;
      }
      add(cost, std::move(inputs));
    }
  }

  void refill(Fill fill, std::int64_t bound) {
    propose(1, [&](Value& value) { value = tensor(value.shape, fill, bound); });
  }

  void make_numbers() {
    for (std::size_t index = inputs_.size(); index-- > 1;) {
      if (!inputs_[index].is(Sort::Tensor) || !reaches_failure(index)) continue;
      Values inputs = inputs_;
      inputs[index] = operation_ == "__bool__" ? boolean(false) : integer(2);
      add(0, std::move(inputs));
    }
  }

  void add_key() {
    for (std::size_t index = 0; index < inputs_.size() && !diagnosis_.words.empty(); ++index) {
      const std::string& key = diagnosis_.words.front();
      if (!inputs_[index].is(Sort::Dict) || key.empty() || inputs_[index].find(key) != nullptr) continue;
      Values inputs = inputs_;
      inputs[index].set(key, guesser_.choices(Parameter{key}, inputs_).front());
      add(0, std::move(inputs));
    }
  }

  // Gives each optional input in turn; those that the failing line reads come first.
  void add_input(int cost) {
    const Signature& forward = planner_.forward();
    Values inputs = inputs_;
    if (diagnosis_.symptom == Symptom::MissingArgument) {
      // A `forward` that hands on `*args` names no inputs, but the error does.
      if (std::ranges::count(forward, Parameter::Passing::Variadic, &Parameter::passing) > 0) {
        Values named = inputs;
        for (const std::string& name : diagnosis_.words)
          named.push_back(guesser_.choices(Parameter{name}, named).front());
        add(cost, std::move(named));
      }
      inputs.push_back(guesser_.choices(inputs.size(), inputs).front());
      return add(cost, std::move(inputs));
    }
    const auto names = names_behind_error(planner_.tree_of(trial_.slice), trial_.lines);
    for (std::size_t index = 0; index < forward.size(); ++index) {
      const Parameter& parameter = forward[index];
      if (parameter.passing == Parameter::Passing::KeywordOnly) break;
      if (index == inputs.size()) {
        inputs.push_back(planner_.default_of(parameter).value_or(Value()));
      } else if (index > inputs.size() || !inputs[index].is(Sort::None)) {
        continue;
      }
      const bool is_suspect = names.contains(parameter.name) && inputs[index].is(Sort::None);
      Values choices = guesser_.choices(index, inputs);
      std::erase(choices, inputs[index]);
      Values given = inputs;
      given[index] = choices.front();
      add(is_suspect ? cost / 2 : cost + 1 + static_cast<int>(index - std::min(index, inputs_.size())), given);
    }
  }
};

}  // namespace

void repair_inputs(Planner& planner, const Plan& plan, const Trial& trial, const Diagnosis& diagnosis, Proposals& out) {
  InputRepairs repairs(planner, plan, trial, diagnosis, out);
  repairs.follow_symptom();
  if (diagnosis.symptom == Symptom::ReturnsInputs) return;
  repair_tensors(planner, plan, trial, diagnosis, out);
  repairs.resize_lists();
  // What is unpacked may be a tensor's last axis, and not its shape: `x, y, w, h = boxes.unbind(-1)`.
  if (contains(trial.message, "values to unpack")) repairs.set_axis(4, -1, static_cast<std::int64_t>(diagnosis.rank));
  repairs.try_other_sides();
  for (const auto& [met, wanted] : diagnosis.mismatches) {
    repairs.reconcile(met, wanted, 0);
    repairs.reconcile(wanted, met, 1);
  }
  repairs.align_batches();
  repairs.try_other_items();
  repairs.try_other_choices();
}

}  // namespace kettlecorn::mine
