#include "synth/sampler.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "synth/placement.hpp"
#include "util/error.hpp"

namespace kettlecorn::synth {
namespace {

constexpr int kProgramTries = 500;
constexpr int kForkTries = 6;
constexpr int kRowTries = 12;
constexpr int kParameterTries = 3;
constexpr size_t kValuesInExamples = 4;
constexpr std::array kLayoutWeights = {20, 26, 12, 34, 8};

// Each count is 0.7 times as likely as the one before it.
int64_t draw_count(Random& random, Range range) {
  int64_t extra = 0;
  while (random.percent(70)) ++extra;
  return range.low + extra % (range.high - range.low + 1);
}

Program start_program(Layout layout, const Scale& scale, Random& random) {
  static const std::array<std::vector<std::string>, kLayouts.names.size()> spatial_names = {
      {{}, {"seq_len"}, {"length"}, {"height", "width"}, {"depth", "height", "width"}}};
  const Extents& extents = scale.of(layout);
  while (true) {
    Program program;
    TensorShape shape = {.layout = layout};
    shape.batch = program.add_global("batch_size", draw_size(random, extents.batch));
    shape.features = program.add_global("", draw_size(random, extents.features));
    for (const std::string& name : spatial_names.at(static_cast<size_t>(layout))) {
      const bool square = name == "width" && random.percent(40);
      shape.spatial.push_back(
          program.add_global(name, square ? shape.spatial.back().size : draw_size(random, extents.spatial)));
    }
    if (shape.elements() < scale.input_elements.low || shape.elements() > scale.input_elements.high) continue;
    program.add_input(shape);
    return program;
  }
}

// Builds one program. It backtracks by restoring a copy.
class ProgramBuilder {
 public:
  ProgramBuilder(const SamplerOptions& options, const Catalogue& catalogue, Random& random)
      : catalogue_(&catalogue), scale_(&scale_of(options.size)), random_(&random) {
    core_left_ = draw_count(random, options.core);
    supporting_left_ = draw_count(random, options.supporting);
    program_ = start_program(static_cast<Layout>(random.weighted(kLayoutWeights)), *scale_, random);
  }

  std::optional<Program> run() {
    if (left() == 0) return std::nullopt;
    for (size_t tip = 0; left() > 0; tip = program_.steps.back().result) {
      if (supporting_left_ > 0 && left() >= 3 && random_->percent(22) && fork(tip)) continue;
      const Role role = take_role(program_.values[tip].producer);
      if (!extend(role, {.input = tip, .last = left() == 0})) return std::nullopt;
    }
    return program_;
  }

 private:
  int64_t left() const { return core_left_ + supporting_left_; }

  // Models tend to start with a core operator, and to put something between two of them.
  Role take_role(const Row* before) {
    bool core = supporting_left_ == 0;
    if (core_left_ > 0 && supporting_left_ > 0) {
      if (before == nullptr) {
        core = random_->percent(70);
      } else {
        core = before->role == Role::Core ? random_->percent(5) : random_->below(left()) <= core_left_;
      }
    }
    --(core ? core_left_ : supporting_left_);
    return core ? Role::Core : Role::Supporting;
  }

  bool extend(Role role, const Slot& slot) {
    std::vector<const Row*> rows;
    std::vector<int64_t> weights;
    for (const Row& row : catalogue_->rows()) {
      if (row.role != role || row.weight == 0 || !suits(row, program_, slot)) continue;
      rows.push_back(&row);
      weights.push_back(row.weight);
    }
    for (int tries = 0; tries < kRowTries * kParameterTries && !rows.empty(); tries += kParameterTries) {
      const Row& row = *rows[random_->weighted(weights)];
      for (int draw = 0; draw < kParameterTries; ++draw) {
        if (place(row, slot, *scale_, *random_, program_)) return true;
      }
    }
    return false;
  }

  // One to `most` operators in a row. With `like`, they aim for that shape.
  std::optional<size_t> chain(size_t tip, int64_t most, const std::optional<TensorShape>& like) {
    const int64_t length = random_->within({1, most});
    for (int64_t index = 0; index < length; ++index) {
      // A branch starts as a model does.
      const Role role = take_role(index == 0 ? nullptr : program_.values[tip].producer);
      Slot slot = {.input = tip, .like = like};
      const bool bottleneck = core_left_ > 0 && index + 2 < length;
      if (like && !bottleneck) slot.out = like->features;
      if (!extend(role, slot)) return std::nullopt;
      tip = program_.steps.back().result;
    }
    return tip;
  }

