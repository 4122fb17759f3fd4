#include "spec/task_file.hpp"

#include <gtest/gtest.h>

namespace kettlecorn {
namespace {

std::string guess(std::string_view source, std::string_view file_stem = {}) {
  return TaskOutline(source).entry_point(file_stem);
}

const std::string kTwo = "class Gate(nn.Module):\n  super(Gate, self)\nclass Inner(Module):\n  pass\n";

TEST(GuessEntryPoint, PrefersModelThenTheFilesName) {
  EXPECT_EQ(guess("class Model(nn.Module): pass\n" + kTwo, "Gate"), "Model");
  EXPECT_EQ(guess(kTwo, "Gate"), "Gate");
  EXPECT_EQ(guess(kTwo, "12_Gate"), "Gate");
  EXPECT_EQ(guess(kTwo, "task"), "Inner");
}

TEST(GuessEntryPoint, TakesModelHoweverItIsBound) {
  for (const char* binding : {"Model = Gate", "Model: type = Gate  # the task", "x = 1; Model = \\\n  Gate",
                              "if True: Model = Gate", "try:\n  Model = Gate\nfinally:\n  pass"}) {
    EXPECT_EQ(guess(kTwo + binding, "Inner"), "Gate") << binding;
  }
  for (const char* binding :
       {"Model = functools.partial(\n  Gate, size=3)", "Net = Model = Gate", "(Model, n) = Gate, 1",
        "from torch.nn import ReLU as Model", "def Model(n):\n  return Gate(n)", "Model = Gate\nGate = Inner",
        "if fast:\n  Model = Gate\nelse:\n  Model = Inner", "if True:\n  class Model(\nGate\n): pass"}) {
    EXPECT_EQ(guess(kTwo + binding, "Inner"), "Model") << binding;
  }
  for (const char* mention :
       {"'''\nclass Model(nn.Module): pass\nModel = Gate\n'''", "# Model = Gate", "x.Model = Gate",
        "def f():\n  Model = Gate", "f(Model=Gate)", "Model == Gate", "if __name__ == '__main__':\n  Model = Gate"}) {
    EXPECT_EQ(guess(kTwo + mention), "Inner") << mention;
  }
  EXPECT_EQ(guess("from library import Model\nclass Net(Model): pass\n"), "Net");
}

TEST(GuessEntryPoint, PassesOverArgumentsBasesAndOtherClasses) {
  EXPECT_EQ(guess(kTwo + "def get_init_inputs():\n  return [[], {'fn': Inner(4)}]\n"), "Gate");
  EXPECT_EQ(guess(kTwo + "x = other.Inner(), MyInner()\n"), "Inner");
  EXPECT_EQ(guess(kTwo + "class Child(Inner): pass\nclass Config(dict): pass\n"), "Child");
  EXPECT_EQ(guess("class Plain: pass\nclass ModelNew(nn.Module): pass\n"), "");
}

TEST(GuessEntryPoint, ChoosesAmongVeryManyClasses) {
  std::string source = "class Outer(nn.Module): pass\n";
  for (int i = 0; i < 100'000; ++i) {
    const std::string name = "Block" + std::to_string(i);
    source.append("class ").append(name).append("(nn.Module): pass\nx = ").append(name).append("()\n");
  }
  EXPECT_EQ(guess(source), "Outer");
}

}  // namespace
}  // namespace kettlecorn
