#include <algorithm>

#include "writer/families/families.hpp"
#include "writer/plain_schedule.hpp"

namespace kettlecorn::writer {
namespace {

// Each element of the result combines a few of the input's, which a loop for each axis visits.
class Window {
 public:
  explicit Window(Launcher& launcher)
      : launcher_(launcher),
        use_(launcher.domain.anchors.front()),
        op_(use_.term->op),
        input_(launcher.domain.operand(use_, 0)),
        rank_(use_.term->axes.size()),
        kernel_(launcher, false) {}

  void write() {
    prepare();
    const int first = std::min(*std::ranges::min_element(use_.term->axes), static_cast<int>(use_.axes.size()) - 1);
    const Axes rows(use_.axes.begin(), use_.axes.begin() + first);
    const Axes cols = without(use_.axes, rows);
    if (rows.size() > 1) launcher_.name(rows, moves_only() ? "n_rows" : "planes");
    if (launcher_.name_of(cols).empty()) launcher_.name(cols, "n_cols");
    if (launcher_.domain.gradient && !is_of_weight())
      kernel_.body.comment("Windows may overlap, so each adds its gradient to the input's atomically, and in float32.");
    else if (op_.starts_with("linear"))
      kernel_.body.comment("Each result blends its two neighbours on every axis, by their distance from its centre.");
    if (op_ == "depthwise" && !launcher_.domain.gradient)
      kernel_.body.comment("Channels do not mix, so this is a stencil and needs no tensor cores.");
    if (op_.starts_with("adaptive"))
      kernel_.body.comment("Windows differ in size, so the loops cover the widest and mask the rest.");
    TileSchedule schedule = schedule_window(launcher_.element_bytes(), launcher_.style.alternative);
    schedule = is_of_weight() ? TileSchedule{.elements = 2048, .warps = 4} : as_allowed(schedule, launcher_);
    schedule.is_interleaved =
        schedule.is_interleaved && launcher_.style.is_large && !moves_only() &&
        launcher_.lifts(Limit::Order,
                        "give neighbouring results to neighbouring threads, so that shifted loads coalesce");
    launcher_.method = launcher_.domain.gradient          ? "each window adds its gradient atomically"
                       : moves_only() || op_ == "nearest" ? "each result works out which element it comes from"
                                                          : "a program loops over the windows of a tile of results";
    const std::vector<Expr> grid = place_tile(kernel_, rows, cols, schedule);
    inside_ = kernel_.mask(cols);
    if (launcher_.domain.gradient) {
      write_gradient(rows, cols);
      return kernel_.launch(grid, schedule.warps);
    }
    if (moves_only() || op_ == "nearest") {
      for (size_t i = 0; i < rank_; ++i) place(i, source_of(i), inside_);
      kernel_.define(use_, kernel_.value(input_));
    } else {
      kernel_.define(use_, combine(rows.empty()));
    }
    kernel_.store_result();
    kernel_.launch(grid, schedule.warps);
  }

 private:
  bool is_of_weight() const { return launcher_.domain.gradient && launcher_.domain.result.axes != input_.axes; }
  bool is_fixed() const { return !op_.starts_with("linear") && !op_.starts_with("adaptive"); }
  bool moves_only() const { return op_ == "flip" || op_ == "roll"; }
  // The last window may pass the padding's end, as long as it starts within the input.
  bool overhangs() const { return op_.starts_with("overhanging"); }
  bool has(const std::string& option) const { return use_.term->options.contains(option); }
  int in_axis(size_t i) const { return input_.axes[use_.term->axes[i]]; }
  int out_axis(size_t i) const { return use_.axes[use_.term->axes[i]]; }
  int tap_axis(size_t i) const { return launcher_.domain.operand(use_, 1).axes[i + 2]; }
  std::string named(const std::string& name, size_t i) const { return axis_setting_name(name, i, rank_); }
  bool pads_to_same() const { return has("padding") && use_.term->options.at("padding").code.is_atom(R"("same")"); }

  Expr setting(const std::string& name, size_t i) {
    if (name == "size" && op_ == "depthwise") return launcher_.size({tap_axis(i)});
    if (name == "padding" && pads_to_same()) return quotient(setting("dilation", i) * (setting("size", i) - 1), 2);
    return has(name) ? launcher_.setting(use_.term->options.at(name), i, rank_) : 1;
  }

