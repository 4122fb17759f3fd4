// A build's totals. Each name leads to the pairs or the dropped classes behind it.

const NO_LICENCE = "none stated";
const fileOf = (item) => (item.line ? `${item.path}:${item.line}` : item.path);
// With `build --functions`, the counts are of classes and functions together.
const foundIn = ({ functions }) => (functions > 0 ? "Classes and functions" : "Classes");

function funnelCard(run) {
  const { counts, items, finished } = run;
  const lost = (...stages) => stages.map((stage) => [stage, items.filter((item) => item.stage === stage).length])
    .filter(([, count]) => count > 0)
    .map(([stage, count]) => link("dropped", { stage }, `${number(count)} lost in ${stage}`));
  const steps = [
    [foundIn(run), counts.classes, "found in the sources", []],
    ["Runnable", counts.runnable, "built and run as a task", lost("mining")],
    ["Verified", counts.verified, "compiled to Triton, and passed by the judge", lost("compiling", "verifying")],
    ["Rows", counts.rows, finished ? "left after duplicates and filters" : "before duplicates go", lost("filtering")],
  ];
  return card(`From ${foundIn(run).toLowerCase()} to rows`, el("ol.funnel", {}, steps.map(([name, count, meaning, losses]) =>
    el("li", {}, el("strong", {}, name), bar(count / counts.classes), el("span.count", {}, number(count)),
      el("span.count.note", {}, shareOf(count, counts.classes)), el("span.note.meaning", {}, meaning, losses)))));
}

function sourcesCard(run) {
  const { sources } = run;
  const read = [...sources.entries()].filter(([, source]) => !source.error).sort(([, a], [, b]) => b.rows - a.rows);
  const row = ([place, source]) => () => [
    [source.name, source.synthetic && badge("synthetic")],
    ...[source.classes, source.runnable, source.verified, source.pure].map(number),
    source.rows ? link("pairs", { source: place }, number(source.rows)) : "0",
    source.classes > source.rows ? link("dropped", { source: place }, number(source.classes - source.rows)) : "0",
    el("span.yield", {}, bar(source.rows / source.classes), shareOf(source.rows, source.classes)),
  ];
  return card("By source",
    table(["Source", foundIn(run), "Runnable", "Verified", "Pure", "Rows", "Dropped", "Yield"], read.map(row)));
}

function unreadCard({ sources }) {
  const troubled = sources.filter((source) => source.error || source.skipped);
  const list = el("ul.examples");
  const more = growing(list, troubled, 5, ({ name, error, skipped, skipped_files: files }) =>
    el("li", {}, el("strong", {}, name), skipped > 0 && ` ${counted(skipped, "file")} skipped`,
      el("pre.message", { tabindex: 0 }, error || files.join("\n"), skipped > files.length && "\n…")));
  return troubled.length > 0 && card("What could not be read", list, more);
}

function reasonsCard(run) {
  const { reasons, counts, items, sources } = run;
  const dropped = counts.classes - counts.rows;
  const example = (item) => el("li", {}, link("dropped", { reason: item.reason, item: item.place }, item.name),
    el("span.note", {}, ` in ${fileOf(item)} of ${sources[item.source].name}`), el("pre.message", {}, item.message));
  const reason = ({ name, count, meaning, examples }, rank) => el("details.reason", { open: rank === 0 },
    el("summary", {}, el("span.name", {}, name), bar(count / dropped, "warn"), el("span.count", {}, number(count)),
      el("span.count.note", {}, shareOf(count, dropped))),
    el("div", {}, el("p", {}, meaning), el("ul.examples", {}, examples.map((place) => example(items[place]))),
      count > examples.length && link("dropped", { reason: name }, `See all ${number(count)}`)));
  return card(`Why ${foundIn(run).toLowerCase()} were dropped`,
    dropped ? reasons.map(reason) : note("No class was dropped."));
}

function buildOverview(run) {
  const { counts, rows, operators, missing_imports: missing } = run;
  const ofRows = (count) => [shareOf(count, counts.rows), `${number(count)} of the rows`];
  const licences = [...run.licences, { name: NO_LICENCE, count: rows.unlicensed }].filter(({ count }) => count > 0);
  return [
    figures([
      [run.finished ? "Rows" : "Rows so far", number(counts.rows), `from ${run.found}`],
      ["Pure", ...ofRows(rows.pure)],
      ["From the kernel writer", ...ofRows(run.generators.writer ?? 0)],
      ["Dynamic shapes", ...ofRows(rows.dynamic)],
      ["Permissive licence", ...ofRows(rows.permissive)],
    ]),
    funnelCard(run),
    sourcesCard(run),
    reasonsCard(run),
    missing.length > 0 && card("Packages that are not installed", note(`${foundIn(run)} lost to each.`),
      ranking(missing, counts.classes, ({ name }) => link("dropped", { package: name }, name), () => "warn")),
    el("div.columns", {},
      card("Operators", note(`The rows use ${counted(operators.length, "operator")}. Rows that use each:`),
        ranking(operators, counts.rows, ({ name }) => link("pairs", { operator: name }, name))),
      card("Licences", note("Rows under each. A row may have several."),
        ranking(licences, counts.rows, ({ name }) => link("pairs", { licence: name }, name)))),
    unreadCard(run),
    settingsCard(run.settings),
  ];
}
