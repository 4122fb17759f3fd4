#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "writer/families/families.hpp"
#include "writer/families/reduction_layout.hpp"

namespace kettlecorn::writer {
namespace {

using Kind = Term::Kind;

Expr identity_of(const std::string& op) {
  if (op == "max" || op == "argmax" || op == "logsumexp") return atom(kMinusInfinity);
  return atom(op == "min" || op == "argmin" || op == "sort" ? R"(float("inf"))" : op == "prod" ? "1.0" : "0.0");
}

Expr multiplied(const Expr& left, const Expr& right) { return left * right; }
Expr larger(const Expr& left, const Expr& right) { return call("tl.maximum", {left, right}); }
Expr larger_or_nan(const Expr& left, const Expr& right) { return keeping_nan("tl.maximum", {left, right}); }
Expr smaller_or_nan(const Expr& left, const Expr& right) { return keeping_nan("tl.minimum", {left, right}); }
Expr added_in_logs(const Expr& left, const Expr& right) {
  return larger(left, right) + call("libdevice.log1p", {call("tl.exp", {unary("-", call("tl.abs", {left - right}))})});
}

std::string reduction_name(const std::string& op) {
  static const std::map<std::string, std::string> names = {
      {"max", "peak"},     {"min", "lowest"},  {"sum", "total"},  {"sum_exp", "total"},
      {"prod", "product"}, {"argmax", "best"}, {"argmin", "best"}};
  return names.contains(op) ? names.at(op) : op;
}

// What a loop keeps for one reduction.
struct Accumulator {
  std::string op;  // that combines two of them
  Expr variable;
};

class Reduction {
 public:
  Reduction(Launcher& launcher, const Layout& layout, std::string suffix = {})
      : launcher_(launcher),
        domain_(launcher.domain),
        layout_(layout),
        kernel_(launcher, !layout.is_column && !is_better_narrow(launcher, joined(layout.outer, layout.kept)),
                std::move(suffix)) {
    for (const Use& anchor : domain_.anchors) {
      if (anchor.term->op == "sum" || anchor.term->op == "mean") is_zero_outside(domain_.operand(anchor, 0), true);
    }
  }

  // A program holds the reduced axes whole, so each tensor is read once.
  void write_resident() {
    const Expr block =
        kernel_.constant(is_flat()           ? "BLOCK"
                         : layout_.is_column ? "BLOCK_ROWS"
                                             : "BLOCK_COLS",
                         launcher_.body.let("", next_power_of_two(launcher_.size_for_block(layout_.reduced)), "block"));
    if (is_flat())
      kernel_.body.comment(launcher_.style.pick({"One program holds a whole row, so it is read once.",
                                                 "A row stays in registers from its load to its store."}));
    if (!is_flat() && !layout_.is_column)
      kernel_.body.comment(
          launcher_.style.pick({"Rows are short, so a program holds several whole.",
                                "A tile of several short rows keeps all of a program's threads busy."}));
    if (layout_.is_column)
      kernel_.body.comment(
          "The reduced axis is not the last, so a program takes neighbouring columns, which lie side by side.");
    place_programs();
    place_reduced({}, block);
    kernel_.body.blank_line();
    kernel_.compute = [&](const Use& anchor) { return resident_value(anchor); };
    kernel_.store_result();
    kernel_.launch(grid_, layout_.schedule.warps);
  }

  // One pass for each reduction that needs an earlier one, and one to store a result that has the reduced axes.
  void write_looped() {
    kernel_.body.comment(layout_.is_column
                             ? "A program walks down a few neighbouring columns, a block at a time."
                             : "A row is too long for registers, so a program walks along it a block at a time.");
    place_programs();
    const Expr count = kernel_.size(layout_.reduced);
    for (const std::vector<Use>& pass : passes_of(domain_)) finish(pass, accumulate(pass, 0, count));
    kernel_.body.blank_line();
    store_statistics();
    if (stores_all(launcher_, layout_)) store_in_loop(0, count);
    if (!stores_all(launcher_, layout_)) kernel_.store_result();
    kernel_.launch(grid_, layout_.schedule.warps);
  }

