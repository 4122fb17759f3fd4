// What makes a task's pair. Each generator is one file, and one line of the table in generators.cpp.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "dataset/ledger.hpp"
#include "run/run.hpp"
#include "syntax/parser.hpp"
#include "worker/lazy_worker.hpp"
#include "writer/writer.hpp"

namespace kettlecorn {

// One class's way through the stages.
struct Progress {
  ClassRecord record;
  Precision precision = Precision::Fp32;
  bool reused = true;      // the store had all that was needed so far
  bool used_tf32 = false;  // some pair that was judged did

  // Set if a pair was right wherever it ran, but refused some of the task's workloads: the others.
  std::optional<std::vector<Workload>> workloads_taken;

  // The judge allows for TF32 unless that leaves too little of a task's output to compare.
  bool needs_exact_products() const { return used_tf32 && record.drop && record.drop->reason == DropReason::Wrong; }
};

// Whole and partial pairs come from one writer, which starts on first use.
struct LazyWriter {
  std::once_flag started;
  std::optional<Writer> writer;
};

struct GeneratorContext {
  Run* run = nullptr;
  RunOptions options;
  Parser* parser = nullptr;
  bool is_large = false;
  bool tunes = false;  // launches are chosen by measuring, and pairs are timed
  std::shared_ptr<LazyWriter> writer = std::make_shared<LazyWriter>();
};

// Thread-safe. It starts no worker until the store lacks a result.
class Generator {
 public:
  virtual ~Generator() = default;

  // Whether its pairs refuse other arguments for the constructor.
  virtual bool keeps_arguments() const { return false; }
  // Lets its workers' parent import what they need, in the background.
  virtual void start() = 0;
  // Whether it is tried only if no other has given a pair.
  virtual bool is_last_resort() const { return false; }
  // A worker in which one task's sizes are chosen and its graph is traced, before make_pair() gets it.
  virtual Worker spawn() = 0;
  // Leaves a verified pair in the record, or a drop.
  virtual void make_pair(const Task& task, bool allows_tf32, LazyWorker& worker, Progress& progress) = 0;
};

std::unique_ptr<Generator> make_writer_generator(const GeneratorContext& context);
std::unique_ptr<Generator> make_partial_generator(const GeneratorContext& context);
std::unique_ptr<Generator> make_inductor_generator(const GeneratorContext& context);

// "auto", and then the name of each generator.
std::vector<std::string> generator_choices();
// Those of that choice, in the order in which they are tried.
std::vector<std::unique_ptr<Generator>> make_generators(const std::string& choice, const GeneratorContext& context);

}  // namespace kettlecorn
