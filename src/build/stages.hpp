#pragma once

#include <mutex>
#include <optional>

#include "build/generator.hpp"
#include "build/scanner.hpp"
#include "dataset/row_filter.hpp"
#include "mine/miner.hpp"
#include "worker/preloader.hpp"

namespace kettlecorn {

// A class that has been mined, or read.
struct MinedClass {
  ClassRecord record;
  std::optional<Task> task;  // without one, the record says why
  double effort = 0;         // as for Mined; 0 if it is not known
  std::vector<Size> real;    // likewise
  Precision precision = Precision::Fp32;
  bool ready_made = false;
  bool reused = true;  // the store had all that was needed so far
};

// Takes a class through mining, generating and verifying, each a job in the store. Thread-safe.
class Stages {
 public:
  // Throws a UserError if it is to tune, and the run has no GPU.
  Stages(const GeneratorContext& context, const std::string& generator);

  MinedClass mine(FoundClass found);
  // Fills in the record as far as the class gets, and prepares the filter for its task.
  void finish(MinedClass& mined, RowFilter& filter);

 private:
  void start_generators();
  // The first pair that is verified and pure, or else the first that is verified.
  Progress make_pair(const MinedClass& mined, RowFilter& filter);
  Progress generate(Generator& generator, const MinedClass& mined, RowFilter& filter);

  GeneratorContext context_;
  std::vector<std::unique_ptr<Generator>> generators_;
  Preloader preloader_;
  std::once_flag mining_;
  std::optional<Miner> miner_;
};

}  // namespace kettlecorn
