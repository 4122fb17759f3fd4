#include <algorithm>

#include "writer/families/attention.hpp"
#include "writer/families/families.hpp"
#include "writer/plain_schedule.hpp"

namespace kettlecorn::writer {
namespace {

// Two kernels, which each compute the softmax's weights again from every query's saved peak and total.
class AttentionGradient : AttentionKernels {
 public:
  explicit AttentionGradient(Launcher& launcher)
      : AttentionKernels(launcher),
        gradient_(domain_.gradient.value()),
        rows_(without(outer.axes, value)),
        // The gradient of the scores is stored whole, if it is wanted.
        skips_blocks_(is_marked(domain_, "causal") && domain_.others.size() == 2),
        schedule_(as_allowed(schedule_attention_gradient(launcher.element_bytes(*q.term), launcher.style.alternative),
                             launcher)) {}

  void write() {
    launcher_.method = "one kernel holds queries and another keys, and both compute attention's weights again";
    read_sizes();
    launcher_.allocate();
    deltas_ = launcher_.body.assign("deltas", call("torch.empty_like", {launcher_.tensor(*gradient_.saved[1].term)}));
    write_queries();
    write_keys();
  }

 private:
  struct Blocks {
    Expr tile;
    Expr held;     // the size of the block that a program holds
    Expr passing;  // and of those that it walks over
    Expr head;
    Expr value;
    std::vector<Expr> grid;
  };

  Blocks place_programs(Kernel& kernel, const Axes& axis, const char* held, const char* passing) {
    const Expr size = block_within("block_held", schedule_.queries, schedule_.query_bytes);
    const int tile_axis = launcher_.extent(batch) > kManyPrograms ? 1 : 0;
    Blocks blocks = {kernel.body.let("tile", call("tl.program_id", {tile_axis})), kernel.constant(held, size),
                     kernel.constant(passing, block_within("block_passing", schedule_.keys, schedule_.key_bytes))};
    kernel.place(batch, batch.size() == 1 ? "sample" : "batch_head", kernel.program(1 - tile_axis), false);
    kernel.place(axis, "rows", kernel.span(blocks.tile * blocks.held, blocks.held, 0, 2), true);
    blocks.head = place_head(kernel, head);
    blocks.value = place_head(kernel, value);
    blocks.grid = {ceil_divide(launcher_.size(axis), size)};
    if (!batch.empty())
      blocks.grid.insert(blocks.grid.begin() + 1 - tile_axis,
                         launcher_.body.let("", launcher_.size(batch), "batch_heads"));
    return blocks;
  }

  static void place_along(Kernel& kernel, const Axes& axis, const Expr& numbers, const char* dimension) {
    kernel.place({axis, numbers.member(dimension), below(numbers.member(dimension), kernel.size(axis))});
  }

  Expr load_incoming(Kernel& kernel) { return kernel.body.let("grad", kernel.load(gradient_.incoming, atom("0.0"))); }
  Expr as_multiplied(Kernel& kernel, const Expr& tile) const {
    if (!launcher_.style.allows_tf32 || launcher_.element_bytes(*q.term) != 4) return tile;
    kernel.body.comment(
        "Tensor cores drop 13 bits. Delta must too, or it would not cancel where one key has all the weight.");
    const Expr bitcast = keyword("bitcast", atom("True"));
    const Expr bits = tile.method("to", {atom("tl.int32"), bitcast}) & atom("-8192");
    return kernel.body.assign("grad", bits.method("to", {atom("tl.float32"), bitcast}));
  }

  Expr delta_address(Kernel& kernel) { return kernel.pointer("deltas", deltas_) + kernel.offset(rows_); }

  Expr weights_of(Kernel& kernel, const Expr& products) {
    Body& body = kernel.body;
    kernel.define(inner, body.let("", with_factors(kernel, inner, products), "logits"));
    const Expr scores = body.let("scores", kernel.value(domain_.operand(softmax, 1)));
    const Expr peak = body.let("peak", kernel.load(gradient_.saved[1], atom("0.0")));
    const Expr share = body.let("share", atom("1.0") / kernel.load(gradient_.saved[2], atom("1.0")));
    return body.let(launcher_.style.pick({"weights", "probs"}),
                    where(kernel.mask(joined(queries, keys)), call("tl.exp", {scores - peak}) * share, atom("0.0")));
  }

  // From the gradient of the weights, that of the first product.
  Expr through_softmax(Kernel& kernel, const Expr& weights, const Expr& products, const Expr& delta) {
    kernel.define(gradient_.given,
                  kernel.body.let("grad_scores", weights * (with_factors(kernel, outer, products) - delta)));
    const Expr chained = kernel.value(gradient_.chain);
    return kernel.body.let("grad_logits", reads_bias() || reads_rows()
                                              ? where(kernel.mask(joined(queries, keys)), chained, atom("0.0"))
                                              : chained);
  }

