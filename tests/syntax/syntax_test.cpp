#include <gmock/gmock.h>

#include "syntax/edits.hpp"
#include "syntax/mutations.hpp"
#include "syntax/prune.hpp"
#include "syntax/shared_parser.hpp"
#include "util/error.hpp"

namespace kettlecorn::syntax {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Tree parse(std::string_view source) { return shared_parser().parse_valid(source); }

const Node& first(const Tree& tree, Kind kind, std::string_view text) {
  for (const Node& node : tree.root().walk()) {
    if (node.is(kind, text)) return node;
  }
  throw std::logic_error("no such node");
}

NameSet free_in(std::string_view source) { return free_names(parse(source).root()); }

TEST(Parser, SpansCountBytes) {
  const Tree tree = parse("größe = 'é'; breite = größe + 1\n");
  EXPECT_EQ(tree.source(first(tree, Kind::bin_op, "+")), "größe + 1");
  EXPECT_EQ(tree.source(first(tree, Kind::string, "é")), "'é'");
}

TEST(Parser, NormalisesEncodingsAndLineEnds) {
  EXPECT_EQ(parse("\xEF\xBB\xBFx = 1\r\ny = 2\rz = 3\n").source(), "x = 1\ny = 2\nz = 3\n");
  const Tree tree = parse("# coding: latin-1\nx = '\xE9'\n");
  EXPECT_EQ(tree.source(tree.with_comments(*tree.statements().front())), "x = 'é'");
}

TEST(Parser, ReportsErrorsWithTheirLine) {
  EXPECT_EQ(std::get<SyntaxError>(shared_parser().parse("x = 1\nprint 'old'\n")).line, 2);
  EXPECT_THAT(std::get<SyntaxError>(shared_parser().parse("a = 1\nb = 2\nx = '\xE9'\n")).message, HasSubstr("utf-8"));
  EXPECT_TRUE(std::holds_alternative<SyntaxError>(shared_parser().parse(std::string("x = 1\0", 6))));
  EXPECT_TRUE(std::holds_alternative<SyntaxError>(shared_parser().parse("x = " + std::string(50'000, '-') + "1")));
  EXPECT_THROW(parse("def"), InternalError);
}

TEST(Tree, ParametersHoldTheirDefaults) {
  const Tree tree = parse("def f(a, /, b=1, *c, d, e=2, **g): pass\n");
  std::vector<std::string> seen;
  for (const Node* parameter : parameters(*tree.statements().front())) {
    const Node* value = parameter->child(Field::default_value);
    seen.push_back(parameter->text() + (value == nullptr ? "" : "=" + value->text()));
  }
  EXPECT_THAT(seen, ElementsAre("a", "b=1", "c", "d", "e=2", "g"));
}

TEST(Tree, DefinitionsSpanTheirDecoratorsAndComments) {
  const Tree tree = parse("s = '''\n# text'''\n# about f\n@wrap(a @ b)\n# def no\ndef  f(): pass  # end\nx = 1\n");
  const Node& function = *find_definition(tree.root(), "f");
  EXPECT_EQ(tree.source(tree.with_comments(function)), "# about f\n@wrap(a @ b)\n# def no\ndef  f(): pass  # end");
  EXPECT_EQ(tree.source(tree.name_span(function)), "f");
}

TEST(Scopes, FollowPythonsRules) {
  EXPECT_THAT(free_in("def f(a, b=c):\n  d = a\n  return lambda e: d + e + g\n"), ElementsAre("c", "g"));
  EXPECT_THAT(free_in("def f(size=size): return size\n"), ElementsAre("size"));
  EXPECT_THAT(free_in("def f(): return [x for x in x if (y := x)], y\n"), ElementsAre("x"));
  EXPECT_THAT(free_in("class A:\n  n = 1\n  m = n\n  k = k\n  def f(self): return m\n"), ElementsAre("k", "m"));
  EXPECT_THAT(free_in("def f():\n  global n\n  n += 1\n"), ElementsAre("n"));
  EXPECT_THAT(free_in("def f():\n  import a.b\n  try: a\n  except E as e: e\n"), ElementsAre("E"));
  EXPECT_THAT(free_in("def f(v):\n  match v:\n    case [a, *b]: return f'{a}{b}{c}'\n"), ElementsAre("c"));
}

TEST(Scopes, TellBindingFromChanging) {
  const Tree tree = parse("if c:\n  import a.b, d as e\n  f, g.h = i[0] = 1\n  j.append(k)\n  def m(): n.o = 1\n");
  EXPECT_THAT(bound_names(*tree.statements().front()), ElementsAre("a", "e", "f", "m"));
  EXPECT_THAT(Mutations(tree).names(*tree.statements().front()), ElementsAre("g", "i", "j"));
}

TEST(Mutations, FollowAliasesArgumentsAndCalls) {
  const std::string before = R"(from torch import nn
alias = A
def put(table): table['k'] = 1
def fill(table, again=False):
    put(table=table)
    if again: fill(table)
def reset():
    global G
    G = 1
def show(x): print(x)
def patch(): setattr(nn, 'GELU', None)
)";
  const std::map<std::string, NameSet> cases = {{"alias.append(1)", {"A", "alias"}},
                                                {"for row in B.values(): row[0] = 1", {"B", "row"}},
                                                {"nn.init.constant_(C, D)", {"C", "nn"}},
                                                {"fill(E)", {"E"}},
                                                {"reset()", {"G"}},
                                                {"show(F)", {}},
                                                {"if __name__ == '__main__': fill(E)", {}}};
  for (const auto& [statement, names] : cases) {
    const Tree tree = parse(before + statement);
    EXPECT_EQ(Mutations(tree).names(*tree.statements().back()), names) << statement;
    EXPECT_THAT(Mutations(tree).patches(), ElementsAre()) << statement;
  }
  EXPECT_THAT(Mutations(parse(before + "patch()\nnn.Linear.x = A.y = 1")).patches(),
              ElementsAre("nn.GELU", "nn.Linear.x"));
}

TEST(Edits, RenameEveryFormOfAName) {
  const Tree tree = parse("from m import a\ndef f():\n  global a\n  return f'''a\n  {a} {b.a}'''\n");
  Edits edits(tree);
  for (const GlobalUse& use : global_uses(tree.root())) {
    if (use.name == "a") edits.rename(*use.node, "z");
  }
  EXPECT_EQ(edits.apply(), "from m import a as z\ndef f():\n  global z\n  return f'''a\n  {z} {b.a}'''\n");
}

TEST(Edits, RemovalLeavesValidCode) {
  const Tree tree = parse("if c:\n  # why\n  a = 1\n  b = 2\nd = 3; e = 4\n");
  Edits edits(tree);
  for (const char* name : {"a", "b", "d"}) edits.remove_statement(*first(tree, Kind::name, name).parent());
  EXPECT_EQ(edits.apply(), "if c:\n  pass\npass; e = 4\n");
}

TEST(Edits, DedentKeepsStrings) {
  const Tree tree = parse("if c:\n\tdef f():\n\t\treturn '''a\n\tb'''\n");
  const Node& function = first(tree, Kind::function_def, "f");
  Edits edits(tree);
  edits.dedent(function);
  EXPECT_EQ(edits.apply(tree.with_comments(function)), "def f():\n\treturn '''a\n\tb'''");
}

TEST(Edits, NestedEditsGiveWayAndCrossingOnesThrow) {
  const Tree tree = parse("abcdef\n");
  Edits edits(tree);
  edits.replace({2, 3}, "x");
  edits.replace({1, 4}, "Y");
  edits.insert(1, "-");
  EXPECT_EQ(edits.apply(), "a-Yef\n");
  edits.replace({3, 5}, "z");
  EXPECT_THROW(edits.apply(), InternalError);
}

TEST(Edits, QuotedTextReadsBackTheSame) {
  const std::string text = "a\"\\\n\t'é";
  EXPECT_EQ(parse(quote(text)).root().walk().back().text(), text);
}

TEST(KeepOnly, KeepsWhatTheRootsNeed) {
  const Tree tree = parse(
      "from __future__ import annotations\nimport os, torch\nfrom m import a, b\ntorch.manual_seed(0)\n\n"
      "# the table\nT = {}\nT['k'] = a\nunused = b\n\n\ndef f():\n    return T, torch\n\nprint(f())\n");
  EXPECT_EQ(keep_only(tree, {"f"}),
            "from __future__ import annotations\nimport torch\nfrom m import a\n\n"
            "# the table\nT = {}\nT['k'] = a\n\n\ndef f():\n    return T, torch\n");
}

}  // namespace
}  // namespace kettlecorn::syntax
