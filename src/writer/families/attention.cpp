#include "writer/families/attention.hpp"

#include <algorithm>
#include <bit>

#include "writer/families/families.hpp"
#include "writer/plain_schedule.hpp"

namespace kettlecorn::writer {
namespace {

constexpr const char* kLog2OfE = "1.4426950408889634";
constexpr const char* kLogOfTwo = "0.6931471805599453";

int axis_before_repeating(const Domain& domain, const Use& repeat) {
  return domain.operand(repeat, 0).axes[repeat.term->axes[0]];
}

// Whether it is the same number for every score.
bool is_number(const Domain& domain, const Use& use) {
  if (use.term->kind == Term::Kind::Scalar || use.term->kind == Term::Kind::Size) return true;
  if (use.term->kind != Term::Kind::Apply || domain.is_loaded(*use.term)) return false;
  for (size_t i = 0; i < use.term->operands.size(); ++i) {
    if (!is_number(domain, domain.operand(use, i))) return false;
  }
  return true;
}

// What a program keeps for each of its queries.
struct RunningSoftmax {
  Expr peak;
  Expr total;
  Expr acc;
};

class Attention : AttentionKernels {
 public:
  explicit Attention(Launcher& launcher) : AttentionKernels(launcher) {}

  void write() {
    prepare();
    const int64_t widest = std::max(launcher_.extent(head), launcher_.extent(value));
    const int bytes = launcher_.element_bytes(*q.term);
    const int64_t group = shared_heads_.empty() ? 1 : launcher_.extent(shared_heads_) / launcher_.extent(key_heads_);
    schedule_ = schedule_attention({.batches = launcher_.extent(batch) / group,
                                    .queries = launcher_.extent(queries) * group,
                                    .keys = launcher_.extent(keys),
                                    .head = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(widest))),
                                    .element_bytes = bytes,
                                    .reads_bias = reads_bias(),
                                    .may_split = !is_marked(domain_, "causal")},
                                   launcher_.style.alternative);
    schedule_ = as_allowed(schedule_, launcher_);
    launcher_.method =
        "a block of queries walks over the keys with a running softmax, so the scores never reach memory";
    if (schedule_.transposes_values && launcher_.style.is_large && !launcher_.is_strided(v) &&
        launcher_.lifts(Limit::Order,
                        "transpose the values, since tensor cores read float32 only along the summed axis")) {
      launcher_.move_last(v, keys[0]);
    }

    Kernel kernel(launcher_, false, schedule_.splits > 1 ? "_parts" : "");
    const RunningSoftmax sums = walk_over_keys(kernel);
    if (schedule_.splits == 1) {
      finish(kernel, sums);
      return kernel.launch(grid_, schedule_.warps, schedule_.stages);
    }
    const RunningSoftmax buffers = store_parts(kernel, sums);
    kernel.launch(grid_, schedule_.warps, schedule_.stages);
    write_join(buffers);
  }

 private:
  void prepare() {
    const bool splits_heads = read_sizes();
    std::set<std::string> checked;
    for (const Use& repeat : domain_.repeats) {
      const Expr repeated =
          launcher_.size({axis_before_repeating(domain_, repeat)}) * repeat.term->options.at("repeats").code;
      const Expr check = equal(launcher_.size(domain_.acts_along(repeat)), repeated);
      if (checked.insert(check.key()).second) launcher_.body.add({Statement::Kind::Assert, {}, check});
    }
    constexpr int64_t kFewQueries = 16;
    if (domain_.repeats.size() == 2 && checked.size() == 1 && launcher_.extent(queries) < kFewQueries &&
        !is_marked(domain_, "causal")) {
      shared_heads_ = domain_.acts_along(domain_.repeats[0]);
      key_heads_ = {axis_before_repeating(domain_, domain_.repeats[0])};
    }
    // Heads that came from one projection are about to be joined again, which is then only a view.
    const bool joins_heads = splits_heads && batch.size() == 2 && outer.axes == joined(joined(batch, queries), value);
    launcher_.allocate(joins_heads ? Axes{batch[0], queries[0], batch[1], value[0]} : Axes{});
  }

  Expr group_size(Kernel& kernel, const Use& repeat) {
    return kernel.constant("GROUP", repeat.term->options.at("repeats").code);
  }

