#include "writer/kernel.hpp"

#include <algorithm>

#include "util/text.hpp"
#include "writer/names.hpp"
#include "writer/tidy.hpp"

namespace kettlecorn::writer {
namespace {

using Kind = Term::Kind;

// What the index along an axis of this name is called.
std::string singular(const std::string& axis) {
  static const std::map<std::string, std::string> names = {{"batch", "sample"},
                                                           {"depth", "d"},
                                                           {"height", "h"},
                                                           {"width", "w"},
                                                           {"length", "position"},
                                                           {"n_rows", "row"},
                                                           {"M", "row"},
                                                           {"N", "col"},
                                                           {"K", "k"},
                                                           {"queries", "query"},
                                                           {"size", "index"},
                                                           {"n_cols", "col"},
                                                           {"group_size", "member"},
                                                           {"out_pixels", "position"}};
  if (names.contains(axis)) return names.at(axis);
  if (axis.starts_with("out_") || axis.starts_with("kernel_")) {
    const size_t stem = axis.find('_') + 1;
    return axis.substr(0, stem) + singular(axis.substr(stem));
  }
  return axis.ends_with('s') ? axis.substr(0, axis.size() - 1) : "";
}

std::string letter_of(const std::string& axis) {
  static const std::map<std::string, std::string> letters = {{"queries", "m"},   {"keys", "n"},   {"head_dim", "d"},
                                                             {"value_dim", "d"}, {"n_rows", "r"}, {"kv_heads", "h"}};
  if (axis.starts_with("left_") || axis.starts_with("right_")) return letter_of(axis.substr(axis.find('_') + 1));
  return letters.contains(axis) ? letters.at(axis) : to_lower(axis.substr(0, 1));
}

bool is_arithmetic(const Term& term) {
  return term.kind == Kind::Apply && (term.op == "+" || term.op == "-" || term.op == "*" || term.op == "/");
}

bool is_computed(const Domain& domain, const Use& use) {
  const Term& term = *use.term;
  if (domain.is_loaded(term) || term.kind == Kind::Scalar || !term.is_float) return false;
  const bool is_wrapper = term.kind == Kind::Move || (term.kind == Kind::Apply && term.op.empty());
  return !is_wrapper || is_computed(domain, domain.operand(use, 0));
}

// Whether a value only meets values that were computed, which makes it float32 without a cast.
bool is_promoted(const Domain& domain, const Use& value) {
  if (value == domain.result) return true;
  for (const auto& [user, axes] : domain.operand_axes) {
    for (size_t i = 0; i < user.term->operands.size(); ++i) {
      if (domain.operand(user, i) != value) continue;
      const bool is_fine = user.term->kind == Kind::Move ? is_promoted(domain, user)
                                                         : is_arithmetic(*user.term) && axes.size() == 2 &&
                                                               is_computed(domain, domain.operand(user, 1 - i));
      if (!is_fine) return false;
    }
  }
  return true;
}

// Where its usual name is taken, an offset or a mask is named after the first tensor that needs it.
Expr for_tensor(const std::string& tensor, Expr value) {
  if (value.is(Expr::Kind::Variable) && value.variable()->last_resort.empty() &&
      !value.variable()->alternative.empty()) {
    value.variable()->last_resort = tensor + "_" + value.variable()->alternative;
  }
  return value;
}

// Adds those of a mask's conditions that are new.
void add_conditions(const Expr& mask, std::vector<Expr>& conditions) {
  if (mask.is(Expr::Kind::Binary) && mask.text() == "&") {
    for (const Expr& side : mask.operands()) add_conditions(side, conditions);
  } else if (std::ranges::count(conditions, mask.key(), &Expr::key) == 0) {
    conditions.push_back(mask);
  }
}

// `x.stride(0), x.stride(1)` becomes `*x.stride()` where those are all of them.
void gather_strides(std::vector<Expr>& arguments, const std::map<std::string, size_t>& ranks) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].is(Expr::Kind::Method) || arguments[i].text() != "stride") continue;
    const Expr tensor = arguments[i].operands()[0];
    size_t count = 0;
    while (i + count < arguments.size() &&
           arguments[i + count].key() == tensor.method("stride", {static_cast<int64_t>(count)}).key()) {
      ++count;
    }
    if (count != ranks.at(tensor.key())) continue;
    const auto first = arguments.begin() + static_cast<ptrdiff_t>(i);
    *arguments.erase(first, first + static_cast<ptrdiff_t>(count) - 1) = unary("*", tensor.method("stride"));
  }
}

}  // namespace

