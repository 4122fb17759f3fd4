#include "spec/paritybench.hpp"

#include <gtest/gtest.h>

#include "llm/prompts.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr const char* kImport = "from _paritybench_helpers import ";

TEST(Paritybench, DefinesWhatIsUsedAfterTheImports) {
  const std::string text = with_own_helpers(std::string(kImport) +
                                            "(_fails_compile,  # unused\n    _mock_layer as layer,\n)\n"
                                            "import math\n\n\n@decorated\ndef f():\n    return layer()\n");
  EXPECT_TRUE(text.starts_with("import math\nimport torch\n\n\ndef _mock_layer(")) << text;
  EXPECT_TRUE(text.ends_with("\n\n\nlayer = _mock_layer\n\n\n@decorated\ndef f():\n    return layer()\n")) << text;
  EXPECT_FALSE(contains(text, "_fails_compile") || contains(text, "_mock_config")) << text;
}

TEST(Paritybench, DefinesWhatIsImportedLast) {
  const std::string text =
      with_own_helpers("def f():\n    return _mock_config()\n" + std::string(kImport) + "_mock_config");
  EXPECT_TRUE(contains(text, "\nclass _mock_config(") && !contains(text, kImport)) << text;
}

TEST(Paritybench, LeavesStringsAndNamesThatItLacks) {
  for (const std::string& source : {"'''\n" + std::string(kImport) + "_mock_config\n'''\n_mock_config()\n",
                                    std::string(kImport) + "unknown\nunknown()\n"}) {
    EXPECT_EQ(with_own_helpers(source), source);
  }
}

TEST(Paritybench, APromptHasTheDefinitions) {
  const Task task({"task"},
                  std::string(kImport) + "_mock_config\ndef get_init_inputs():\n    return [_mock_config()]\n");
  const std::string prompt = llm::task_prompt(task, kTriton, {});
  EXPECT_TRUE(contains(prompt, "class _mock_config(") && !contains(prompt, kImport)) << prompt;
}

}  // namespace
}  // namespace kettlecorn
