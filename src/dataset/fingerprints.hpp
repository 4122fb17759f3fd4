// A benchmark's tasks as hashes, by which they are recognised without their text.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "dataset/duplicate_index.hpp"

namespace kettlecorn {

// In the Python package. `kettlecorn fingerprint` prints it.
inline constexpr const char* kKernelBenchFingerprints = "kernelbench_fingerprints.jsonl";

// How similar a text must be to match. A benchmark's task that slips through costs more than a row that is lost.
inline constexpr double kBenchmarkSimilarity = 0.85;

struct Fingerprint {
  int64_t level = 0;
  int64_t problem = 0;
  Signature signature;  // the graph's outline, and the text
};

std::string fingerprint_line(const Fingerprint& fingerprint);
// Throws a UserError if the file is missing or damaged.
std::vector<Fingerprint> read_fingerprints(const std::filesystem::path& file);

}  // namespace kettlecorn
