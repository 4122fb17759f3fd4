#include "task/task_file.hpp"

#include <gtest/gtest.h>

namespace kettlecorn {
namespace {

const std::string kTwo = "class Gate(nn.Module):\n  super(Gate, self)\nclass Inner(Module):\n  pass\n";

TEST(GuessEntryPoint, PrefersModelThenTheFilesName) {
  EXPECT_EQ(guess_entry_point("class Model(nn.Module): pass\n" + kTwo, "Gate"), "Model");
  EXPECT_EQ(guess_entry_point(kTwo, "Gate"), "Gate");
  EXPECT_EQ(guess_entry_point(kTwo, "12_Gate"), "Gate");
  EXPECT_EQ(guess_entry_point(kTwo, "task"), "Inner");
}

TEST(GuessEntryPoint, PassesOverArgumentsBasesAndOtherClasses) {
  EXPECT_EQ(guess_entry_point(kTwo + "def get_init_inputs():\n  return [[], {'fn': Inner(4)}]\n"), "Gate");
  EXPECT_EQ(guess_entry_point(kTwo + "x = other.Inner(), MyInner()\n"), "Inner");
  EXPECT_EQ(guess_entry_point(kTwo + "class Child(Inner): pass\nclass Config(dict): pass\n"), "Child");
  EXPECT_EQ(guess_entry_point("class Plain: pass\nclass ModelNew(nn.Module): pass\n"), "");
}

}  // namespace
}  // namespace kettlecorn
