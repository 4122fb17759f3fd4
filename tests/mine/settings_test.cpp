// Values that come from configuration files and from scripts.
#include <fmt/core.h>

#include "mine/sources.hpp"
#include "util/json.hpp"

namespace kettlecorn {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST(Settings, GiveAWholeFileWithItsNesting) {
  const std::string net =
      module("Net", "cfg", "assert (cfg.first.taps, cfg.second.taps) == ([11, 13], [17])", "x", "-x");
  const TestRepository repository({{"net.py", kImports + net},
                                   {"a.yaml", "other: 1\n"},
                                   {"b.yaml",
                                    "\xef\xbb\xbf"
                                    "first:\r\n  taps:\r\n  - 11\r\n  - 13\r\nsecond: {taps: [17]}\r\nunread: 5\r\n"}});
  EXPECT_THAT(repository.call("Net"),
              AllOf(HasSubstr("taps=[11, 13]"), HasSubstr("taps=[17]"), Not(HasSubstr("unread"))));
}

TEST(Settings, OfYamlArePlainValues) {
  EXPECT_EQ(shared_parser().parse_yaml("a: 1e-3\nb: (1, 2)\nc: !!python/name:os.system x\nd: '4'\ne: yes"),
            Json::parse(R"({"a": 0.001, "b": [1, 2], "c": "x", "d": "4", "e": true})"));
  std::string nested = "a0: &a0 [1, 1]\n";
  for (int level = 1; level < 40; ++level) nested += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", level, level - 1);
  for (const std::string& text : {nested, std::string("a: [1"), std::string("\xff\x00", 2), std::string()})
    EXPECT_TRUE(shared_parser().parse_yaml(text).is_null());
}

TEST(Settings, NearestToTheClassComeFirst) {
  const TestRepository repository(
      {{"a/config.py", "odd = 5\n"},
       {"b/config.py", "odd = 7\n"},
       {"b/net.py", kImports + module("Net", "args", "self.n = args.odd", "x", "x * self.n")}});
  EXPECT_THAT(repository.call("Net"), HasSubstr("odd=7"));
}

TEST(Settings, KeepKeysThatAreReadWithoutBeingNamed) {
  const std::string net = module("Net", "heads", "self.f = nn.Linear(4, 1 + sum(heads.values()))", "x", "self.f(x)");
  const TestRepository repository(
      {{"net.py", kImports + net}, {"use.py", "from net import Net\nNet({'extent': 2})\n"}});
  EXPECT_THAT(repository.call("Net"), HasSubstr("\"extent\": 2"));
}

TEST(Globals, ThatAScriptSetsAreGuessed) {
  const std::string script =
      "import absent_games\nenv = absent_games.make()\nenv.seed(1)\nn_actions, name = env.n, env.name\n"
      "def play(): return env\n";
  const std::string task =
      with_source(script + module("Net", "", "self.f = nn.Linear(4, n_actions)", "x", "self.f(x)")).task("Net");
  EXPECT_THAT(task,
              AllOf(HasSubstr("script sets.\nn_actions = "), Not(HasSubstr("absent_games")), Not(HasSubstr("env"))));
}

TEST(Globals, GainTheSettingsThatTheyLack) {
  const std::string script = "import types\ncfg = types.SimpleNamespace(depth=None)\ncfg.merge(open('absent.yaml'))\n";
  EXPECT_THAT(
      with_source(script + module("Net", "", "self.f = nn.Linear(cfg.dim, cfg.depth)", "x", "self.f(x)")).task("Net"),
      AllOf(HasSubstr("# Left out: a change of `cfg`"), HasSubstr("\ncfg.dim = "), HasSubstr("\ncfg.depth = "),
            Not(HasSubstr("absent.yaml"))));
}

TEST(Globals, AreNeverFunctionsNorALibrarysConstants) {
  const TestRepository repository =
      with_source("import absent_library\nfrom absent_library import EPS\nsquash = absent_library.squash\n" +
                  module("Calls", "", "pass", "x", "squash(x)") + module("Adds", "", "pass", "x", "x + EPS") +
                  module("Mistyped", "", "pass", "x", "x + never_bound"));
  for (const char* name : {"Calls", "Adds", "Mistyped"}) EXPECT_TRUE(is_dropped(repository, name)) << name;
}

TEST(Globals, KeepAFailingChangeThatCouldGoUnnoticed) {
  const std::string script = "TABLE = [1.0]\nTABLE.append(float(open('absent.txt').read()))\n";
  EXPECT_TRUE(is_dropped(with_source(script + module("Net", "", "pass", "x", "x * sum(TABLE)")), "Net"));
}

TEST(Globals, ThatAreBlankTakeAKeyOfTheirTable) {
  const std::string script =
      "from yacs.config import CfgNode\n_C = CfgNode()\ncfg = _C\n_C.NAME = ''\n_C.register_deprecated_key('A')\n"
      "_C.merge_from_file('absent.yaml')\nWIDTHS = {'small': 9}\n";
  EXPECT_THAT(
      with_source(script + module("Net", "", "self.f = nn.Linear(WIDTHS[cfg.NAME], 2)", "x", "self.f(x)")).task("Net"),
      HasSubstr("\ncfg.NAME = \"small\""));
}

}  // namespace
}  // namespace kettlecorn
