#include "trajectories/ladder.hpp"

#include <algorithm>

#include "trajectories/ladder_text.hpp"
#include "util/error.hpp"

namespace kettlecorn::trajectories {
namespace {

constexpr double kClearGain = 1.05;

struct Rung {
  Techniques left_out;
  Written written;
  WorkCounts counts;
  llm::Turn turn;
};

// Some count falls clearly, and by about as much as a GPU does in the time of one launch.
bool counts_less(const WorkCounts& before, const WorkCounts& after) {
  const auto falls = [](double from, double to, double least) { return from > kClearGain * to && from - to >= least; };
  return falls(static_cast<double>(before.launches), static_cast<double>(after.launches), 1) ||
         falls(before.programs, after.programs, 1 << 12) ||
         falls(before.loaded + before.stored, after.loaded + after.stored, 1 << 24) ||
         falls(before.off_tensor_cores, after.off_tensor_cores, 1 << 28);
}

// Clearly so over all workloads or at the task's own sizes, and slower in neither.
bool is_faster(const Verdict& before, const Verdict& after) {
  if (!after.speedup) return false;
  const double overall = *after.speedup / before.speedup.value();
  const double own = before.timing.value().candidate_ms / after.timing.value().candidate_ms;
  return std::max(overall, own) >= kClearGain && std::min(overall, own) >= 1;
}

std::vector<Decision> new_decisions(const Written& before, const Written& after, Technique technique) {
  std::vector<Decision> found = after.decisions;
  std::erase_if(found, [&](const Decision& decision) {
    return remedy_for(decision.limit) != technique ||
           std::ranges::count(before.decisions, decision.change, &Decision::change) > 0;
  });
  return found;
}

class Ladder {
 public:
  Ladder(Lesson& lesson, Variants variants) : lesson_(lesson), variants_(std::move(variants)) {}

  void climb() {
    Techniques all;
    for (size_t i = 0; i < kTechniques.names.size(); ++i) all.insert(static_cast<Technique>(i));
    if (!start(all)) return;
    for (const Technique technique : all) try_step(technique);
    if (rungs_.size() == 1) return lesson_.drop("no_gain");
    std::vector<llm::Turn> turns;
    for (Rung& rung : rungs_) {
      rung.turn.feedback = ladder_feedback(rung.turn.verdict.value(), rung.counts);
      turns.push_back(std::move(rung.turn));
    }
    lesson_.add(std::move(turns));
  }

 private:
  bool start(const Techniques& all) {
    const Outcome<Written> written = variants_(all, true);
    if (const auto* drop = std::get_if<Drop>(&written)) {
      lesson_.drop("unwritable", drop->message);
      return false;
    }
    const llm::Turn turn = lesson_.judged(lesson_.answer(std::get<Written>(written).triton_code));
    const std::optional<WorkCounts> counts = is_correct(turn) ? lesson_.counted(turn.code) : std::nullopt;
    if (counts) {
      rungs_.push_back({all, std::get<Written>(written), *counts, turn});
    } else {
      lesson_.drop(is_correct(turn) ? "not_counted" : "not_correct", turn.verdict.value().message);
    }
    return counts.has_value();
  }

  void try_step(Technique technique) {
    const Rung& last = rungs_.back();
    Techniques left_out = last.left_out;
    left_out.erase(technique);
    const Outcome<Written> outcome = variants_(left_out, allows_tf32_);
    const auto* written = std::get_if<Written>(&outcome);
    const std::string name(kTechniques.of(technique));
    std::vector<Attempt>& attempts = lesson_.result.attempts;
    if (written == nullptr) return attempts.push_back({name, "unwritable"});
    const std::vector<Decision> decisions = new_decisions(last.written, *written, technique);
    if (decisions.empty() || written->triton_code == last.written.triton_code) return;

    const std::string code = lesson_.answer(written->triton_code);
    const Verdict& before = last.turn.verdict.value();
    const std::optional<WorkCounts> counts = lesson_.counted(code);
    if (!counts) return attempts.push_back({name, "not_counted"});
    if (!before.speedup && !counts_less(last.counts, *counts)) return attempts.push_back({name, "no_gain"});
    llm::Turn turn = lesson_.judged(code, step_text(decisions, last.counts));
    const Verdict& after = turn.verdict.value();
    if (technique == Technique::TensorCores && !is_correct(turn) && written->uses_tf32) {
      allows_tf32_ = false;
      return try_step(technique);
    }
    if (!is_correct(turn)) return attempts.push_back({name, "not_correct", code, after.reason + ": " + after.message});
    if (before.speedup && !is_faster(before, after)) return attempts.push_back({name, "no_gain"});
    attempts.push_back({name, kTaught});
    turn.technique = name;
    rungs_.push_back({left_out, *written, *counts, std::move(turn)});
  }

  Lesson& lesson_;
  Variants variants_;
  bool allows_tf32_ = true;
  std::vector<Rung> rungs_;
};

}  // namespace

void teach_optimising(Lesson& lesson, Writer& writer, const Task& task, double timeout_seconds) {
  const auto& [precision, mode, backward] = lesson.conditions();
  Outcome<Variants> variants = writer.variants(task, {.precision = precision,
                                                      .mode = mode,
                                                      .backward = backward,
                                                      .is_large = true,
                                                      .timeout_seconds = timeout_seconds});
  if (const auto* drop = std::get_if<Drop>(&variants)) {
    if (drop->accident) throw InternalError(drop->message);
    return lesson.drop("unwritable", drop->message);
  }
  Ladder(lesson, std::get<Variants>(std::move(variants))).climb();
}

}  // namespace kettlecorn::trajectories