  // The first of two kernels. Returns the tensors that it leaves its accumulators in.
  std::vector<Accumulator> write_parts() {
    kernel_.body.comment("There are too few results to fill the GPU, so several programs share each one.");
    place_programs();
    const Expr part = kernel_.body.let("part", kernel_.program(static_cast<int>(grid_.size())));
    const Expr count = kernel_.size(layout_.reduced);
    const Expr block = reduced_block();
    const Expr parts = kernel_.constant("PARTS", tuned(layout_.schedule.splits));
    std::vector<Accumulator> accumulators = accumulate(passes_of(domain_).front(), part * block, count, parts * block);
    for (Accumulator& each : accumulators) {
      const std::string name = "partial_" + each.variable.variable()->wish;
      const Expr out = launcher_.output().tensor;
      const Expr buffer = launcher_.body.assign(
          name,
          out.method("new_empty", {tuned(layout_.schedule.splits),
                                   stores_all(launcher_, layout_) ? launcher_.size(joined(layout_.outer, layout_.kept))
                                                                  : out.method("numel"),
                                   keyword("dtype", atom("torch.float32"))}));
      const Expr address = kernel_.pointer(name, buffer) + part_offset(part);
      kernel_.body.add(
          {Statement::Kind::Effect,
           {},
           call("tl.store", {address, combined(each.op, each.variable), keyword("mask", kernel_.mask(layout_.kept))})});
      each.variable = buffer;
    }
    grid_.push_back(tuned(layout_.schedule.splits));
    kernel_.launch(grid_, layout_.schedule.warps);
    return accumulators;
  }

  void write_join(std::vector<Accumulator> accumulators) {
    place_programs();
    const Expr count = kernel_.constant("PARTS", tuned(layout_.schedule.splits));
    const Expr parts = kernel_.body.let("parts", kernel_.span({}, count, reduced_dimension(), tile_rank()));
    for (Accumulator& each : accumulators) {
      const std::string name = each.variable.variable()->wish;
      const Expr address = kernel_.pointer(name, each.variable) + part_offset(parts);
      each.variable = kernel_.body.let(name, call("tl.load", {address, keyword("mask", kernel_.mask(layout_.kept))}));
    }
    finish(passes_of(domain_).front(), accumulators);
    if (!stores_all(launcher_, layout_)) {
      kernel_.store_result();
      return kernel_.launch(grid_, 4);
    }
    kernel_.body.blank_line();
    const Expr part = kernel_.body.let("part", kernel_.program(static_cast<int>(grid_.size())));
    store_statistics(equal(part, 0));
    store_in_loop(part * reduced_block(), kernel_.size(layout_.reduced), count * reduced_block());
    grid_.push_back(tuned(layout_.schedule.splits));
    kernel_.launch(grid_, layout_.schedule.warps);
  }

 private:
  // The further results that lack the reduced axes.
  void store_statistics(const Expr& condition = {}) {
    for (size_t i = 0; i < domain_.others.size(); ++i) {
      if (without(layout_.reduced, launcher_.other(i).axes) == layout_.reduced)
        kernel_.store_other(i, kernel_.value(domain_.others[i]), condition);
    }
  }

  bool is_flat() const { return layout_.kept.empty(); }
  int tile_rank() const { return is_flat() ? 1 : 2; }
  int reduced_dimension() const { return is_flat() || layout_.is_column ? 0 : 1; }
  Expr reduced_block() { return kernel_.constant(is_flat() ? "BLOCK" : "BLOCK_ROWS", tuned(layout_.schedule.block)); }

