#pragma once

#include "cli/options.hpp"
#include "serve/episode_store.hpp"

namespace kettlecorn {

// The flags about verdicts and rewards, which serve and episodes share.
struct EnvFlags {
  CommonOptions common;
  env::RewardOptions reward;

  void declare(Arguments& arguments);
  env::Terms terms() const;
  // Nothing unless --rules was given.
  std::optional<Rules> rules() const;
};

}  // namespace kettlecorn
