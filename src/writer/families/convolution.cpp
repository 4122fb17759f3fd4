#include <bit>

#include "writer/families/families.hpp"
#include "writer/formula.hpp"
#include "writer/plain_schedule.hpp"

namespace kettlecorn::writer {
namespace {

// A product of (pixels, taps * channels) by (taps * channels, filters), whose left operand is gathered as it goes.
class Convolution {
 public:
  explicit Convolution(Launcher& launcher)
      : launcher_(launcher),
        use_(launcher.domain.anchors.front()),
        input_(launcher.domain.operand(use_, 0)),
        weight_(launcher.domain.operand(use_, 1)),
        rank_(use_.term->axes.size()),
        is_transposed_(use_.term->op.ends_with("transposed")),
        sample_{use_.axes[0]},
        pixels_(use_.axes.begin() + 2, use_.axes.end()),
        taps_(weight_.axes.begin() + 2, weight_.axes.end()),
        filters_{use_.axes[1]},
        channels_{weight_.axes[is_transposed_ ? 0 : 1]},
        kernel_(launcher, false) {}

  void write(bool channels_last) {
    prepare();
    launcher_.method =
        "the convolution is a product of pixels by filters, whose windows are gathered from a channels-last input";
    channels_last =
        channels_last &&
        launcher_.lifts(Limit::Copies, "store the result channels-last, so that the next convolution need not copy it");
    launcher_.allocate(channels_last ? joined(without(use_.axes, {use_.axes[1]}), {use_.axes[1]}) : Axes{});
    const ProductSchedule schedule =
        as_allowed(schedule_convolution({launcher_.extent(groups_), launcher_.extent(joined(sample_, pixels_)),
                                         launcher_.extent(filters_), launcher_.extent(joined(taps_, channels_)),
                                         launcher_.element_bytes(*input_.term)},
                                        is_transposed_, launcher_.style.alternative),
                   launcher_);
    int64_t per_phase = launcher_.extent(pixels_);
    for (size_t i = 0; i < rank_ && is_transposed_; ++i) {
      per_phase /= traced_stride(i);
      counts_taps_ |= launcher_.extent({taps_[i]}) % traced_stride(i) != 0 && launcher_.extent(channels_) % 16 == 0;
    }
    if (launcher_.style.is_large && per_phase < kSmallImage) shared_ = sample_;
    const Axes rows = joined(shared_, pixels_);
    Expr pixels = launcher_.size(shared_);
    Expr phases = 1;
    for (size_t i = 0; i < rank_ && is_transposed_; ++i) {
      pixels = pixels * ceil_divide(launcher_.size({pixels_[i]}), setting("stride", i));
      phases = phases * setting("stride", i);
    }
    if (!shared_.empty()) launcher_.name(rows, "n_pixels");
    pixels = is_transposed_ ? launcher_.body.let("phase_pixels", pixels) : launcher_.size(rows);
    const auto fitting = static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max<int64_t>(per_phase, 16)));
    const Expr block_p = tuned(shared_.empty() ? std::min<int64_t>(schedule.rows, fitting) : schedule.rows);
    const Expr block_f = launcher_.body.let(
        "block_f", call("min", {tuned(schedule.cols), call("max", {16, next_power_of_two(launcher_.size(filters_))})}));
    block_p_ = kernel_.constant("BLOCK_P", block_p);
    block_f_ = kernel_.constant("BLOCK_F", block_f);
    block_k_ = kernel_.constant(
        "BLOCK_K", quotient(tuned(schedule.depth_bytes), launcher_.tensor(*input_.term).method("element_size")));
    write_body();
    const Expr programs = ceil_divide(pixels, block_p) * launcher_.body.let("phases", phases) *
                          launcher_.size(groups_) * ceil_divide(launcher_.size(filters_), block_f);
    kernel_.launch(shared_.empty() ? std::vector{programs, launcher_.size(sample_)} : std::vector{programs},
                   schedule.warps, schedule.stages);
  }

