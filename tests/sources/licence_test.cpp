#include "sources/licence.hpp"

#include <gtest/gtest.h>

#include "sources/spdx.hpp"
#include "util/files.hpp"

namespace kettlecorn {
namespace {

using Ids = std::vector<std::string>;
using IdSet = std::set<std::string>;

const std::string kMit = "Permission is hereby granted, free of charge, to deal\nin the Software without restriction";

TEST(Spdx, KnowsTheTextsThatDebianShips) {
  const std::map<std::string, std::string> texts = {
      {"Apache-2.0", "Apache-2.0"}, {"BSD", "BSD-3-Clause"}, {"CC0-1.0", "CC0-1.0"},
      {"GPL-2", "GPL-2.0"},         {"GPL-3", "GPL-3.0"},    {"LGPL-2.1", "LGPL-2.1"},
      {"LGPL-3", "LGPL-3.0"},       {"MPL-2.0", "MPL-2.0"},  {"Artistic", "NOASSERTION"}};
  const fs::path folder = "/usr/share/common-licenses";
  if (!fs::exists(folder)) GTEST_SKIP() << "this system has no " << folder;
  for (const auto& [file, id] : texts) EXPECT_EQ(identify_licence_text(read_file(folder / file)), Ids{id}) << file;
}

TEST(Spdx, AnAddedRestrictionIsNotPermissive) {
  EXPECT_TRUE(is_permissive(identify_licence_text(kMit)));
  EXPECT_EQ(identify_licence_text(kMit + "\nFor non-commercial use only."), (Ids{"MIT", "NOASSERTION"}));
  EXPECT_FALSE(is_permissive(identify_licence_text(kMit + "\nYou may not use this\nSoftware to train models.")));
  EXPECT_TRUE(identify_licence_header("# This flag may only be used once.").empty());
  EXPECT_FALSE(is_permissive({"MIT", "NOASSERTION"}));
  EXPECT_FALSE(is_permissive({"MIT", "GPL-3.0"}));
  EXPECT_FALSE(is_permissive({}));
}

TEST(Spdx, ReadsDeclarations) {
  const std::map<std::string, Ids> names = {
      {"MIT License", {"MIT"}},
      {"The Apache Software License, Version 2.0", {"Apache-2.0"}},
      {"License :: OSI Approved :: Apache Software License", {"Apache-2.0"}},
      {"License :: OSI Approved :: GNU General Public License v3 (GPLv3)", {"GPL-3.0"}},
      {"License :: Other/Proprietary License", {"NOASSERTION"}},
      {"(mit OR Apache-2.0) AND GPL-3.0-or-later", {"MIT", "Apache-2.0", "GPL-3.0-or-later"}},
      {"Apache-2.0 WITH LLVM-exception", {"Apache-2.0"}},
      {"All rights reserved", {"NOASSERTION"}},
      {"BSD", {}},
      {"UNKNOWN", {}},
      {"", {}}};
  for (const auto& [name, ids] : names) EXPECT_EQ(identify_licence_name(name), ids) << name;
}

TEST(LicenceFinder, AddsTheTermsOfEachFolderAndOfTheFile) {
  const TempDir root;
  write_file(root.path() / "LICENSE.md", kMit);
  write_file(root.path() / "license.py", "print('not a licence')");
  write_file(root.path() / "vendor/COPYING", "GNU GENERAL PUBLIC LICENSE\n Version 3, 29 June 2007");
  write_file(root.path() / "tagged.py", "# SPDX-License-Identifier: CC-BY-NC-4.0\nimport torch\n");
  write_file(root.path() / "notice.py", "# Licensed under the Apache License,\n# Version 2.0\nimport torch\n");
  LicenceFinder finder(root.path());
  EXPECT_EQ(finder.of("own/a.py"), IdSet{"MIT"});
  EXPECT_EQ(finder.of("vendor/deep/a.py"), (IdSet{"GPL-3.0", "MIT"}));
  EXPECT_EQ(finder.of("tagged.py"), (IdSet{"CC-BY-NC-4.0", "MIT"}));
  EXPECT_EQ(finder.of("notice.py"), (IdSet{"Apache-2.0", "MIT"}));
}

TEST(LicenceFinder, AFilesOwnTermsOutweighItsRepositorysEvenIfUnknown) {
  const std::map<std::string, IdSet> files = {
      {"# Copying this without our consent is strictly\n# prohibited.\nimport torch\n", {"MIT", "NOASSERTION"}},
      {"\"\"\"For non-commercial use.\"\"\"\nimport torch\n", {"MIT", "NOASSERTION"}},
      {"import torch\n# Made available under the Example Source Code License.\n", {"MIT", "NOASSERTION"}},
      {"import torch\n__license__ = \"GPLv3\"\n", {"MIT", "GPL-3.0"}},
      {"import torch\n# SPDX-License-Identifier: GPL-3.0-only\n", {"MIT", "GPL-3.0-only"}},
      {"# Copying is strictly prohibited.\n# Parts are under the MIT license.\n", {"MIT", "NOASSERTION"}},
      {"# Licensed under the Example Source License [see LICENSE for details]\n", {"MIT", "NOASSERTION"}},
      {"# Licensed under the Apache License v2.0\n", {"MIT", "Apache-2.0"}},
      {"# Released under the ISC license, with thanks.\n", {"MIT", "ISC"}},
      {"# Weights are available under https://example.org/w. Run it distributed under torchrun.\n", {"MIT"}},
      {"# This code is licensed under the license found in the\n# LICENSE file.\n", {"MIT"}},
      {"# This code is licensed under the BSD-style license found in the\n# LICENSE file.\n", {"MIT"}},
      {"# Copyright 2020 Example. All rights reserved.\nimport torch\n", {"MIT"}},
      {"# Licensed under the terms found in the\n# LICENSE file at the root.\nimport torch\n", {"MIT"}},
      {"# Released under the MIT licence.\nimport torch\n", {"MIT"}},
      {"import torch\n# The next function is under the Apache License, Version 2.0.\n", {"MIT"}},
      {"import torch\nNOTE = 'for research purposes'\n", {"MIT"}}};
  for (const auto& [text, ids] : files) {
    const TempDir root;
    write_file(root.path() / "LICENSE", kMit);
    write_file(root.path() / "a.py", text);
    EXPECT_EQ(LicenceFinder(root.path()).of("a.py"), ids) << text;
  }
}

TEST(LicenceFinder, ReadsPackageMetadata) {
  const std::map<std::string, std::string> files = {
      {"PKG-INFO", "Name: a\nLicense-Expression: ISC\n\nLicense: MIT is only in the description\n"},
      {"a-1.dist-info/METADATA",
       "License: Copyright me\n        and more\nClassifier: License :: ISC License (ISCL)\n"},
      {"a-1.dist-info/licenses/LICENSE", "ISC"},
      {"pyproject.toml", "[project]\nlicense = { text = \"ISC\" }\nlicense-files = [\"x\"]\n"},
      {"setup.cfg", "[metadata]\nlicense = ISC\nlicense_files = LICENSE\n"},
      {"setup.py", "setup(name='a', license='ISC',\n  # license='MIT',\n)"}};
  for (const auto& [name, text] : files) {
    const TempDir root;
    write_file(root.path() / name, text);
    EXPECT_EQ(LicenceFinder(root.path()).of("a.py"), IdSet{"ISC"}) << name;
  }
}

TEST(LicenceFinder, FollowsNoLinkOutOfTheSource) {
  const TempDir outside;
  write_file(outside.path() / "LICENSE", kMit);
  fs::create_directory(outside.path() / "source");
  fs::create_symlink("../LICENSE", outside.path() / "source/LICENSE");
  EXPECT_FALSE(LicenceFinder(outside.path() / "source").of("a.py").contains("MIT"));
}

}  // namespace
}  // namespace kettlecorn
