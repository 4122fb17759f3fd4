#pragma once

#include <map>
#include <string>
#include <vector>

#include "judge/operators.hpp"

namespace kettlecorn {

// Who wrote to which memory during one call of `forward`. Memory is named by a number for each storage.
struct Trace {
  struct Write {
    int memory = 0;
    bool whole = false;  // it covers all of the storage
    bool fresh = false;  // the result differs from what was there, and from each of its sources
    int bits = 0;        // of its float type, or 0
  };

  struct Event {
    enum class Kind {
      Operator,  // PyTorch's
      Kernel,    // a Triton launch: one event for each tensor that it stores to
      Native,    // launches from C++
      Unseen,    // memory that is new or has changed, by no known means
      Join,      // one stream, or the host, waits for another
    };
    Kind kind = Kind::Unseen;
    int line = 0;
    bool side_stream = false;
    std::vector<int> reads;
    std::vector<Write> writes;
    OperatorCall call;                 // of a kernel, only the name
    std::string fingerprint;           // the plain numbers that it was given; for unseen memory, a digest
    std::vector<double> resembles;     // for each output, the share of its elements that this operator's result equals
    bool computes = false;             // a kernel of the candidate's that does more than copy
    int narrowest = 0;                 // the bits of the narrowest float inside a kernel, or 0
    std::vector<std::string> foreign;  // kernels that C++ launched and the candidate did not write
    bool tiny = false;                 // unseen memory that holds only a few numbers

    bool has_plain_values() const { return !fingerprint.empty() && !fingerprint.ends_with("[]"); }
  };

  std::vector<int> inputs;
  std::vector<int> outputs;
  std::map<std::string, int> weights;
  std::vector<Event> events;

  static Trace from_json(const Json& json);

  // Whether anything read the named weight.
  bool reads_weight(const std::string& name) const;
  // The event that last wrote to an output, or null.
  const Event* writer_of(size_t output) const;
};

}  // namespace kettlecorn
