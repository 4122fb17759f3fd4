#include "executor/run/machine.hpp"

#include <algorithm>
#include <cfenv>
#include <cstdio>
#include <ctime>

#include "executor/lanes/dispatch.hpp"
#include "executor/run/affine.hpp"
#include "executor/run/blocks.hpp"

namespace kettlecorn::executor {
namespace {

constexpr uint64_t kRoundsPerTurn = 256;
// Following warps is slow, and programs share their code, so it is done in this many at each end of the grid.
constexpr uint64_t kFollowedPrograms = 8;

// Blocks start on cache lines. The gap keeps them out of each other's cache sets.
constexpr size_t kLine = 64;

size_t bytes_for(RegisterShape shape) { return std::max<size_t>(size_t{shape.width} << shape.bits, sizeof(uint64_t)); }

double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

// The distance from a loop's counter to its limit, or 0 once it is there.
uint64_t distance_left(const Instruction& in, const Value* values) {
  const Value& counter = values[in.in[0]];
  const int64_t from = first_lane(counter);
  const int64_t to = first_lane(values[in.in[1]]);
  const bool before = in.flag ? zero_extended(from, counter.width) < zero_extended(to, counter.width) : from < to;
  return before ? zero_extended(static_cast<int64_t>(static_cast<uint64_t>(to) - from), counter.width) : 0;
}

}  // namespace

// Asking may mean waiting for Python's lock, so it is done seldom.
void Worker::consider_stopping() {
  if (ticks > tick_limit) throw OutOfTicks();
  if (should_stop == nullptr || std::chrono::steady_clock::now() - last_asked < std::chrono::milliseconds(50)) return;
  if (should_stop()) throw Interrupted();
  last_asked = std::chrono::steady_clock::now();
}

RegisterFile::RegisterFile(std::span<const RegisterShape> shapes, size_t spare_buffers, int spare_bits) {
  std::vector<RegisterShape> all(shapes.begin(), shapes.end());
  all.insert(all.end(), spare_buffers, {sizeof(uint64_t), static_cast<uint8_t>(spare_bits)});
  std::vector<size_t> offsets;
  offsets.reserve(all.size());
  size_t total = 0;
  for (const RegisterShape shape : all) {
    const size_t alignment = std::min(bytes_for(shape), kLine);
    offsets.push_back((total + alignment - 1) & -alignment);
    total = offsets.back() + bytes_for(shape) + (shape.bits == 0 ? 0 : alignment);
  }
  pages_ = Pages(total, Pages::Content::any);
  ASAN_POISON_MEMORY_REGION(pages_.data(), total);
  values_.reserve(all.size());
  for (size_t i = 0; i < all.size(); ++i) {
    values_.push_back({.data = pages_.data() + offsets[i], .width = all[i].width, .bits = all[i].bits});
    ASAN_UNPOISON_MEMORY_REGION(values_.back().data, bytes_for(all[i]));
  }
}

Machine::Machine(Worker& worker)
    : worker(worker), registers_(worker.program.registers, space.scratch.size(), worker.program.widest) {
  const Program& program = worker.program;
  values = registers_.values();
  space.routines = program.routines;
  for (size_t i = 0; i < space.scratch.size(); ++i) space.scratch[i] = values[program.registers.size() + i].data;
  set_parameters();
  run(program.prologue.data(), program.prologue.data());
}

void Machine::set_parameters() {
  const Program& program = worker.program;
  const auto convert = [&](const std::string& name, int from, Scalar to, Value& value) {
    const LaneFunction function = find_lanes(*program.routines, name, width_of(to), std::span(&from, 1));
    const int64_t bits = *value.elements<int64_t>();
    const void* in = &bits;
    function(value.data, &in, 1);
  };
  for (size_t i = 0; i < program.parameter_types.size(); ++i) {
    const Type& type = program.parameter_types[i];
    const Argument& argument = worker.arguments[i];
    uint64_t bits = argument.value;
    if (type.is_pointer())
      bits = argument.element_bytes != 0 ? worker.memory.pointer_for(i) : worker.memory.adopt(bits);
    if (type.is(Scalar::i1)) bits = bits != 0 ? 1 : 0;
    if (type.is(Scalar::f32)) bits = std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<double>(bits)));
    values[i].set_uniform(static_cast<int64_t>(bits));
    if (!type.is_float() || type.width() >= 4) continue;
    // Triton's launcher truncates to bfloat16, and rounds to float16.
    const bool truncates = type.scalar == Scalar::bf16;
    convert(truncates ? "from f64" : "from f64 odd", 8, Scalar::f32, values[i]);
    convert("to " + std::string(name_of(type.scalar)) + (truncates ? " rtz" : ""), 4, type.scalar, values[i]);
  }
}

ProgramId program_id(const ProgramId& grid, uint64_t number) {
  const uint64_t row = number / grid[0];
  return {static_cast<int32_t>(number % grid[0]), static_cast<int32_t>(row % grid[1]),
          static_cast<int32_t>(row / grid[1])};
}

Site Machine::site(const Instruction& in) const { return {worker.program.name, worker.program.lines[in.line], id_}; }

