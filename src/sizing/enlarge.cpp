#include "sizing/enlarge.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>

namespace kettlecorn::sizing {
namespace {

// Well inside the limits, so that a task is inside them at 16 bits and on a quicker GPU too.
constexpr std::array kAims = {0.4, 0.5, 0.7, 1.0, 1.4, 2.0};
constexpr double kUsualBytes = 3.0 * (1 << 30);
// A real run, to see that indices are in range, must not take long.
constexpr double kMostRealWork = 2e10;
constexpr double kMostRealBytes = 1 << 30;
constexpr int64_t kMostBatch = 4096;
constexpr int64_t kMostRows = 1 << 18;  // where the inputs have no other free axis

// 24, 32, 40, 48, 64, 80 and so on, as people choose them.
int64_t round_size(double size) {
  const auto whole = static_cast<uint64_t>(std::max(size, 1.0));
  const uint64_t step = std::max<uint64_t>(std::bit_floor(whole) / 4, 1);
  return static_cast<int64_t>(whole / step * step);
}

int64_t largest(const Size& size) { return std::ranges::max(size.values); }

// An image's channels are not a side.
Size scaled(Size size, int64_t factor) {
  for (int64_t& value : size.values) value *= value > 4 || !size.is_sequence ? factor : 1;
  return size;
}

class Enlarger {
 public:
  Enlarger(SizedTask& task, const std::vector<Size>& real, bool keeps_arguments)
      : task_(task), real_(real), load_(task.as_written().value()) {
    std::ranges::copy_if(task.globals(), std::back_inserter(globals_),
                         [&](const Global& global) { return !global.is_argument || !keeps_arguments; });
    const auto batch = std::ranges::find(globals_, Use::Batch, &Global::use);
    if (batch != globals_.end()) batch_ = batch->size;
  }

  // The widths come after the geometry, which is tried on real tensors while those are small.
  std::vector<Size> run() {
    grow_images();
    grow_lengths();
    grow_axes();
    take_first({Use::Classes}, {real_or([](const Global& global) { return with_value(global.size, 1000); })});
    grow_widths();
    grow_batch();
    return changed_;
  }

 private:
  using Choice = std::function<Size(const Global&)>;

  static Choice times(int64_t factor) {
    return [factor](const Global& global) { return scaled(global.size, factor); };
  }

  const Size* real_of(const Global& global) const {
    const auto found = std::ranges::find(real_, global.size.name, &Size::name);
    const bool fits = found != real_.end() && found->values.size() == global.size.values.size() &&
                      found->is_sequence == global.size.is_sequence && largest(*found) >= largest(global.size);
    return fits ? &*found : nullptr;
  }

  Choice real_or(const Choice& otherwise) const {
    return [this, otherwise](const Global& global) { return real_of(global) ? *real_of(global) : otherwise(global); };
  }

  int64_t current(const Size& size) const { return largest(merged({size}, changed_).front()); }
  double batch() const { return batch_ ? static_cast<double>(current(*batch_)) : 1; }
  int64_t count(Use use) const { return std::ranges::count(globals_, use, &Global::use); }

  int64_t first_of(Use use) const {
    const auto found = std::ranges::find(globals_, use, &Global::use);
    return found == globals_.end() ? 0 : found->size.values[0];
  }

  int64_t pick(std::string_view question, std::initializer_list<int64_t> sizes) const {
    return sizes.begin()[task_.draw(question, sizes.size())];
  }

  bool take(const std::vector<Size>& more, bool moves_indices) {
    const std::vector<Size> all = merged(changed_, more);
    if (std::ranges::count(tried_, all) > 0) return false;
    const std::optional<Load> load = task_.load_with(tried_.emplace_back(all));
    if (!load || load->milliseconds > kMostMilliseconds || load->bytes > kMostBytes) return false;
    const bool is_small = load->work <= kMostRealWork && load->bytes <= kMostRealBytes;
    if (moves_indices && load->has_indices && (!is_small || !task_.runs_with(all))) return false;
    changed_ = all;
    load_ = *load;
    return true;
  }

  // Gives the globals with these uses the first of the choices with which the task runs.
  void take_first(std::initializer_list<Use> uses, const std::vector<Choice>& choices) {
    for (const Choice& choice : choices) {
      std::vector<Size> more;
      bool is_larger = false;
      for (const Global& global : globals_) {
        if (std::ranges::count(uses, global.use) == 0) continue;
        is_larger |= largest(more.emplace_back(choice(global))) > largest(global.size);
      }
      const bool moves_indices = *uses.begin() != Use::Width && *uses.begin() != Use::Classes;
      if (is_larger && take(more, moves_indices)) return;
    }
  }