  // Whether the value is 0 in the lanes past the end, once its loads are filled with zeros.
  bool is_zero_outside(const Use& use, bool fills) {
    const Term& term = *use.term;
    if (domain_.is_loaded(term)) {
      const bool has_reduced =
          !domain_.sources.contains(use) && without(layout_.reduced, launcher_.followed(use)).empty();
      if (has_reduced && fills) kernel_.zero_filled.insert(use);
      return has_reduced;
    }
    static const syntax::NameSet keeps_zero = {"", "+", "-", "*", "tl.abs", "float"};
    if (term.kind != Kind::Move && (term.kind != Kind::Apply || !keeps_zero.contains(term.op))) return false;
    if (fills && !is_zero_outside(use, false)) return false;
    for (size_t i = 0; i < term.operands.size(); ++i) {
      const bool is_square = i == 1 && term.operands[0] == term.operands[1];
      if (!is_square && !is_zero_outside(domain_.operand(use, i), fills)) return false;
    }
    return true;
  }

  void place_programs() {
    Axes outer = layout_.outer;
    const bool has_many = launcher_.extent(layout_.kept) / layout_.schedule.kept > launcher_.extent(outer);
    const int kept_axis = outer.empty() || has_many ? 0 : 1;
    if (!outer.empty() || is_flat()) grid_.push_back(launcher_.size(outer));
    kernel_.place(outer, layout_.is_column ? (outer.size() == 1 ? "sample" : "matrix") : "row",
                  kernel_.program(is_flat() ? 0 : 1 - kept_axis), false);
    if (is_flat()) return;
    Expr count = tuned(layout_.schedule.kept);
    if (layout_.schedule.block == 0) {  // The tile keeps its number of elements at other sizes.
      const Expr whole = launcher_.body.let("block", next_power_of_two(launcher_.size_for_block(layout_.reduced)));
      const int64_t elements =
          layout_.schedule.kept * static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(reduced_extent())));
      count = launcher_.body.let(layout_.is_column ? "block_cols" : "block_rows",
                                 call("max", {1, quotient(tuned(elements), whole)}));
    }
    kept_block_ = kernel_.constant(layout_.is_column ? "BLOCK_COLS" : "BLOCK_ROWS", count);
    kernel_.place(layout_.kept, layout_.is_column ? "cols" : "rows",
                  kernel_.span(kernel_.program(kept_axis) * kept_block_, kept_block_, 1 - reduced_dimension(), 2),
                  true);
    grid_.insert(grid_.begin() + kept_axis, ceil_divide(launcher_.size(layout_.kept), count));
  }

  int64_t reduced_extent() const { return launcher_.extent(layout_.reduced); }

  void place_reduced(const Expr& start, const Expr& block) {
    kernel_.place(layout_.reduced, layout_.is_column ? "rows" : "cols",
                  kernel_.span(start, block, reduced_dimension(), tile_rank()), true);
  }

  Expr part_offset(const Expr& part) {
    Expr offset = part;
    for (const Axes& axes : {layout_.outer, layout_.kept}) {
      if (!axes.empty()) offset = offset * kernel_.size(axes) + kernel_.index(axes);
    }
    return offset;
  }

  Expr masked(const Expr& value, const Expr& outside) { return where(kernel_.mask(layout_.reduced), value, outside); }

  // A reduction's operand, with lanes past the end that do not change it.
  Expr operand_of(const Use& anchor, const std::string& op) {
    const Use operand = domain_.operand(anchor, 0);
    Expr value = kernel_.value(operand);
    if (op == "sum" && is_zero_outside(operand, false)) return value;
    return masked(value, operand.term->is_float ? identity_of(op) : 0);
  }

  Expr combined(const std::string& op, const Expr& values) {
    const Expr keep = keyword("keep_dims", is_flat() ? Expr() : atom("True"));
    if (op == "prod")
      return call("tl.reduce", {values, reduced_dimension(), kernel_.combiner("multiply", multiplied), keep});
    // tl.max and tl.min skip a NaN.
    if (op == "min" || op == "max") {
      const Expr combine =
          op == "max" ? kernel_.combiner("larger", larger_or_nan) : kernel_.combiner("smaller", smaller_or_nan);
      return call("tl.reduce", {values, reduced_dimension(), combine, keep});
    }
    return op.starts_with("arg") ? call("tl." + op, {values, reduced_dimension(), keep}) : folded("tl." + op, values);
  }