 private:
  Expr setting(const std::string& name, size_t axis) const {
    return launcher_.setting(use_.term->options.at(name), axis, rank_);
  }
  int64_t traced_stride(size_t axis) const {
    const Shape strides = integers_in(use_.term->options.at("stride").observed.front()->text);
    return strides.at(strides.size() == rank_ ? axis : 0);
  }
  bool pads_to_same() const { return use_.term->options.at("padding").code.is_atom(R"("same")"); }
  Expr constant(const std::string& name, size_t axis) { return window_constant(kernel_, use_, name, axis); }

  Expr output_size(size_t axis) {
    Expr size = launcher_.size({input_.axes[axis + 2]});
    const Expr taps = launcher_.size({taps_[axis]});
    const Expr padding = 2 * setting("padding", axis);
    const Expr dilation = setting("dilation", axis);
    if (!is_transposed_)
      return pads_to_same() ? size : window_count(size + padding, taps, dilation, setting("stride", axis));
    return (size - 1) * setting("stride", axis) - padding + (dilation.is_atom("1") ? taps : dilation * (taps - 1) + 1) +
           setting("output_padding", axis);
  }

  // A weight has all the channels of one side, and one group's of the other.
  void split_groups(bool knows_filters) {
    const int part = weight_.axes[1];
    const int whole = weight_.axes[0];
    const int divided = is_transposed_ ? use_.axes[1] : input_.axes[1];
    if (is_transposed_ && !knows_filters)
      launcher_.define_size(divided, use_.term->options.at("groups").code * launcher_.size({part}));
    const auto [groups, member] =
        launcher_.split_groups(divided, part, whole, is_transposed_ ? "group_channels" : "group_filters");
    groups_ = {groups};
    filters_ = {is_transposed_ ? part : member};
    channels_ = {is_transposed_ ? member : part};
  }

  void prepare() {
    launcher_.specialises &= !is_transposed_;  // It stores no vectors, and known sizes only cost it registers.
    name_window_axes(launcher_, use_);
    launcher_.name({input_.axes[1]}, "channels");
    launcher_.name(filters_, "filters");
    launcher_.make_constant(joined(joined(taps_, channels_), filters_));
    const int summed = channels_[0];
    const bool is_grouped = use_.term->op.starts_with("grouped");
    if (is_grouped) launcher_.name({weight_.axes[1]}, is_transposed_ ? "group_filters" : "group_channels");
    launcher_.read_sizes({input_, weight_});
    // A gradient is given the shape that it must have.
    const bool has_shape = use_.term->operands.size() > 2;
    if (has_shape) launcher_.read_sizes({launcher_.domain.operand(use_, 2)});
    if (is_grouped) split_groups(has_shape);
    for (size_t i = 0; i < rank_ && !has_shape; ++i) launcher_.define_size(pixels_[i], output_size(i));
    launcher_.move_last(input_, input_.axes[1]);
    launcher_.move_last(weight_, summed);
    launcher_.read_sizes();
  }

  // A flat index as one for each axis with these sizes.
  static std::vector<Expr> unravel(const Expr& flat, const std::vector<Expr>& sizes) {
    std::vector<Expr> indices(sizes.size());
    Expr after = 1;
    for (size_t i = sizes.size(); i-- > 0; after = after * sizes[i]) {
      indices[i] = i == 0 ? quotient(flat, after) : sizes[i].is_atom("1") ? Expr(0) : quotient(flat, after) % sizes[i];
    }
    return indices;
  }

  static Expr product(const std::vector<Expr>& factors) {
    Expr all = 1;
    for (const Expr& factor : factors) all = all * factor;
    return all;
  }

  Expr derived_constant(const std::string& name, const Expr& value) {
    const Expr variable = kernel_.body.let(upper_case(name), value);
    if (variable.is(Expr::Kind::Variable)) variable.variable()->is_constant = true;
    return variable;
  }

