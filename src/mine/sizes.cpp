#include "mine/sizes.hpp"

#include <algorithm>

#include "util/hash.hpp"

namespace kettlecorn::mine {
namespace {

using Sort = Value::Sort;

constexpr std::int64_t kUniformWidth = 64;
constexpr std::int64_t kSmallWidth = 32;  // widths up to this one are left alone
constexpr std::int64_t kLargestSide = 64;
constexpr std::int64_t kLargestCount = 128;

// Widths are multiples of 8, so that 2 or 4 heads, or the halves of a rotary embedding, divide them.
const Shape& pool(Role role) {
  static const std::map<Role, Shape> kPools = {
      {Role::Width, {48, 72, 40, 80, 56, 88}},
      {Role::HiddenWidth, {136, 104, 160, 120}},
      {Role::HeadWidth, {16, 24, 32}},
      {Role::Classes, {10, 27, 100, 43}},
      {Role::Length, {52, 70, 90}},
  };
  const auto found = kPools.find(role);
  return (found == kPools.end() ? kPools.find(Role::Width) : found)->second;
}

std::int64_t mapped(const std::map<std::int64_t, std::int64_t>& sizes, std::int64_t size) {
  const auto found = sizes.find(size);
  return found == sizes.end() ? size : found->second;
}

bool holds_integers(const Value& value) {
  return value.is_sequence() && !value.items.empty() &&
         std::ranges::all_of(value.items, [](const Value& item) { return item.is(Sort::Integer); });
}

}  // namespace

std::int64_t Sizes::pick(std::uint64_t question, const Shape& answers) const {
  return policy_ == SizePolicy::Equal ? kEqualSize : answers[hash64(std::to_string(question), seed_) % answers.size()];
}

std::int64_t Sizes::unused(Role role) {
  if (policy_ == SizePolicy::Equal) return kEqualSize;
  if (is_width(role) && policy_ != SizePolicy::Small)
    return role == Role::HeadWidth ? kUniformWidth / 4 : kUniformWidth;
  const Shape& sizes = pool(role);
  return sizes[(seed_ + drawn_[role]++) % sizes.size()];
}

std::int64_t Sizes::first_width() const { return Sizes(policy_, seed_).unused(Role::Width); }

std::int64_t Sizes::fresh(Role role, const std::string& name) {
  const auto [entry, added] = by_name_.try_emplace(name);
  if (added) entry->second = unused(role);
  return entry->second;
}

std::int64_t Sizes::small(Role role, std::int64_t size) {
  const auto remembered = [&](std::map<std::int64_t, std::int64_t>& sizes) {
    return sizes.contains(size) ? sizes[size] : sizes[size] = std::min(size, unused(role));
  };
  if (is_width(role)) return size > kSmallWidth ? remembered(widths_) : size;
  switch (role) {
    case Role::Batch:
      return 2;
    case Role::Heads:
      return size == 1 || size == 2 ? size : 4;
    case Role::Classes:
    case Role::Length:
      return size > kLargestCount ? remembered(counts_) : size;
    case Role::ImageSide:
    case Role::ImageShape:
      // Patches shrink to a quarter too, so their number stays the same.
      if (size > kLargestSide) sides_[size] = size % 4 == 0 && size <= 4 * kLargestSide ? size / 4 : kLargestSide;
      return mapped(sides_, size);
    case Role::Patch:
      if (sides_.empty() || size < 8) return size;
      return size % 4 == 0 ? std::max<std::int64_t>(size / 4, size == 16 ? 8 : 4) : size;
    default:
      return size;
  }
}

std::int64_t Sizes::resized(Role role, std::int64_t size) {
  if (policy_ == SizePolicy::Literal || size <= 0) return size;
  if (role == Role::Depth) return std::min<std::int64_t>(size, 2);
  if (policy_ == SizePolicy::Equal)
    return is_width(role) || role == Role::Classes || role == Role::Length || role == Role::Batch ? kEqualSize
                                                                                                  : small(role, size);
  if (policy_ == SizePolicy::Small || policy_ == SizePolicy::Uniform || role == Role::Classes) return small(role, size);
  if (policy_ != SizePolicy::Proportional || size % 4 != 0) return size;
  if (role == Role::Heads) return size > 4 ? size / 4 : size;
  return is_width(role) && size >= kSmallWidth ? widths_[size] = size / 4 : size;
}

// The widths of a model's stages keep their ratios, as far as those are whole and modest.
void Sizes::scale_stages(const Value& widths) {
  const auto [least, most] = std::ranges::minmax(widths.items, {}, &Value::number);
  if (least.number < kSmallWidth || least.number == most.number) return;
  const std::int64_t base = most.number > 4 * least.number ? 16 : 24;
  for (const Value& width : widths.items) {
    const std::int64_t scaled = std::min((width.number * base / least.number + 7) / 8 * 8, 16 * base);
    widths_.try_emplace(width.number, scaled);
  }
}

Value Sizes::resized(Role role, const Value& evidence) {
  if (evidence.is(Sort::Integer)) return integer(resized(role, evidence.number));
  if (!holds_integers(evidence) || policy_ == SizePolicy::Literal) return evidence;
  Value result = evidence;
  if (is_width(role) && policy_ == SizePolicy::Small) scale_stages(evidence);
  const bool is_repetition = std::ranges::count(result.items, result.items.front()) == std::ssize(result.items);
  if (is_width(role) && is_repetition && result.items.size() > 5) result.items.resize(3);
  for (Value& item : result.items) {
    if (role == Role::Depth) item.number = std::min<std::int64_t>(item.number, 1);
    item.number = is_width(role) && widths_.contains(item.number) ? widths_[item.number] : resized(role, item.number);
  }
  return result;
}

Value Sizes::resized_input(const Value& evidence) {
  Value result = evidence;
  if (policy_ == SizePolicy::Literal) return result;
  const bool is_free = policy_ == SizePolicy::Small || policy_ == SizePolicy::Uniform;
  visit(result, [&](Value& value) {
    if (!value.is(Sort::Tensor) || value.shape.empty()) return;
    const auto resized_axis = [&](std::int64_t size, bool is_side) {
      if (sides_.contains(size) && (is_side || !widths_.contains(size))) return sides_[size];
      if (is_side && is_free && size > kLargestSide) return resized(Role::ImageSide, size);
      if (widths_.contains(size) && !is_side) return widths_[size];
      return counts_.contains(size) || !is_free || size <= kLargestCount ? mapped(counts_, size) : length();
    };
    const std::size_t rank = value.shape.size();
    // One of a list of images, with no batch axis.
    const auto is_this = [&](const Value& item) { return &item == &value; };
    if (rank > 2 && value.shape[0] == 3 && std::ranges::none_of(result.items, is_this)) {
      for (std::size_t axis = rank - 2; axis < rank && !sides_.empty(); ++axis)
        value.shape[axis] = (value.shape[axis] + 3) / 4;
      return;
    }
    for (std::size_t axis = 1; axis < rank; ++axis)
      value.shape[axis] = resized_axis(value.shape[axis], rank > 3 && axis > 1);
    value.shape[0] = 2;
    value.number = resized_axis(value.number, false);
  });
  return result;
}

}  // namespace kettlecorn::mine