  // Whether the scores read a tensor that has a value for each query.
  bool reads_rows() const {
    return std::ranges::any_of(domain_.loads, [&](const Use& load) {
      return !domain_.sources.contains(load) && load != gradient_.incoming &&
             std::ranges::count(gradient_.saved, load) == 0 && has_axis(load.axes, queries[0]);
    });
  }

  Expr times(const Expr& left, const Expr& right, const Expr& accumulator) const {
    return dot(launcher_.style, left.method("to", {right.member(".dtype")}), right, accumulator);
  }

  static Expr transposed(const Expr& tile) { return call("tl.trans", {tile}); }

  void write_queries() {
    Kernel kernel(launcher_, false, "_queries");
    Body& body = kernel.body;
    body.comment("A block of queries walks over the keys. The softmax's weights are computed again, and never stored.");
    const Blocks blocks = place_programs(kernel, queries, "BLOCK_Q", "BLOCK_K");
    const Expr query = load_factor(kernel, inner, 0);
    const Expr incoming = as_multiplied(kernel, load_incoming(kernel));
    const Expr out = body.let("out", kernel.load(gradient_.saved[0], atom("0.0")).method("to", {atom("tl.float32")}));
    body.comment("The softmax's gradient subtracts the weighted mean of the weights' gradients, which is this sum.");
    const Expr delta = body.let("delta", call("tl.sum", {incoming * out, 1, keyword("keep_dims", atom("True"))}));
    body.add({Statement::Kind::Effect,
              {},
              call("tl.store", {delta_address(kernel), delta, keyword("mask", kernel.mask(queries))})});
    body.blank_line();

    const Expr acc = body.declare("grad_q", zeros({blocks.held, blocks.head}));
    const Expr count = kernel.size(keys);
    const Expr end = skips_blocks_ ? call("tl.minimum", {count, (blocks.tile + 1) * blocks.held}) : count;
    const Expr start = kernel.open_loop("start", call("range", {0, end, blocks.passing}));
    const Expr cols = body.let("cols", kernel.span(start, blocks.passing, 0, 1));
    place_along(kernel, keys, cols, "[:, None]");
    const Expr key = load_factor(kernel, inner, 1);
    const Expr values = load_factor(kernel, outer, 1);
    place_along(kernel, keys, cols, "[None, :]");
    const Expr weights = weights_of(kernel, dot(launcher_.style, query, transposed(key)));
    const Expr logits = through_softmax(kernel, weights, dot(launcher_.style, incoming, transposed(values)), delta);
    if (domain_.others.size() > 2) kernel.store_other(2, kernel.value(gradient_.given));
    body.update(acc, "", times(logits, key, acc));
    kernel.close_loop();
    body.blank_line();
    kernel.store_as_result(with_factors(kernel, inner, acc));
    kernel.launch(blocks.grid, schedule_.warps, schedule_.stages);
  }

  void write_keys() {
    Kernel kernel(launcher_, false, "_keys");
    Body& body = kernel.body;
    body.comment("A block of keys walks over the queries, with the scores transposed, so that no sum needs atomics.");
    const Blocks blocks = place_programs(kernel, keys, "BLOCK_K", "BLOCK_Q");
    const Expr key = load_factor(kernel, inner, 1);
    const Expr values = load_factor(kernel, outer, 1);
    body.blank_line();

    const Expr of_keys = body.declare("grad_k", zeros({blocks.held, blocks.head}));
    const Expr of_values = body.declare("grad_v", zeros({blocks.held, blocks.value}));
    const Expr first = skips_blocks_ ? blocks.tile * blocks.held : 0;
    const Expr start = kernel.open_loop("start", call("range", {first, kernel.size(queries), blocks.passing}));
    const Expr cols = body.let("cols", kernel.span(start, blocks.passing, 0, 1));
    place_along(kernel, queries, cols, "[:, None]");
    const Expr query = load_factor(kernel, inner, 0);
    const Expr incoming = load_incoming(kernel);
    place_along(kernel, queries, cols, "[None, :]");
    const Expr delta = body.let("delta", call("tl.load", {delta_address(kernel), keyword("mask", kernel.mask(queries)),
                                                          keyword("other", atom("0.0"))}));
    const Expr weights = weights_of(kernel, dot(launcher_.style, key, transposed(query)));
    body.update(of_values, "", times(weights, incoming, of_values));
    const Expr logits = through_softmax(kernel, weights, dot(launcher_.style, values, transposed(incoming)), delta);
    body.update(of_keys, "", times(logits, query, of_keys));
    kernel.close_loop();
    body.blank_line();
    kernel.store_other(0, with_factors(kernel, inner, of_keys));
    kernel.store_other(1, with_factors(kernel, outer, of_values));
    kernel.launch(blocks.grid, schedule_.warps, schedule_.stages);
  }

  const Domain::Gradient& gradient_;
  Axes rows_;
  bool skips_blocks_;
  AttentionSchedule schedule_;
  Expr deltas_;
};

}  // namespace

void write_attention_gradient(Launcher& launcher) { AttentionGradient(launcher).write(); }

}  // namespace kettlecorn::writer
