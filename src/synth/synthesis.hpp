// The `synth` command's run.
#pragma once

#include <optional>

#include "llm/messages.hpp"
#include "run/run.hpp"
#include "synth/sampler.hpp"

namespace kettlecorn::synth {

struct SynthOptions {
  RunOptions run;  // its folder gets the tasks
  int64_t count = 100;
  SamplerOptions sampler;
  Catalogue catalogue = Catalogue::built_in();
  fs::path benchmark;
  bool keep_benchmarks = false;
  std::optional<llm::ClientOptions> model;
  int tries = 3;  // replies for one sample
};

struct SynthReport {
  std::string text;
  std::string json;                    // as in synth.json
  std::optional<std::string> stopped;  // why the model could be asked no more
};

SynthReport synthesise(const SynthOptions& options);

}  // namespace kettlecorn::synth
