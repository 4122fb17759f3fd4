#include "writer/launcher.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "syntax/scopes.hpp"
#include "writer/formula.hpp"
#include "writer/helpers.hpp"
#include "writer/schedule.hpp"
#include "writer/unwritable.hpp"

namespace kettlecorn::writer {
namespace {

constexpr int64_t kHugeElements = int64_t{1} << 30;
constexpr const char* kTransposesInTiles = "transpose an operand in square tiles, where PyTorch copied it";

// Whether an axis had a size of 1 in some calls only, as a mask's may.
bool is_sometimes_broadcast(const Observed& tensors) {
  const Shape largest = largest_shape(tensors);
  return std::ranges::any_of(tensors, [&](const Value* tensor) {
    return !std::ranges::equal(tensor->shape, largest, [](int64_t own, int64_t most) { return own > 1 || most == 1; });
  });
}

// Whether a value needs a tensor's elements along the axis by some way that does not reduce them.
bool reads_unreduced(const Domain& domain, const Use& use, int axis) {
  const Term& term = *use.term;
  if (domain.is_loaded(term))
    return has_axis(use.axes, axis) && (term.kind != Term::Kind::Tensor || term.host.observed.front()->varies);
  for (size_t i = 0; i < term.operands.size() && term.kind != Term::Kind::Reduce && term.kind != Term::Kind::Size;
       ++i) {
    if (reads_unreduced(domain, domain.operand(use, i), axis)) return true;
  }
  return false;
}

// If the axes from the second on lie in memory before those from the first on, and it is otherwise contiguous.
std::optional<std::pair<int64_t, int64_t>> swapped_axes(const Value& tensor) {
  const int64_t rank = std::ssize(tensor.shape);
  for (int64_t first = 0; first < rank && !merges(tensor, rank); ++first) {
    for (int64_t second = first + 1; second < rank; ++second) {
      Value stored = tensor;
      for (Shape* numbers : {&stored.shape, &stored.strides})
        std::rotate(numbers->begin() + first, numbers->begin() + second, numbers->end());
      if (merges(stored, rank)) return std::pair(first, second);
    }
  }
  return std::nullopt;
}

bool is_only_shape(const Term& load) { return load.kind == Term::Kind::Tensor && load.op == "shape"; }

Expr starred(const Expr& sequence) { return unary("*", sequence); }

Expr layer_of(const Term& load) {
  return load.kind == Term::Kind::Tensor && !load.host.owner.empty() ? load.host.code.operands()[0] : Expr();
}

}  // namespace

Launcher::Launcher(const Graph& graph, const Domain& domain, const Style& style)
    : graph(graph), domain(domain), style(style), specialises(style.is_large), cost(1) {
  for (const int64_t extent : domain.extents) {
    axes_.push_back({extent});
    cost *= static_cast<double>(extent);
  }
  for (const auto& [use, operands] : domain.operand_axes) {
    if (use.term->kind == Term::Kind::Gather) name({operands[0][use.term->axes[0]]}, "entries");
  }
}

void Launcher::name_usual(const Axes& axes, bool has_channels) {
  static const std::vector<std::string> kSpatial = {"depth", "height", "width"};
  static const std::vector<std::string> kOuter = {"groups", "windows", "parts", "slices", "layers", "frames", "views"};
  const size_t rank = axes.size();
  if (rank > kOuter.size() + 3) throw Unwritable("a tensor with this many axes");
  has_channels &= rank > 2 && rank < 6;
  for (size_t i = 0; i < rank; ++i) {
    const std::string usual = i == 0 && rank > 1 ? "batch"
                              : has_channels     ? (i == 1      ? "channels"
                                                    : rank == 3 ? "length"
                                                                : kSpatial[i + 3 - rank])
                              : i + 1 == rank    ? "width"
                              : i + 2 == rank    ? "length"
                                                 : kOuter[i - 1];
    names_.try_emplace({axes[i]}, usual);
  }
  if (has_channels && rank > 3) names_.try_emplace(Axes(axes.begin() + 2, axes.end()), rank == 4 ? "pixels" : "voxels");
}

void Launcher::make_constant(const Axes& axes) {
  for (const int axis : axes) axes_[axis].is_constant = true;
}

bool Launcher::is_constant(const Axes& axes) const {
  // Known sizes turn divisions into products and prove rows aligned, but each new one means compiling again. So those
  // that change from one call of a model to the next stay arguments.
  static const syntax::NameSet changing = {"batch", "n_rows", "queries", "keys", "sources", "slots", "entries"};
  return std::ranges::all_of(axes, [&](int axis) {
    const std::string name = name_of({axis});
    const bool may_change = changing.contains(name) || name.ends_with("length") || has_axis(front_, axis);
    return axes_[axis].is_constant || (specialises && !may_change);
  });
}

const std::string& Launcher::dtype(const Term& load) const { return observed(load).front()->text; }

int Launcher::element_bytes(const Term& load) const { return dtype(load).ends_with("16") ? 2 : 4; }

int Launcher::element_bytes() const {
  const auto size_of = [](const Use& load) { return elements(load.term->shape); };
  return element_bytes(*std::ranges::max(domain.loads, {}, size_of).term);
}

// Where every tensor had a size of 1 the trace cannot tell who is broadcast. Either guess is checked.
bool Launcher::follows(const Use& use, size_t index) const {
  const int axis = use.axes[index];
  if (axes_[axis].extent > 1) return use.term->shape[index] > 1;
  if (domain.is_stored(use)) {
    const bool is_reduced = !domain.anchors.empty() && domain.anchors.front().term->kind == Term::Kind::Reduce &&
                            has_axis(domain.acts_along(domain.anchors.front()), axis);
    return !is_reduced || reads_unreduced(domain, use, axis);
  }
  return domain.sources.contains(use) || use.axes.size() == 1 || observed(*use.term).front()->varies;
}

Axes Launcher::followed(const Use& use) const {
  Axes axes;
  for (size_t i = 0; i < use.axes.size(); ++i) {
    if (follows(use, i)) axes.push_back(use.axes[i]);
  }
  return live(axes);
}

Axes Launcher::live(const Axes& axes) const {
  Axes result;
  for (const int axis : axes) {
    if (has_axis(front_, axis) && axis != front_.front()) continue;
    result = joined(result, axes_[axis].parts.empty() ? Axes{axis} : axes_[axis].parts);
  }
  return result;
}

bool Launcher::has_front(const Use& use) const { return !front_.empty() && has_axis(use.axes, front_.front()); }

void Launcher::merge_front(const Axes& axes) {
  const auto may_need_expanding = [&](const Use& load) {
    const Term& result = *domain.result.term;
    const bool follows_result = load.term->shape == result.shape && is_sometimes_broadcast(observed(result));
    return !domain.sources.contains(load) && !follows_result && is_sometimes_broadcast(observed(*load.term));
  };
  if (domain.fixes_rank || std::ranges::any_of(domain.loads, may_need_expanding)) return;
  std::vector<Use> uses = domain.loads;
  uses.push_back(domain.result);
  uses.insert(uses.end(), domain.others.begin(), domain.others.end());
  for (Axes front = axes; !front.empty(); front.pop_back()) {
    const auto is_all_or_nothing = [&](const Use& use) {
      if (without(use.axes, front).size() == use.axes.size()) return true;
      for (size_t i = 0; i < front.size(); ++i) {
        if (i == use.axes.size() || use.axes[i] != front[i] || !follows(use, i)) return false;
      }
      const size_t named = use.axes.size() - front.size();
      const auto is_viewable = [&](const Value* seen) {
        return merges(*seen, std::max(seen->shape.size(), named) - named);
      };
      return !strided_.contains(use) || std::ranges::all_of(observed(*use.term), is_viewable);
    };
    const auto is_named = [&](int axis) { return domain.named_axes.contains(axis); };
    const auto has_it = [&](const Use& load) { return has_axis(load.axes, front[0]); };
    if (std::ranges::any_of(front, is_named) || !std::ranges::all_of(uses, is_all_or_nothing) ||
        std::ranges::none_of(domain.loads, has_it)) {
      continue;
    }
    front_ = front;
    names_[{front[0]}] = "n_rows";
    return;
  }
}

std::pair<int, int> Launcher::split(int axis, int64_t count, int outer, int inner) {
  for (int* part : {&outer, &inner}) {
    if (*part >= 0) continue;
    *part = static_cast<int>(axes_.size());
    axes_.push_back({std::max<int64_t>(1, part == &outer ? count : axes_[axis].extent / count)});
  }
  axes_[axis].parts = {outer, inner};
  return {outer, inner};
}

std::pair<int, int> Launcher::split_groups(int divided, int part, int whole, std::string members) {
  const Expr all_of_divided = size({divided});
  const Expr all_of_whole = size({whole});
  const int64_t count = extent({divided}) / extent({part});
  const int groups = split(divided, count, -1, part).first;
  const int member = split(whole, count, groups).second;
  name({groups}, "groups");
  name({member}, std::move(members));
  make_constant({groups, member, part});
  define_size(groups, quotient(all_of_divided, size({part})));
  define_size(member, quotient(all_of_whole, size({groups})));
  return {groups, member};
}

int64_t Launcher::extent(const Axes& axes) const {
  int64_t count = 1;
  for (const int axis : axes) {
    for (const int each : !front_.empty() && axis == front_[0] ? front_ : Axes{axis}) count *= axes_[each].extent;
  }
  return count;
}

std::string Launcher::name_of(const Axes& axes) const {
  const auto found = names_.find(axes);
  return found != names_.end() ? found->second : axes.size() == 1 ? "size" : "";
}

Expr Launcher::size(const Axes& axes) {
  Expr count = 1;
  for (const int axis : axes) {
    if (axes_[axis].size) count = count * axes_[axis].size;
  }
  return axes.size() > 1 || has_axis(front_, axes.empty() ? -1 : axes[0]) ? body.let(name_of(axes), count) : count;
}

Expr Launcher::size_for_block(const Axes& axes) {
  return style.may_be_empty ? call("max", {size(axes), 1}) : size(axes);
}

void Launcher::define_size(int axis, const Expr& size) { axes_[axis].size = body.let(name_of({axis}), size); }

Expr Launcher::setting(const HostValue& value, size_t index, size_t count) const {
  const Value& seen = *value.observed.front();
  if (seen.kind != ValueKind::Sequence) return value.code;
  const size_t length = seen.items.empty() ? integers_in(seen.text).size() : seen.items.size();
  if (length != count) index = 0;
  const bool is_whole = value.is_literal && seen.text.find('.') == std::string::npos;
  return is_whole ? Expr(integers_in(seen.text).at(index)) : value.code[static_cast<int64_t>(index)];
}

std::vector<Expr> Launcher::shape_items(const Use& use) {
  std::vector<Expr> items;
  if (has_front(use)) items.push_back(starred(front_shape_));
  for (size_t i = has_front(use) ? front_.size() : 0; i < use.axes.size(); ++i) {
    items.push_back(follows(use, i) && axes_[use.axes[i]].size ? axes_[use.axes[i]].size : 1);
  }
  return items;
}

Expr Launcher::shape_of(const Use& use) {
  const Expr shape = tuple(shape_items(use));
  for (const Use& earlier : read_) {
    if (expanded_.contains(earlier)) continue;
    if (tuple(shape_items(earlier)).key() == shape.key() && use.axes.size() > 1) return given_shape(*earlier.term);
  }
  return has_front(use) && use.axes.size() == front_.size() && !front_shape_.is(Expr::Kind::Variable) ? front_shape_
                                                                                                      : shape;
}

Expr Launcher::given_shape(const Term& load) const {
  return is_only_shape(load) ? tensor(load) : tensor(load).member(".shape");
}

void Launcher::read_sizes_of(const Use& load) {
  const Expr shape = given_shape(*load.term);
  // A tensor that is both reduced and gathered from has one size on that axis.
  const auto same = std::ranges::find(read_, load.term, &Use::term);
  for (size_t i = 0; same != read_.end() && i < load.axes.size(); ++i) {
    if (!axes_[load.axes[i]].size && name_of({load.axes[i]}) == "entries")
      axes_[load.axes[i]].size = axes_[same->axes[i]].size;
  }
  if (has_front(load) && !front_shape_ && load.axes.size() == front_.size()) {
    front_shape_ = shape;
    axes_[front_[0]].size = tensor(*load.term).method("numel");  // which a torch.Size has too
    return;
  }
  std::vector<Expr> targets;
  bool learns = false;
  bool must_agree = false;
  bool is_all_followed = true;
  if (has_front(load)) {
    learns = !front_shape_;
    must_agree = !learns;
    if (learns) front_shape_ = new_variable("batch");
    if (learns) axes_[front_[0]].size = call("math.prod", {front_shape_});
    targets.push_back(starred(learns ? front_shape_ : new_variable("_")));
  }
  for (size_t i = has_front(load) ? front_.size() : 0; i < load.axes.size(); ++i) {
    const bool is_new = follows(load, i) && !axes_[load.axes[i]].size;
    targets.push_back(new_variable(is_new ? name_of({load.axes[i]}) : "_"));
    if (is_new) axes_[load.axes[i]].size = targets.back();
    (is_new ? learns : must_agree) = true;
    is_all_followed &= follows(load, i);
  }
  // Where the whole shape is checked anyway, one size is taken by its index.
  const auto is_wanted = [](const Expr& target) {
    return !target.is(Expr::Kind::Variable) || target.variable()->wish != "_";
  };
  const auto wanted = std::ranges::find_if(targets, is_wanted);
  if (must_agree && !has_front(load) && std::ranges::count_if(targets, is_wanted) == 1) {
    body.add({Statement::Kind::Assign, *wanted, shape[wanted - targets.begin()]});
  } else if (learns) {
    body.add({Statement::Kind::Assign, tuple(targets), shape});
  }
  // A layer's own tensors agree with one another.
  const Expr layer = layer_of(*load.term);
  const auto is_sibling = [&](const Use& earlier) {
    return layer_of(*earlier.term) && layer_of(*earlier.term).key() == layer.key();
  };
  const bool is_implied = layer && is_all_followed && std::ranges::any_of(read_, is_sibling);
  const auto has_other_rank = [&](const Value* seen) {
    return seen->shape.size() != observed(*load.term).front()->shape.size();
  };
  const auto lacks_an_axis = [&](const Value* seen) { return seen->shape.size() + front_.size() < load.axes.size(); };
  const bool is_same = shape_of(load).key() == shape.key();
  if (!learns && !domain.sources.contains(load) && front_.empty() && is_sometimes_broadcast(observed(*load.term))) {
    expanded_.insert(load);
  } else if (has_front(load) ? std::ranges::any_of(observed(*load.term), lacks_an_axis)
                             : std::ranges::any_of(observed(*load.term), has_other_rank)) {
    throw Unwritable("one statement for tensors of several ranks");
  } else if ((must_agree || load.axes.empty()) && !is_implied && !is_same) {
    shape_checks_.push_back(equal(shape, shape_of(load)));
  }
}

void Launcher::read_sizes(const std::vector<Use>& loads) {
  for (const Use& load : loads) {
    if (std::ranges::count(read_, load) > 0) continue;
    read_sizes_of(load);
    read_.push_back(load);
  }
}

void Launcher::read_sizes() {
  std::vector<Use> loads = domain.loads;
  std::ranges::stable_sort(loads, std::greater{}, [&](const Use& load) {
    return std::pair(followed(load).size(), !is_sometimes_broadcast(observed(*load.term)));
  });
  read_sizes(loads);
  for (const Expr& check : std::exchange(shape_checks_, {})) body.add({Statement::Kind::Assert, {}, check});
}

std::string Launcher::result_name(const Use& stored) const {
  const std::string& name = graph.operations[*stored.term->operation].stored_as;
  return name.empty() ? "out" : name;
}

// The tensor whose device, and if possible dtype, a result takes.
const Term& Launcher::model_for(const Use& result) const {
  const auto rank_of = [&](const Use& load) {
    return std::tuple(!is_only_shape(*load.term), dtype(*load.term) == dtype(*result.term),
                      observed(*load.term).front()->varies);
  };
  return *std::ranges::max(read_, {}, rank_of).term;
}

Expr Launcher::allocated(const Use& result, const Expr& shape, const std::string& method, const std::string& type) {
  const Term& like = model_for(result);
  std::vector<Expr> arguments =
      shape.is(Expr::Kind::Tuple) && !shape.operands().empty() ? shape.operands() : std::vector{shape};
  if (has_front(result) && arguments.size() == 1 && shape.is(Expr::Kind::Tuple)) arguments = {front_shape_};
  if (dtype(like) != type) arguments.push_back(keyword("dtype", atom(type)));
  Expr out = body.assign(result_name(result), tensor(like).method(method, arguments));
  out.variable()->alternative = "result";
  return out;
}

void Launcher::allocate(const Axes& order) {
  const Use& result = domain.result;
  Expr shape = shape_of(result);
  std::vector<Expr> inverse;
  if (!order.empty()) {
    std::vector<Expr> sizes;
    for (size_t i = 0; i < order.size(); ++i) {
      sizes.push_back(axes_[order[i]].size);
      inverse.emplace_back(std::ranges::find(order, result.axes[i]) - order.begin());
    }
    shape = tuple(sizes);
  }
  const Expr out = allocated(result, shape, "new_empty", dtype(*result.term));
  output_ = {out, order.empty() ? followed(result) : live(order)};
  returned_ = order.empty() ? out : out.method("permute", inverse);
  for (const Use& other : domain.others)
    others_.push_back({allocated(other, shape_of(other), "new_empty", dtype(*other.term)), followed(other)});
}

void Launcher::start_from_zeros() {
  const Use& result = domain.result;
  output_ = {allocated(result, shape_of(result), "new_zeros", "torch.float32"), followed(result)};
  const bool is_float32 = dtype(*result.term) == "torch.float32";
  returned_ = is_float32 ? output_.tensor : output_.tensor.method("to", {atom(dtype(*result.term))});
}

void Launcher::start_from(const Use& load) {
  const Expr copy = tensor(*load.term).method("to", {atom("torch.float32"), keyword("copy", atom("True"))});
  output_ = {body.assign("out", copy.method("contiguous")), followed(domain.result)};
  returned_ = output_.tensor.method("to", {tensor(*load.term).member(".dtype")});
}

void Launcher::read_through_strides(const Use& load) {
  if (lifts(Limit::Copies, "read views through their strides, and no longer copy them")) strided_.insert(load);
}

bool Launcher::is_strided(const Use& load) const {
  if (load.term->kind != Term::Kind::Tensor || load.axes.size() < 2 || !style.uses(Technique::Layout)) return false;
  const Observed& seen = observed(*load.term);
  const auto is_dense = [](const Value* tensor) { return merges(*tensor, tensor->shape.size()); };
  const auto has_rows = [](const Value* tensor) { return !tensor->strides.empty() && tensor->strides.back() == 1; };
  // Strides are passed for a fixed number of axes, and tensors of several ranks have only their rows in common.
  const auto has_own_rank = [&](const Value* tensor) { return tensor->shape.size() == load.axes.size(); };
  const auto is_matrix = [](const Value* tensor) { return merges(*tensor, tensor->shape.size() - 1); };
  return !std::ranges::all_of(seen, is_dense) && std::ranges::all_of(seen, has_rows) &&
         (std::ranges::all_of(seen, has_own_rank) || std::ranges::all_of(seen, is_matrix));
}

Memory Launcher::memory(const Use& load) {
  const Term& term = *load.term;
  Memory memory = {tensor(term), followed(load)};
  if (const auto last = last_axes_.find(load); last != last_axes_.end()) {
    return {with_last(load, last->second, true),
            joined(without(memory.axes, live({last->second})), live({last->second}))};
  }
  if (strided_.contains(load) || expanded_.contains(load)) {
    const size_t merged = has_front(load) ? front_.size() - 1 : 0;
    if (has_front(load) || expanded_.contains(load)) {
      std::vector<Expr> sizes = shape_items(load);
      if (has_front(load)) sizes[0] = -1;
      const std::string name = memory.tensor.is(Expr::Kind::Variable) ? memory.tensor.variable()->wish : term.name;
      memory.tensor = body.let(name, memory.tensor.method(has_front(load) ? "reshape" : "expand", sizes),
                               (has_front(load) ? "flat_" : "full_") + name);
    }
    memory.rank = load.axes.size() - merged;
    for (size_t i = merged; i < load.axes.size(); ++i) {
      if (follows(load, i))
        memory.strides.push_back(memory.tensor.method("stride", {static_cast<int64_t>(i - merged)}));
    }
    return memory;
  }
  const Value& seen = *observed(term).front();
  if (load.axes.empty() && !seen.varies && !seen.is_parameter) {  // PyTorch lets such a tensor stay on the CPU.
    memory.tensor = memory.tensor.method("to", {output_.tensor.member(".device")});
  } else if (load.axes.size() > 1 || (load.axes.size() == 1 && !layer_of(term))) {
    memory.tensor = contiguous(term);
  }
  return memory;
}

Expr Launcher::with_last(const Use& load, int axis, bool packs) {
  const int64_t rank = std::ssize(load.axes);
  const int64_t from = std::ranges::find(load.axes, axis) - load.axes.begin();
  const Expr whole = tensor(*load.term);
  if (from == rank - 1) return packs ? contiguous(*load.term) : whole;
  Expr moved = from == rank - 2 && domain.family != Family::Convolution ? whole.member(".mT")
                                                                        : whole.method("movedim", {from, -1});
  if (!packs) return moved;
  // A convolution's weights are small.
  const bool is_worth_it =
      style.is_large && (domain.family != Family::Convolution || load != domain.operand(domain.anchors[0], 1));
  return is_worth_it && lifts(Limit::Copies, kTransposesInTiles) ? transposed_copy(kernels, moved, from, rank - 1)
                                                                 : moved.method("contiguous");
}

Expr Launcher::contiguous(const Term& load) {
  const Value& seen = *observed(load).front();
  const auto swapped =
      load.kind == Term::Kind::Tensor && elements(seen.shape) >= kLargeTensor ? swapped_axes(seen) : std::nullopt;
  return swapped && lifts(Limit::Copies, kTransposesInTiles)
             ? transposed_copy(kernels, tensor(load), swapped->first, swapped->second)
             : tensor(load).method("contiguous");
}

bool Launcher::is_huge() const {
  const auto is_large = [&](const Use& use) {
    const Value& seen = *observed(*use.term).front();
    const int64_t reach =
        std::transform_reduce(seen.shape.begin(), seen.shape.end(), seen.strides.begin(), int64_t{1}, std::plus{},
                              [](int64_t size, int64_t stride) { return (size - 1) * stride; });
    return std::max(elements(use.term->shape), reach) >= kHugeElements;
  };
  return is_large(domain.result) || std::ranges::any_of(domain.others, is_large) ||
         std::ranges::any_of(domain.loads, is_large);
}

void Launcher::check_offsets_fit() {
  std::vector<Expr> counts;
  std::vector<Axes> covered = {output_.axes};
  const auto is_new = [&](const Axes& axes) {
    const bool is_within =
        std::ranges::any_of(covered, [&](const Axes& known) { return without(axes, known).empty(); });
    covered.push_back(axes);
    return !is_within;
  };
  for (const Use& load : read_) {
    if (is_only_shape(*load.term)) continue;
    const Expr whole = tensor(*load.term);
    if (strided_.contains(load) && is_strided(load)) {  // A view's offsets may reach across all that it is cut from.
      counts.push_back(quotient(whole.method("untyped_storage").method("nbytes"), whole.method("element_size")));
    } else if (is_new(followed(load)) && load.axes.size() > 1) {
      counts.push_back(whole.method("numel"));
    }
  }
  for (const Memory& other : others_) {
    if (is_new(other.axes)) counts.push_back(other.tensor.method("numel"));
  }
  counts.push_back(output_.tensor.method("numel"));
  body.add({Statement::Kind::Assert, {}, below(counts.size() == 1 ? counts[0] : call("max", counts), atom("2**31"))});
}

bool Launcher::lifts(Limit limit, std::string change) {
  if (!style.uses(remedy_for(limit))) return false;
  decisions.push_back({limit, std::move(change)});
  return true;
}

Function Launcher::finish() {
  std::vector<Expr> all = {returned_};
  for (const Memory& other : others_) all.push_back(other.tensor);
  body.add({Statement::Kind::Return, {}, others_.empty() ? returned_ : tuple(all)});
  return {.body = body.statements()};
}

}  // namespace kettlecorn::writer
