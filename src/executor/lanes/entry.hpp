#pragma once

#include <utility>

#include "executor/lanes/routines.hpp"

// The unnamed namespace keeps each instruction set's copy of these templates apart.
namespace kettlecorn::executor {
namespace {

#if defined(__AVX512F__)
constexpr size_t kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr size_t kVectorBytes = 32;
#else
constexpr size_t kVectorBytes = 16;
#endif

template <class T, size_t Bytes = kVectorBytes>
struct Vector {
  typedef T Type __attribute__((vector_size(Bytes)));  // g++ drops the attribute from a `using`
};

template <class T>
T read(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void write(void* to, T value) {
  __builtin_memcpy(to, &value, sizeof value);
}

template <class To, class From>
To as(From value) {
  return __builtin_bit_cast(To, value);
}

template <class F, class Out, class... In>
void map_lanes(Out* __restrict out, size_t count, const In* __restrict... in) {
  for (size_t i = 0; i < count; ++i) out[i] = F{}(in[i]...);
}

template <class F, class Out, class... In, size_t... Index>
constexpr LaneFunction lane_function(std::index_sequence<Index...> /*operands*/) {
  return [](void* out, const void* const* in, size_t count) {
    if (count == 1) return write<Out>(out, F{}(read<In>(in[Index])...));
    map_lanes<F>(static_cast<Out*>(out), count, static_cast<const In*>(in[Index])...);
  };
}

template <class F, class Out, class... In>
constexpr LaneEntry entry_for(const char* name, Out (F::* /*call*/)(In...) const) {
  return {name,
          lane_function<F, Out, In...>(std::index_sequence_for<In...>()),
          sizeof...(In),
          sizeof(Out),
          {sizeof(In)...}};
}

// The table entry that applies a lambda to every lane.
template <class F>
constexpr LaneEntry entry(const char* name, F /*lambda*/) {
  return entry_for<F>(name, &F::operator());
}

template <size_t Size>
constexpr LaneTable table(const LaneEntry (&entries)[Size]) {
  return {entries, Size};
}

// A comparison's result, as a register holds it.
constexpr uint8_t flag(bool value) { return value ? 1 : 0; }

// Float to integer as the GPU does it: towards zero and saturating. NaN gives 0, or the top bit if either type has 64.
template <class Int, class Real>
Int saturate(Real x) {
  constexpr bool kSigned = static_cast<Int>(-1) < 0;
  constexpr Int kMax = static_cast<Int>(~uint64_t{0} >> (64 - 8 * sizeof(Int) + kSigned));
  constexpr Real kLow = kSigned ? -static_cast<Real>(kMax) - 1 : 0;
  constexpr Real kHigh = static_cast<Real>((kMax >> 1) + 1) * 2;
  const Real inside = x > kLow ? x : x <= kLow ? kLow : 0;
  if ((sizeof(Int) == 8 || sizeof(Real) == 8) && __builtin_isnan(x))
    return static_cast<Int>(uint64_t{1} << (8 * sizeof(Int) - 1));
  return x >= kHigh ? kMax : static_cast<Int>(inside < kHigh ? inside : 0);
}

}  // namespace
}  // namespace kettlecorn::executor