  // One setting for all axes is one constant.
  std::string setting_name(const std::string& name, size_t i) const {
    const bool is_shared = has(name) && use_.term->options.at(name).observed.front()->kind != ValueKind::Sequence;
    return is_shared && !(name == "padding" && pads_to_same()) ? name : named(name, i);
  }

  Expr constant(const std::string& name, size_t i) {
    if (name == "size" && op_ == "depthwise") return kernel_.size({tap_axis(i)});
    return kernel_.constant(setting_name(name, i), setting(name, i));
  }

  Expr output_size(size_t i) {
    Expr size = launcher_.size({in_axis(i)});
    if (has("output_size")) return setting("output_size", i);
    if (has("scale_factor")) return call("int", {size * setting("scale_factor", i)});
    if (moves_only() || pads_to_same()) return size;
    if (use_.term->is_adjoint)
      return size - 2 * setting("padding", i) + setting("dilation", i) * (setting("size", i) - 1);
    const Expr stride = setting("stride", i);
    const Expr padded = size + 2 * setting("padding", i);
    if (!overhangs()) return window_count(padded, setting("size", i), setting("dilation", i), stride);
    return call("min", {window_count(padded + stride - 1, setting("size", i), setting("dilation", i), stride),
                        ceil_divide(size + setting("padding", i), stride)});
  }

  void prepare() {
    std::vector<Use> sources = {input_};
    if (moves_only()) {
      launcher_.name_usual(input_.axes, false);
      for (size_t i = 0; i < rank_; ++i) launcher_.name({out_axis(i)}, launcher_.name_of({in_axis(i)}));
    } else {
      name_window_axes(launcher_, use_);
    }
    if (op_ == "depthwise") {
      sources.push_back(launcher_.domain.operand(use_, 1));
      launcher_.make_constant(without(sources[1].axes, use_.axes));
      launcher_.define_size(sources[1].axes[1], 1);
    }
    launcher_.read_sizes(sources);
    for (size_t i = 0; i < rank_ && !launcher_.domain.gradient; ++i) launcher_.define_size(out_axis(i), output_size(i));
    launcher_.read_sizes();
    if (launcher_.domain.gradient) return launcher_.start_from_zeros();
    launcher_.allocate();
  }

  Expr position_name(size_t i, const Expr& position) {
    return kernel_.body.let(rank_ == 1 ? "source" : named("in", i), position);
  }

  void place(size_t i, const Expr& position, const Expr& mask) {
    kernel_.place({{in_axis(i)}, position_name(i, position), mask});
  }

  // How far the input moves for one step of the result, as PyTorch rounds it.
  Expr step(size_t i) {
    const Expr in = launcher_.size({in_axis(i)});
    const Expr out = launcher_.size({out_axis(i)});
    if (op_ == "linear_corners") return kernel_.parameter(named("step", i), (in - 1) / call("max", {out - 1, 1}));
    if (!has("scale_factor")) return kernel_.parameter(named("step", i), in / out);
    const Expr factor = setting("scale_factor", i);
    const bool is_shared = setting_name("scale_factor", i) == "scale_factor";
    return factor.is(Expr::Kind::Atom) ? 1 / factor
                                       : kernel_.parameter(is_shared ? "step" : named("step", i), 1 / factor);
  }

  Expr source_of(size_t i) {
    const Expr out = kernel_.index({out_axis(i)});
    const Expr size = kernel_.size({in_axis(i)});
    if (op_ == "flip") return size - 1 - out;
    if (op_ == "roll")
      return (out + kernel_.parameter(named("shift", i),
                                      (use_.term->is_adjoint ? setting("shift", i) : unary("-", setting("shift", i))) %
                                          launcher_.size({in_axis(i)}))) %
             size;
    return call("tl.minimum", {(out * step(i)).method("to", {atom("tl.int32")}), size - 1});
  }

  // Where a window of a fixed size starts.
  Expr first_of(size_t i) {
    if (use_.term->is_adjoint)
      return kernel_.body.let(named("first", i), kernel_.index({out_axis(i)}) + constant("padding", i));
    return kernel_.body.let(named("first", i),
                            kernel_.index({out_axis(i)}) * constant("stride", i) - constant("padding", i));
  }

  Expr moved(const Expr& start, const Expr& distance) const {
    return binary(use_.term->is_adjoint ? "-" : "+", start, distance);
  }

