#include "spec/reply.hpp"

#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "util/text.hpp"

namespace kettlecorn {
namespace {

const std::string kKernel = "import triton\n\n@triton.jit\ndef kernel(p):\n    pass\n";
const std::string kModel = "class ModelNew(Base):\n    def forward(self, x):\n        return kernel[(1,)](x)\n";
const std::string kAnswer = kKernel + "\n" + kModel;

std::string fenced(const std::string& code, const std::string& language = "python") {
  return "```" + language + "\n" + code + "```\n";
}

TEST(ExtractCode, TakesTheLastFunctionThatUsesAKernel) {
  const std::string draft = "def norm(x):\n    y = x\n    y = y\n    y = y\n    y = y\n    kernel[(2,)](y)\n";
  const std::string last = "def norm(x):\n    kernel[(1,)](x)\n";
  const std::string reply = fenced(kKernel) + fenced(draft) + fenced(last) + fenced("def test():\n    norm(1)\n");
  EXPECT_EQ(extract_code(reply), kKernel + "\n\n" + last);
}

TEST(ExtractCode, LeavesPlainCodeAlone) {
  for (const std::string& code : {
           kAnswer,
           "\n# A comment that reads like a sentence\n" + kAnswer,
           "\"\"\"Use it like this:\n```python\nModelNew()\n```\nThat is all there is.\n\"\"\"\n" + kAnswer,
           kAnswer + "source = '''\nextern void launch(float* x);\n'''\n",
           "def broken(:\nthis is no Python\n" + kAnswer,
           kAnswer + "END = '</think>'\n",
       }) {
    EXPECT_EQ(extract_code(code), code);
  }
}

TEST(ExtractCode, FindsTheAnswerHoweverItIsWrapped) {
  for (const std::string& reply : {
           "Here it is:\n\n" + fenced(kAnswer) + "\nIt uses one kernel.",
           fenced(kAnswer, ""),
           fenced(kAnswer, "Python3 title=a.py"),
           fenced(kAnswer, "cuda"),
           "~~~py\n" + kAnswer + "~~~",
           "````python\n" + kAnswer + "````",
           "The code: " + fenced(kAnswer),
           "```python\n" + kAnswer,
           "```python\n" + kAnswer.substr(0, kAnswer.size() - 1) + "```",
           kAnswer + "```\nThe prompt had opened that fence.\n" + fenced("ModelNew()\n"),
           "Sure!\n" + kAnswer + "\nThis version is much faster.\n- fused\n",
           kAnswer + "\nExplanation:\n",
           kAnswer + "Note: fast.\n",
           fenced(kAnswer) + "In short:\n" + fenced("class ModelNew(Base):\n    ...\n"),
           fenced(kAnswer) + fenced("modelNew = ModelNew(a, b)\n"),
           "<answer>\n" + kAnswer + "</answer>",
           replace_all("Text\n" + fenced(kAnswer), "\n", "\r\n"),
           "1. Save this:\n" + replace_all("\n" + fenced(kAnswer), "\n", "\n   "),
           "N = 1024 elements are enough here.\n" + fenced(kAnswer),
       }) {
    EXPECT_EQ(extract_code(reply), kAnswer) << reply;
  }
}

TEST(ExtractCode, AFenceInADocstringDoesNotEndTheBlock) {
  const std::string code = "\"\"\"\n```\nexample\n```\n\"\"\"\n" + kAnswer;
  EXPECT_EQ(extract_code(fenced(code)), code);
}

TEST(ExtractCode, TakesTheLastOfSeveralAnswersAndNoExample) {
  const std::string draft = fenced("def kernel(): 1\nclass ModelNew: 2\n");
  const std::string example = fenced("x = randn(4)\nModelNew()(x)\n");
  EXPECT_EQ(extract_code(fenced("pip install triton\n", "bash") + draft + "No, wait.\n" + fenced(kAnswer) + example),
            kAnswer);
}

TEST(ExtractCode, JoinsTheBlocksThatTheAnswerNeeds) {
  const std::string unused = fenced("def other():\n    pass\n");
  EXPECT_EQ(extract_code(fenced("def kernel(): 0\n") + fenced(kKernel) + unused + fenced(kModel)),
            kKernel + "\n\n" + kModel);
  EXPECT_EQ(extract_code(fenced(kModel) + "with\n" + fenced(kKernel)), kModel + "\n\n" + kKernel);
}

TEST(ExtractCode, LinesThatAnExplanationQuotesAreNotJoined) {
  const std::string answer = R"(import triton.language as tl

def kernel(pointer,
           BLOCK: tl.constexpr):
    start, count = tl.program_id(0), 0
    for i in range(2):
        tl.store(pointer + start + i, count, mask=None)  # speed

class ModelNew(Base):
    name = "fast"
)";
  for (const char* quoted : {"start = pid * BLOCK\n", "count = n\n", "BLOCK = size\n", "pointer = x\n", "i = j\n",
                             "mask = i < n\n", "fast = speed = no\n", "from my_file import launch as run\n"}) {
    EXPECT_EQ(extract_code(fenced(answer) + "Note this:\n" + fenced(quoted)), answer) << quoted;
  }
}

TEST(ExtractCode, AConstantIsJoinedWhereverItIsRead) {
  const std::string constant = "BLOCK: int = 4\n";
  for (const char* use : {"launch(\n        BLOCK=BLOCK,\n    )", "def f(self, size=BLOCK): pass", "a[BLOCK] = 1",
                          "source = f'''\n#define N {BLOCK}\n'''", "if BLOCK == 4: a = 1"}) {
    const std::string answer = "def kernel(BLOCK):\n    pass\nclass ModelNew:\n    " + std::string(use) + "\n";
    EXPECT_TRUE(extract_code(fenced(constant) + fenced(answer)).starts_with(constant)) << use;
  }
}

TEST(ExtractCode, ReasoningIsNotAnAnswer) {
  const std::string draft = fenced("class ModelNew: 0\n");
  EXPECT_EQ(extract_code("<think>\n" + draft + "</think>" + kAnswer), kAnswer);
  EXPECT_EQ(extract_code("Let me see.\n" + fenced(kKernel) + "</think>\n" + fenced(kModel)), kModel);
  EXPECT_EQ(extract_code("<think>\n" + draft + "and then it was cut o"), "");
  EXPECT_EQ(extract_code("I cannot help with that."), "");
  EXPECT_EQ(extract_code(""), "");
}

TEST(ExtractCode, FindsATaskWithItsInputs) {
  const std::string model = "class Model(Base):\n    pass\n";
  const std::string inputs = "def get_inputs():\n    return []\n";
  EXPECT_EQ(extract_code(fenced(model) + fenced(kKernel) + fenced(inputs)), model + "\n\n" + inputs);
}

// Reading on to the end for each of these blocks would take hours.
TEST(ExtractCode, FindsTheAnswerAfterManyStringsThatNeverEnd) {
  std::string reply;
  for (int i = 0; i < 100'000; ++i) reply += fenced("# \"\"\"\n\"\"\"\n");
  const std::string answer = "class ModelNew:\n    pass\n";
  EXPECT_EQ(extract_code(reply + fenced(answer)), answer);
}

TEST(ExtractCode, NeverInventsALine) {
  const std::vector<std::string> pieces = {
      "```", "```python",       "~~~",      "\n",    "\n",         "\n",      "\"\"\"",   "'", "\\", "  ",
      "#",   "class ModelNew:", "import a", "x = 1", "Some words", "<think>", "</think>", "\r"};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 20'000; ++round) {
    std::string reply;
    for (size_t count = random() % 24; count > 0; --count) reply += pieces[random() % pieces.size()];
    const std::string code = extract_code(reply);
    for (const std::string_view line : split_lines(code)) ASSERT_TRUE(contains(reply, line)) << reply;
  }
}

// A model that loops writes these. In quadratic time each would take minutes.
TEST(ExtractCode, FindsTheAnswerInAReplyThatLoops) {
  const std::string answer = "class ModelNew:\n    pass\n";
  for (const char* unit : {"a + ", "(", "1, ", "f'{a}' ", "\n    a"}) {
    std::string loop = "x = ";
    while (loop.size() < (1 << 19)) loop += unit;
    EXPECT_EQ(extract_code(fenced(loop + "\n") + fenced(answer)), answer) << unit;
  }
  std::string reply;
  for (int i = 0; i < 50'000; ++i) reply += fenced("y\n");
  const std::string long_answer = answer + std::string(500'000, '\n') + "z = 1\n";
  EXPECT_TRUE(extract_code(reply + fenced(long_answer)) == long_answer);
}

}  // namespace
}  // namespace kettlecorn
