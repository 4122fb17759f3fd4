#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <random>

#include "executor/lanes/dispatch.hpp"
#include "executor/run/affine.hpp"

// Seeded properties: each fast path must give what the plain one gives.
namespace kettlecorn::executor {
namespace {

constexpr int kBits = 6;
constexpr size_t kLanes = 1 << kBits;

class Block {
 public:
  explicit Block(int width) {
    value = {.data = reinterpret_cast<std::byte*>(buffer_.data()), .width = static_cast<uint8_t>(width), .bits = kBits};
  }

  std::vector<std::byte> lanes() const {
    std::vector<std::byte> all(kLanes * value.width);
    Workspace{&portable_routines()}.expand(value, kLanes - 1, all.data());
    return all;
  }

  Value value;

 private:
  std::array<uint64_t, kLanes> buffer_{};
};

int64_t interesting_number(std::mt19937_64& random) {
  constexpr std::array<int64_t, 8> kNear{0, 0, 0, 64, 1000, INT32_MAX, INT32_MIN, INT64_MAX - 40};
  return kNear[random() % kNear.size()] + static_cast<int64_t>(random() % 40) - 8;
}

void randomise(Value& value, std::mt19937_64& random) {
  const auto stride = static_cast<uint64_t>(random() % 2 == 0 ? random() % 2 : interesting_number(random));
  for (int b = 0; b < kBits; ++b) value.steps[b] = static_cast<int64_t>(random() % 8 == 0 ? 0 : stride << b);
  set_linear(value, interesting_number(random));
}

struct Shortcut {
  std::string name;
  int out_width, left_width, right_width;  // the last is 0 if it has one operand
  std::function<bool(Value&, const Value&, const Value&)> attempt;
};

std::vector<Shortcut> shortcuts() {
  using namespace std::placeholders;
  std::vector<Shortcut> all{{"extsi", 8, 4, 0, std::bind(try_resize, _1, _2, false)},
                            {"extui", 8, 4, 0, std::bind(try_resize, _1, _2, true)},
                            {"trunci", 4, 8, 0, std::bind(try_resize, _1, _2, true)},
                            {"offset4", 8, 8, 4, std::bind(try_add, _1, _2, _3, 4)}};
  for (const int w : {4, 8}) {
    all.insert(all.end(), {{"addi", w, w, w, std::bind(try_add, _1, _2, _3, 1)},
                           {"subi", w, w, w, std::bind(try_add, _1, _2, _3, -1)},
                           {"muli", w, w, w, try_multiply},
                           {"shli", w, w, w, try_shift_left},
                           {"divsi", w, w, w, std::bind(try_divide, _1, _2, _3, false)},
                           {"divui", w, w, w, std::bind(try_divide, _1, _2, _3, false)},
                           {"remsi", w, w, w, std::bind(try_divide, _1, _2, _3, true)},
                           {"eq", 1, w, w, std::bind(try_compare, _1, _2, _3, Comparison::equal, false)},
                           {"ne", 1, w, w, std::bind(try_compare, _1, _2, _3, Comparison::unequal, false)},
                           {"slt", 1, w, w, std::bind(try_compare, _1, _2, _3, Comparison::less, false)},
                           {"sle", 1, w, w, std::bind(try_compare, _1, _2, _3, Comparison::at_most, false)},
                           {"ult", 1, w, w, std::bind(try_compare, _1, _2, _3, Comparison::less, true)}});
  }
  return all;
}

TEST(ExecutorAffine, AShortcutGivesWhatTheLanesGive) {
  std::mt19937_64 random(2);  // NOLINT(bugprone-random-generator-seed)
  for (const Shortcut& shortcut : shortcuts()) {
    std::vector<int> widths{shortcut.left_width};
    if (shortcut.right_width != 0) widths.push_back(shortcut.right_width);
    const LaneFunction plain = find_lanes(portable_routines(), shortcut.name, shortcut.out_width, widths);
    int taken = 0;
    for (int round = 0; round < 2000; ++round) {
      Block left(widths.front());
      Block right(widths.back());
      Block out(shortcut.out_width);
      randomise(left.value, random);
      randomise(right.value, random);
      if (!shortcut.attempt(out.value, left.value, right.value)) continue;
      ++taken;
      const std::array operands{left.lanes(), right.lanes()};
      const std::array<const void*, 2> in{operands[0].data(), operands[1].data()};
      std::vector<std::byte> expected(kLanes * shortcut.out_width);
      plain(expected.data(), in.data(), kLanes);
      ASSERT_EQ(out.lanes(), expected) << shortcut.name << ", round " << round;
    }
    EXPECT_GT(taken, 50) << shortcut.name;
  }
}

TEST(ExecutorLanes, IntegersAndConversionsAreTheSameOnEveryInstructionSet) {
  std::mt19937_64 random(3);  // NOLINT(bugprone-random-generator-seed)
  constexpr size_t kCount = 999;
  std::vector<uint64_t> bits(3 * kCount);
  for (uint64_t& word : bits) word = random() % 2 == 0 ? random() : interesting_number(random);
  const std::array<const void*, 3> in{bits.data(), &bits[kCount], &bits[2 * kCount]};
  for (const Routines* routines : available_routines()) {
    for (const auto table : {&Routines::integer, &Routines::conversion}) {
      for (size_t i = 0; i < (routines->*table).size; ++i) {
        const LaneEntry& entry = (routines->*table).entries[i];
        if (std::string_view(entry.name).ends_with(" f16")) continue;  // the processor keeps a NaN's payload
        std::vector<uint64_t> found(kCount);
        std::vector<uint64_t> expected(kCount);
        entry.run(found.data(), in.data(), kCount);
        (portable_routines().*table).entries[i].run(expected.data(), in.data(), kCount);
        EXPECT_EQ(found, expected) << entry.name << " on " << routines->name;
      }
    }
  }
}

TEST(ExecutorLanes, TheExponentialIsCloseEverywhere) {
  std::vector<float> inputs{INFINITY, -INFINITY, 1e30F, -1e30F};
  for (int i = -11000; i < 9500; ++i) inputs.push_back(static_cast<float>(i) / 100);
  const void* in = inputs.data();
  const int width = 4;
  for (const Routines* routines : available_routines()) {
    std::vector<float> found(inputs.size());
    find_lanes(*routines, "exp", width, {&width, 1})(found.data(), &in, inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) ASSERT_FLOAT_EQ(found[i], std::exp(inputs[i])) << inputs[i];
  }
}

TEST(ExecutorLanes, AStridedCopyFollowsItsSteps) {
  std::mt19937_64 random(4);  // NOLINT(bugprone-random-generator-seed)
  std::vector<std::byte> memory(1 << 16);
  for (std::byte& each : memory) each = static_cast<std::byte>(random());
  const std::byte* middle = &memory[memory.size() / 2];
  for (int round = 0; round < 500; ++round) {
    const int width = 1 << random() % 4;
    const int bits = static_cast<int>(random() % 9);
    const auto regular = static_cast<int>(random() % 9);
    const int64_t stride = width * (static_cast<int64_t>(random() % 4) - 1);
    Steps steps{};
    for (int b = 0; b < bits; ++b) steps[b] = b < regular ? stride << b : static_cast<int64_t>(random() % 999) - 500;
    std::vector<std::byte> expected;
    for (int lane = 0; lane < 1 << bits; ++lane) {
      const std::byte* element = middle;
      for (int b = 0; b < bits; ++b) element += (lane >> b & 1) * steps[b];
      expected.insert(expected.end(), element, element + width);
    }
    for (const Routines* routines : available_routines()) {
      std::vector<std::byte> found(expected.size());
      routines->copy_strided(found.data(), middle, steps.data(), bits, width);
      ASSERT_EQ(found, expected) << routines->name << ", round " << round;
    }
  }
}

TEST(ExecutorLanes, ProductsAndSumsAreRightForEveryShape) {
  std::mt19937_64 random(5);  // NOLINT(bugprone-random-generator-seed)
  const auto whole_numbers = [&](size_t count) {
    std::vector<float> numbers(count);
    for (float& each : numbers) each = static_cast<float>(random() % 9) - 4;
    return numbers;
  };
  for (size_t shape = 0; shape < size_t{5} * 8 * 2; ++shape) {
    const ProductSize size{size_t{1} << shape % 5, size_t{1} << shape / 5 % 8, shape / 40 == 0 ? 1U : 16U};
    const std::vector<float> left = whole_numbers(size.rows * size.depth);
    const std::vector<float> right = whole_numbers(size.depth * size.columns);
    const std::vector<float> addend = whole_numbers(size.rows * size.columns);
    std::vector<float> product = addend;
    std::vector<float> row_sums(size.rows);
    for (size_t at = 0; at < product.size(); ++at) {
      row_sums[at / size.columns] += addend[at];
      for (size_t k = 0; k < size.depth; ++k) {
        product[at] += left[at / size.columns * size.depth + k] * right[k * size.columns + at % size.columns];
      }
    }
    for (const Routines* routines : available_routines()) {
      std::vector<float> found(product.size());
      routines->dot(found.data(), left.data(), right.data(), addend.data(), size, Accumulator::f32);
      ASSERT_EQ(found, product) << routines->name << ", shape " << shape;
      found.resize(size.rows);
      routines->fold(found.data(), addend.data(), {size.rows, size.columns, 1}, Fold::sum);
      ASSERT_EQ(found, row_sums) << routines->name << ", shape " << shape;
    }
  }
}

}  // namespace
}  // namespace kettlecorn::executor