  // Opens the loop along one axis. Returns the weight of the element that it is at, if there are weights.
  Expr visit_axis(size_t i) {
    Body& body = kernel_.body;
    const Expr out = kernel_.index({out_axis(i)});
    const Expr size = kernel_.size({in_axis(i)});
    if (op_.starts_with("linear")) {
      const Expr centre =
          body.let(named("centre", i),
                   op_ == "linear" ? call("tl.maximum", {(out + atom("0.5")) * step(i) - atom("0.5"), atom("0.0")})
                                   : out * step(i));
      const Expr before = body.let("", centre.method("to", {atom("tl.int32")}), named("before", i)) +
                          kernel_.open_loop(named("tap", i), call("tl.static_range", {2}));
      const Expr neighbour = body.let(named("near", i), before);
      place(i, call("tl.minimum", {neighbour, size - 1}), inside_);
      return body.let(named("share", i), atom("1.0") - call("tl.abs", {centre - neighbour}));
    }
    if (op_.starts_with("adaptive")) {
      const Expr count = kernel_.size({out_axis(i)});
      const Expr first = body.let(named("first", i), quotient(out * size, count));
      const Expr end = body.let(named("end", i), call("tl.cdiv", {(out + 1) * size, count}));
      count_ = count_ * (end - first);
      const Expr position = position_name(
          i, first + kernel_.open_loop(named("tap", i), call("range", {call("tl.cdiv", {size, count}) + 1})));
      inside_ = inside_ & below(position, end);
      place(i, position, {});
      return {};
    }
    const Expr padding = constant("padding", i);
    const Expr first = first_of(i);
    const Expr taps = constant("size", i);
    count_ = count_ * (op_ != "mean_inside" ? taps
                                            : body.let(named("count", i), call("tl.minimum", {first + taps, size}) -
                                                                              call("tl.maximum", {first, 0})));
    // Unrolled loops are quicker, unless the window is so large that compiling them takes long.
    const bool is_short = launcher_.extent(input_.axes) <= 64 * launcher_.extent(use_.axes) &&
                          (op_ != "depthwise" || i + 1 == rank_ ||
                           launcher_.extent(without(launcher_.domain.operand(use_, 1).axes, use_.axes)) <= 25);
    const Expr tap = kernel_.open_loop(named("tap", i), call(is_short ? "tl.static_range" : "range", {taps}));
    shift_ = (shift_ ? shift_ * size : shift_) + tap * constant("dilation", i);
    if (op_ == "depthwise") kernel_.place({{tap_axis(i)}, tap});
    if (padding.is_atom("0") && !overhangs() && !use_.term->is_adjoint) return {};
    const Expr position = position_name(i, moved(first, tap * constant("dilation", i)));
    inside_ = inside_ & body.let(named("inside", i), binary(">=", position, 0) & below(position, size));
    return {};
  }

  Expr combine(bool is_flat) {
    Body& body = kernel_.body;
    const bool takes_maximum = op_.ends_with("max");
    const Expr nothing = atom(takes_maximum ? kMinusInfinity : "0.0");
    const std::vector<Expr> shape = kernel_.constants_named(is_flat ? "BLOCK" : "BLOCK_");
    for (size_t i = 0; i < rank_ && is_fixed(); ++i) kernel_.place({{in_axis(i)}, first_of(i)});
    const Expr corner = is_fixed() ? body.let("corner_ptrs", kernel_.address(input_)) : Expr();
    body.blank_line();
    const Expr acc =
        body.declare(takes_maximum ? "largest" : "acc",
                     takes_maximum ? call("tl.full", {tuple(shape), nothing, atom("tl.float32")}) : zeros(shape));
    Expr weight;
    for (size_t i = 0; i < rank_; ++i) weight = weight * visit_axis(i);
    kernel_.place({{in_axis(rank_ - 1)}, kernel_.index({in_axis(rank_ - 1)}), inside_});
    const Expr x = body.let(
        "x", is_fixed() ? call("tl.load", {moved(corner, body.let("", shift_, "shift")),
                                           keyword("mask", kernel_.mask(input_.axes)), keyword("other", nothing)})
                        : kernel_.load(input_, nothing));
    if (op_ == "depthwise") weight = kernel_.value(launcher_.domain.operand(use_, 1));
    body.update(acc, takes_maximum ? "" : "+", takes_maximum ? keeping_nan("tl.maximum", {acc, x}) : weight * x);
    for (size_t i = 0; i < rank_; ++i) kernel_.close_loop();
    body.blank_line();
    return op_.find("mean") == std::string::npos ? acc : acc / count_;
  }

