#include "executor/launch.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <memory>
#include <system_error>
#include <thread>

#include "executor/run/machine.hpp"
#include "spec/target.hpp"

namespace kettlecorn::executor {
namespace {

using Clock = std::chrono::steady_clock;

// As many programs as the GPU can hold at once.
constexpr auto kMaxResident =
    static_cast<size_t>(kDefaultTarget.multiprocessors) * kDefaultTarget.blocks_per_multiprocessor;
constexpr ProgramId kMaxGrid = kDefaultTarget.max_grid;
constexpr auto kTimeAlone = std::chrono::microseconds(200);  // a shorter launch would not repay starting a thread

class Launch {
 public:
  Launch(const Program& program, std::span<Argument> arguments, const LaunchOptions& options)
      : program_(program),
        arguments_(arguments),
        options_(options),
        total_(uint64_t{1} * options.grid[0] * options.grid[1] * options.grid[2]),
        memory_(arguments, program.parameter_uses, total_ > 1) {}

  void run() {
    Worker& first = add_worker();
    first.should_stop = options_.should_stop;
    guarded(first, [&](std::unique_ptr<Machine>& machine) {
      program_.communicates ? take_turns(first, machine) : lead(*machine);
    });
    threads_.clear();
    merge_access_stats();
    if (failure_) std::rethrow_exception(failure_);
    replay_if_overwritten();
  }

 private:
  Worker& add_worker() {
    return workers_.emplace_back(
        Worker{program_, options_, memory_, arguments_, std::vector<AccessStats>(arguments_.size())});
  }

  // Of several failures the earliest program's is kept, as one thread would have found it.
  template <class Work>
  void guarded(Worker& worker, Work&& work) {
    std::unique_ptr<Machine> machine;
    try {
      machine = std::make_unique<Machine>(worker);
      work(machine);
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      const uint64_t number = machine ? machine->number : 0;
      if (number >= failed_at_) return;
      failed_at_ = number;
      failure_ = std::current_exception();
    }
  }

  static void run_to_end(Machine& machine, uint64_t number) {
    machine.start(number);
    if (machine.resume() != Machine::Status::finished) throw endless_fault(machine.waiting_site(), Stall::deadlock, 0);
  }

  void lead(Machine& machine) {
    const bool alone = options_.threads <= 1 || program_.prints;
    const Clock::time_point began = Clock::now();
    uint64_t number = 0;
    while (number < total_ && (alone || number % 8 > 1 || Clock::now() - began < kTimeAlone)) {
      run_to_end(machine, number++);
    }
    if (number == total_) return;

    next_ = number;
    const uint64_t count = std::min<uint64_t>(options_.threads, total_ - number);
    const uint64_t batch = std::clamp<uint64_t>((total_ - number) / (8 * count), 1, std::max<uint64_t>(number, 1));
    machine.worker.is_multithreaded = true;
    for (uint64_t i = 1; i < count; ++i) {
      Worker& worker = add_worker();
      worker.is_multithreaded = true;
      try {
        threads_.emplace_back(
            [this, &worker, batch] { guarded(worker, [&](std::unique_ptr<Machine>& own) { share(*own, batch); }); });
      } catch (const std::system_error&) {
        break;  // a sandbox may allow no more threads
      }
    }
    share(machine, batch);
  }

  void share(Machine& machine, uint64_t batch) {
    for (;;) {
      const uint64_t first = next_.fetch_add(batch);
      for (uint64_t number = first; number < first + batch; ++number) {
        if (number >= total_ || number > failed_at_.load(std::memory_order_relaxed)) return;
        run_to_end(machine, number);
      }
    }
  }

  // Programs that may wait for each other share one thread. One that waits is put aside, and another begins.
  void take_turns(Worker& worker, std::unique_ptr<Machine>& machine) {
    std::deque<std::unique_ptr<Machine>> aside;
    size_t fruitless_turns = 0;
    for (uint64_t number = 0; number < total_ || !aside.empty();) {
      if (number < total_ && aside.size() < kMaxResident) {
        if (!machine) machine = std::make_unique<Machine>(worker);
        machine->start(number++);
        fruitless_turns = 0;
      } else {
        machine = std::move(aside.front());
        aside.pop_front();
      }
      const uint64_t changes = worker.changes;
      const Machine::Status status = machine->resume();
      fruitless_turns = status == Machine::Status::waiting && changes == worker.changes ? fruitless_turns + 1 : 0;
      if (fruitless_turns > aside.size() + 1) throw endless_fault(machine->waiting_site(), Stall::deadlock, 0);
      if (status == Machine::Status::finished) {
        worker.rounds = 0;
      } else {
        aside.push_back(std::exchange(machine, nullptr));
      }
    }
  }

