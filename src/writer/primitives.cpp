// The functions of operators/formulas.py whose names start with an underscore.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>

#include "util/text.hpp"
#include "writer/contraction.hpp"
#include "writer/formula.hpp"
#include "writer/unwritable.hpp"

namespace kettlecorn::writer {
namespace {

using Kind = Term::Kind;

class Call {
 public:
  Call(Evaluation& evaluation, const Operands& operands) : evaluation_(evaluation), operands_(operands) {}

  Operand inactive() {
    evaluation_.operation.role = Operation::Role::Inactive;
    if (count() == 1) return term(0);
    const auto is_off = [](const HostValue& value) {
      return value.is_literal && (value.code.is_atom("False") || value.code.is_atom("0") || value.code.is_atom("0.0"));
    };
    const auto unless_literal = [](const HostValue& value) { return value.is_literal ? Expr() : value.code; };
    if (!is_off(host(1)) && !is_off(host(2))) {
      const Expr active = binary("and", unless_literal(host(1)), unless_literal(host(2)));
      if (!active) lacks("while it is active");
      evaluation_.operation.checks.push_back(unary("not ", active));
    }
    return term(0);
  }

  // Kernels compute in float32 whatever they load and store.
  Operand cast() {
    evaluation_.operation.role = Operation::Role::Optional;
    const std::string& dtype = evaluation_.operation.observed.front()->text;
    if (!is_float_type(dtype) || dtype == "torch.float64") lacks("to " + dtype);
    return to_float();
  }

  Operand to_float() {
    TermPtr x = term(0);
    if (x->is_float) return x;
    if (x->host.is_literal) return literal(x->host.code.text() + ".0");
    return x->kind == Kind::Scalar ? evaluation_.pointwise("*", {x, literal("1.0")})
                                   : evaluation_.pointwise("float", {x});
  }

  Operand reduce() {
    Term result = over_axes(Kind::Reduce, 1, 2);
    result.op = word(0);
    for (const int axis : result.axes) result.shape[axis] = 1;
    if (!result.operands[0]->is_float && result.op != "sum") lacks("of integers");
    result.is_float = result.operands[0]->is_float && !result.op.starts_with("arg");
    if (count() > 3 && !host(3).code.is_atom("None")) result.options.emplace("groups", host(3));
    evaluation_.reduced_axes = result.axes;
    return made(std::move(result));
  }

  Operand squeeze() {
    if (evaluation_.assume(operands_.positional[1]) == "True") return term(0);
    Term result = {.kind = Kind::Move, .operands = {term(0)}, .is_float = term(0)->is_float};
    for (size_t i = 0; i < term(0)->shape.size(); ++i) {
      const bool stays = std::ranges::count(evaluation_.reduced_axes, i) == 0;
      result.axes.push_back(stays ? static_cast<int>(result.shape.size()) : -1);
      if (stays) result.shape.push_back(term(0)->shape[i]);
    }
    return made(std::move(result));
  }

  Operand scan() {
    Term result = over_axes(Kind::Scan, 1, 2);
    result.op = word(0);
    result.is_float = result.operands[0]->is_float;
    if (result.shape[result.axes[0]] == 1 || (!result.is_float && result.op != "sum")) lacks("of this tensor");
    return made(std::move(result));
  }

  Operand size() {
    Term result = over_axes(Kind::Size, 0, 1);
    std::ranges::fill(result.shape, 1);
    result.is_float = false;
    return made(std::move(result));
  }

  // The length of the axis that a product sums over.
  Operand summed_size() {
    return made({.kind = Kind::Size,
                 .op = "summed",
                 .operands = {term(0)},
                 .shape = Shape(term(0)->shape.size(), 1),
                 .is_float = false});
  }

  Operand position() {
    Term result = over_axes(Kind::Position, 0, 1);
    result.operands.clear();
    result.is_float = false;
    return made(std::move(result));
  }

  Operand softmax() {
    Term result = over_axes(Kind::Softmax, 1, 2);
    result.operands.insert(result.operands.begin(), term(0));
    return made(std::move(result));
  }