  // The result's pixels that agree modulo the stride are reached by the same taps.
  void place_phase(const Expr& number) {
    Body& body = kernel_.body;
    std::vector<Expr> strides;
    std::vector<Expr> counts(shared_.size(), kernel_.size(shared_));
    for (size_t i = 0; i < rank_; ++i) {
      strides.push_back(constant("stride", i));
      counts.push_back(
          body.let(axis_setting_name("steps", i, rank_), call("tl.cdiv", {kernel_.size({pixels_[i]}), strides[i]})));
    }
    const Expr phases = derived_constant("phases", product(strides));
    const std::vector<Expr> phase = unravel(body.let("phase", number % phases), strides);
    const std::vector<Expr> steps =
        unravel(body.let("pixel", kernel_.span(quotient(number, phases) * block_p_, block_p_, 0, 2)), counts);
    Expr inside = shared_.empty() ? Expr() : below(body.let("sample", steps[0]), counts[0]);
    std::vector<Expr> positions;
    for (size_t i = 0; i < rank_; ++i) {
      const Expr own_phase = body.let(axis_setting_name("phase", i, rank_), phase[i]);
      positions.push_back(body.let(axis_setting_name(rank_ == 1 ? "position" : "out", i, rank_),
                                   steps[shared_.size() + i] * strides[i] + own_phase));
      first_taps_.push_back(
          body.let(axis_setting_name("first_tap", i, rank_), (own_phase + constant("padding", i)) % strides[i]));
      inside = inside & below(positions[i], kernel_.size({pixels_[i]}));
    }
    inside = body.let("in_output", inside);
    if (!shared_.empty()) kernel_.place({shared_, body.let("sample", steps[0]), inside});
    for (size_t i = 0; i < rank_; ++i) kernel_.place({{pixels_[i]}, positions[i], inside});
  }

  // Places the input's and the weight's indices for a block of the summed axis.
  std::pair<Expr, Expr> load_operands(const Expr& depth, const std::vector<Expr>& counts, const Expr& total) {
    Body& body = kernel_.body;
    std::vector<Expr> parts = unravel(quotient(depth, counts.back()), {counts.begin(), counts.end() - 1});
    for (size_t i = 0; i < rank_ && is_transposed_; ++i)
      parts[i] = body.let(axis_setting_name("back", i, rank_), parts[i]);
    const Expr channel = body.let("channel", depth % counts.back());
    std::vector<Expr> taps;
    Expr is_real;
    for (size_t i = 0; i < rank_; ++i) {
      taps.push_back(body.let(axis_setting_name("tap", i, rank_),
                              is_transposed_ ? first_taps_[i] + parts[i] * constant("stride", i) : parts[i]));
      if (is_transposed_ && !counts_taps_) is_real = is_real & below(taps[i], kernel_.size({taps_[i]}));
    }
    if (is_real) is_real = body.let("is_tap", below(depth, total) & is_real);
    const auto across = [](const Expr& vector) { return vector.member("[None, :]"); };
    const auto down = [](const Expr& vector) { return vector.member("[:, None]"); };
    Expr inside;
    std::vector<Expr> positions;
    for (size_t i = 0; i < rank_; ++i) {
      const Expr out = kernel_.index({pixels_[i]});
      const Expr padding = constant("padding", i);
      const Expr position =
          is_transposed_ ? quotient(out + padding, constant("stride", i)) - across(parts[i]) * constant("dilation", i)
                         : out * constant("stride", i) - padding + across(taps[i]) * constant("dilation", i);
      positions.push_back(body.let(axis_setting_name(rank_ == 1 ? "source" : "in", i, rank_), position));
      if (is_transposed_ || !padding.is_atom("0")) {
        inside = inside & binary(">=", positions[i], 0) & below(positions[i], kernel_.size({input_.axes[i + 2]}));
      }
    }
    inside = kernel_.mask(pixels_) & (is_real ? across(is_real) : below(across(depth), total)) &
             (inside ? body.let("in_input", inside) : inside);
    for (size_t i = 0; i < rank_; ++i) kernel_.place({{input_.axes[i + 2]}, positions[i], inside});
    kernel_.place({channels_, across(channel)});
    const Expr x = load_factor(kernel_, use_, 0);
    if (is_transposed_) {
      for (size_t i = 0; i < rank_; ++i) kernel_.place({{taps_[i]}, down(taps[i])});
      kernel_.place({channels_, down(channel), is_real ? down(is_real) : below(down(depth), total)});
    } else {
      kernel_.place({joined(taps_, channels_), down(depth), below(down(depth), total)});
    }
    return {x, load_factor(kernel_, use_, 1)};
  }

