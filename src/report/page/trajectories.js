// The tabs of a folder of trajectories, or of a server's episodes.

const turnTone = (status) => (status === "answered" ? "plain" : toneOf(status));
const folded = (title, open, ...children) => el("details", { open }, el("summary", {}, title), children);
const messageBox = (text) => el("pre.message", { tabindex: 0 }, text);

// Code is shown as its changes from the last turn that had any.
function turnSection(turn, index, turns, terms) {
  const earlier = turns.slice(0, index).findLast(({ code }) => code);
  const wholeFile = () => codePane("Answer", turn.code, { blamed: blamedLine(turn.message), terms });
  const verdict = turn.feedback || turn.message;
  return el("section.card.turn", {},
    el("h3", {}, `Turn ${index + 1}`, badge(turn.status, turnTone(turn.status)),
      turn.status !== "correct" && turn.reason && badge(turn.reason), turn.speedup && badge(times(turn.speedup)),
      turn.technique && badge(turn.technique, "good"), turn.mistakes.map((name) => badge(name, "warn"))),
    turn.reasoning && folded("Reasoning", false, messageBox(turn.reasoning)),
    turn.prose && el("p.prose", {}, turn.prose),
    turn.code && (earlier ? diffPane(`Changes from turn ${turns.indexOf(earlier) + 1}`, earlier.code, turn.code) : wholeFile()),
    verdict && [el("h4.note", {}, turn.feedback ? "Feedback" : "Verdict"), messageBox(verdict)]);
}

function trajectoriesOverview(run) {
  const { items } = run;
  const tally = (values) => [...Map.groupBy(items.flatMap(values), String)]
    .map(([name, all]) => ({ name, count: all.length })).sort(largest("count"));
  const ranked = (title, filter, values, label = String) => tally(values).length > 0 &&
    card(title, ranking(tally(values), items.length, ({ name }) => link("trajectories", { [filter]: name }, label(name))));
  const gains = items.map(({ gain }) => gain).filter(Boolean).sort((a, b) => a - b);
  const correct = items.filter(({ status }) => status === "correct").length;
  const turns = items.reduce((sum, item) => sum + item.turns, 0);
  return [
    figures([
      ["Trajectories", number(items.length), counted(turns, "turn")],
      ["With a correct turn", shareOf(correct, items.length), `${number(correct)} of ${number(items.length)}`],
      gains.length > 0 && ["Gain", times(gains[(gains.length - 1) >> 1]), `median of ${number(gains.length)}, best turn over first timed`],
    ].filter(Boolean)),
    el("div.columns", {}, ranked("Lengths", "turns", (item) => [item.turns], (count) => counted(Number(count), "turn")),
      ranked("Best turns", "status", (item) => [item.status])),
    ranked("Lessons", "lesson", (item) => item.lessons),
    settingsCard(run.settings),
  ];
}

function trajectoryTabs(run) {
  const status = (item) => badge(item.status, turnTone(item.status));
  const summary = (item) => [`sample ${item.sample}`, counted(item.turns, "turn"), item.gain && times(item.gain), item.file];
  const view = {
    name: "trajectories",
    title: "Trajectories",
    nouns: ["trajectory", "trajectories"],
    hint: "Search tasks and lessons",
    items: run.items,
    words: (item) => [item.name, item.id, item.file, item.status, item.lessons],
    texts: ({ prompt, turns }) => [prompt, ...turns.flatMap(({ prose, code, feedback }) => [prose, code, feedback])],
    filters: [
      { name: "status", label: "Status", values: (item) => [item.status] },
      { name: "lesson", label: "Lesson", values: (item) => item.lessons },
      { name: "turns", label: "Length", values: (item) => [String(item.turns)], title: (count) => counted(Number(count), "turn") },
    ],
    orders: { name: byName, length: largest("turns"), ...(run.items.some(({ gain }) => gain) && { gain: largest("gain") }) },
    row: (item) => rowOf(item.name, status(item), [...item.lessons, ...summary(item)].filter(Boolean).join(" · ")),
    head: (item) => [el("h2", {}, item.name, status(item)), note(summary(item).filter(Boolean).join(" · "))],
    body: ({ prompt, turns }, terms) => el("div.turns", { tabindex: 0, role: "region", "aria-label": "Turns" },
      el("section.card", {}, folded("Prompt", false, messageBox(prompt))),
      turns.map((turn, index) => turnSection(turn, index, turns, terms))),
  };
  const draw = (main) => fill(main, el("div.overview", {}, trajectoriesOverview(run)));
  return [{ name: "overview", title: "Overview", draw }, browserTab(run, view)];
}
