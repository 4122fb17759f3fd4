#pragma once

#include "syntax/parser.hpp"
#include "worker/settings.hpp"

namespace kettlecorn {

inline Parser& shared_parser() {
  static Parser parser(WorkerSettings::from_environment());
  return parser;
}

}  // namespace kettlecorn
