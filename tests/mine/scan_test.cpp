#include "mine/fixture.hpp"
#include "util/error.hpp"

namespace kettlecorn {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string kForward = "    def forward(self, x): return x + 1\n";

TEST(Scan, FindsModulesThroughAliasesAndInheritance) {
  const TestRepository repository({
      {"src/pkg/__init__.py", "from .base import *\nfrom . import base as foundation\n"},
      {"src/pkg/base.py",
       "from torch.nn import Module as M\n__all__ = ['Base']\nclass Base(M): pass\nclass Hidden(M): pass\n"},
      {"src/pkg/deep/leaf.py", "from .. import Base as B\nclass Relative(B): pass\n"},
      {"tools/use.py",
       "import pkg, torch as t\nfrom pkg import *\nAlias = t.nn.Conv2d\n"
       "class ByStar(Base): pass\nclass ByChain(pkg.foundation.Hidden): pass\nclass ByAssignment(Alias): pass\n"
       "class NotExported(Hidden): pass\nclass Data(t.utils.data.Dataset): pass\n"
       "class Step(t.autograd.Function):\n    def forward(ctx, x): return x\nclass Weight(t.nn.Parameter): pass\n"},
      {"tools/other.py",
       "from torch.nn import *\ntry:\n    from apex import Norm\nexcept ImportError:\n    from torch.nn import "
       "LayerNorm as Norm\n"
       "class ByExternalStar(Module): pass\nclass ByFallback(Norm): pass\n"},
  });
  EXPECT_THAT(repository.names(), ElementsAre("Base", "Hidden", "Relative", "ByExternalStar", "ByFallback", "ByStar",
                                              "ByChain", "ByAssignment"));
  EXPECT_EQ(repository.scan.classes[2].path, "src/pkg/deep/leaf.py");
  EXPECT_EQ(repository.scan.classes[2].line, 2);
}

TEST(Scan, SurvivesCyclesOfImportsAndOfBases) {
  const TestRepository repository({
      {"a.py",
       "from b import *\nfrom b import Loop, B\nclass A(B): pass\nclass C(Loop): pass\nX = Y\nY = X\nclass D(Y): "
       "pass\n"},
      {"b.py", kImports + "from a import *\nfrom a import Loop, A\nclass B(A, nn.Module): pass\n"},
  });
  EXPECT_THAT(repository.names(), ElementsAre("A", "B"));
}

TEST(Scan, ReadsOrdinaryCodeHoweverItIsSaved) {
  const TestRepository repository({
      {"my models/crlf.py",
       "\xEF\xBB\xBFimport torch\r\nclass Größe(torch.nn.Module):\r\n\tdef forward(self, x):\r\n\t\treturn x * 2\r\n"},
      {"latin.py",
       "# -*- coding: latin-1 -*-\nimport torch\nclass Latin(torch.nn.Module):\n    'caf\xE9'\n" + kForward},
      {"old.py", "import torch\ndef (:\n"},
  });
  EXPECT_THAT(repository.task("Größe"), HasSubstr("\tdef forward(self, x):\n"));
  EXPECT_THAT(repository.task("Latin"), HasSubstr("'café'"));
  ASSERT_EQ(repository.scan.skipped.size(), 1U);
  EXPECT_EQ(repository.scan.skipped[0].path, "old.py");
  EXPECT_THAT(repository.scan.skipped[0].message, HasSubstr("line 2"));
}

TEST(Scan, FollowsNoLinkAndEntersNoHiddenFolder) {
  const std::string module = kImports + "class Net(nn.Module): pass\n";
  TestRepository repository(
      {{"../outside/net.py", module}, {".cache/net.py", module}, {"env/pyvenv.cfg", ""}, {"env/net.py", module}});
  fs::create_symlink("../outside/net.py", repository.root() / "link.py");
  fs::create_directory_symlink("../outside", repository.root() / "folder");
  fs::create_directory_symlink(".", repository.root() / "loop");
  repository.rescan();
  EXPECT_THAT(repository.names(), ElementsAre());
  ASSERT_EQ(repository.scan.skipped.size(), 1U);
  EXPECT_EQ(repository.scan.skipped[0].path, "link.py");
}

TEST(Scan, TakesOneFileAndRefusesAMissingPath) {
  const TestRepository repository(Files{{"net.py", kImports + "class Net(nn.Module): pass\n"}});
  EXPECT_EQ(scan_sources(repository.root() / "net.py", shared_parser()).classes.at(0).path, "net.py");
  EXPECT_THROW(scan_sources(repository.root() / "absent", shared_parser()), UserError);
}

TEST(Scan, LiftsLocalClassesUnlessTheyUseParameters) {
  const TestRepository repository(Files{{"net.py", kImports + R"(
def make(width):
    factor = 3
    class Free(nn.Module):
        def forward(self, x):
            return x * factor
    class Tied(nn.Module):
        def forward(self, x):
            return x * width
)"}});
  EXPECT_THAT(repository.task("Free"), HasSubstr("\nfactor = 3\n\n\nclass Free(nn.Module):\n    def forward"));
  const Drop& drop = std::get<Drop>(repository.scan.classes.at(1).slice);
  EXPECT_EQ(drop.reason, DropReason::Unsliceable);
  EXPECT_THAT(drop.message, HasSubstr("width"));
}

TEST(Scan, FingerprintsCoverTheEvidenceAndNothingUnrelated) {
  const Files files = {{"net.py", kImports + "class Net(nn.Module): pass\nclass Other(nn.Module): pass\n"},
                       {"README.md", "```python\nfrom net import Net\nNet(1)\n```\n"},
                       {"notes.py", "x = 1\n"}};
  const auto with = [&](const std::string& path, const std::string& text) {
    Files changed = files;
    changed[path] = text;
    return fingerprint(TestRepository(changed).slice("Net"));
  };
  const TestRepository repository(files);
  const std::string original = fingerprint(repository.slice("Net"));
  EXPECT_NE(original, fingerprint(repository.slice("Other")));
  EXPECT_EQ(original, with("notes.py", "x = 2\n"));
  EXPECT_NE(original, with("README.md", "```python\nfrom net import Net\nNet(2)\n```\n"));
  EXPECT_NE(original, with("config.yaml", "width: 3\n"));
}

}  // namespace
}  // namespace kettlecorn