std::string result_name(const std::string& operation) {
  static const std::map<std::string, std::string> names = {{"add", "total"},          {"sub", "difference"},
                                                           {"mul", "scaled"},         {"div", "ratio"},
                                                           {"sum", "total"},          {"pow", "power"},
                                                           {"cat", "joined"},         {"max", "largest"},
                                                           {"min", "smallest"},       {"abs", "magnitude"},
                                                           {"linear", "projected"},   {"matmul", "product"},
                                                           {"conv", "filtered"},      {"conv_transpose", "filtered"},
                                                           {"**", "scale"},           {"tl.rsqrt", "rstd"},
                                                           {"tl.where", "masked"},    {"tl.exp", "weights"},
                                                           {"tl.sigmoid", "gate"},    {"tl.sqrt", "root"},
                                                           {"tl.abs", "magnitude"},   {"tl.log", "logarithm"},
                                                           {"tl.maximum", "clamped"}, {"tl.minimum", "clamped"},
                                                           {"tl.clamp", "clamped"},   {"libdevice.tanh", "squashed"},
                                                           {"*", "scaled"},           {"+", "summed"},
                                                           {"-", "difference"},       {"/", "ratio"},
                                                           {">", "is_above"},         {">=", "is_above"},
                                                           {"<", "is_below"},         {"<=", "is_below"},
                                                           {"==", "is_equal"}};
  const auto found = names.find(operation);
  return found != names.end()          ? found->second
         : operation.ends_with("norm") ? "normed"
         : operation.ends_with("pool") ? "pooled"
                                       : "";
}

std::pair<std::string, std::string> names_of(const Launcher& launcher, const Term& load) {
  const Expr tensor = launcher.tensor(load);
  if (tensor.is(Expr::Kind::Variable)) return {tensor.variable()->wish, tensor.variable()->alternative};
  const std::string name = replace_all(load.name, "running_", "");
  const std::string full = tensor.operands()[0].variable()->wish + "_" + name;
  const auto is_namesake = [&](const Use& other) { return other.term != &load && other.term->name == load.name; };
  return {std::ranges::any_of(launcher.domain.loads, is_namesake) ? full : name, full};
}

Expr tile_span(const Expr& block, int dimension) {
  return call("tl.arange", {0, block}).member(dimension == 0 ? "[:, None]" : "[None, :]");
}

Expr ceil_divide(const Expr& count, const Expr& block) { return call("triton.cdiv", {count, block}); }

Expr next_power_of_two(const Expr& count) { return call("triton.next_power_of_2", {count}); }

Expr keeping_nan(std::string function, std::vector<Expr> operands) {
  operands.push_back(atom("tl.PropagateNan.ALL"));
  return call(std::move(function), std::move(operands));
}

Expr where(const Expr& mask, const Expr& inside, const Expr& outside) {
  return mask ? call("tl.where", {mask, inside, outside}) : inside;
}

Kernel::Kernel(Launcher& launcher, bool is_wide, std::string suffix)
    : launcher(launcher),
      domain(launcher.domain),
      is_wide_(is_wide || launcher.is_huge()),
      suffix_(std::move(suffix)) {}

Expr Kernel::add_parameter(const Variable& variable, const Expr& value, int order) {
  for (const Parameter& known : parameters_) {
    const bool is_same_choice = !value.is(Expr::Kind::Tuned) || known.variable.variable()->wish == variable.wish;
    const bool serves = known.order == order || (known.order == 2 && order == 1);
    if (known.value.key() == value.key() && serves && is_same_choice) return known.variable;
  }
  const auto own = std::make_shared<Variable>(variable);
  const auto is_namesake = [&](const Parameter& known) { return known.variable.variable()->wish == own->wish; };
  while (own->is_constant && std::ranges::any_of(parameters_, is_namesake))
    own->wish = "OTHER_" + own->wish;  // It is passed by name.
  return parameters_.emplace_back(Parameter{Expr(own), value, order}).variable;
}

