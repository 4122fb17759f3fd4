#include "dataset/lookalikes.hpp"

#include "util/hash_values.hpp"

namespace kettlecorn {
namespace {

// Bounds a search among a great many texts that share a band without being alike. Their other bands still find them.
constexpr int kMostInBucket = 256;

}  // namespace

Lookalikes::Lookalikes(size_t expected, double least_similarity)
    : least_similarity_(least_similarity), buckets_((expected + 1) * kBands, kNone) {
  entries_.reserve(expected);
}

size_t Lookalikes::bucket(const Sketch& text, uint64_t family, size_t band) const {
  const size_t width = text.size() / kBands;
  const size_t range = buckets_.size() / kBands;
  return band * range + hash_values(std::span<const uint16_t>(text).subspan(band * width, width), family) % range;
}

void Lookalikes::add(int64_t number, const Likeness& likeness) {
  if (likeness.graph != 0) graphs_.emplace(likeness.graph, number);
  if (!likeness.text) return;
  Entry entry = {number, likeness.family, *likeness.text, {}};
  for (size_t band = 0; band < kBands; ++band) {
    uint32_t& latest = buckets_[bucket(entry.text, entry.family, band)];
    entry.next[band] = latest;
    latest = static_cast<uint32_t>(entries_.size());
  }
  entries_.push_back(entry);
}

std::optional<Lookalikes::Match> Lookalikes::find(const Likeness& likeness) const {
  if (const auto same = graphs_.find(likeness.graph); same != graphs_.end()) return Match{same->second, true};
  if (!likeness.text) return std::nullopt;
  std::optional<Match> match;
  double nearest = least_similarity_;
  for (size_t band = 0; band < kBands; ++band) {
    uint32_t index = buckets_[bucket(*likeness.text, likeness.family, band)];
    for (int seen = 0; index != kNone && seen < kMostInBucket; ++seen) {
      const Entry& entry = entries_[index];
      const double found = entry.family == likeness.family ? similarity(entry.text, *likeness.text) : 0;
      if (found >= nearest) {
        nearest = found;
        match = Match{entry.number, false};
      }
      index = entry.next[band];
    }
  }
  return match;
}

}  // namespace kettlecorn
