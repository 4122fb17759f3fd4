#include "sizing/workloads.hpp"

#include <algorithm>

#include "sizing/enlarge.hpp"

namespace kettlecorn::sizing {
namespace {

constexpr size_t kWorkloads = 3;

bool is_prime(int64_t number) {
  for (int64_t divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return number > 1;
}

// The next above, where there is no odd one below.
int64_t prime_below(int64_t size) {
  int64_t prime = size > 3 ? size - 1 : size + 1;
  while (!is_prime(prime)) prime += size > 3 ? -1 : 1;
  return prime;
}

class Chooser {
 public:
  Chooser(SizedTask& task, const std::vector<Size>& changed) : task_(task), changed_(changed) {
    for (const Global& global : task.globals()) {
      const Size size = merged({global.size}, changed).front();
      if (global.use == Use::Batch) batch_.push_back(size);
      if (global.use == Use::Axis) axes_.push_back(size);
    }
  }

  std::vector<Workload> run() {
    const int64_t batch = batch_.empty() ? 0 : batch_[0].values[0];
    add(with_batch(1));
    const std::vector<Size> awkward = with_batch(prime_below(std::max<int64_t>(batch / 2, 2)));
    if (!add(merged(awkward, with_axes(prime_below)))) add(awkward);
    // An index may be in range only up to the length that the task has.
    if (!axes_.empty() && !task_.as_written()->has_indices) {
      const int64_t last = axes_.back().values[0];
      const Size longer = with_value(axes_.back(), last % 32 == 0 ? last / 2 * 3 : (last + 16) / 16 * 16);
      add(merged(with_batch(std::max<int64_t>(batch / 2, 2)), {longer}));
    }
    add(with_axes([](int64_t size) { return size >= 8 ? size / 2 : size; }));
    for (const int64_t other : {batch >= 8 ? batch / 4 * 3 : batch - 1, batch + 2, batch + 5}) add(with_batch(other));
    return found_;
  }

 private:
  std::vector<Size> with_batch(int64_t value) const {
    std::vector<Size> sizes = batch_;
    for (Size& size : sizes) size.values[0] = std::max<int64_t>(value, 1);
    return sizes;
  }

  std::vector<Size> with_axes(int64_t (*other)(int64_t)) const {
    std::vector<Size> sizes = axes_;
    for (Size& size : sizes) size.values[0] = other(size.values[0]);
    return sizes;
  }

  bool add(std::vector<Size> sizes) {
    std::erase_if(sizes, [&](const Size& size) { return std::ranges::count(merged(batch_, axes_), size) > 0; });
    if (sizes.empty() || found_.size() == kWorkloads || std::ranges::count(found_, sizes, &Workload::sizes) > 0)
      return false;
    const std::vector<Size> all = merged(changed_, sizes);
    const std::optional<Load> load = task_.load_with(all);
    if (!load || load->bytes > kMostBytes) return false;
    // The task may be judged in training mode, where a batch needs more than one value for each channel.
    if (load->has_batch_norm && !task_.load_with(all, true) && task_.load_with(changed_, true)) return false;
    found_.push_back({std::move(sizes)});
    return true;
  }

  SizedTask& task_;
  const std::vector<Size>& changed_;
  std::vector<Size> batch_;
  std::vector<Size> axes_;
  std::vector<Workload> found_;
};

}  // namespace

std::vector<Workload> choose_workloads(SizedTask& task, const std::vector<Size>& changed) {
  return task.as_written() ? Chooser(task, changed).run() : std::vector<Workload>();
}

}  // namespace kettlecorn::sizing