Expr Kernel::parameter(std::string name, const Expr& value, std::string alternative) {
  return value.is(Expr::Kind::Atom) ? value : add_parameter({std::move(name), std::move(alternative)}, value, 1);
}

Expr Kernel::pointer(const std::string& name, const Expr& tensor, const std::string& alternative) {
  return add_parameter({name + "_ptr", alternative.empty() ? "" : alternative + "_ptr"}, tensor, 0);
}

Expr Kernel::descriptor(const std::string& name, const Expr& value, const std::string& alternative) {
  return add_parameter({name + "_desc", alternative.empty() ? "" : alternative + "_desc"}, value, 0);
}

Expr Kernel::constant(std::string name, const Expr& value) {
  return value.is(Expr::Kind::Atom)
             ? value
             : add_parameter({.wish = upper_case(std::move(name)), .is_constant = true}, value, 2);
}

std::vector<Expr> Kernel::constants_named(std::string_view start) const {
  std::vector<Expr> found;
  for (const Parameter& parameter : parameters_) {
    if (parameter.variable.variable()->wish.starts_with(start)) found.push_back(parameter.variable);
  }
  return found;
}

Expr Kernel::size(const Axes& axes) {
  if (sizes_.contains(axes)) return sizes_.at(axes);
  if (std::string name = launcher.name_of(axes); !name.empty()) {
    const Expr size = launcher.size(axes);
    if (size.is(Expr::Kind::Variable)) name = size.variable()->wish;
    return launcher.is_constant(axes) ? constant(name, size) : parameter(name, size);
  }
  if (axes.empty()) return 1;
  return size({axes.front()}) * size(Axes(axes.begin() + 1, axes.end()));
}

Expr Kernel::program(int grid_axis) const {
  const Expr number = call("tl.program_id", {grid_axis});
  return is_wide_ ? number.method("to", {atom("tl.int64")}) : number;
}

Expr Kernel::span(const Expr& start, const Expr& block, int dimension, int rank) const {
  Expr numbers = call("tl.arange", {0, block});
  if (launcher.is_huge() && domain.family != Family::Pointwise && domain.family != Family::Row) {
    numbers = numbers.method("to", {atom("tl.int64")});
  }
  return start + (rank == 1 ? numbers : numbers.member(dimension == 0 ? "[:, None]" : "[None, :]"));
}

Index Kernel::place(const Axes& axes, std::string name, const Expr& value, bool is_checked) {
  if (axes.empty()) return {};
  Index index = {axes, body.let(std::move(name), value)};
  if (is_checked) index.mask = below(index.value, size(axes));
  place(index);
  return index;
}

void Kernel::place(Index index) {
  indices_.push_back(std::move(index));
  values_.clear();
}

void Kernel::place_given(int axis, const Use& indices) {
  const Expr given = body.let("", value(indices), "ids");
  Axes along;
  for (size_t i = 0; i < indices.axes.size(); ++i) {
    if (indices.term->shape[i] > 1 || launcher.extent({indices.axes[i]}) == 1) along.push_back(indices.axes[i]);
  }
  const Expr inside = mask(launcher.live(along));
  const Expr is_valid = binary(">=", given, 0) & below(given, size({axis}));
  body.add(
      {Statement::Kind::Effect, {}, call("tl.device_assert", {is_valid, atom(R"("index out of range")"), inside})});
  asserts_ = true;
  place({{axis}, given, inside});
}

const Index* Kernel::find_index(int axis) const {
  const auto found =
      std::find_if(indices_.rbegin(), indices_.rend(), [&](const Index& index) { return has_axis(index.axes, axis); });
  return found == indices_.rend() ? nullptr : &*found;
}