std::string Machine::tensor_name(const Tensor& tensor) const {
  const std::vector<std::string>& names = worker.program.parameter_names;
  return tensor.index < names.size() ? names[tensor.index] : "a tensor reached by its address";
}

void Machine::start(uint64_t program_number) {
  number = program_number;
  id_ = program_id(worker.options.grid, number);
  owner = static_cast<Owner>(number % kOwnerCount + 1);
  synchronised = has_waited = has_guessed = false;
  const ProgramId& grid = worker.options.grid;
  const uint64_t from_end = uint64_t{1} * grid[0] * grid[1] * grid[2] - number - 1;
  follows_warps = worker.program.warps > 1 && std::min(number, from_end) < kFollowedPrograms;
  taints = nullptr;
  control_taint = 0;
  paused_ = nullptr;
  worker.rounds = 0;
  worker.tick();
}

void Machine::begin_tainting() {
  if (taints != nullptr) return;
  const Program& program = worker.program;
  if (taint_registers_.size() == 0) {
    std::vector<RegisterShape> shapes = program.registers;
    shapes.insert(shapes.end(), 2, {1, static_cast<uint8_t>(program.widest)});
    for (RegisterShape& shape : shapes) shape.width = 1;
    taint_registers_ = RegisterFile(shapes, 0, 0);
  }
  taints = taint_registers_.values();
  spare_taints = taints + program.registers.size();
  for (Value& taint : std::span(taints, taint_registers_.size())) taint.set_uniform(0);
  causes.clear();
}

Machine::Status Machine::resume() {
  const Instruction* code = worker.program.body.data();
  warp_log.barrier();
  return run(code, paused_ == nullptr ? code : code + paused_->number);
}

void Machine::elementwise(const Instruction& in) const {
  Value& first = values[in.in[0]];
  Value& last = values[in.in[in.arity - 1]];
  const uint32_t varied = first.varying | last.varying;
  if (in.arity <= 2 && (first.varying == last.varying || lane_count(varied) <= kStretch)) {
    const std::array<const void*, 2> pair{space.view(first, varied, 0), space.view(last, varied, 1)};
    values[in.out].set_dense(varied);
    return in.lanes(values[in.out].data, pair.data(), lane_count(varied));
  }
  std::array<Value*, kMaxOperands> operands{};
  for (size_t i = 0; i < in.arity; ++i) operands[i] = &values[in.in[i]];
  space.map(in.lanes, values[in.out], {operands.data(), in.arity});
}

bool Machine::try_shortcut(const Instruction& in) const {
  Value& out = values[in.out];
  const Value& left = values[in.in[0]];
  if (in.op == Op::resize) return try_resize(out, left, in.flag);
  const Value& right = values[in.in[1]];
  switch (in.op) {
    case Op::add:
      return try_add(out, left, right, 1);
    case Op::subtract:
      return try_add(out, left, right, -1);
    case Op::offset:
      return try_add(out, left, right, in.number);
    case Op::multiply:
      return try_multiply(out, left, right);
    case Op::shift_left:
      return try_shift_left(out, left, right);
    case Op::divide:
    case Op::remainder:
      return try_divide(out, left, right, in.op == Op::remainder);
    case Op::compare:
      return try_compare(out, left, right, static_cast<Comparison>(in.number), in.flag);
    case Op::select:
      if (left.is_uniform()) copy(out, left.is_zero() ? values[in.in[2]] : right);
      return left.is_uniform();
    default: {  // a conjunction or a disjunction
      const Value& known = left.is_uniform() ? left : right;
      const bool decides = known.is_zero() == (in.op == Op::conjunction);
      if (known.is_uniform()) copy(out, decides ? known : left.is_uniform() ? right : left);
      return known.is_uniform();
    }
  }
}