  Expr folded(const std::string& function, const Expr& values) const {
    return is_flat() ? call(function, {values})
                     : call(function, {values, reduced_dimension(), keyword("keep_dims", atom("True"))});
  }

  Expr scanned(const std::string& op, const Expr& values) {
    if (op == "sort") return call("tl.sort", {values});
    if (op == "reverse_sum") return call("tl.cumsum", {values, reduced_dimension(), keyword("reverse", atom("True"))});
    if (op == "sum" || op == "prod") return call("tl.cum" + op, {values, reduced_dimension()});
    const Expr combine =
        op == "max" ? kernel_.combiner("larger", larger_or_nan) : kernel_.combiner("add_in_logs", added_in_logs);
    return call("tl.associative_scan", {values, reduced_dimension(), combine});
  }

  Expr resident_value(const Use& anchor) {
    Body& body = kernel_.body;
    const std::string& op = anchor.term->op;
    const Expr x = kernel_.value(domain_.operand(anchor, 0));
    const Expr count = kernel_.size(layout_.reduced);
    if (anchor.term->kind == Kind::Scan)
      return scanned(op, op == "sort" || op == "reverse_sum" ? masked(x, identity_of(op)) : x);
    if (op == "mean" || op == "variance") {
      const bool is_zero = is_zero_outside(domain_.operand(anchor, 0), false) && has_sum_of(anchor);
      Expr mean =
          body.let(op == "mean" ? "" : "mean", combined("sum", is_zero ? x : masked(x, atom("0.0"))) / count, "mean");
      if (op == "mean") return mean;
      const Expr centred = body.let("centred", x - mean);
      return body.let("variance", combined("sum", masked(centred * centred, atom("0.0"))) / count);
    }
    if (op == "max" || op == "sum_exp") {
      // In a softmax the exponentials keep a NaN, so Triton's own maximum serves.
      const Expr values = masked(x, identity_of("max"));
      Expr peak = body.let(
          "peak", partner(anchor, {"sum_exp"}) != nullptr ? folded("tl.max", values) : combined("max", values));
      if (op == "max") return peak;
      return body.let("total", combined("sum", masked(body.let("", call("tl.exp", {body.let("", x - peak, "shifted")})),
                                                      atom("0.0"))));
    }
    return body.let("", combined(op, operand_of(anchor, op)), reduction_name(op));
  }

  // The anchor in the same kernel that reduces the same values with one of these.
  const Use* partner(const Use& anchor, const syntax::NameSet& ops) const {
    const auto found = std::ranges::find_if(domain_.anchors, [&](const Use& other) {
      return other.term->kind == Kind::Reduce && ops.contains(other.term->op) &&
             other.term->operands[0] == anchor.term->operands[0];
    });
    return found == domain_.anchors.end() ? nullptr : &*found;
  }

  bool has_sum_of(const Use& anchor) const { return partner(anchor, {"sum", "mean"}) != nullptr; }

  // A mean comes with the variance of the same values, and a maximum with the sum of their exponentials.
  bool comes_with_another(const Use& anchor) const {
    const std::string& op = anchor.term->op;
    const Use* first = partner(anchor, {op == "mean" && partner(anchor, {"variance"}) != nullptr ? "variance"
                                        : op == "max" && partner(anchor, {"sum_exp"}) != nullptr ? "sum_exp"
                                                                                                 : op});
    return *first != anchor;
  }

  // A value of the row, so that the sums for a variance do not cancel.
  Expr shift_of(const Use& anchor) {
    kernel_.place({layout_.reduced, 0});
    const Expr first = kernel_.body.let("", kernel_.value(domain_.operand(anchor, 0)));
    first.variable()->wish = "first";
    return first;
  }

