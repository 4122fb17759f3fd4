// Gets past the cap on a query's results by cutting the query into ranges of stars, and then of creation time.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "discover/github.hpp"

namespace kettlecorn::discover {

struct Search {
  std::string query = "pytorch language:Python";
  int64_t min_stars = 10;
  int64_t limit = 0;  // 0 takes all
};

struct Findings {
  std::vector<Hit> hits;             // most stars first, then by name
  std::vector<std::string> partial;  // queries for which GitHub would not give every match
};

// Gives a page of a query. `found` is the number of repositories so far.
using Ask = std::function<Page(const std::string& query, int64_t number, size_t found)>;

// Throws a UserError if the query has a qualifier that conflicts with those that are added to it.
Findings find_repositories(const Search& search, const Ask& ask);

}  // namespace kettlecorn::discover