  // Gives a program its heads and a block of queries. Returns the number of that block.
  Expr place_queries(Kernel& kernel, const Expr& block_q, const Expr& size_q) {
    Body& body = kernel.body;
    const Axes programs = joined(without(batch, shared_heads_), key_heads_);
    const int tile_axis = launcher_.extent(programs) > kManyPrograms ? 1 : 0;
    kernel.place(programs, programs.size() == 1 ? "sample" : "batch_head", kernel.program(1 - tile_axis), false);
    Expr tile = call("tl.program_id", {tile_axis});
    if (is_marked(domain_, "causal")) {
      body.comment("The last queries see the most keys, so they start first.");
      tile = body.let("tile", call("tl.num_programs", {tile_axis}) - 1 - tile);
    }
    Expr count = launcher_.size(queries);
    if (shared_heads_.empty()) {
      kernel.place(queries, "rows", kernel.span(tile * block_q, block_q, 0, 2), true);
      for (const Use& repeat : domain_.repeats) {
        kernel.place({axis_before_repeating(domain_, repeat)}, "kv_head",
                     quotient(kernel.index(domain_.acts_along(repeat)), group_size(kernel, repeat)), false);
      }
    } else {
      body.comment("There are few queries, so a block holds those of all the heads that share these keys.");
      const Expr group = group_size(kernel, domain_.repeats[0]);
      const Expr rows = body.let("rows", kernel.span(tile * block_q, block_q, 0, 2));
      kernel.place(queries, "query", quotient(rows, group), true);
      kernel.place(shared_heads_, "head", kernel.index(key_heads_) * group + rows % group, false);
      count = count * domain_.repeats[0].term->options.at("repeats").code;
    }
    grid_ = {ceil_divide(count, size_q)};
    if (!programs.empty()) grid_.insert(grid_.begin() + 1 - tile_axis, launcher_.size(programs));
    return tile;
  }

  // The factor between the product and the softmax, if there is nothing else but a causal mask.
  std::optional<Expr> plain_scale(Kernel& kernel) {
    Expr scale = atom(kLog2OfE);
    for (Use step = domain_.operand(softmax, 1); step != inner;
         step = domain_.operand(step, step.term->op == "tl.where" ? 1 : 0)) {
      const Term& term = *step.term;
      if (term.kind != Term::Kind::Apply || domain_.is_loaded(term)) return std::nullopt;
      if (term.op == "causal") {
        step = domain_.operand(step, 0);
      } else if ((term.op == "*" || term.op == "/") && is_number(domain_, domain_.operand(step, 1))) {
        scale = binary(term.op, scale, kernel.value(domain_.operand(step, 1)));
      } else if (!term.op.empty()) {
        return std::nullopt;
      }
    }
    return with_factors(kernel, inner, scale);
  }

  RunningSoftmax walk_over_keys(Kernel& kernel) {
    Body& body = kernel.body;
    const Expr size_q = block_within("block_q", schedule_.queries, schedule_.query_bytes);
    const Expr block_q = kernel.constant("BLOCK_Q", size_q);
    const Expr block_k = kernel.constant("BLOCK_K", block_within("block_k", schedule_.keys, schedule_.key_bytes));
    body.comment(launcher_.style.pick(
        {"A block of queries walks over the keys with a running softmax, so the scores never reach memory.",
         "Flash attention: keys stream past one block of queries, and the sums are rescaled as their peak rises."}));
    const Expr tile = place_queries(kernel, block_q, size_q);
    place_head(kernel, head);
    const Expr block_v = place_head(kernel, value);
    const Expr query = load_factor(kernel, inner, 0);
    std::optional<Expr> scale = plain_scale(kernel);
    if (scale) {
      body.comment("With log2(e) in the scale, exp2 serves, which is one instruction.");
      scale = body.assign("score_scale", *scale);
    }
    exponential_factor_ = scale ? Expr() : atom(kLog2OfE);

    body.blank_line();
    const bool is_causal = is_marked(domain_, "causal");
    const bool may_see_nothing = schedule_.splits > 1 || reads_bias() || (!is_causal && is_marked(domain_, "tl.where"));
    const Expr lowest = atom(may_see_nothing ? kLowestFloat : kMinusInfinity);
    const RunningSoftmax sums = {
        body.declare("peak", call("tl.full", {tuple({block_q, 1}), lowest, atom("tl.float32")})),
        body.declare("total", zeros({block_q, 1})), body.declare("acc", zeros({block_q, block_v}))};
    const Expr count = kernel.size(keys);
    std::vector<Expr> range = {0, is_causal ? call("tl.minimum", {count, (tile + 1) * block_q}) : count, block_k};
    if (is_causal) body.comment("No query sees a key that comes after its block.");
    if (schedule_.splits > 1) {
      body.comment("There are too few queries to fill the GPU, so several programs share their keys.");
      part_ = body.let("part", call("tl.program_id", {std::ssize(grid_)}));
      range = {part_ * block_k, count, parts(kernel) * block_k};
      grid_.push_back(tuned(schedule_.splits));
    }
    const Expr start = kernel.open_loop("start", call("range", range));
    const Expr cols = body.let("cols", kernel.span(start, block_k, 0, 1));
    kernel.place({keys, cols.member("[:, None]"), below(cols.member("[:, None]"), count)});
    const Expr key = load_factor(kernel, inner, 1);
    const Expr values = load_factor(kernel, outer, 1);
    kernel.place({keys, cols.member("[None, :]"), below(cols.member("[None, :]"), count)});
    const Expr products = dot(launcher_.style, query, call("tl.trans", {key}));
    if (!scale) kernel.define(inner, body.let("", with_factors(kernel, inner, products), "logits"));
    const Expr scores = body.declare("scores", scale ? products * *scale : kernel.value(domain_.operand(softmax, 1)));
    Expr visible = kernel.mask(keys);
    Expr unmasked_keys = count;
    if (is_causal && scale) {
      visible = visible & binary("<=", kernel.index(keys), kernel.index(queries));
      unmasked_keys = call("tl.minimum", {count, tile * block_q});
    }
    body.update_if(binary(">", start + block_k, unmasked_keys), scores, where(visible, scores, atom(kMinusInfinity)));

    body.blank_line();
    const Expr new_peak = body.let("new_peak", call("tl.maximum", {sums.peak, reduced("tl.max", scores, 1)}));
    const Expr weights = body.let(launcher_.style.pick({"weights", "probs"}), exponential(scores - new_peak));
    const Expr fade = body.let(launcher_.style.pick({"fade", "rescale"}), exponential(sums.peak - new_peak));
    body.update(sums.total, "", sums.total * fade + reduced("tl.sum", weights, 1));
    body.update(sums.acc, "",
                dot(launcher_.style, weights.method("to", {values.member(".dtype")}), values, sums.acc * fade));
    body.update(sums.peak, "", new_peak);
    kernel.close_loop();
    body.blank_line();
    return sums;
  }