  Expr filled(const std::vector<Expr>& shape, const Expr& value) {
    return value.is_atom("0.0") ? zeros(shape) : call("tl.full", {tuple(shape), value, atom("tl.float32")});
  }

  std::vector<Accumulator> accumulate(const std::vector<Use>& pass, const Expr& begin, const Expr& end,
                                      const Expr& step = {}) {
    Body& body = kernel_.body;
    const Expr block = reduced_block();
    const std::vector<Expr> tile = is_flat() ? std::vector{block} : std::vector{block, kept_block_};
    const std::vector<Expr> one_each = is_flat() ? std::vector<Expr>{} : std::vector<Expr>{1, kept_block_};
    std::vector<Use> own;
    std::ranges::copy_if(pass, std::back_inserter(own), [&](const Use& anchor) { return !comes_with_another(anchor); });
    std::map<Use, Expr> shifts;
    for (const Use& anchor : own) {
      if (anchor.term->op == "variance") shifts[anchor] = shift_of(anchor);
    }
    body.blank_line();
    if (!shifts.empty())
      body.comment("Distances from the first value give the mean and the variance in one pass, without cancelling.");
    std::vector<Accumulator> all;
    for (const Use& anchor : own) {
      const std::string op = anchor.term->op == "mean" ? "sum" : anchor.term->op;
      if (op == "variance") {
        for (const char* name : {"sums", "squares"}) all.push_back({"sum", body.declare(name, zeros(tile))});
      } else if (op == "sum_exp") {
        all.push_back({"", body.declare("peak", filled(one_each, atom(kLowestFloat)))});
        all.push_back({"sum", body.declare("totals", zeros(tile))});
      } else if (op.starts_with("arg")) {
        all.push_back({"", body.declare(op == "argmax" ? "highest" : "lowest", filled(tile, identity_of(op)))});
        all.push_back({"", body.declare("found_at", call("tl.zeros", {tuple(tile), atom("tl.int32")}))});
      } else {
        const Expr start =
            anchor.term->is_float ? filled(tile, identity_of(op)) : call("tl.zeros", {tuple(tile), atom("tl.int64")});
        all.push_back({op, body.declare(anchor.term->name.empty() ? reduction_name(op) : anchor.term->name, start)});
      }
    }
    place_reduced(kernel_.open_loop("start", call("range", {begin, end, step ? step : block})), block);
    auto next = all.begin();
    for (const Use& anchor : own) {
      const auto& [op, variable] = *next++;
      if (anchor.term->op == "variance") {
        const Expr distance =
            body.let("distance", masked(kernel_.value(domain_.operand(anchor, 0)) - shifts[anchor], atom("0.0")));
        body.update(variable, "+", distance);
        body.update(next++->variable, "+", distance * distance);
      } else if (anchor.term->op == "sum_exp") {
        const Expr total = next++->variable;
        const Expr x = body.let("", operand_of(anchor, "max"), "x");
        const Expr peak = body.let("new_peak", larger(variable, folded("tl.max", x)));
        body.update(total, "", total * call("tl.exp", {variable - peak}) + call("tl.exp", {x - peak}));
        body.update(variable, "", peak);
      } else if (anchor.term->op.starts_with("arg")) {
        const Expr found_at = next++->variable;
        const Expr x = body.let("", operand_of(anchor, anchor.term->op), "x");
        const Expr is_better = body.assign("is_better", binary(anchor.term->op == "argmax" ? ">" : "<", x, variable));
        body.update(found_at, "",
                    where(is_better, kernel_.index(layout_.reduced).method("to", {atom("tl.int32")}), found_at));
        body.update(variable, "", where(is_better, x, variable));
      } else if (op == "sum" || op == "prod") {
        body.update(variable, op == "sum" ? "+" : "*", operand_of(anchor, op));
      } else {
        body.update(variable, "", (op == "max" ? larger_or_nan : smaller_or_nan)(variable, operand_of(anchor, op)));
      }
    }
    kernel_.close_loop();
    return all;
  }