  void grow_images() {
    const int64_t factor = std::clamp<int64_t>(256 / std::max<int64_t>(first_of(Use::Side), 16), 1, 4);
    take_first({Use::Side, Use::Patch}, {real_or(times(factor)), times(factor), times(std::min<int64_t>(factor, 2))});
  }

  int64_t usual_length() const { return pick("length", {197, 256, 384, 500, 512, 577, 768, 1024, 1500}); }

  void grow_lengths() {
    const Choice usual = [&](const Global& global) { return with_value(global.size, usual_length()); };
    take_first({Use::Length}, {real_or(usual), usual, times(4)});
  }

  // Sides are multiplied, since a model may halve them several times.
  void grow_axes() {
    const int64_t axes = count(Use::Axis);
    const bool is_early = count(Use::Width) == 0 || first_of(Use::Width) <= 4;  // in a model, where images are large
    const int64_t side = axes > 2 ? 48 : is_early ? pick("side", {160, 224, 256}) : pick("side", {56, 64, 96, 112});
    const int64_t factor = std::max<int64_t>(side / std::max<int64_t>(first_of(Use::Axis), 1), 1);
    const Choice length = [&](const Global& global) { return with_value(global.size, usual_length()); };
    const Choice usual = axes == 1 ? length : times(factor);
    take_first({Use::Axis}, {real_or(usual), usual, times(axes == 1 ? 4 : 2), times(2)});
  }

  void grow_widths() {
    int64_t least = INT64_MAX;
    for (const Global& global : globals_) {
      const int64_t narrowest = std::ranges::min(global.size.values);
      if (global.use == Use::Width && narrowest > 4) least = std::min(least, narrowest);
    }
    const int64_t usual =
        count(Use::Axis) > 1 ? pick("channels", {96, 128, 192, 256}) : pick("width", {512, 768, 1024});
    const int64_t factor =
        std::clamp<int64_t>(round_size(static_cast<double>(usual) / static_cast<double>(least)), 1, 32);
    const auto by = [](int64_t widths, int64_t heads) -> Choice {
      return [=](const Global& global) {
        if (global.use == Use::Heads) return scaled(global.size, heads);
        if (global.use == Use::HeadWidth) return with_value(global.size, std::max<int64_t>(64, largest(global.size)));
        return largest(global.size) > 4 ? scaled(global.size, widths) : global.size;
      };
    };
    const int64_t heads = factor % 4 == 0 ? 4 : factor % 3 == 0 ? 3 : factor % 2 == 0 ? 2 : 1;
    const Choice only_widths = [&](const Global& global) {
      return global.use == Use::Width ? by(factor, 1)(global) : global.size;
    };
    take_first({Use::Width, Use::HeadWidth, Use::Heads},
               {real_or(by(factor, heads)), by(factor, heads), only_widths, by(2, 1)});
  }

  // How many times larger the task should become.
  double shortfall(double aim) const {
    const double for_time = aim / std::max(load_.milliseconds, 1e-9);
    const double for_memory = kUsualBytes / load_.bytes;
    return std::min(for_time, std::max(for_memory, 3 * kLeastMilliseconds / std::max(load_.milliseconds, 1e-9)));
  }

  void grow_batch() {
    const double aim = kAims.at(task_.draw("aim", kAims.size()));
    const auto most = static_cast<double>(count(Use::Axis) > 0 ? kMostBatch : kMostRows);
    // The weights' share of the time does not grow with the batch, so one step falls short.
    for (int step = 0; step < 3 && batch_ && shortfall(aim) > 1.5; ++step) {
      const auto grows = [&](double factor) {
        return take({with_value(*batch_, round_size(std::min(batch() * factor, most)))}, false);
      };
      // The work may also grow with its square, as where a graph's nodes are the batch.
      if (!grows(shortfall(aim)) && !grows(std::sqrt(shortfall(aim)))) break;
    }
    for (int step = 0; step < 8 && !load_.has_indices && load_.milliseconds < 3 * kLeastMilliseconds; ++step) {
      std::vector<Size> longer;
      for (const Global& global : globals_) {
        if (global.use == Use::Axis) longer.push_back(with_value(global.size, 2 * current(global.size)));
      }
      if (longer.empty() || !take(longer, false)) break;
    }
  }

  SizedTask& task_;
  const std::vector<Size>& real_;
  std::vector<Global> globals_;  // that may change
  std::optional<Size> batch_;
  std::vector<Size> changed_;
  Load load_;  // with those
  std::vector<std::vector<Size>> tried_;
};

}  // namespace

std::vector<Size> enlarge(SizedTask& task, const std::vector<Size>& real, bool keeps_arguments) {
  if (!task.as_written() || task.as_written()->milliseconds >= kLeastMilliseconds) return {};
  return Enlarger(task, real, keeps_arguments).run();
}

}  // namespace kettlecorn::sizing
