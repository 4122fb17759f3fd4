#include "writer/families/families.hpp"
#include "writer/plain_schedule.hpp"

namespace kettlecorn::writer {
namespace {

// The gradient of a convolution's weight: a product of (filters, pixels) by (pixels, channels * taps). In a transposed
// convolution it is the result over which the window slides.
class WeightGradient {
 public:
  explicit WeightGradient(Launcher& launcher)
      : launcher_(launcher),
        use_(launcher.domain.anchors.front()),
        weight_(launcher.domain.operand(use_, 1)),
        image_(launcher.domain.operand(use_, 0)),
        windows_(launcher.domain.gradient.value().incoming),
        rank_(use_.term->axes.size()),
        taps_(weight_.axes.begin() + 2, weight_.axes.end()),
        filters_{weight_.axes[0]},
        channels_{weight_.axes[1]},
        // Tensor cores read float32 only along the summed axis, and 16 bits load well only as vectors.
        has_channels_last_(launcher.element_bytes(*image_.term) == 2),
        kernel_(launcher, false) {
    if (use_.term->op.ends_with("transposed")) std::swap(image_, windows_);
    pixels_ = without(windows_.axes, filters_);
    inner_ = has_channels_last_ ? joined(taps_, channels_) : joined(channels_, taps_);
  }

  void write() {
    prepare();
    launcher_.method = "a filter's gradient is a product over all pixels, which programs share and add atomically";
    const ProductSchedule schedule = as_allowed(schedule_weight_gradient(launcher_.style.alternative), launcher_);
    const auto fitted = [&](const char* name, int most, const Axes& axes) {
      return launcher_.body.let(name,
                                call("min", {tuned(most), call("max", {16, next_power_of_two(launcher_.size(axes))})}));
    };
    const Expr size_f = fitted("block_f", schedule.rows, filters_);
    const Expr size_k = fitted("block_k", schedule.cols, inner_);
    const Expr size_p = launcher_.body.let(
        "block_p", quotient(tuned(schedule.depth_bytes), launcher_.tensor(*image_.term).method("element_size")));
    write_body(kernel_.constant("BLOCK_F", size_f), kernel_.constant("BLOCK_K", size_k),
               kernel_.constant("BLOCK_P", size_p));
    const Expr tiles =
        launcher_.body.let("tiles", launcher_.size(groups_) * ceil_divide(launcher_.size(filters_), size_f) *
                                        ceil_divide(launcher_.size(inner_), size_k));
    constexpr int kLeastBlocksOfPart = 16;
    const Expr parts =
        launcher_.body.let("parts", call("min", {ceil_divide(launcher_.size(pixels_), kLeastBlocksOfPart * size_p),
                                                 ceil_divide(tuned(schedule.splits), tiles)}));
    kernel_.launch({tiles, parts}, schedule.warps, schedule.stages);
  }

 private:
  void prepare() {
    name_window_axes(launcher_, use_);
    launcher_.name({image_.axes[1]}, "channels");
    launcher_.name(filters_, "filters");
    launcher_.make_constant(weight_.axes);
    const bool is_grouped = channels_[0] != image_.axes[1];
    if (is_grouped) launcher_.name(channels_, "group_channels");
    launcher_.read_sizes({image_, windows_});
    launcher_.read_sizes();
    if (is_grouped) {
      const auto [groups, member] = launcher_.split_groups(image_.axes[1], channels_[0], filters_[0], "group_filters");
      groups_ = {groups};
      filters_ = {member};
    }
    launcher_.name(pixels_, "n_pixels");
    launcher_.name(inner_, "filter_size");
    if (has_channels_last_) {
      for (const Use& source : {image_, windows_}) launcher_.move_last(source, source.axes[1]);
    }
    launcher_.start_from_zeros();
  }

  void place(const Axes& axes, const Expr& numbers, bool is_down) {
    const Expr index = numbers.member(is_down ? "[:, None]" : "[None, :]");
    kernel_.place({axes, index, below(index, kernel_.size(axes))});
  }

  // The operands are loaded with the pixels along the dimension that their layout favours.
  Expr load_image() {
    Body& body = kernel_.body;
    std::vector<Expr> positions;
    Expr in_image;
    for (size_t i = 0; i < rank_; ++i) {
      const auto setting = [&](const char* name) { return window_constant(kernel_, use_, name, i); };
      const Expr position = body.let(axis_setting_name(rank_ == 1 ? "source" : "in", i, rank_),
                                     kernel_.index({pixels_[i + 1]}) * setting("stride") - setting("padding") +
                                         kernel_.index({taps_[i]}) * setting("dilation"));
      positions.push_back(position);
      if (!setting("padding").is_atom("0"))
        in_image = in_image & binary(">=", position, 0) & below(position, kernel_.size({image_.axes[i + 2]}));
    }
    if (in_image) in_image = body.let("in_image", in_image);
    for (size_t i = 0; i < rank_; ++i) kernel_.place({{image_.axes[i + 2]}, positions[i], in_image});
    return body.let(names_of(launcher_, *image_.term).first, kernel_.load(image_, atom("0.0")));
  }

  void write_body(const Expr& block_f, const Expr& block_k, const Expr& block_p) {
    Body& body = kernel_.body;
    body.comment(
        "A product of (filters, pixels) by (pixels, channels * taps). There are few tiles, so several programs");
    body.comment("share each one's pixels, and add their sums atomically.");
    const Expr number = body.let("tile", call("tl.program_id", {0}));
    const Expr filter_tiles = body.let("filter_tiles", call("tl.cdiv", {kernel_.size(filters_), block_f}));
    const Expr filters = body.let("filters", kernel_.span(number % filter_tiles * block_f, block_f, 0, 1));
    kernel_.place(groups_, "group", quotient(number, filter_tiles) % kernel_.size(groups_), false);
    const Expr inner =
        body.let("ks", kernel_.span(quotient(number, filter_tiles * kernel_.size(groups_)) * block_k, block_k, 0, 1));
    body.blank_line();

    const Expr acc = body.declare("acc", zeros({block_f, block_k}));
    const Expr start =
        kernel_.open_loop("start", call("range", {call("tl.program_id", {1}) * block_p, kernel_.size(pixels_),
                                                  call("tl.num_programs", {1}) * block_p}));
    place(pixels_, body.let("pixel", kernel_.span(start, block_p, 0, 1)), has_channels_last_);
    place(filters_, filters, !has_channels_last_);
    place(inner_, inner, !has_channels_last_);
    const Expr left = body.let(names_of(launcher_, *windows_.term).first, kernel_.load(windows_, atom("0.0")));
    const Expr right = load_image();
    body.update(acc, "",
                has_channels_last_ ? dot(launcher_.style, call("tl.trans", {left}), right, acc)
                                   : dot(launcher_.style, left, call("tl.trans", {right}), acc));
    kernel_.close_loop();
    body.blank_line();
    place(filters_, filters, true);
    place(inner_, inner, false);
    kernel_.add_to_result(acc);
  }

  Launcher& launcher_;
  Use use_, weight_, image_, windows_;
  size_t rank_;
  Axes taps_, filters_, channels_, groups_, pixels_, inner_;
  bool has_channels_last_;
  Kernel kernel_;
};

}  // namespace

void write_weight_gradient(Launcher& launcher) { WeightGradient(launcher).write(); }

}  // namespace kettlecorn::writer