  // Marks for the attention family.
  Operand causal() { return evaluation_.pointwise("causal", {term(0)}); }
  Operand may_be_empty() { return evaluation_.pointwise("may_be_empty", {term(0)}); }

  Operand along() {
    Term result = over_axes(Kind::Move, 2, 1);
    if (term(0)->shape.size() != 1) lacks("with a weight that is no vector");
    std::ranges::fill(result.shape, 1);
    result.shape[result.axes[0]] = term(0)->shape[0];
    result.operands = {term(0)};
    result.is_float = term(0)->is_float;
    return made(std::move(result));
  }

  Operand transposed() { return with_last_axes_swapped(term(0)); }
  Operand matmul() { return writer::matmul(evaluation_, term(0), term(1)); }
  Operand contract() { return writer::contract(evaluation_, word(0), false, term(1), term(2)); }
  Operand contract_words() { return writer::contract(evaluation_, word(0), true, term(1), term(2)); }

  Operand convolve() {
    Term result = with_options(Kind::Convolution, 0);
    result.operands.push_back(term(1));
    const Shape& weight = term(1)->shape;
    if (weight.size() != result.shape.size()) lacks("without a batch");
    result.axes.resize(weight.size() - 2);
    std::iota(result.axes.begin(), result.axes.end(), 2);
    const auto is_one = [](const Value* groups) { return groups->text == "1"; };
    if (result.options.contains("output_padding")) {
      result.op = std::ranges::all_of(host(2).observed, is_one) ? "transposed" : "grouped_transposed";
      if (result.op == "transposed") evaluation_.assume(operands_.positional[2]);
    } else if (std::ranges::all_of(host(2).observed, is_one)) {
      result.op = "plain";
    } else if (weight[1] == 1 && weight[0] == term(0)->shape[1]) {
      result.kind = Kind::Window;
      result.op = "depthwise";
    } else {
      result.op = "grouped";
    }
    if (result.op.starts_with("grouped")) result.options.emplace("groups", host(2));
    return made(std::move(result));
  }

  Operand window() {
    Term result = with_options(Kind::Window, 1);
    result.op = word(0);
    result.axes = axes_of(2, result.shape.size(), false);
    if (result.axes.empty() || result.shape.size() != term(1)->shape.size()) lacks("without a batch");
    return made(std::move(result));
  }

  Operand gather() {
    Term result = over_axes(Kind::Gather, 0, 2);
    result.operands.push_back(term(1));
    result.shape[result.axes[0]] = term(1)->shape.at(result.axes[0]);
    if (result.shape != term(1)->shape && result.shape != observed_shape())
      lacks("with an index that is narrower than the tensor");
    result.is_float = term(0)->is_float;
    return made(std::move(result));
  }

  Operand scatter() {
    Term result = over_axes(Kind::Scatter, 2, 3);
    result.operands = {term(0), term(1), term(2)};
    Shape fitting = result.shape;
    fitting[result.axes[0]] = term(1)->shape.at(result.axes[0]);
    if (!term(2)->is_float || term(0)->shape != fitting) lacks("of these tensors");
    return made(std::move(result));
  }

  Operand concatenate() {
    evaluation_.operation.role = Operation::Role::Optional;
    Term result = over_axes(Kind::Concatenation, 0, 2);
    result.operands.push_back(term(1));
    result.shape = observed_shape();
    if (!term(0)->is_float || !term(1)->is_float || term(1)->shape.size() != result.shape.size())
      lacks("of these tensors");
    return made(std::move(result));
  }

  Operand repeat() {
    evaluation_.operation.role = Operation::Role::Optional;
    Term result = over_axes(Kind::Repeat, 0, 2);
    if (!all_are(host(1).observed, ValueKind::Plain)) lacks("with a tensor of counts");
    result.options.emplace("repeats", host(1));
    result.shape = observed_shape();
    result.is_float = term(0)->is_float;
    return made(std::move(result));
  }