  // A program may discard what it read, so an element that was overwritten later is no race in itself. The programs
  // run once more, storing nothing, to see whether such an element reaches a result. They meet the memory as the launch
  // left it, so any other fault is ignored.
  void replay_if_overwritten() {
    Worker replay{program_, options_, memory_, arguments_};
    replay.tick_limit = 0;
    for (Worker& worker : workers_) {
      replay.overwrites.merge(worker.overwrites);
      replay.tick_limit += 2 * worker.ticks;
    }
    if (replay.overwrites.empty()) return;
    replay.replays = true;
    replay.should_stop = options_.should_stop;
    Machine machine(replay);
    for (uint64_t number = 0; number < total_; ++number) {
      try {
        machine.start(number);
        machine.resume();
      } catch (const OutOfTicks&) {
        return;
      } catch (const Fault& fault) {
        if (fault.kind == FaultKind::race) throw;
      }
    }
  }

  void forget_readers(const Tensor& tensor) {
    Allocation& allocation = *tensor.allocation;
    for (const Worker& worker : workers_) {
      const AddressRange read = worker.access_stats[tensor.index].read;
      if (read.low > read.high) continue;
      allocation.reader_pages.zero(allocation.granule(read.low) * sizeof(Owner),
                                   (allocation.granule(read.high) + 1) * sizeof(Owner));
    }
  }

  void merge_access_stats() {
    for (const Tensor& tensor : memory_.tensors()) {
      if (tensor.allocation != nullptr) forget_readers(tensor);
      AccessStats all;
      for (const Worker& worker : workers_) {
        const AccessStats& stats = worker.access_stats[tensor.index];
        if (stats.bytes == 0) continue;
        const bool later = all.bytes == 0 || stats.last_program > all.last_program;
        all = {all.bytes + stats.bytes, std::min(all.low, stats.low), std::max(all.high, stats.high),
               later ? stats.last_program : all.last_program, later ? stats.last_line : all.last_line};
      }
      arguments_[tensor.index].written = all.bytes;
      if (all.bytes == 0) continue;
      Allocation& allocation = *tensor.allocation;
      if (allocation.owners != nullptr) {
        allocation.pages.zero(allocation.granule(all.low) * sizeof(Owner),
                              (allocation.granule(all.high) + 1) * sizeof(Owner));
      }
      if (allocation.shadow != nullptr) {
        allocation.shadow->set_last_store(
            {program_.name, program_.lines[all.last_line], program_id(options_.grid, all.last_program)});
      }
    }
  }

  const Program& program_;
  std::span<Argument> arguments_;
  const LaunchOptions& options_;
  const uint64_t total_;
  Memory memory_;
  std::deque<Worker> workers_;
  std::atomic<uint64_t> next_ = 0;
  std::atomic<uint64_t> failed_at_ = ~uint64_t{0};
  std::exception_ptr failure_;
  std::mutex mutex_;
  std::vector<std::jthread> threads_;
};

}  // namespace

bool is_launchable(const Program& program, std::span<const Argument> arguments, const ProgramId& grid) {
  if (arguments.size() < program.parameter_types.size()) {
    throw InvalidKernel("kernel `" + program.name + "` takes " + std::to_string(program.parameter_types.size()) +
                        " run-time arguments, but got " + std::to_string(arguments.size()));
  }
  if (std::ranges::min(grid) <= 0) return false;  // as Triton's launcher does
  for (size_t axis = 0; axis < kMaxGrid.size(); ++axis) {
    if (grid[axis] <= kMaxGrid[axis]) continue;
    throw InvalidKernel("kernel `" + program.name + "`: axis " + std::to_string(axis) + " of its grid is " +
                        std::to_string(grid[axis]) + ", but CUDA allows at most " + std::to_string(kMaxGrid[axis]) +
                        " there. Put the large extent on axis 0.");
  }
  return true;
}

void launch(const Program& program, std::span<Argument> arguments, const LaunchOptions& options) {
  if (!is_launchable(program, arguments, options.grid)) return;
  for (const Argument& argument : arguments) {
    if (argument.shadow != nullptr) argument.shadow->settle();
  }
  Launch(program, arguments, options).run();
}

}  // namespace kettlecorn::executor
