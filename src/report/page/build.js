// A build's tabs.

const PAIR_TITLES = ["PyTorch", "Triton"];

function buildTabs(run) {
  const sourceOf = (item) => run.sources[item.source];
  const bySource = { name: "source", label: "Source", values: (item) => [String(item.source)],
    title: (place) => run.sources[place]?.name };
  const origin = (item) =>
    note(fileOf(item), " of ", outsideLink(sourceOf(item).link, sourceOf(item).name), " ", sourceOf(item).sha.slice(0, 10));
  const placeOf = (item) => `${sourceOf(item).name} · ${item.path}`;
  const kinds = (item) => [item.pure ? "pure" : "mixed", item.dynamic ? "dynamic" : "fixed shape",
    sourceOf(item).synthetic ? "synthetic" : "mined", ...(item.permissive ? ["permissive"] : [])];
  const licences = (item) => (item.licences.length > 0 ? item.licences : [NO_LICENCE]);

  const pairs = {
    name: "pairs",
    title: "Pairs",
    nouns: ["pair", "pairs"],
    hint: "Search names, files, operators",
    items: run.items.filter((item) => !item.reason),
    words: (item) => [item.name, item.path, sourceOf(item).name, item.ops, item.licences, item.id],
    filters: [
      bySource,
      { name: "operator", label: "Operator", values: (item) => item.ops },
      { name: "generator", label: "Generator", values: (item) => [item.generator] },
      { name: "family", label: "Kernel family", values: (item) => item.families },
      { name: "licence", label: "Licence", values: licences },
      { name: "kind", label: "Kind", values: kinds },
    ],
    orders: { name: byName, "operator count": (a, b) => b.ops.length - a.ops.length, error: largest("max_error") },
    row: (item) => rowOf(item.name, !item.pure && badge("mixed", "warn"), placeOf(item)),
    head: (item) => [
      el("h2", {}, item.name, kinds(item).map((kind) => badge(kind, { pure: "good", mixed: "warn" }[kind]))),
      origin(item),
      facts([["row", item.uuid], ["licences", licences(item).join(", ")], ["verified on", item.device],
        ["largest error", rounded(item.max_error)], ["speedup", item.speedup && times(item.speedup)], ["id", item.id],
        ["generator", item.generator], ["kernels", item.families.join(", ") || null], ["not written", item.fallback_cause]]),
      el("p.chips", {}, item.ops.map((operator) => link("pairs", { operator }, operator))),
    ],
    panes: (item, text) => panesOf(PAIR_TITLES, text),
  };

  const dropped = {
    name: "dropped",
    title: "Dropped",
    nouns: ["dropped class", "dropped classes"],
    hint: "Search names, files, messages",
    items: run.items.filter((item) => item.reason),
    words: (item) => [item.name, item.path, sourceOf(item).name, item.reason, item.message],
    filters: [
      { name: "reason", label: "Reason", values: (item) => [item.reason] },
      { name: "stage", label: "Stage", values: (item) => [item.stage] },
      bySource,
      { name: "package", label: "Package", values: (item) => (item.reason === "missing_import" ? [item.message] : []) },
    ],
    orders: { name: byName },
    row: (item) => rowOf(item.name, badge(item.reason), placeOf(item)),
    head: (item, text) => [
      el("h2", {}, item.name, badge(item.reason, "warn")),
      origin(item),
      el("p", {}, `Dropped in ${item.stage}. `, run.reasons.find(({ name }) => name === item.reason).meaning),
      el("pre.message", { tabindex: 0 }, text.message),
      item.kept != null && el("p", {}, link("pairs", { item: item.kept }, `See the row that was kept: ${run.items[item.kept].name}`)),
      item.stage !== "mining" && text.task == null &&
        note("Its code is left out to keep this page small. ", el("code", {}, "kettlecorn show DIR NAME --task"), " prints it."),
    ],
    panes: (item, text) => panesOf(PAIR_TITLES, text, item.stage === "verifying" && item.reason),
  };

  const draw = (main) => fill(main, el("div.overview", {}, buildOverview(run)));
  return [{ name: "overview", title: "Overview", draw }, browserTab(run, pairs), browserTab(run, dropped)];
}
