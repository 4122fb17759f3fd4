// The totals of an eval or an audit, for all tasks or for one level.

const USUAL_SPEEDUPS = [0, 0.5, 0.8, 1, 1.5, 2];
const TONES = { correct: "good", unsupported: "warn", bad_task: "plain", internal_error: "plain" };
const toneOf = (status) => TONES[status] ?? "bad";
const pointAt = (points, at) => points.find((point) => point.at === at);
const ofTasks = (point) => `over ${counted(point.tasks, "task")}`;

function passCard({ pass_at: points }) {
  if (points.length === 0) return card("pass@k", note("No task could be scored."));
  const most = points.at(-1).at;
  const place = (k) => Math.log(k) / Math.log(most);
  const ticks = points.map(({ at }) => at)
    .reduce((kept, k) => (kept.length && place(k) - place(kept.at(-1)) < 0.07 ? kept : [...kept, k]), []);
  const read = (i) => [el("strong", {}, `pass@${points[i].at} = ${percent(points[i].value)}`), ` ${ofTasks(points[i])}`];
  return card("pass@k", note("The chance that k answers to a task hold a correct one."),
    most > 1 && chart({ label: "pass@k", axis: "k, the number of answers", series: [{ points }], place, ticks, dots: true, start: 0, read }),
    table(["k", "pass@k", "Tasks"], points.map((point) => [point.at, percent(point.value), number(point.tasks)])));
}

function fastCard(scores, timing) {
  const { fast, fast_best: best } = scores;
  if (fast.length === 0) {
    return card("fast_p", note(timing ? "No task was scored at its full size, so nothing was timed."
      : "Nothing was timed. Timing needs a GPU, and a run without --no-timing."));
  }
  const top = fast.at(-1).at;
  const several = scores.answers > scores.tasks - scores.unanswered.length;
  const series = [{ name: "one answer", points: fast }, ...(several ? [{ name: "best answer", points: best }] : [])];
  const read = (i) => [el("strong", {}, `fast_${fast[i].at} = ${percent(fast[i].value)}`),
    several && `, best answer ${percent(best[i].value)},`, ` ${ofTasks(fast[i])}`];
  const ticks = (top === 10 ? [0, 1, 2, 4, 6, 8, 10] : [0, 1, 2, 3, 4].map((quarter) => (top * quarter) / 4));
  return card("fast_p", note("The share of tasks answered correctly and more than p times faster.",
    scores.shrunk > 0 && " Shrunk tasks are not timed, and are left out."),
  chart({ label: "fast_p", axis: "p, the speedup", series, place: (p) => p / top, ticks, read,
    start: fast.indexOf(pointAt(fast, 1)) }),
  table(["p", ...series.map(({ name }) => name)],
    USUAL_SPEEDUPS.map((p) => [p, ...series.map(({ points }) => percent(pointAt(points, p).value))])));
}

function verdictCards(run, scores) {
  const { level } = scores;
  const items = run.items.filter((item) => level == null || item.level === level);
  const total = scores.statuses.reduce((sum, { count }) => sum + count, 0);
  const reasons = new Map();
  for (const { status, reason } of items) {
    if (status !== "correct") reasons.set(reason, (reasons.get(reason) ?? 0) + 1);
  }
  const ranked = [...reasons].map(([name, count]) => ({ name, count })).sort(largest("count"));
  return [
    card("Verdicts", total === 0 && note("There are none yet."), ranking(scores.statuses, total,
      ({ name, scored }) => [link("verdicts", { status: name, level }, name), !scored && el("span.note", {}, " not scored")],
      ({ name }) => toneOf(name))),
    ranked.length > 0 && card("Why not correct",
      ranking(ranked, items.length, ({ name }) => link("verdicts", { reason: name, level }, name), () => "bad")),
  ];
}

function leftOutCard({ excluded, unanswered }) {
  const groups = [...excluded.map(({ name, ids }) => [`excluded for ${name}`, ids]), ["unanswered, so unsolved", unanswered]]
    .filter(([, ids]) => ids.length > 0);
  const names = (ids) => ids.slice(0, 300).join(", ") + (ids.length > 300 ? ", …" : "");
  return groups.length > 0 && card("Tasks with no scored answer", el("ul.examples", {}, groups.map(([why, ids]) =>
    el("li", {}, `${counted(ids.length, "task")} ${why}`, el("pre.message", { tabindex: 0 }, names(ids))))));
}

function scoresOverview(run, state) {
  const scores = run.levels.find(({ level }) => String(level) === state.level) ?? run.levels[0];
  const isEval = run.kind === "eval";
  const ofAnswers = (count) =>
    [shareOf(count, scores.answers), `${number(count)} of ${counted(scores.answers, isEval ? "answer" : "row")}`];
  const share = (name, point, lacking) => [name, point ? percent(point.value) : "–", point ? ofTasks(point) : lacking];
  const levelLink = (one) => el("a", { href: route("overview", { level: one.level }), "aria-current": one === scores && "true" },
    one.level == null ? "All levels" : `Level ${one.level}`);
  return [
    run.levels.length > 1 && el("nav.chips", { "aria-label": "Levels" }, run.levels.map(levelLink)),
    figures([
      isEval && share("pass@1", pointAt(scores.pass_at, 1), "nothing scored"),
      ["Correct", ...ofAnswers(scores.correct)],
      scores.pure != null && ["Correct and pure", ...ofAnswers(scores.pure)],
      ["Compiled", ...ofAnswers(scores.compiled)],
      share("fast_1", pointAt(scores.fast, 1), "not timed"),
      scores.timed > 0 && ["Speedup", times(scores.geomean_speedup), `geometric mean of ${number(scores.timed)}`],
    ].filter(Boolean)),
    scores.shrunk > 0 && note(`${counted(scores.shrunk, "task")} had to be shrunk to fit the device.`),
    el("div.columns", {}, isEval && passCard(scores), (isEval || run.timing) && fastCard(scores, run.timing)),
    el("div.columns", {}, verdictCards(run, scores)),
    leftOutCard(scores),
    settingsCard(run.settings),
  ];
}
