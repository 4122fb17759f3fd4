#include "spec/python_file.hpp"

#include <gmock/gmock.h>

#include "spec/imported_files.hpp"
#include "util/error.hpp"
#include "util/files.hpp"

namespace kettlecorn {
namespace {

using testing::HasSubstr;
using testing::Key;
using testing::ThrowsMessage;

std::string read(std::string_view bytes) {
  const TempDir folder;
  write_file(folder.path() / "a.py", bytes);
  return read_python_file(folder.path() / "a.py");
}

TEST(PythonFile, IsReadInTheEncodingThatItDeclares) {
  EXPECT_EQ(read("# coding: cp1251\r\nx = '\xe4\xe0'\r\n"), "# coding: utf-8\nx = 'да'\n");
  EXPECT_EQ(read("#!/bin/python\n# vim: fileencoding=sjis :\nx = '\x95\x5c\\n'\n"),
            "#!/bin/python\n# vim: fileencoding=utf-8 :\nx = '表\\n'\n");
  EXPECT_EQ(read("\xef\xbb\xbfx = 'да'\r"), "x = 'да'\n");
  for (const char* unchanged :
       {"# coding: latin-1\nx = 1\n", "x = 'é'\n# coding: cp1251\n", "\n\n# coding: cp1251\n'é'"}) {
    EXPECT_EQ(read(unchanged), unchanged);
  }
}

TEST(PythonFile, IsNeverGuessedAt) {
  EXPECT_THAT([] { read("x = 1\r\ny = 'caf\xe9'\n"); },
              ThrowsMessage<UserError>(HasSubstr("a.py: line 2 is not valid")));
  EXPECT_THAT([] { read("# coding: nonesuch\n"); }, ThrowsMessage<UserError>(HasSubstr("unknown encoding")));
  EXPECT_THAT([] { read("# coding: ascii\n'\xe9'"); }, ThrowsMessage<UserError>(HasSubstr("cannot be read as ascii")));
}

TEST(ImportedFiles, AreThoseThatAreNamedAndLieInTheFolder) {
  const TempDir root;
  const fs::path folder = root.path() / "answers";
  const std::string source =
      "import torch, helper as h, linked, outer.private, withheld\n"
      "from ..private import x\n"
      "'import unnamed'  # import unnamed\n"
      "def f():\n  from pack.deep import (\n    one as uno,\n    name)\n";
  const Modules files = {{"main.py", source},
                         {"helper.py", "import second"},
                         {"second.py", "import helper"},
                         {"pack/__init__.py", ""},
                         {"pack/deep/one.py", "from . import two\nfrom ..three import x"},
                         {"pack/deep/two.py", ""},
                         {"pack/three.py", ""},
                         {"pack/unnamed.py", ""},
                         {"unnamed.py", ""},
                         {"withheld.py", ""},
                         {"../private.py", ""}};
  for (const auto& [path, text] : files) write_file((folder / path).lexically_normal(), text);
  fs::create_symlink(root.path() / "private.py", folder / "linked.py");
  fs::create_directory_symlink(root.path(), folder / "outer");
  const auto is_withheld = [](const fs::path& file) { return file.stem() == "withheld"; };
  EXPECT_THAT(read_imported_files(folder / "main.py", source, is_withheld),
              testing::ElementsAre(Key("helper.py"), Key("pack/__init__.py"), Key("pack/deep/one.py"),
                                   Key("pack/deep/two.py"), Key("pack/three.py"), Key("second.py")));
}

}  // namespace
}  // namespace kettlecorn
