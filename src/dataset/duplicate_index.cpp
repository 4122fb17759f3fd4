#include "dataset/duplicate_index.hpp"

#include "util/hash_values.hpp"

namespace kettlecorn {
namespace {

// Bounds a search among a great many texts that share a band without being similar. Their other bands still find them.
constexpr int kMostInBucket = 256;

}  // namespace

DuplicateIndex::DuplicateIndex(size_t expected, double least_similarity)
    : least_similarity_(least_similarity), buckets_((expected + 1) * kBands, kNone) {
  entries_.reserve(expected);
}

size_t DuplicateIndex::bucket(const Sketch& text, uint64_t operators, size_t band) const {
  const size_t width = text.size() / kBands;
  const size_t range = buckets_.size() / kBands;
  return band * range + hash_values(std::span<const uint16_t>(text).subspan(band * width, width), operators) % range;
}

void DuplicateIndex::add(int64_t number, const Signature& signature) {
  if (signature.graph != 0) graphs_.emplace(signature.graph, number);
  if (!signature.text) return;
  Entry entry = {number, signature.operators, *signature.text, {}};
  for (size_t band = 0; band < kBands; ++band) {
    uint32_t& latest = buckets_[bucket(entry.text, entry.operators, band)];
    entry.next[band] = latest;
    latest = static_cast<uint32_t>(entries_.size());
  }
  entries_.push_back(entry);
}

std::optional<DuplicateIndex::Match> DuplicateIndex::find(const Signature& signature) const {
  if (const auto same = graphs_.find(signature.graph); same != graphs_.end()) return Match{same->second, true};
  if (!signature.text) return std::nullopt;
  std::optional<Match> match;
  double nearest = least_similarity_;
  for (size_t band = 0; band < kBands; ++band) {
    uint32_t index = buckets_[bucket(*signature.text, signature.operators, band)];
    for (int seen = 0; index != kNone && seen < kMostInBucket; ++seen) {
      const Entry& entry = entries_[index];
      const double found = entry.operators == signature.operators ? similarity(entry.text, *signature.text) : 0;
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
