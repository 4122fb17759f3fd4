#pragma once

#include <functional>
#include <iterator>
#include <type_traits>
#include <vector>

namespace kettlecorn {

// A vector of what `function`, which may be a pointer to a member, gives for each item in turn.
auto transformed(auto&& items, const auto& function) {
  std::vector<std::remove_cvref_t<decltype(std::invoke(function, *std::begin(items)))>> results;
  results.reserve(std::size(items));
  for (auto& item : items) results.push_back(std::invoke(function, item));
  return results;
}

}  // namespace kettlecorn