Expr Kernel::index(const Axes& axes) {
  const Index* whole = find_index(axes.front());
  if (whole == nullptr) return 0;
  if (whole->axes == axes) return whole->value;
  const auto first = std::ranges::find(whole->axes, axes.front());
  Expr value = quotient(whole->value, size(Axes(first + std::ssize(axes), whole->axes.end())));
  if (first != whole->axes.begin()) value = size(axes).is_atom("1") ? Expr(0) : value % size(axes);
  return body.let(singular(launcher.name_of(axes)), value);
}

Expr Kernel::mask(const Axes& axes) {
  std::vector<Expr> parts;
  for (const int axis : axes) {
    const Index* index = find_index(axis);
    if (index != nullptr && index->mask) add_conditions(index->mask, parts);
  }
  Expr all;
  for (const Expr& part : parts) all = all & part;
  // One comparison is as short as a name.
  const bool is_only_one = std::ranges::count_if(indices_, [](const Index& index) { return bool(index.mask); }) == 1;
  if (parts.size() < 2 && !(all && is_only_one)) return all;
  return body.let("", all, launcher.style.pick({"mask", "inside", "valid"}));
}

Expr Kernel::open_loop(std::string name, const Expr& range) { return body.open_loop(std::move(name), range); }

void Kernel::close_loop() {
  const int depth = body.depth();
  body.close_loop();
  std::erase_if(indices_, [&](const Index& index) { return index.value.depth() >= depth; });
  std::erase_if(anchors_, [&](const auto& anchor) { return anchor.second.depth() >= depth; });
  values_.clear();
}

Expr Kernel::offset(const Axes& axes) {
  Expr offset = 0;
  for (size_t i = 0; i < axes.size();) {
    Axes run = {axes[i++]};
    if (const Index* whole = find_index(run[0])) {
      auto next = std::ranges::find(whole->axes, run[0]) + 1;
      for (; i < axes.size() && next != whole->axes.end() && *next == axes[i]; ++next) run.push_back(axes[i++]);
    }
    offset = (offset.is_atom("0") ? offset : offset * size(run)) + index(run);
  }
  return offset;
}

Expr Kernel::address(const Memory& memory, const std::string& name, const std::string& alternative) {
  Expr distance = memory.strides.empty() ? offset(memory.axes) : 0;
  for (size_t i = 0; i < memory.strides.size(); ++i) {
    const std::string axis = launcher.name_of({memory.axes[i]});
    const std::string start = "stride_" + name + "_";
    const Expr stride = parameter(name.size() > 1 ? start + letter_of(axis) : "stride_" + name + letter_of(axis),
                                  memory.strides[i], start + axis);
    ranks_[memory.tensor.key()] = memory.rank;
    distance = distance + index({memory.axes[i]}) * stride;
  }
  const std::string usual = launcher.style.pick({"offsets", "offs", "index"});
  return pointer(name, memory.tensor, alternative) + for_tensor(name, body.let("", distance, usual));
}

Expr Kernel::address(const Use& load) {
  const auto [name, alternative] = names_of(launcher, *load.term);
  return address(launcher.memory(load), name, alternative);
}

Expr Kernel::load(const Use& load, const Expr& other) {
  const Memory memory = launcher.memory(load);
  const auto [name, alternative] = names_of(launcher, *load.term);
  const Expr inside = for_tensor(name, mask(memory.axes));
  return call("tl.load",
              {address(memory, name, alternative), keyword("mask", inside), keyword("other", inside ? other : Expr())});
}

Expr Kernel::apply(const Use& use) {
  const Term& term = *use.term;
  if (term.op == "spread") return value(domain.operand(use, 0));
  if (term.op == "given") return anchors_.at(use);
  std::vector<Expr> operands;
  operands.reserve(term.operands.size());
  for (size_t i = 0; i < term.operands.size(); ++i) operands.push_back(value(domain.operand(use, i)));
  if (term.op.empty() || term.op == "causal" || term.op == "may_be_empty") return operands[0];
  if (term.op == "float") return operands[0].method("to", {atom("tl.float32")});
  if (term.op == "tl.maximum" || term.op == "tl.minimum" || term.op == "tl.clamp")
    return term.is_float ? keeping_nan(term.op, operands) : call(term.op, operands);
  if (contains(term.op, ".")) return call(term.op, operands);
  return operands.size() == 1 ? unary(term.op, operands[0]) : binary(term.op, operands[0], operands[1]);
}