  Expr exponential(const Expr& exponent) const { return call("tl.exp2", {exponent * exponential_factor_}); }

  static Expr reduced(const char* function, const Expr& values, int dimension) {
    return call(function, {values, dimension, keyword("keep_dims", atom("True"))});
  }

  Expr parts(Kernel& kernel) const { return kernel.constant("PARTS", tuned(schedule_.splits)); }

  void finish(Kernel& kernel, const RunningSoftmax& sums) {
    const bool may_be_empty = is_marked(domain_, "may_be_empty");
    if (may_be_empty) kernel.body.comment("A query whose keys are all masked gives zeros.");
    const Expr total = may_be_empty
                           ? kernel.body.let("", where(equal(sums.total, 0), atom("1.0"), sums.total), "divisor")
                           : sums.total;
    kernel.define(outer, with_factors(kernel, outer, sums.acc / total));
    // For the backward pass, the last two of the further results.
    if (const size_t count = domain_.others.size(); count >= 2) {
      kernel.define(domain_.others[count - 2], exponential_factor_ ? sums.peak : sums.peak * atom(kLogOfTwo));
      kernel.define(domain_.others[count - 1], total);
    }
    kernel.store_result();
  }

  Expr count_of_rows() {
    launcher_.name(joined(batch, queries), "n_rows");
    return launcher_.size(joined(batch, queries));
  }

  // Where the buffers hold these parts of the queries at hand.
  RunningSoftmax addresses(Kernel& kernel, const RunningSoftmax& buffers, const Expr& part) {
    const Expr slot = kernel.body.let("slot", kernel.offset(joined(batch, queries)) * parts(kernel) + part);
    return {kernel.pointer("peaks", buffers.peak) + slot, kernel.pointer("totals", buffers.total) + slot,
            kernel.pointer("sums", buffers.acc) + slot * kernel.size(value) + kernel.index(value)};
  }

  RunningSoftmax store_parts(Kernel& kernel, const RunningSoftmax& sums) {
    const Expr count = launcher_.body.let("slots", count_of_rows() * tuned(schedule_.splits));
    const auto buffer = [&](std::string name, const Expr& width) {
      return launcher_.body.assign(
          std::move(name),
          launcher_.output().tensor.method("new_empty", {count, width, keyword("dtype", atom("torch.float32"))}));
    };
    const RunningSoftmax buffers = {buffer("peaks", {}), buffer("totals", {}), buffer("sums", launcher_.size(value))};
    launcher_.body.add({Statement::Kind::Assert, {}, below(buffers.acc.method("numel"), atom("2**31"))});
    const RunningSoftmax places = addresses(kernel, buffers, part_);
    const auto store = [&](const Expr& place, const Expr& stored, const Axes& axes) {
      kernel.body.add(
          {Statement::Kind::Effect, {}, call("tl.store", {place, stored, keyword("mask", kernel.mask(axes))})});
    };
    store(places.peak, sums.peak, queries);
    store(places.total, sums.total, queries);
    store(places.acc, sums.acc, joined(queries, value));
    return buffers;
  }

