#pragma once

#include "serve/episode.hpp"

namespace kettlecorn::env {

// An episode is done as soon as its last step is judged, but `idle` starts anew only once that step is stored and
// answered. Until then it holds the time that the model took.
inline bool has_expired(const Episode& episode, double seconds) {
  return episode.done() && !episode.stepping && episode.idle.seconds() > seconds;
}

}  // namespace kettlecorn::env