  void write_body() {
    Body& body = kernel_.body;
    body.comment(
        "A product of (pixels, taps * channels) by (taps * channels, filters), gathered from a channels-last input.");
    if (is_transposed_)
      body.comment("A program takes pixels that agree modulo the stride, since the same taps reach all of them.");
    // Programs that read the same pixels are neighbours, so L2 serves all but the first.
    const Expr filter_tiles = body.let("filter_tiles", call("tl.cdiv", {kernel_.size(filters_), block_f_}));
    const Expr number = body.let("tile", call("tl.program_id", {0}));
    kernel_.place(filters_, "filters", kernel_.span(number % filter_tiles * block_f_, block_f_, 1, 2), true);
    kernel_.place(groups_, "group", quotient(number, filter_tiles) % kernel_.size(groups_), false);
    const Expr pixel_tile = quotient(number, filter_tiles * kernel_.size(groups_));
    kernel_.place(without(sample_, shared_), "sample", kernel_.program(1), false);
    if (is_transposed_) {
      place_phase(body.let("pixel_tile", pixel_tile));
    } else {
      kernel_.place(joined(shared_, pixels_), "pixel", kernel_.span(pixel_tile * block_p_, block_p_, 0, 2), true);
    }
    std::vector<Expr> counts;
    for (size_t i = 0; i < rank_; ++i) {
      const Expr taps = kernel_.size({taps_[i]});
      const std::string name = axis_setting_name("taps", i, rank_);
      const Expr stride = constant("stride", i);
      counts.push_back(counts_taps_     ? body.let(name, call("tl.cdiv", {taps - first_taps_[i], stride}))
                       : is_transposed_ ? derived_constant(name, quotient(taps + stride - 1, stride))
                                        : taps);
    }
    counts.push_back(kernel_.size(channels_));
    const Expr total = counts_taps_ ? body.let("K", product(counts)) : derived_constant("k", product(counts));
    if (!is_transposed_) kernel_.know_size(joined(taps_, channels_), total);

    body.blank_line();
    const Expr acc = body.declare("acc", zeros({block_p_, block_f_}));
    const Expr start = kernel_.open_loop("start", call("range", {0, total, block_k_}));
    const auto [x, weight] = load_operands(body.let("ks", kernel_.span(start, block_k_, 0, 1)), counts, total);
    body.update(acc, "", dot(launcher_.style, x, weight, acc));
    kernel_.close_loop();

    body.blank_line();
    kernel_.define(use_, acc);
    kernel_.store_result();
  }

  Launcher& launcher_;
  Use use_, input_, weight_;
  size_t rank_;
  bool is_transposed_;
  Axes sample_, pixels_, taps_, filters_, channels_, groups_;
  Axes shared_;  // the samples, if a program's pixels may come from several
  // Phases that fewer taps reach get a shorter loop, and not masks. That takes a division for each run of channels.
  bool counts_taps_ = false;
  Kernel kernel_;
  Expr block_p_, block_f_, block_k_;
  std::vector<Expr> first_taps_;
};

}  // namespace

Expr window_constant(Kernel& kernel, const Use& convolution, const std::string& name, size_t axis) {
  Launcher& launcher = kernel.launcher;
  const size_t rank = convolution.term->axes.size();
  const auto setting = [&](const std::string& one) {
    return launcher.setting(convolution.term->options.at(one), axis, rank);
  };
  Expr value = setting(name);
  if (value.is_atom(R"("same")")) {
    const int taps = kernel.domain.operand(convolution, 1).axes[axis + 2];
    value = quotient(setting("dilation") * (launcher.size({taps}) - 1), 2);
  }
  return kernel.constant(axis_setting_name(name, axis, rank), value);
}

void write_convolution(Launcher& launcher, bool channels_last) { Convolution(launcher).write(channels_last); }

}  // namespace kettlecorn::writer
