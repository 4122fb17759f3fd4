// What the page says of trajectories: a model's, a server's episodes, or those that were made from pairs.
#include "report/page.hpp"
#include "report/report.hpp"
#include "util/text.hpp"
#include "util/typed_json.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

// The reply without its code, which the page shows apart.
std::string prose_of(const llm::Turn& turn) {
  const std::string_view reply = turn.completion.text;
  const std::string_view code = trim(turn.code);
  const size_t begin = code.empty() ? std::string_view::npos : reply.find(code);
  if (begin == std::string_view::npos) return std::string(trim(reply));
  std::string_view before = trim(reply.substr(0, begin));
  std::string_view after = trim(reply.substr(begin + code.size()));
  if (after.starts_with("```")) {
    before = before.substr(0, before.rfind('\n') + 1);
    after.remove_prefix(std::min(after.find_first_not_of('`'), after.size()));
  }
  return std::string(trim(std::string(trim(before)) + "\n\n" + std::string(trim(after))));
}

std::string status_of(const llm::Turn& turn) {
  return std::string(turn.verdict ? kStatuses.of(turn.verdict->status) : turn.outcome());
}

Json describe(const llm::Turn& turn) {
  return {{"status", status_of(turn)},
          {"reason", turn.verdict ? turn.verdict->reason : ""},
          {"message", turn.verdict ? turn.verdict->message : ""},
          {"speedup", turn.verdict ? json_of(turn.verdict->speedup) : Json()},
          {"mistakes", turn.mistakes},
          {"technique", turn.technique},
          {"reasoning", turn.completion.reasoning},
          {"prose", prose_of(turn)},
          {"code", turn.code},
          {"feedback", turn.feedback}};
}

}  // namespace

Report report_trajectories(const llm::TrajectorySet& set, const std::string& title, const Json& settings) {
  const Page page(set.names.size(), [&](size_t index, Json& record, Json& text) {
    const llm::Trajectory trajectory = set.read(set.names[index]);
    std::vector<std::string> lessons = trajectory.turns.front().mistakes;
    std::vector<double> speedups;
    text = {{"prompt", trajectory.prompt}, {"turns", Json::array()}};
    for (const llm::Turn& turn : trajectory.turns) {
      text["turns"].push_back(describe(turn));
      if (!turn.technique.empty()) lessons.push_back(turn.technique);
      if (turn.verdict && turn.verdict->speedup) speedups.push_back(*turn.verdict->speedup);
    }
    std::map<std::string, std::string> origin(trajectory.origin.begin(), trajectory.origin.end());
    record = {{"name", origin["module_name"].empty() ? trajectory.task.name : origin["module_name"]},
              {"id", trajectory.task.name},
              {"file", origin["source_path"]},
              {"sample", trajectory.name.sample},
              {"turns", trajectory.turns.size()},
              {"status", status_of(trajectory.chosen())},
              {"lessons", lessons}};
    if (speedups.size() > 1) record["gain"] = std::ranges::max(speedups) / speedups.front();
  });
  const Json overview = {
      {"kind", "trajectories"}, {"title", title}, {"finished", set.finished}, {"settings", settings}};
  return {page.html(overview), format_count(std::ssize(set.names), "trajectory", "trajectories"), set.finished};
}

}  // namespace kettlecorn
