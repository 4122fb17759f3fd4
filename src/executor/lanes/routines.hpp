#pragma once

#include <cstddef>
#include <cstdint>

// The executor's inner loops. They are compiled once for each instruction set, from the headers beside this one, and
// so use nothing of the standard library that a linker could share between those builds.
namespace kettlecorn::executor {

constexpr int kMaxOperands = 4;

// A pointer in a register carries its tensor's number above the address.
constexpr int kAddressBits = 48;
constexpr uint64_t kAddressMask = (uint64_t{1} << kAddressBits) - 1;

// out[i] = f(in[0][i], in[1][i], ...) for i below count.
using LaneFunction = void (*)(void* out, const void* const* in, size_t count);

struct LaneEntry {
  const char* name;
  LaneFunction run;
  int arity;
  int out_width;
  int in_widths[kMaxOperands];
};

struct LaneTable {
  const LaneEntry* entries;
  size_t size;
};

// An array seen as [outer][length][inner].
struct Extent {
  size_t outer, length, inner;
};

struct ProductSize {
  size_t rows, columns, depth;
};

struct AddressRange {
  uint64_t low, high;  // inclusive; low > high when no lane is active
};

enum class Fold : uint8_t { sum, max, min };
enum class Accumulator : uint8_t { f32, f64, i32 };

// In these, a mask may be null, and steps[b] is what bit b of a lane's index adds.
struct Routines {
  const char* name;
  LaneTable integer, real, conversion;
  void (*fill)(void* out, const void* element, size_t count, int width);
  void (*generate)(void* out, int64_t base, const int64_t* steps, int bits, int width);
  void (*copy_strided)(void* out, const std::byte* first, const int64_t* steps, int bits, int width);
  void (*gather)(void* out, const uint64_t* addresses, const uint8_t* mask, size_t count, int width);
  void (*replace_inactive)(void* out, const uint8_t* mask, const void* other, size_t count, int width);
  AddressRange (*address_range)(const uint64_t* addresses, const uint8_t* mask, size_t count);
  void (*fold)(float* out, const float* in, Extent extent, Fold kind);
  void (*dot)(void* out, const void* left, const void* right, const void* addend, ProductSize size, Accumulator kind);
};

const Routines& portable_routines();
const Routines& avx2_routines();
const Routines& avx512_routines();

// The functions of libdevice, and those of float64, that have no vector form.
LaneTable scalar_library();

}  // namespace kettlecorn::executor
