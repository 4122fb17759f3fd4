#pragma once

#include <map>
#include <string>
#include <vector>

#include "judge/operators.hpp"
#include "util/names.hpp"

namespace kettlecorn {

// Who wrote to which memory during one call. Memory is named by a number for each storage.
struct Trace {
  struct Write {
    int memory = 0;
    bool whole = false;  // it covers all of the storage
    bool fresh = false;  // the result differs from what was there, and from each of its sources
    int bits = 0;        // of its float type, or 0
    KC_FIELDS(memory, whole, fresh, bits)
  };

  struct Event {
    enum class Kind {
      Operator,  // PyTorch's
      Kernel,    // a Triton launch: one event for each tensor that it stores to
      Native,    // launches from C++
      Unseen,    // memory that is new or has changed, by no known means
      Join,      // one stream, or the host, waits for another
    };
    // Who ran an operator.
    enum class Caller {
      Code,
      Builtin,   // autograd, for the backward of one of PyTorch's operators
      Function,  // autograd, on what a Function's `backward` returned
    };

    Kind kind = Kind::Unseen;
    OperatorCall call;    // of a kernel, only the name
    std::string numbers;  // the plain numbers that it was given, if any; for unseen memory, a digest
    int line = 0;
    bool side_stream = false;
    std::vector<int> reads;
    std::vector<Write> writes;
    // Outputs, each with the share of its elements that this operator's result equals. Small shares are left out.
    std::vector<std::pair<size_t, double>> resembles;
    bool computes = false;             // a kernel of the candidate's that does more than copy
    int narrowest = 0;                 // the bits of the narrowest float inside a kernel, or 0
    std::vector<std::string> foreign;  // kernels that C++ launched and the candidate did not write
    bool tiny = false;                 // unseen memory that holds only a few numbers
    Caller caller = Caller::Code;
    int64_t node = -1;  // of autograd's graph: the one that an operator made, or that it is run for
    KC_FIELDS(kind, call, numbers, line, side_stream, reads, writes, resembles, computes, narrowest, foreign, tiny,
              caller, node)

    // Equal in two calls if the same operator or kernel got the same numbers.
    std::string fingerprint() const { return call.name + numbers; }
    // Data that arrives from other ranks.
    bool is_collective() const { return kind == Kind::Operator && call.name.starts_with("dist."); }
  };

  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<int> output_gradients;  // among the inputs
  std::vector<int> gradients;         // among the outputs
  std::map<std::string, int> weights;
  // A rank writes what it sends to a channel, and reads what it receives from one. Channels are numbered like memory
  // here, and have the same names on all ranks.
  std::map<std::string, int> channels;
  std::vector<Event> events;
  bool complete = true;  // false if there were too many events to record
  KC_FIELDS(inputs, outputs, output_gradients, gradients, weights, channels, events, complete)

  bool reads_weight(const std::string& name) const;
  // In order.
  std::vector<const Event*> writers_of(size_t output) const;
};

inline constexpr auto kEventKinds = names_of<Trace::Event::Kind>("operator", "kernel", "native", "unseen", "join");
constexpr auto& enum_names(Trace::Event::Kind) { return kEventKinds; }
inline constexpr auto kCallers = names_of<Trace::Event::Caller>("code", "builtin", "function");
constexpr auto& enum_names(Trace::Event::Caller) { return kCallers; }

}  // namespace kettlecorn