  // The rows of a table.
  Operand lookup() {
    Term ids = {.kind = Kind::Move, .operands = {term(1)}, .shape = term(1)->shape, .is_float = false};
    ids.axes.resize(ids.shape.size());
    std::iota(ids.axes.begin(), ids.axes.end(), 0);
    ids.shape.push_back(1);
    return made({.kind = Kind::Gather,
                 .op = "rows",
                 .operands = {term(0), made(std::move(ids))},
                 .shape = observed_shape(),
                 .axes = {0},
                 .options = {{"padding_idx", host(2)}}});
  }

  Operand last_axes() {
    const HostValue& given = host(0);
    const Value& first = *given.observed.front();
    const size_t rank = first.kind == ValueKind::Tensor ? first.shape.size() : first.items.size();
    if (first.kind != ValueKind::Tensor && !given.is_certain) {
      evaluation_.operation.checks.push_back(equal(call("len", {given.code}), static_cast<int64_t>(rank)));
    }
    return axis_range(-static_cast<int>(std::max<size_t>(rank, 1)), 0);
  }

  Operand axes_from() { return axis_range(std::stoi(host(0).code.text()), static_cast<int>(term(1)->shape.size())); }
  Operand axes_but_channels() {
    Axes axes(term(0)->shape.size() - 1);
    std::iota(axes.begin(), axes.end(), 1);
    axes.at(0) = 0;
    return literal(fmt::format("({},)", fmt::join(axes, ", ")));
  }

  // For gradients: the first operand with the shape of the second, and a value that no kernel may be split under.
  Operand spread() { return evaluation_.pointwise("spread", {term(0), term(1)}); }

  Operand together() {
    term(0)->stays_together = true;
    return term(0);
  }

  Operand is_number() { return truth(term(0)->kind == Kind::Scalar); }
  Operand rank() { return literal(std::to_string(term(0)->shape.size())); }
  Operand is_float() { return truth(term(0)->is_float); }

  Operand is_literal() {
    const auto* value = std::get_if<HostValue>(&operands_.positional[0]);
    return truth(value != nullptr && value->is_literal);
  }

  Operand all_ones() {
    const auto is_ones = [](const Value* seen) { return seen->text.find_first_not_of("1(), ") == std::string::npos; };
    if (!std::ranges::all_of(host(0).observed, is_ones)) return truth(false);
    evaluation_.assume(operands_.positional[0]);
    return truth(true);
  }

 private:
  size_t count() const { return operands_.positional.size(); }
  TermPtr term(size_t index) const { return evaluation_.term(operands_.positional.at(index)); }
  const HostValue& host(size_t index) const { return evaluation_.host(operands_.positional.at(index)); }
  HostValue literal(std::string text) const { return literal_value(evaluation_.graph, std::move(text)); }
  HostValue truth(bool value) const { return literal(value ? "True" : "False"); }
  Shape observed_shape() const { return largest_shape(evaluation_.operation.observed); }

  std::string word(size_t index) const {
    return replace_all(evaluation_.assume(operands_.positional[index]), "\"", "");
  }

  [[noreturn]] void lacks(std::string_view what) const {
    throw Unwritable(fmt::format("`{}` {}", evaluation_.operation.name, what));
  }

  HostValue axis_range(int first, int end) const {
    Axes axes(std::max(0, end - first));
    std::iota(axes.begin(), axes.end(), first);
    return literal(fmt::format("({},)", fmt::join(axes, ", ")));
  }

  Axes axes_of(size_t index, size_t rank, bool sorted) const {
    const std::string text = evaluation_.assume(operands_.positional.at(index));
    Axes axes;
    for (const int64_t axis : integers_in(text)) axes.push_back(static_cast<int>(axis < 0 ? axis + rank : axis));
    if (text == "None") {
      axes.resize(rank);
      std::iota(axes.begin(), axes.end(), 0);
    }
    const auto is_outside = [&](int axis) { return axis < 0 || axis >= static_cast<int>(rank); };
    if (axes.empty() || std::ranges::any_of(axes, is_outside)) lacks("along " + text);
    if (sorted) std::ranges::sort(axes);
    return axes;
  }

