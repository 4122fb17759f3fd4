#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kettlecorn {

// The names of an enum's values, in the enum's order.
template <class Enum, size_t N>
struct Names {
  std::array<std::string_view, N> names;

  constexpr std::string_view of(Enum value) const { return names.at(static_cast<size_t>(value)); }

  constexpr std::optional<Enum> find(std::string_view name) const {
    for (size_t i = 0; i < N; ++i) {
      if (names[i] == name) return static_cast<Enum>(i);
    }
    return std::nullopt;
  }

  std::vector<std::string> all() const { return {names.begin(), names.end()}; }
};

template <class Enum, class... Text>
constexpr auto names_of(Text... names) {
  return Names<Enum, sizeof...(Text)>{{names...}};
}

}  // namespace kettlecorn
