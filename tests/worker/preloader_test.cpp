#include "worker/preloader.hpp"

#include <gmock/gmock.h>

namespace kettlecorn {
namespace {

TEST(ImportedNames, AreAllThoseOfEachStatement) {
  EXPECT_THAT(imported_names("import a.b as c, d  # e, f\nfrom g.h import I, J as K\nimportant = 1\n"
                             "def f():\n    from m import (\n        N,\n        O,\n    )\n    p, q = 1, 2\n"),
              testing::ElementsAre("a.b", "d", "g.h.I", "g.h.J", "m.N", "m.O"));
}

}  // namespace
}  // namespace kettlecorn
