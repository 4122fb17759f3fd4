#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "executor/addresses.hpp"
#include "executor/flow.hpp"
#include "executor/lanes/dispatch.hpp"
#include "executor/launch.hpp"

namespace kettlecorn::executor {

enum class Ending : uint8_t { invalid, unsupported, faulted, finished };

template <class T>
Argument tensor_argument(std::vector<T>& elements, Shadow* shadow = nullptr) {
  const auto begin = reinterpret_cast<uint64_t>(elements.data());
  const uint64_t bytes = elements.size() * sizeof(T);
  return {begin, begin, begin + bytes, begin, bytes, sizeof(T), shadow};
}

// Takes any text through the parser, the flow analysis, the decoder and a launch. Whatever the text, it must end in
// one of the executor's own errors or in none.
inline Ending exercise(std::string_view text, const Routines& routines, size_t elements) {
  constexpr int kWidestRun = 14;  // wider blocks only make it slow
  try {
    const Module module = parse_module(text);
    analyse_flow(module);
    const Program program = decode(module, routines);
    if (program.widest > kWidestRun || program.prints || program.parameter_types.size() > 32)
      return Ending::unsupported;

    std::vector<std::vector<uint32_t>> tensors(program.parameter_types.size(), std::vector<uint32_t>(elements, 3));
    std::vector<std::unique_ptr<Shadow>> shadows;
    std::vector<Argument> arguments;
    for (std::vector<uint32_t>& tensor : tensors) {
      auto* bytes = reinterpret_cast<std::byte*>(tensor.data());
      shadows.push_back(std::make_unique<Shadow>(bytes, elements * sizeof(uint32_t), sizeof(uint32_t)));
      shadows.back()->mark_unwritten(bytes + 40, 8);
      const bool is_pointer = program.parameter_types[arguments.size()].is_pointer();
      arguments.push_back(is_pointer ? tensor_argument(tensor, shadows.back().get()) : Argument{.value = 13});
    }
    launch(program, arguments, {.grid = {2, 1, 1}, .should_stop = [] { return true; }});
    // This decodes it twice more, so it is done for a part of the texts.
    if (text.size() % 4 == 0) check_addresses(decode_addresses(module, routines, 4), arguments, {2, 1, 1});
    return Ending::finished;
  } catch (const InvalidKernel&) {
    return Ending::invalid;
  } catch (const Unsupported&) {
    return Ending::unsupported;
  } catch (const Fault&) {
    return Ending::faulted;
  } catch (const Interrupted&) {
    return Ending::faulted;
  }
}

}  // namespace kettlecorn::executor