  Term over_axes(Kind kind, size_t operand, size_t dims) const {
    Term result = {.kind = kind, .operands = {term(operand)}, .shape = term(operand)->shape};
    result.axes = axes_of(dims, result.shape.size(), true);
    const Shape given = integers_in(host(dims).observed.front()->text);
    result.fixes_rank = std::ranges::any_of(given, [](int64_t axis) { return axis >= 0; });
    return result;
  }

  // These operations are one term and pointwise work, so that term has the shape of their result.
  Term with_options(Kind kind, size_t operand) const {
    Term result = {.kind = kind, .operands = {term(operand)}, .shape = observed_shape(), .fixes_rank = true};
    if (!result.operands[0]->is_float) lacks("of integers");
    for (const auto& [name, given] : operands_.keywords) {
      HostValue value = evaluation_.host(given);
      const std::string& first = value.observed.front()->text;
      const auto is_same = [&](const Value* seen) { return seen->text == first; };
      const bool is_usual = name == "dilation" && first.find_first_not_of("1(), ") == std::string::npos;
      if (first.starts_with('\'') || (is_usual && std::ranges::all_of(value.observed, is_same))) {
        const std::string assumed = evaluation_.assume(given);
        value = literal(is_usual ? "1" : assumed == R"("valid")" ? "0" : assumed);
      } else if (contains(first, "None") || first.empty()) {
        lacks(fmt::format("with this `{}`", name));
      } else if (!all_are(value.observed, value.observed.front()->kind)) {
        throw Disagreement{call("isinstance", {value.code, atom("int")})};
      }
      result.options.emplace(name, std::move(value));
    }
    return result;
  }

  Evaluation& evaluation_;
  const Operands& operands_;
};

}  // namespace

Shape integers_in(const std::string& literal) {
  Shape numbers;
  for (size_t at = 0; (at = literal.find_first_of("-0123456789", at)) != std::string::npos;) {
    numbers.push_back(std::strtoll(literal.c_str() + at, nullptr, 10));
    at = literal.find(',', at);
  }
  return numbers;
}

Operand apply_primitive(Evaluation& evaluation, const std::string& name, const Operands& operands) {
  static const std::map<std::string, Operand (Call::*)()> primitives = {
      {"_inactive", &Call::inactive},
      {"_cast", &Call::cast},
      {"_to_float", &Call::to_float},
      {"_reduce", &Call::reduce},
      {"_squeeze", &Call::squeeze},
      {"_scan", &Call::scan},
      {"_size", &Call::size},
      {"_summed_size", &Call::summed_size},
      {"_position", &Call::position},
      {"_softmax", &Call::softmax},
      {"_causal", &Call::causal},
      {"_may_be_empty", &Call::may_be_empty},
      {"_along", &Call::along},
      {"_transposed", &Call::transposed},
      {"_matmul", &Call::matmul},
      {"_contract", &Call::contract},
      {"_contract_words", &Call::contract_words},
      {"_convolve", &Call::convolve},
      {"_window", &Call::window},
      {"_gather", &Call::gather},
      {"_scatter", &Call::scatter},
      {"_concatenate", &Call::concatenate},
      {"_repeat", &Call::repeat},
      {"_lookup", &Call::lookup},
      {"_last_axes", &Call::last_axes},
      {"_axes_from", &Call::axes_from},
      {"_axes_but_channels", &Call::axes_but_channels},
      {"_spread", &Call::spread},
      {"_together", &Call::together},
      {"_is_number", &Call::is_number},
      {"_rank", &Call::rank},
      {"_is_float", &Call::is_float},
      {"_is_literal", &Call::is_literal},
      {"_all_ones", &Call::all_ones},
  };
  Call call(evaluation, operands);
  return (call.*primitives.at(name))();
}

}  // namespace kettlecorn::writer