Expr Kernel::concatenate(const Use& use) {
  const Axes along = domain.acts_along(use);
  const Expr position = index(along);
  const Expr split = size({domain.part_axis(0)});
  const Expr is_left = body.let("is_left", below(position, split));
  place({{domain.part_axis(0)}, position, is_left});
  const Expr left = body.let("", value(domain.operand(use, 0)), "left");
  place({{domain.part_axis(1)}, position - split, unary("~", is_left) & mask(along)});
  return where(is_left, left, body.let("", value(domain.operand(use, 1)), "right"));
}

Expr Kernel::evaluate(const Use& use) {
  const Term& term = *use.term;
  if (domain.is_loaded(term)) {
    Expr loaded = load(use, zero_filled.contains(use) ? atom(term.is_float ? "0.0" : "0") : Expr());
    if (term.is_float && !is_promoted(domain, use)) loaded = loaded.method("to", {atom("tl.float32")});
    const auto [name, alternative] = names_of(launcher, term);
    return body.let(name, loaded, alternative);
  }
  switch (term.kind) {
    case Kind::Scalar:
      return parameter(term.name, term.host.code, term.host.owner.empty() ? "" : term.host.owner + "_" + term.name);
    case Kind::Apply:
      return apply(use);
    case Kind::Move:
    case Kind::Softmax:
      return value(domain.operand(use, 0));
    case Kind::Size:
      if (term.op == "summed") return size(without(domain.operand(domain.operand(use, 0), 0).axes, use.axes));
      return size(launcher.live(domain.acts_along(use)));
    case Kind::Position:
      return index(domain.acts_along(use));
    case Kind::Gather: {
      const Use table = domain.operand(use, 0);
      place_given(table.axes[term.axes[0]], domain.operand(use, 1));
      const Expr gathered = value(table);
      if (gathered.is(Expr::Kind::Variable) && !term.name.empty() && !term.operation)
        gathered.variable()->wish = term.name;
      return gathered;
    }
    case Kind::Concatenation:
      return concatenate(use);
    default:
      return anchors_.contains(use) ? anchors_.at(use) : compute(use);
  }
}

Expr Kernel::value(const Use& use) {
  if (const auto known = values_.find(use); known != values_.end()) return known->second;
  const Term& term = *use.term;
  Expr result = evaluate(use);
  if (term.kind != Kind::Scalar && term.kind != Kind::Size && !domain.is_loaded(term)) {
    const std::string usual = result_name(term.operation ? launcher.graph.operations[*term.operation].name : term.op);
    result =
        use == domain.result ? body.let("", result, launcher.result_name(use)) : body.let(term.name, result, usual);
  }
  return values_[use] = result;
}

void Kernel::store_result() {
  const Expr result = body.let("", value(domain.result), launcher.result_name(domain.result));
  store_as_result(result);
  for (size_t i = 0; i < domain.others.size(); ++i) {
    if (!stored_others_.contains(i)) store_other(i, value(domain.others[i]));
  }
}

std::pair<Expr, Expr> Kernel::place_of_result() {
  const Memory& memory = launcher.output();
  const std::string name = launcher.result_name(domain.result);
  return {address(memory, name, "result"), for_tensor(name, mask(memory.axes))};
}

void Kernel::store_as_result(const Expr& value) {
  const auto [place, inside] = place_of_result();
  body.add({Statement::Kind::Effect, {}, call("tl.store", {place, value, keyword("mask", inside)})});
}

void Kernel::add_to_result(const Expr& value) {
  const auto [place, inside] = place_of_result();
  add_atomically(place, value, inside);
}

void Kernel::add_atomically(const Expr& address, const Expr& value, const Expr& mask) {
  body.add({Statement::Kind::Effect,
            {},
            call("tl.atomic_add", {address, value, keyword("mask", mask), keyword("sem", atom(R"("relaxed")"))})});
}

