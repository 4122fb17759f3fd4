#include "judge/site.hpp"

#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

// The rest is for the contexts and weights of references that wait.
constexpr double kUsableShare = 0.85;
// Two CUDA contexts, and the buffers that empty the cache.
constexpr double kOverheadBytes = 2.5 * (1 << 30);

}  // namespace

double Site::capacity() const {
  if (!gpu_) return static_cast<double>(pool_.settings().memory_bytes);
  return kUsableShare * static_cast<double>(gpu_->memory_bytes) - kOverheadBytes;
}

void Site::prepare_streams(Worker& worker, std::string_view source, bool has_products) const {
  if (!gpu_ || has_products || contains(to_lower(source), "stream")) return;
  worker.call("judge.gpu.expect_one_stream", {}, 60).value();
}

Site::Reservation::Reservation(Site& site, double bytes) : site_(site), bytes_(site.gpu_ ? bytes + kOverheadBytes : 0) {
  std::unique_lock lock(site.mutex_);
  const uint64_t ticket = site.next_ticket_++;
  site.freed_.wait(lock, [&] {
    return site.serving_ == ticket && (site.reserved_ < 1 || site.reserved_ + bytes <= site.capacity());
  });
  ++site.serving_;
  site.reserved_ += bytes_;
  site.freed_.notify_all();
}

Site::Reservation::~Reservation() {
  const std::lock_guard lock(site_.mutex_);
  site_.reserved_ -= bytes_;
  site_.freed_.notify_all();
}

}  // namespace kettlecorn
