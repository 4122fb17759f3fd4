#include "sources/requirements.hpp"

#include <gtest/gtest.h>

#include "util/files.hpp"

namespace kettlecorn {
namespace {

TEST(Requirements, NameOnlyPackagesThatAreDeclaredOrWellKnown) {
  const TempDir folder;
  const fs::path& root = folder.path();
  write_file(root / "requirements.txt",
             "Soft_Gate[all] >= 1, <2  # why\nutils==1.0\nclip @ git+https://example.org/clip\n-e .\ntimm==0.4.5; "
             "python_version>'3'\n");
  write_file(root / "old/requirements.txt", "soft-gate==0.1\n");
  write_file(root / "lib/utils.py", "");
  write_file(root / "setup.py",
             "setup(name='mine', install_requires=[\n  'rotary-pytorch[x]~=2.0',\n], packages=['other'])\n");
  write_file(root / "environment.yml", "dependencies:\n  - from_conda=1.0\n  - pip:\n    - from_pip==3\n");
  write_file(root / "README.md", "Run `pip install -U waves` or\npip install --index-url elsewhere private\n");
  const Requirements requirements(root);
  const auto label = [&](const char* import) { return requirements.source_of(import).value_or(Source()).label; };
  EXPECT_EQ(label("soft_gate"), "soft-gate>=1,<2");
  EXPECT_EQ(label("timm"), "timm==0.4.5");
  EXPECT_EQ(label("rotary"), "rotary-pytorch~=2.0");
  EXPECT_EQ(label("from_pip"), "from-pip==3");
  EXPECT_EQ(label("waves"), "waves");
  EXPECT_EQ(label("torchcrf"), "pytorch-crf");
  for (const char* import : {"utils", "clip", "other", "from_conda", "private", "stranger", "a/b"})
    EXPECT_EQ(label(import), "") << import;
}

}  // namespace
}  // namespace kettlecorn
