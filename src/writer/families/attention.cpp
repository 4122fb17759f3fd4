#include <algorithm>
#include <bit>

#include "writer/families/families.hpp"
#include "writer/schedule.hpp"

namespace kettlecorn::writer {
namespace {

class Attention {
 public:
  explicit Attention(Launcher& launcher)
      : launcher_(launcher),
        domain_(launcher.domain),
        outer_(domain_.anchors[0]),
        softmax_(domain_.anchors[1]),
        inner_(domain_.anchors[2]),
        q_(domain_.source(domain_.operand(inner_, 0))),
        k_(domain_.source(domain_.operand(inner_, 1))),
        v_(domain_.source(domain_.operand(outer_, 1))),
        queries_{without(without(q_.axes, k_.axes), v_.axes).back()},
        keys_(domain_.acts_along(softmax_)),
        head_(without(q_.axes, inner_.axes)),
        value_(without(outer_.axes, inner_.axes)),
        batch_(without(without(outer_.axes, queries_), value_)),
        kernel_(launcher, false) {}

  void write() {
    prepare();
    const int64_t widest = std::max(launcher_.extent(head_), launcher_.extent(value_));
    const int64_t bytes = launcher_.dtype(*q_.term) == "torch.float32" ? 4 : 2;
    const bool reads_bias = std::ranges::any_of(domain_.loads, [&](const Use& load) { return is_bias(load); });
    const AttentionSchedule schedule =
        schedule_attention(launcher_.extent(batch_), launcher_.extent(queries_),
                           bytes * static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(widest))), reads_bias,
                           launcher_.style.alternative);
    // Wider heads get fewer queries and keys, so that the tiles still fit in shared memory.
    const Expr width = has_one_width() ? padded(head_) : call("max", {padded(head_), padded(value_)});
    const Expr row_bytes = launcher_.body.let("head_bytes", width * launcher_.tensor(*q_.term).method("element_size"));
    const auto at_most = [&](const char* name, int rows, int bytes) {
      return launcher_.body.let(name, call("min", {tuned(rows), quotient(tuned(bytes), row_bytes)}));
    };
    const Expr queries = at_most("block_q", schedule.queries, kQueryTileBytes);
    block_q_ = kernel_.constant("BLOCK_Q", queries);
    block_k_ = kernel_.constant("BLOCK_K",
                                at_most("block_k", schedule.keys, std::max(schedule.keys, 64) * kKeyTileBytes / 64));
    const int tile_axis = launcher_.extent(batch_) > kManyPrograms ? 1 : 0;
    write_body(tile_axis, reads_bias);
    std::vector<Expr> grid = {ceil_divide(launcher_.size(queries_), queries)};
    if (!batch_.empty()) grid.insert(grid.begin() + 1 - tile_axis, launcher_.size(batch_));
    kernel_.launch(grid, schedule.warps, schedule.stages);
  }

 private:
  bool is_bias(const Use& load) const { return !domain_.sources.contains(load) && has_axis(load.axes, keys_[0]); }

  bool has_one_width() const { return launcher_.extent(head_) == launcher_.extent(value_); }

  bool is_marked(std::string_view mark) const {
    return std::ranges::any_of(domain_.operand_axes, [&](const auto& entry) { return entry.first.term->op == mark; });
  }

  void prepare() {
    launcher_.name(queries_, "queries");
    launcher_.name(keys_, "keys");
    launcher_.name(head_, "head_dim");
    launcher_.name(value_, "value_dim");
    launcher_.make_constant(joined(head_, value_));
    if (batch_.size() > 1) launcher_.name({batch_.back()}, "heads");
    launcher_.name_usual(outer_.axes, false);
    read_views_through_strides(launcher_);
    const bool splits_heads = launcher_.is_strided(q_) || launcher_.is_strided(v_);
    for (const Use& source : {q_, k_, v_}) {
      if (splits_heads || launcher_.is_strided(source)) launcher_.read_through_strides(source);
    }
    launcher_.read_sizes({q_});
    if (has_one_width()) launcher_.define_size(value_[0], launcher_.size(head_));
    launcher_.read_sizes({k_, v_});
    launcher_.read_sizes();
    // Heads that came from one projection are about to be joined again, which is then only a view.
    const bool joins_heads =
        splits_heads && batch_.size() == 2 && outer_.axes == joined(joined(batch_, queries_), value_);
    launcher_.allocate(joins_heads ? Axes{batch_[0], queries_[0], batch_[1], value_[0]} : Axes{});
  }