  // Gives each reduction of a pass its value.
  void finish(const std::vector<Use>& pass, const std::vector<Accumulator>& accumulators) {
    Body& body = kernel_.body;
    const Expr count = kernel_.size(layout_.reduced);
    std::map<std::pair<const Term*, std::string>, Expr> values;
    auto next = accumulators.begin();
    const auto take = [&] {
      return next->op.empty() ? next++->variable : (++next, combined((next - 1)->op, (next - 1)->variable));
    };
    for (const Use& anchor : pass) {
      if (comes_with_another(anchor)) continue;
      const Term* operand = anchor.term->operands[0].get();
      const std::string& op = anchor.term->op;
      if (op == "variance") {
        const Expr offset = body.let("drift", take() / count);
        values[{operand, op}] = body.let("variance", larger(take() / count - offset * offset, atom("0.0")));
        values[{operand, "mean"}] = body.let("mean", shift_of(anchor) + offset);
        continue;
      }
      if (op.starts_with("arg")) {  // Of equal values the first counts.
        const Expr best = take();
        const Expr is_best = body.let("is_best", equal(best, folded("tl." + op.substr(3), best)));
        values[{operand, op}] = body.let("best", folded("tl.min", where(is_best, take(), count)));
        continue;
      }
      if (op == "sum_exp") values[{operand, "max"}] = take();
      values[{operand, op}] = body.let("", op == "mean" ? take() / count : take(), reduction_name(op));
    }
    for (const Use& anchor : pass) kernel_.define(anchor, values.at({anchor.term->operands[0].get(), anchor.term->op}));
  }

  void store_in_loop(const Expr& begin, const Expr& end, const Expr& step = {}) {
    Body& body = kernel_.body;
    const Expr block = reduced_block();
    std::map<Use, Expr> carries;
    for (const Use& anchor : domain_.anchors) {
      if (anchor.term->kind != Kind::Scan) continue;
      carries[anchor] = body.declare(
          "carry",
          filled(is_flat() ? std::vector<Expr>{} : std::vector<Expr>{1, kept_block_}, identity_of(anchor.term->op)));
    }
    place_reduced(kernel_.open_loop("start", call("range", {begin, end, step ? step : block})), block);
    std::vector<std::pair<Use, Expr>> blocks;
    kernel_.compute = [&](const Use& scan) {
      const Expr x = blocks.emplace_back(scan, body.let("", operand_of(scan, scan.term->op), "x")).second;
      return binary(scan.term->op == "sum" ? "+" : "*", carries.at(scan), scanned(scan.term->op, x));
    };
    kernel_.store_result();
    for (const auto& [scan, x] : blocks)
      body.update(carries.at(scan), scan.term->op == "sum" ? "+" : "*", combined(scan.term->op, x));
    kernel_.close_loop();
  }

  Launcher& launcher_;
  const Domain& domain_;
  const Layout& layout_;
  Kernel kernel_;
  std::vector<Expr> grid_;
  Expr kept_block_;
};

}  // namespace

void write_reduction(Launcher& launcher) {
  const Layout layout = lay_out_reduction(launcher);
  const std::string held = layout.is_column ? "neighbouring columns" : layout.kept.empty() ? "a row" : "several rows";
  if (layout.schedule.block == 0) {
    launcher.method = "a program holds " + held + " whole, so each value is read once";
    Reduction(launcher, layout).write_resident();
  } else if (layout.schedule.splits == 1) {
    launcher.method = "a program walks along " + held + " a block at a time";
    Reduction(launcher, layout).write_looped();
  } else {
    launcher.method = "there are few results, so several programs share each one and a second kernel joins their parts";
    const std::vector<Accumulator> parts = Reduction(launcher, layout, "_parts").write_parts();
    Layout joining = layout;
    if (!stores_all(launcher, layout))
      joining.schedule.kept = std::clamp(2048 / layout.schedule.splits, 1, layout.schedule.kept);
    Reduction(launcher, joining).write_join(parts);
  }
}

}  // namespace kettlecorn::writer
