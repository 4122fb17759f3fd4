#include "fuzz/parsers.hpp"

#include <gtest/gtest.h>

#include <random>

#include "util/encoding.hpp"

namespace kettlecorn::fuzz {
namespace {

// Cuts, repeats or changes a few stretches.
std::string damage(std::string text, std::mt19937& random) {
  for (auto changes = 1 + random() % 3; changes > 0 && !text.empty(); --changes) {
    const size_t at = random() % text.size();
    const size_t length = 1 + random() % 12;
    const auto kind = random() % 3;
    if (kind == 0) text.erase(at, length);
    if (kind == 1) text.insert(random() % text.size(), text.substr(at, length));
    if (kind == 2) text[at] = static_cast<char>(random());
  }
  return text;
}

TEST(Parsers, DamagedInputIsReadOrRefused) {
  for (const Target& target : targets()) {
    // NOLINTNEXTLINE(bugprone-random-generator-seed,cert-msc32-c,cert-msc51-cpp): a failure should come again
    std::mt19937 random(1);
    for (int round = 0; round < 200; ++round) {
      const std::string input = damage(std::string(target.sample), random);
      EXPECT_NO_THROW(target.run(input)) << target.name << ": " << input;
    }
  }
}

TEST(Parsers, BytesBeyondUnicodeAreNotUtf8) { EXPECT_EQ(decode_text_loosely("\xf5\xa1\xa2\xa3."), "����."); }

}  // namespace
}  // namespace kettlecorn::fuzz
