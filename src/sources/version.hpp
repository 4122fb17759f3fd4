#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kettlecorn {

// A Python package's version. Members are in the order, and of the values, that make comparison follow PEP 440.
struct PackageVersion {
  int64_t epoch = 0;
  std::vector<int64_t> release;  // without trailing zeros
  int64_t phase = 4;             // 0 development only, 1 alpha, 2 beta, 3 candidate, 4 final
  int64_t phase_number = 0;
  int64_t post = -1;
  int64_t development = INT64_MAX;
  std::string local;

  bool is_prerelease() const { return phase < 4 || development != INT64_MAX; }
  auto operator<=>(const PackageVersion&) const = default;
};

std::optional<PackageVersion> parse_package_version(std::string_view text);

// The name under which an index lists a package: lower case, with one hyphen for each run of `-`, `_` and `.`.
std::string normalise_package_name(std::string_view name);

}  // namespace kettlecorn
