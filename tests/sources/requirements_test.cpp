#include "sources/requirements.hpp"

#include <gtest/gtest.h>

#include "sources/licence.hpp"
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

TEST(Requirements, OfAFetchedPackageFillOnlyWhatTheRepositoryLeavesOpen) {
  const TempDir folder;
  const fs::path project = folder.path() / "project";
  const fs::path wheel = folder.path() / "wheel";
  const fs::path archive = folder.path() / "archive";
  write_file(project / "requirements.txt", "waves==1\nripples\npytorch-tides\n");
  write_file(project / "requirements-ours.txt", "--extra-index-url https://example.org/simple\nsecret==1\n");
  write_file(project / "utils.py", "");
  write_file(wheel / "gate-1.dist-info/METADATA",
             "Requires-Dist: waves (>=2)\nRequires-Dist: ripples<3\nRequires-Dist: gains\nRequires-Dist: utils\n"
             "Requires-Dist: tides==2\nRequires-Dist: secret\nRequires-Dist: timm==0.4; extra == 'dev'\n\n"
             "pip install stranger\n");
  write_file(archive / "setup.py", "setup(ext_modules=[Extension('nms')], install_requires=['nms', 'swell>1'])\n");
  write_file(archive / "docs/requirements.txt", "theme\n");
  const Requirements requirements(project);
  EXPECT_FALSE(requirements.source_of("gains"));
  const auto label = [&](const char* import) {
    return requirements.source_of(import, {wheel, archive}).value_or(Source()).label;
  };
  EXPECT_EQ(label("waves"), "waves==1");
  EXPECT_EQ(label("ripples"), "ripples<3");
  EXPECT_EQ(label("gains"), "gains");
  EXPECT_EQ(label("swell"), "swell>1");
  EXPECT_EQ(label("tides"), "pytorch-tides");
  EXPECT_EQ(label("timm"), "timm");
  for (const char* import : {"utils", "secret", "stranger", "nms", "theme"}) EXPECT_EQ(label(import), "") << import;
}

TEST(Requirements, DoNotMeanTheIndexForPrivateLocalOrMerelyMentionedNames) {
  const TempDir folder;
  const fs::path& root = folder.path();
  write_file(root / "requirements.txt",
             "-f https://download.pytorch.org/whl/torch_stable.html\nnms\nroi\ndcn\nchamfer\nwaves\n");
  write_file(root / "requirements-lab.txt", "inhouse\n--extra-index-url https://example.org/simple\n");
  write_file(root / "nms.pyx", "");
  write_file(root / "ops/setup.py", "setup(ext_modules=[CUDAExtension('chamfer', ['a.cu'])])\n");
  write_file(root / "ops/roi.cpython-38-x86_64-linux-gnu.so", "");
  write_file(root / ".gitmodules", "[submodule \"x\"]\n\tpath = third_party/dcn\n");
  write_file(root / "setup.py", "setup(install_requires=[\n  # 'retired',\n  'kept',  # it's [needed]\n  'last'])\n");
  write_file(root / "README.md", "Use pip install to get the models\n$ python -m pip install ripples\n");
  const Requirements requirements(root);
  for (const char* import : {"nms", "roi", "dcn", "chamfer", "inhouse", "retired", "models", "box"})
    EXPECT_FALSE(requirements.source_of(import)) << import;
  for (const char* import : {"waves", "kept", "last", "ripples"}) EXPECT_TRUE(requirements.source_of(import)) << import;
}

TEST(Requirements, KeepALicenceInsideTheImportedFolder) {
  const TempDir folder;
  write_file(folder.path() / "gate/setup.cfg", "[metadata]\nlicense = GPL-3.0-only\n");
  write_file(folder.path() / "gate/ops.py", "");
  LicenceFinder finder(folder.path());
  for (const char* path : {"gate", "gate/ops.py"}) EXPECT_TRUE(finder.of(path).contains("GPL-3.0-only")) << path;
}

}  // namespace
}  // namespace kettlecorn