  // The same loops over each window, which hand its gradient back to the elements that they visit.
  void write_gradient(const Axes& rows, const Axes& cols) {
    Body& body = kernel_.body;
    const Expr incoming =
        body.let("grad", body.let("grad", kernel_.load(launcher_.domain.gradient.value().incoming, atom("0.0")))
                             .method("to", {atom("tl.float32")}));
    if (op_ == "nearest") {
      for (size_t i = 0; i < rank_; ++i) place(i, source_of(i), inside_);
      return kernel_.add_to_result(incoming);
    }
    const Axes sides = without(input_.axes, rows);
    const Expr whole = kernel_.mask(joined(rows, cols));
    const Expr plane = body.let("plane", kernel_.offset(rows) * kernel_.size(sides));
    for (size_t i = 0; i < rank_ && is_fixed(); ++i) kernel_.place({{in_axis(i)}, first_of(i)});
    const Expr corner = is_fixed() ? body.let("corner", kernel_.offset(sides)) : Expr();
    const bool takes_maximum = op_.ends_with("max");
    const Expr shape = tuple(kernel_.constants_named("BLOCK_"));
    body.blank_line();
    const Expr largest =
        takes_maximum ? body.declare("largest", call("tl.full", {shape, atom(kMinusInfinity), atom("tl.float32")}))
                      : Expr();
    const Expr best = takes_maximum ? body.declare("best", call("tl.full", {shape, -1, atom("tl.int32")})) : Expr();
    Expr weight;
    for (size_t i = 0; i < rank_; ++i) weight = weight * visit_axis(i);
    const Expr spot = body.let("spot", is_fixed() ? corner + shift_ : kernel_.offset(sides));
    const Expr inside = body.let("", kernel_.mask(rows) & inside_, "in_window");
    const auto load_input = [&](const char* nothing) {
      const Expr tensor = kernel_.pointer(names_of(launcher_, *input_.term).first, launcher_.memory(input_).tensor);
      return body.let(
          "x", call("tl.load", {tensor + plane + spot, keyword("mask", inside), keyword("other", atom(nothing))}));
    };
    if (takes_maximum) {
      const Expr x = load_input(kMinusInfinity);
      const Expr is_larger = body.assign("is_larger", binary("|", binary(">", x, largest), binary("!=", x, x)));
      body.update(best, "", where(is_larger, spot.method("to", {atom("tl.int32")}), best));
      body.update(largest, "", where(is_larger, x, largest));
    } else if (is_of_weight()) {
      kernel_.add_to_result(call("tl.sum", {incoming * load_input("0.0"), 1, keyword("keep_dims", atom("True"))}));
    } else {
      if (op_ == "depthwise") weight = kernel_.value(launcher_.domain.operand(use_, 1));
      const Expr share =
          op_.find("mean") == std::string::npos ? incoming * weight : body.let("share", incoming / count_);
      kernel_.add_atomically(kernel_.result_pointer() + plane + spot, share, inside);
    }
    for (size_t i = 0; i < rank_; ++i) kernel_.close_loop();
    if (takes_maximum)
      kernel_.add_atomically(kernel_.result_pointer() + plane + best, incoming, whole & binary(">=", best, 0));
  }

  Launcher& launcher_;
  Use use_;
  std::string op_;
  Use input_;
  size_t rank_;
  Kernel kernel_;
  Expr inside_;  // the mask of the input's spatial axes
  Expr count_;   // of the elements in a window
  Expr shift_;   // in memory, from a window's first element
};

}  // namespace

std::string axis_setting_name(const std::string& name, size_t index, size_t count) {
  static const std::string kLetters = "abcdhw";
  return count == 1 ? name : name + "_" + kLetters.at(kLetters.size() - count + index);
}

Expr window_count(const Expr& padded_size, const Expr& taps, const Expr& dilation, const Expr& stride) {
  return quotient(dilation.is_atom("1") ? padded_size - taps : padded_size - dilation * (taps - 1) - 1, stride) + 1;
}

void name_window_axes(Launcher& launcher, const Use& window) {
  const Domain& domain = launcher.domain;
  const Axes input = domain.operand(window, 0).axes;
  launcher.name_usual(input, true);
  for (const int i : window.term->axes) {
    const std::string name = launcher.name_of({input[i]});
    launcher.name({window.axes[i]}, "out_" + name);
    if (window.term->operands.size() > 1) launcher.name({domain.operand(window, 1).axes[i]}, "kernel_" + name);
  }
  if (window.term->axes.size() > 1) launcher.name(domain.acts_along(window), "out_pixels");
}

void write_window(Launcher& launcher) { Window(launcher).write(); }

}  // namespace kettlecorn::writer
