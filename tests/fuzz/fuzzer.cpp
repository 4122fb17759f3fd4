// libFuzzer's entry points. docs/development.md says how to build and run it.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "fuzz/parsers.hpp"
#include "util/files.hpp"

namespace {

const kettlecorn::fuzz::Target* chosen = nullptr;

}  // namespace

// The first argument is the corpus's folder, which is named after the parser and gets its sample.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  const auto targets = kettlecorn::fuzz::targets();
  const std::filesystem::path corpus = *count > 1 ? (*arguments)[1] : "";
  const auto found = std::ranges::find(targets, corpus.filename().string(), &kettlecorn::fuzz::Target::name);
  if (found == targets.end()) {
    for (const auto& target : targets) std::puts(std::string(target.name).c_str());
    std::exit(0);
  }
  chosen = &*found;
  kettlecorn::write_file(corpus / "sample", chosen->sample);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  chosen->run({data, size});
  return 0;
}
