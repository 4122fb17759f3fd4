// How each parser's time grows with its input. A piece of the parser's sample is repeated in place, as by a model that
// loops, up to one size and then to ten times that. Linear time gives a ratio of about 10, and quadratic time 100.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <map>
#include <vector>

#include "fuzz/parsers.hpp"
#include "llm/prompts.hpp"
#include "serve/protocol.hpp"
#include "spec/code_names.hpp"
#include "spec/formats/input_excerpt.hpp"
#include "synth/catalogue.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/table.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr size_t kFirstBytes = 3'000;
constexpr size_t kBytes = 20'000;
// Every loop is tried at the first size, and this many of the slowest are measured.
constexpr size_t kMeasured = 5;

struct Loop {
  std::string_view before;
  std::string_view piece;  // each `@` in it becomes a number that counts up
  std::string_view after;

  std::string text(size_t bytes) const {
    std::string text(before);
    for (int i = 0; text.size() < bytes; ++i) text += replace_all(piece, "@", std::to_string(i));
    return text.append(after);
  }
};

// A sample's own pieces repeat its names, so these have ever new ones.
const std::multimap<std::string_view, Loop> kNamedLoops = {
    {"loose_json", {"{", R"("k@": 0, )", R"("z": 0})"}},
    {"request", {"{", R"("k@": NaN, )", R"("code": ""})"}},
    {"source_list", {"[{", R"("k@": 0, )", R"("source": "a"}])"}},
    {"reply", {"", "```python\ndef f@():\n  g@()\n```\n", "```\nclass ModelNew: f1()\n```"}},
    {"reply", {"```python\nclass ModelNew:\n  x = ", "a@ + ", "1\n```"}},
    {"task", {"", "class A@(nn.Module):\n  pass\n", "def get_inputs():\n"}},
    {"operators", {"", "[r@]\nfamily = same\ncode = {x}\n", ""}},
    {"operators", {"[r]\nfamily = same\ncode = {x} + '", "#", "'\n"}},
    {"licence", {"License: ", "the ", "MIT"}},
    {"inputs", {"def make():\n  f0()\n", "def f@():\n  f1@()\n", ""}},
};

void request(std::string_view bytes) {
  try {
    env::read_action(env::read_object(bytes));
  } catch (const env::Refusal&) {  // NOLINT(bugprone-empty-catch): only the time matters
  }
}

// The fuzzer's target also samples tasks from each row, which would hide the parser's time.
void operators(std::string_view bytes) {
  try {
    synth::Catalogue().extend(bytes, "operators.ini");
  } catch (const UserError&) {  // NOLINT(bugprone-empty-catch): only the time matters
  }
}

std::vector<fuzz::Target> all_targets() {
  std::vector<fuzz::Target> targets(fuzz::targets().begin(), fuzz::targets().end());
  std::ranges::find(targets, "operators", &fuzz::Target::name)->run = operators;
  targets.push_back({"request", request, R"({"code": "a\n\ud83c", "metadata": {"row": [NaN, [], {}]}})"});
  targets.push_back({"prompt", [](std::string_view code) { llm::fenced(code); }, "a = '```'\n"});
  targets.push_back({"inputs", [](std::string_view code) { excerpt_for_problem(code, "make", 1); },
                     "def make(problem_id):\n  if problem_id in [1, 2]:\n    return f('a')\ndef f(x):\n  pass\n"});
  return targets;
}

// Each run of one, two or four tokens in the sample, and each line.
std::vector<Loop> loops_for(const fuzz::Target& target) {
  const std::string_view sample = target.sample;
  const auto next = [&](size_t at) {
    return at == sample.size() ? at : at + std::max<size_t>(leading_name(sample.substr(at)).size(), 1);
  };
  std::vector<Loop> loops;
  for (size_t at = 0; at < sample.size(); at = next(at)) {
    std::vector<size_t> ends = {next(at), next(next(at)), next(next(next(next(at))))};
    if (at == 0 || sample[at - 1] == '\n') ends.push_back(std::min(sample.find('\n', at), sample.size() - 1) + 1);
    for (const size_t end : ends)
      loops.push_back({sample.substr(0, at), sample.substr(at, end - at), sample.substr(end)});
  }
  return loops;
}

double seconds_for(const fuzz::Target& target, const std::string& text, int tries) {
  double least = INFINITY;
  while (tries-- > 0) {
    const std::clock_t start = std::clock();
    target.run(text);
    least = std::min(least, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  }
  return least;
}

std::vector<std::string> measure(const fuzz::Target& target) {
  std::multimap<double, Loop, std::greater<>> slowest;
  for (const Loop& loop : loops_for(target)) slowest.emplace(seconds_for(target, loop.text(kFirstBytes), 1), loop);
  std::vector<Loop> chosen;
  for (const auto& [seconds, loop] : slowest) {
    if (chosen.size() < kMeasured) chosen.push_back(loop);
  }
  for (const auto& [name, loop] : kNamedLoops) {
    if (name == target.name) chosen.push_back(loop);
  }
  double longest = 0;
  std::pair<double, std::string_view> worst;
  for (const Loop& loop : chosen) {
    const double large = seconds_for(target, loop.text(10 * kBytes), 1);
    longest = std::max(longest, large);
    worst = std::max(worst, std::pair(large / seconds_for(target, loop.text(kBytes), 2), loop.piece));
  }
  return {std::string(target.name), shorten(worst.second, 24), fmt::format("{:.0f}", worst.first),
          fmt::format("{:.0f}", 1000 * longest)};
}

}  // namespace
}  // namespace kettlecorn

int main(int argc, char** argv) {
  kettlecorn::Table table = {{"parser", "worst piece", "200 KB / 20 KB", "longest ms at 200 KB"}};
  for (const auto& target : kettlecorn::all_targets()) {
    if (argc < 2 || target.name == argv[1]) table.push_back(kettlecorn::measure(target));
  }
  fmt::print("{}", kettlecorn::format_table(table, 2));
}