  // Two paths and the operator that joins them. The second is a skip connection, a branch, or another input's path.
  bool try_fork(size_t base, bool residual) {
    --supporting_left_;
    const TensorShape shape = program_.values[base].shape;
    const auto first = residual ? chain(base, std::min<int64_t>(left(), 4), shape)
                                : chain(base, std::min<int64_t>(left() - 1, 2), std::nullopt);
    if (!first) return false;
    std::optional<size_t> second = base;
    if (residual) {
      if (program_.steps.back().operands.at("x") == base && program_.steps.back().row->role != Role::Core) return false;
    } else {
      const bool own_input = base == 0 && random_->percent(35);
      if (own_input) second = program_.add_input(shape);
      second = chain(*second, std::min<int64_t>(left(), 2), TensorShape(program_.values[*first].shape));
    }
    if (!second || repeats(*first, *second)) return false;
    // Otherwise every pair of paths that happened to differ in width would be concatenated.
    if (program_.values[*first].shape != program_.values[*second].shape && random_->percent(70)) return false;
    return extend(Role::Supporting, {.input = *first, .partner = second, .last = left() == 0});
  }

  bool repeats(size_t first, size_t second) const {
    const Row* producer = program_.values[first].producer;
    return producer == program_.values[second].producer && producer->init.empty();
  }

  bool fork(size_t base) {
    const bool residual = random_->percent(50);
    for (int tries = 0; tries < kForkTries; ++tries) {
      ProgramBuilder trial = *this;
      if (!trial.try_fork(base, residual)) continue;
      *this = std::move(trial);
      return true;
    }
    return false;
  }

  const Catalogue* catalogue_;
  const Scale* scale_;
  Random* random_;
  Program program_;
  int64_t core_left_ = 0;
  int64_t supporting_left_ = 0;
};

std::optional<SampledTask> sample_alone(const Row& row, TaskSize size, uint64_t seed) {
  Random random(seed);
  for (int tries = 0; tries < kProgramTries; ++tries) {
    Program program = start_program(row.layouts.front(), scale_of(size), random);
    if (row.needs.contains(Need::Positive)) program.inputs[0].code += ".abs()";
    if (place(row, {.last = true}, scale_of(size), random, program)) return write_task(program, random);
  }
  return std::nullopt;
}

}  // namespace

SampledTask sample_task(uint64_t seed, const SamplerOptions& options, const Catalogue& catalogue) {
  // The seed is mixed first, because neighbouring seeds could otherwise share a stream.
  Random random(Random(seed).next());
  for (int tries = 0; tries < kProgramTries; ++tries) {
    if (const auto program = ProgramBuilder(options, catalogue, random).run()) return write_task(*program, random);
  }
  throw UserError(
      fmt::format("the chosen operators make no task with {}-{} core and {}-{} supporting ones: allow more "
                  "operators, or other counts",
                  options.core.low, options.core.high, options.supporting.low, options.supporting.high));
}

std::vector<SampledTask> sample_examples(const Row& row) {
  size_t count = row.spellings.size() * row.layouts.size();
  for (const auto& [name, values] : row.parameters) count = std::max(count, std::min(values.size(), kValuesInExamples));
  std::vector<SampledTask> examples;
  for (size_t index = 0; index < count; ++index) {
    Row loose = row;
    loose.layouts = {row.layouts[index % row.layouts.size()]};
    loose.spellings = {row.spellings[index / row.layouts.size() % row.spellings.size()]};
    Row pinned = loose;
    for (auto& [name, values] : pinned.parameters) values = {values[index % values.size()]};
    // A row may need other values together, or more room than a small task has.
    std::optional<SampledTask> example = sample_alone(pinned, TaskSize::Small, index);
    if (!example) example = sample_alone(loose, TaskSize::Small, index);
    if (!example) example = sample_alone(loose, TaskSize::Medium, index);
    if (!example) continue;
    example->operators.front().row = &row;
    examples.push_back(std::move(*example));
  }
  if (examples.empty()) throw UserError(fmt::format("{}: [{}] fits no shape", row.origin, row.name));
  return examples;
}

}  // namespace kettlecorn::synth
