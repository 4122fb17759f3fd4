#include "trajectories/repair.hpp"

#include <algorithm>
#include <deque>

#include "mistakes/mistakes.hpp"

namespace kettlecorn::trajectories {
namespace {

using mistakes::Mistake;

constexpr int kMostAttempts = 6;  // for one trajectory
constexpr int kOneInWithTwoMistakes = 3;

// An answer with one mistake, which the judge has refused for a reason that the mistake explains.
struct Refused {
  Mistake mistake;
  llm::Turn turn;
  size_t attempt = 0;
};

class Repairs {
 public:
  Repairs(Lesson& lesson, llm::Turn right)
      : lesson_(lesson),
        right_(std::move(right)),
        task_(lesson.parser.parse_valid(lesson.task().source())),
        candidate_(lesson.parser.parse_valid(right_.code)) {
    for (const mistakes::MistakeKind& kind : mistakes::all_kinds()) {
      std::vector<Mistake> places =
          find_mistakes({task_, candidate_, lesson.conditions().precision, lesson.rules()}, kind);
      if (!places.empty())
        untried_.push_back(std::move(places[lesson.draw(std::string(kind.name) + " place") % places.size()]));
    }
    std::ranges::sort(untried_, {}, [&](const Mistake& mistake) { return lesson.draw(mistake.kind->name); });
  }

  bool add_one() {
    std::optional<Refused> first;
    for (int attempt = 0; attempt < kMostAttempts && !first && !untried_.empty(); ++attempt)
      first = attempt_with(untried_.begin());
    if (!first) return false;
    const bool takes_two =
        lesson_.draw(std::string(first->mistake.kind->name) + " second") % kOneInWithTwoMistakes == 0;
    std::vector<llm::Turn> turns = takes_two ? with_second(*first) : std::vector<llm::Turn>();
    if (turns.empty()) turns = {first->turn, mended(right_, *first)};
    lesson_.add(std::move(turns));
    return true;
  }

 private:
  llm::Turn faulty(const std::vector<const Mistake*>& made) const {
    llm::Turn turn = lesson_.judged(with_mistakes(candidate_, made));
    turn.feedback = llm::feedback_text(turn.verdict.value());
    for (const Mistake* mistake : made) turn.mistakes.emplace_back(mistake->kind->name);
    return turn;
  }

  std::optional<Refused> attempt_with(const std::deque<Mistake>::iterator& untried) {
    Mistake mistake = std::move(*untried);
    untried_.erase(untried);
    llm::Turn turn = faulty({&mistake});
    const Verdict& verdict = turn.verdict.value();
    std::vector<Attempt>& attempts = lesson_.result.attempts;
    const std::string name(mistake.kind->name);
    if (mistake.kind->explains(verdict.reason)) {
      attempts.push_back({name, "spare"});
      return Refused{std::move(mistake), std::move(turn), attempts.size() - 1};
    }
    attempts.push_back({name, is_correct(turn) ? "passed" : "other_failure", turn.code,
                        is_correct(turn) ? mistake.diagnosis : verdict.reason + ": " + verdict.message});
    return std::nullopt;
  }

  llm::Turn mended(llm::Turn turn, const Refused& refused) {
    say(turn, refused.mistake.diagnosis);
    lesson_.result.attempts[refused.attempt].result = kTaught;
    return turn;
  }

  // The judge reports one fault at a time, and that one is mended first. Empty unless its reason tells which it is.
  std::vector<llm::Turn> with_second(const Refused& first) {
    const std::string& reason = first.turn.verdict.value().reason;
    const auto other = std::ranges::find_if(
        untried_, [&](const Mistake& one) { return !one.kind->explains(reason) && !one.overlaps(first.mistake); });
    const std::optional<Refused> second = other == untried_.end() ? std::nullopt : attempt_with(other);
    if (!second) return {};
    const llm::Turn both = faulty({&first.mistake, &second->mistake});
    const std::string& seen = both.verdict.value().reason;
    for (const auto& [now, later] : {std::pair(&first, &*second), {&*second, &first}}) {
      if (now->turn.verdict.value().reason == seen && !later->mistake.kind->explains(seen))
        return {both, mended(later->turn, *now), mended(right_, *later)};
    }
    return {};
  }

  Lesson& lesson_;
  llm::Turn right_;
  syntax::Tree task_;
  syntax::Tree candidate_;
  std::deque<Mistake> untried_;  // one of each kind that the pair allows
};

}  // namespace

void teach_repair(Lesson& lesson, const std::string& triton_code, int samples) {
  const llm::Turn right = lesson.judged(lesson.answer(triton_code));
  if (!is_correct(right)) return lesson.drop("not_correct", right.verdict.value().message);
  Repairs repairs(lesson, right);
  for (int sample = 0; sample < samples && repairs.add_one(); ++sample) {
  }
  if (lesson.result.trajectories.empty()) lesson.drop("no_mistake");
}

}  // namespace kettlecorn::trajectories