  // A size that tl.dot takes.
  Expr padded(const Axes& axis) {
    return launcher_.body.let(axis == head_ ? "block_d" : "block_v",
                              call("max", {16, next_power_of_two(launcher_.size(axis))}));
  }

  // Returns the axis's block.
  Expr place_head(const Axes& axis, const std::string& block_name, std::string name) {
    const Expr block = kernel_.constant(block_name, padded(axis));
    kernel_.place(axis, std::move(name), kernel_.span({}, block, 1, 2), true);
    return block;
  }

  void place_keys(const Expr& cols, const char* layout) {
    kernel_.place({keys_, cols.member(layout), below(cols.member(layout), kernel_.size(keys_))});
  }

  void write_body(int tile_axis, bool reads_bias) {
    Body& body = kernel_.body;
    body.comment(launcher_.style.pick(
        {"A block of queries walks over the keys with a running softmax, so the scores never reach memory.",
         "Flash attention: keys stream past one block of queries, and the sums are rescaled as their peak rises."}));
    kernel_.place(batch_, batch_.size() == 1 ? "sample" : "batch_head", kernel_.program(1 - tile_axis), false);
    const Expr tile = call("tl.program_id", {tile_axis});
    kernel_.place(queries_, "rows", kernel_.span(tile * block_q_, block_q_, 0, 2), true);
    place_head(head_, "BLOCK_D", "dims");
    const Expr block_v = place_head(value_, "BLOCK_V", "value_dims");
    const Expr q = load_factor(kernel_, inner_, 0);

    body.blank_line();
    const bool is_causal = is_marked("causal");
    const bool may_hide_block = reads_bias || (!is_causal && is_marked("tl.where"));
    const Expr peak = body.declare(
        "peak", call("tl.full",
                     {tuple({block_q_, 1}), atom(may_hide_block ? kLowestFloat : kMinusInfinity), atom("tl.float32")}));
    const Expr total = body.declare("total", zeros({block_q_, 1}));
    const Expr acc = body.declare("acc", zeros({block_q_, block_v}));
    const Expr keys = kernel_.size(keys_);
    if (is_causal) body.comment("No query sees a key that comes after its block.");
    const Expr start = kernel_.open_loop(
        "start", call("range", {0, is_causal ? call("tl.minimum", {keys, (tile + 1) * block_q_}) : keys, block_k_}));
    const Expr cols = body.let("cols", kernel_.span(start, block_k_, 0, 1));
    place_keys(cols, "[:, None]");
    const Expr k = load_factor(kernel_, inner_, 1);
    const Expr v = load_factor(kernel_, outer_, 1);
    place_keys(cols, "[None, :]");
    kernel_.define(inner_,
                   body.let("", with_factors(kernel_, inner_, dot(kernel_, q, call("tl.trans", {k}))), "scores"));
    const Expr unmasked = kernel_.value(domain_.operand(softmax_, 1));
    const Expr scores = body.let("scores", where(kernel_.mask(keys_), unmasked, atom(kMinusInfinity)));

    body.blank_line();
    const auto along_keys = [](const char* function, const Expr& values) {
      return call(function, {values, 1, keyword("keep_dims", atom("True"))});
    };
    const Expr new_peak = body.let("new_peak", call("tl.maximum", {peak, along_keys("tl.max", scores)}));
    const Expr weights = body.let(launcher_.style.pick({"weights", "probs"}), call("tl.exp", {scores - new_peak}));
    const Expr fade = body.let(launcher_.style.pick({"fade", "rescale"}), call("tl.exp", {peak - new_peak}));
    body.update(total, "", total * fade + along_keys("tl.sum", weights));
    body.update(acc, "", dot(kernel_, weights.method("to", {v.member(".dtype")}), v, acc * fade));
    body.update(peak, "", new_peak);
    kernel_.close_loop();

    body.blank_line();
    const bool may_be_empty = is_marked("may_be_empty");
    if (may_be_empty) body.comment("A query whose keys are all masked gives zeros.");
    kernel_.define(outer_, with_factors(kernel_, outer_,
                                        acc / (may_be_empty ? where(equal(total, 0), atom("1.0"), total) : total)));
    kernel_.store_result();
  }

  Launcher& launcher_;
  const Domain& domain_;
  Use outer_, softmax_, inner_;
  Use q_, k_, v_;
  Axes queries_, keys_, head_, value_, batch_;
  Kernel kernel_;
  Expr block_q_, block_k_;
};

}  // namespace

void write_attention(Launcher& launcher) { Attention(launcher).write(); }

}  // namespace kettlecorn::writer