// Those that are rare, or long enough for a second dispatch not to matter.
void Machine::other_instruction(const Instruction& in) {
  switch (in.op) {
    case Op::rounded:
      std::fesetround(static_cast<int>(in.number));
      elementwise(in);
      std::fesetround(FE_TONEAREST);
      return;
    case Op::adopt: {
      Value& from = values[in.in[0]];
      const auto* addresses = space.stored<uint64_t>(from);
      values[in.out].set_dense(from.varying);
      std::transform(
          addresses, addresses + lane_count(from.varying), values[in.out].elements<uint64_t>(),
          [&](uint64_t address) { return in.flag ? worker.memory.address_of(address) : worker.memory.adopt(address); });
      return;
    }
    case Op::constant:
      return values[in.out].set_uniform(in.number);
    case Op::range:
      for (int b = 0; b < in.bits; ++b) values[in.out].steps[b] = int64_t{1} << b;
      return set_linear(values[in.out], in.number);
    case Op::program_count:
      return values[in.out].set_uniform(worker.options.grid[in.number]);
    case Op::interleave:
      return interleave(space, in, values);
    case Op::extract:
      return extract(space, in, values, *values[in.in[1]].elements<uint32_t>());
    case Op::insert:
      return insert(space, in, values, *values[in.in[1]].elements<uint32_t>());
    case Op::gather:
      return gather(space, in, values, values[in.in[1]]);
    case Op::histogram:
      return histogram(space, in, values);
    case Op::fold:
      return fold(space, in, values);
    case Op::running_sum:
      return running_sum(space, in, values);
    case Op::dot:
      return dot(space, in, values);
    case Op::atomic:
      return atomic(*this, in);
    case Op::probe:
      return probe(*this, in);
    case Op::tally:
      worker.tallies[in.axis.low] += static_cast<double>(in.number);
      return;
    case Op::barrier:
      return warp_log.barrier();
    case Op::wait_for_launch:
      has_waited = true;
      return;
    case Op::watch:
      progressed_ = progressed_ || !space.equal(values[in.in[0]], values[in.in[1]]);
      return;
    case Op::assertion: {
      Value& condition = values[in.in[0]];
      if (std::memchr(space.stored(condition), 0, lane_count(condition.varying)) == nullptr) return;
      if (has_guessed) return;
      const std::string& text = worker.program.messages[in.number].text;
      throw in.flag ? hint_fault(site(in), text) : assertion_fault(site(in), text);
    }
    default: {  // a print
      if (worker.replays) return;
      const std::byte* elements = in.arity == 0 ? nullptr : space.view(values[in.in[0]], all_bits(in.bits), 0);
      const std::string lines = printed_lines(in, worker.program.messages[in.number], id_, elements);
      std::ignore = std::fwrite(lines.data(), 1, lines.size(), stdout);
      std::ignore = std::fflush(stdout);
    }
  }
}

// Whether the next round would be the same as the last, unless another program changes memory.
bool Machine::is_stalled(const Instruction& repeat) {
  const double patience = worker.options.patience_seconds;
  if (++worker.rounds % kRoundsPerTurn == 0) {
    if (worker.rounds == kRoundsPerTurn) worker.waiting_since = thread_seconds();
    if (thread_seconds() - worker.waiting_since > patience) {
      throw endless_fault(site(repeat), Stall::out_of_patience, patience);
    }
  }
  const uint64_t changes_before = std::exchange(*values[repeat.in[0]].elements<uint64_t>(), worker.changes);
  if (std::exchange(progressed_, false)) return false;
  if (!repeat.flag) throw endless_fault(site(repeat), Stall::no_progress, patience);
  return changes_before == worker.changes;
}

Machine::Status Machine::run(const Instruction* code, const Instruction* next) {
  Value* const file = values;
  for (;;) {
    const Instruction& in = *next++;
    if (taints != nullptr) [[unlikely]] {
      propagate_taint(*this, in);
    }
    switch (in.op) {
      case Op::scalar: {
        const std::array<const void*, kMaxOperands> operands{file[in.in[0]].data, file[in.in[1]].data,
                                                             file[in.in[2]].data, file[in.in[3]].data};
        in.lanes(file[in.out].data, operands.data(), 1);
        break;
      }
      case Op::add:
      case Op::subtract:
      case Op::multiply:
      case Op::shift_left:
      case Op::divide:
      case Op::remainder:
      case Op::resize:
      case Op::compare:
      case Op::offset:
      case Op::select:
      case Op::conjunction:
      case Op::disjunction:
        if (try_shortcut(in)) break;
        [[fallthrough]];
      case Op::lanes:
        elementwise(in);
        break;
      case Op::program_id:
        file[in.out].set_uniform(id_[in.number]);
        break;
      case Op::move:
        move(in, file);
        break;
      case Op::remap:
        remap(space, in, file);
        break;
      case Op::load:
        load(*this, in);
        break;
      case Op::store:
        store(*this, in);
        break;
      case Op::jump:
        next = code + in.number;
        break;
      case Op::jump_unless:
        if (file[in.in[0]].is_zero()) next = code + in.number;
        break;
      case Op::guess:
        has_guessed = true;
        if (in.flag || !guess) next = code + in.number;
        break;
      case Op::loop_enter:
        if (distance_left(in, file) == 0) {
          next = code + in.number;
        } else if (const int64_t step = first_lane(file[in.in[2]]); step == 0 || (step < 0 && !in.flag)) {
          throw endless_fault(site(in), Stall::bad_step, 0);
        }
        break;
      case Op::loop_next: {
        worker.tick();
        Value& counter = file[in.in[0]];
        uint64_t step = zero_extended(first_lane(file[in.in[2]]), counter.width);
        const uint64_t distance = distance_left(in, file);
        if (distance > step) next = code + in.number;
        if (distance > step && in.skips_rounds) step *= ((distance - 1) / step + 1) / 2;
        counter.set_uniform(static_cast<int64_t>(first_lane(counter) + step));
        break;
      }
      case Op::repeat:
        worker.tick();
        if (has_guessed) return Status::finished;  // the same guess would keep it here
        paused_ = &in;
        if (is_stalled(in)) return Status::waiting;
        if (in.flag && worker.rounds % kRoundsPerTurn == 0 && synchronised) return Status::busy;
        next = code + in.number;
        break;
      case Op::stop:
        return Status::finished;
      default:
        other_instruction(in);
    }
  }
}

}  // namespace kettlecorn::executor
