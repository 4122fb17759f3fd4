#include "mine/difference.hpp"

#include <utility>

namespace kettlecorn::mine {
namespace {

const Value& item_or_none(const Value& value, std::size_t place) {
  static const Value kNone;
  return place < value.items.size() ? value.items[place] : kNone;
}

}  // namespace

Difference::Difference(const Value& from, Value to)
    : outside_(std::move(to)), has_same_keys_(outside_.keys == from.keys), count_(outside_.items.size()) {
  if (has_same_keys_) outside_.keys = std::vector<std::string>();
  Values items = std::exchange(outside_.items, Values());
  for (std::size_t place = 0; place < count_; ++place) {
    if (items[place] == item_or_none(from, place)) continue;
    places_.push_back(place);
    items_.emplace_back(item_or_none(from, place), std::move(items[place]));
  }
}

Value Difference::applied_to(const Value& from) && {
  if (has_same_keys_) outside_.keys = from.keys;
  outside_.items = from.items;
  outside_.items.resize(count_);
  for (std::size_t index = 0; index < places_.size(); ++index) {
    outside_.items[places_[index]] = std::move(items_[index]).applied_to(item_or_none(from, places_[index]));
  }
  return std::move(outside_);
}

}  // namespace kettlecorn::mine