Expr Kernel::result_pointer() {
  return pointer(launcher.result_name(domain.result), launcher.output().tensor, "result");
}

void Kernel::store_other(size_t index, const Expr& value, const Expr& condition) {
  const Memory& memory = launcher.other(index);
  const std::string name = launcher.result_name(domain.others[index]);
  const Expr place = address(memory, name, "saved_" + name);
  const Expr inside = keyword("mask", for_tensor(name, mask(memory.axes)) & condition);
  body.add({Statement::Kind::Effect, {}, call("tl.store", {place, body.let("", value, name), inside})});
  stored_others_.insert(index);
}

Expr Kernel::combiner(const std::string& name, const std::function<Expr(const Expr&, const Expr&)>& combine) {
  const Expr left = new_variable("left");
  const Expr right = new_variable("right");
  const Function function = {{left, right}, {{Statement::Kind::Return, {}, combine(left, right)}}};
  return launcher.kernels.emplace_back(KernelFunction{new_variable(name), "", function}).variable;
}

// Sizes stand in the order in which the launcher reads them, and constants of one kind together. The result's pointer,
// the strides and the block sizes each end their group.
void Kernel::sort_parameters() {
  std::vector<std::string> known;
  for (const Statement& statement : launcher.body.statements()) {
    statement.target.for_each_variable([&](const Variable* variable) { known.push_back(variable->wish); });
  }
  const auto kind_of = [](const Parameter& parameter) {
    const std::string name = to_lower(parameter.variable.variable()->wish);
    return parameter.order == 2 && name.size() > 2 && name[name.size() - 2] == '_' ? name.substr(0, name.size() - 2)
                                                                                   : name;
  };
  std::ranges::transform(parameters_, std::back_inserter(known), kind_of);
  std::ranges::stable_sort(parameters_, {}, [&](const Parameter& parameter) {
    const std::string& name = parameter.variable.variable()->wish;
    bool is_last = name.starts_with("BLOCK") || name.starts_with("stride_") ||
                   parameter.value.key() == launcher.output().tensor.key();
    for (size_t i = 0; i < domain.others.size(); ++i)
      is_last |= parameter.value.key() == launcher.other(i).tensor.key();
    const bool keeps_place = is_last || parameter.order == 0;
    return std::tuple(parameter.order, is_last,
                      keeps_place ? 0 : std::ranges::find(known, kind_of(parameter)) - known.begin());
  });
}

void Kernel::launch(std::vector<Expr> grid, int warps, int stages) {
  Function function = {.body = body.statements()};
  remove_dead_code(function);
  std::erase_if(parameters_,
                [&](const Parameter& parameter) { return !reads(function, parameter.variable.variable()); });
  sort_parameters();
  std::vector<Expr> arguments;
  for (const Parameter& parameter : parameters_) {
    function.parameters.push_back(parameter.variable);
    arguments.push_back(parameter.order == 2 ? keyword(parameter.variable.variable()->wish, parameter.value)
                                             : parameter.value);
  }
  gather_strides(arguments, ranks_);
  constexpr int kUsualWarps = 4;
  if (warps != kUsualWarps) arguments.push_back(keyword("num_warps", tuned(warps)));
  if (stages != 0) arguments.push_back(keyword("num_stages", tuned(stages)));
  if (asserts_) {  // Triton compiles assertions only for debugging, and then adds its own on every sum.
    arguments.insert(arguments.end(), {keyword("debug", atom("True")), keyword("sanitize_overflow", atom("False"))});
  }
  if (!is_wide_ && std::ranges::none_of(launcher.kernels, &KernelFunction::is_launched)) launcher.check_offsets_fit();
  const Expr name = new_variable("");
  const Expr programs = launcher.body.let(grid.size() > 1 ? "grid" : "", tuple(std::move(grid)), "grid");
  launcher.body.add({Statement::Kind::Effect, {}, name[programs].method("", arguments)});
  launcher.kernels.push_back({name, suffix_ + "_kernel", std::move(function)});
}

}  // namespace kettlecorn::writer