  void write_join(const RunningSoftmax& buffers) {
    Kernel kernel(launcher_, false);
    Body& body = kernel.body;
    body.comment("Brings the parts of one query's softmax to the highest of their peaks, and adds them.");
    kernel.place(joined(batch, queries), "row", kernel.program(0), false);
    place_head(kernel, value);
    const RunningSoftmax places = addresses(kernel, buffers, kernel.span({}, parts(kernel), 0, 2));
    const Expr peaks = body.let("peaks", call("tl.load", {places.peak}));
    const Expr peak = body.let("", call("tl.max", {peaks}), "peak");
    const Expr fade = body.let(launcher_.style.pick({"fade", "rescale"}), exponential(peaks - peak));
    const Expr total = body.let("total", call("tl.sum", {call("tl.load", {places.total}) * fade}));
    const Expr sums = body.let("sums", call("tl.load", {places.acc, keyword("mask", kernel.mask(value))}));
    finish(kernel, {peak, total, reduced("tl.sum", sums * fade, 0)});
    kernel.launch({count_of_rows()}, 4);
  }

  AttentionSchedule schedule_;
  Axes shared_heads_;  // of the queries, if a program takes all those that have the same keys and values
  Axes key_heads_;     // which `shared_heads_` repeat
  std::vector<Expr> grid_;
  Expr part_;
  Expr exponential_factor_;  // empty if the scores have it already
};

}  // namespace

AttentionAxes::AttentionAxes(const Domain& domain)
    : outer(domain.anchors[0]),
      softmax(domain.anchors[1]),
      inner(domain.anchors[2]),
      q(domain.source(domain.operand(inner, 0))),
      k(domain.source(domain.operand(inner, 1))),
      v(domain.source(domain.operand(outer, 1))),
      queries{without(without(without(q.axes, k.axes), v.axes), domain.repeated_axes()).back()},
      keys(domain.acts_along(softmax)),
      head(without(q.axes, inner.axes)),
      value(without(outer.axes, inner.axes)),
      batch(without(without(outer.axes, queries), value)) {}

Axes AttentionAxes::gradient_axes(size_t index) const {
  const Axes& own = (index == 0 ? q : index == 1 ? k : index == 2 ? v : softmax).axes;
  return joined(without(batch, own), own);
}

bool is_marked(const Domain& domain, std::string_view mark) {
  return std::ranges::any_of(domain.operand_axes, [&](const auto& entry) { return entry.first.term->op == mark; });
}

bool AttentionKernels::read_sizes() {
  launcher_.name(queries, "queries");
  launcher_.name(keys, "keys");
  launcher_.name(head, "head_dim");
  launcher_.name(value, "value_dim");
  launcher_.make_constant(joined(head, value));
  if (batch.size() > 1) launcher_.name({batch.back()}, "heads");
  launcher_.name_usual(outer.axes, false);
  for (const Use& repeat : domain_.repeats) launcher_.name({axis_before_repeating(domain_, repeat)}, "kv_heads");
  read_views_through_strides(launcher_);
  const bool splits_heads = launcher_.is_strided(q) || launcher_.is_strided(v);
  for (const Use& source : {q, k, v}) {
    if (splits_heads || launcher_.is_strided(source)) launcher_.read_through_strides(source);
  }
  launcher_.read_sizes({q});
  if (has_one_width()) launcher_.define_size(value[0], launcher_.size(head));
  launcher_.read_sizes({k, v});
  launcher_.read_sizes();
  return splits_heads;
}

bool AttentionKernels::reads_bias() const {
  return std::ranges::any_of(
      domain_.loads, [&](const Use& load) { return !domain_.sources.contains(load) && has_axis(load.axes, keys[0]); });
}

Expr AttentionKernels::padded(const Axes& axis) {
  return launcher_.body.let(axis == head ? "block_d" : "block_v",
                            call("max", {16, next_power_of_two(launcher_.size(axis))}));
}

Expr AttentionKernels::place_head(Kernel& kernel, const Axes& axis) {
  const Expr block = kernel.constant(axis == head ? "BLOCK_D" : "BLOCK_V", padded(axis));
  kernel.place(axis, axis == head ? "dims" : "value_dims", kernel.span({}, block, 1, 2), true);
  return block;
}

Expr AttentionKernels::block_within(const char* name, int rows, int bytes) {
  const Expr width = has_one_width() ? padded(head) : call("max", {padded(head), padded(value)});
  const Expr row_bytes = launcher_.body.let("head_bytes", width * launcher_.tensor(*q.term).method("element_size"));
  return launcher_.body.let(name, call("min", {tuned(rows), quotient(tuned(bytes), row_bytes)}));
}

void write_attention(Launcher& launcher) { Attention(launcher).write(); }

}  // namespace kettlecorn::writer
