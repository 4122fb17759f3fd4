// The tabs of an eval or an audit.

function verdictFacts(verdict) {
  const { timing } = verdict;
  return facts([
    ["answer", verdict.candidate],
    ["device", timing?.gpu || verdict.device],
    ["speedup", verdict.speedup && [times(verdict.speedup),
      timing && ` (${rounded(timing.speedup_low)} to ${rounded(timing.speedup_high)})`]],
    ["time", timing && `${rounded(timing.candidate_ms)} ms against ${rounded(timing.reference_ms)} ms, ${timing.baseline}`],
    ["workloads", verdict.workloads?.length > 0 && verdict.workloads.map(workloadText).join("; ")],
    ["kernel share", verdict.kernel_share != null && percent(verdict.kernel_share)],
    ["largest error", rounded(verdict.max_error)],
  ]);
}

function workloadText({globals, status, speedup}) {
  const sizes = Object.entries(globals).map(([name, value]) => `${name} = ${JSON.stringify(value)}`).join(", ");
  return `${sizes || "as written"}: ${status ?? "not run"}${speedup ? `, ${times(speedup)}` : ""}`;
}

function verdictTabs(run) {
  const isEval = run.kind === "eval";
  const disagrees = (item) => item.harness != null && (item.harness === "correct") !== (item.status === "correct") &&
    ![item.harness, item.status].includes("internal_error");
  const kinds = (item) => [item.pure != null && (item.pure ? "pure" : "mixed"), item.speedup > 1 && "faster",
    disagrees(item) && "KernelBench disagrees"].filter(Boolean);
  const status = (item) => badge(item.status, toneOf(item.status));

  const verdicts = {
    name: "verdicts",
    title: "Verdicts",
    nouns: ["verdict", "verdicts"],
    hint: "Search tasks and messages",
    items: run.items,
    words: (item) => [item.name, item.status, item.reason, item.message],
    filters: [
      { name: "status", label: "Status", values: (item) => [item.status] },
      { name: "reason", label: "Reason", values: (item) => [item.reason] },
      { name: "level", label: "Level", values: (item) => [String(item.level)], title: (level) => `level ${level}` },
      { name: "kind", label: "Kind", values: kinds },
    ],
    orders: { name: byName, ...(run.timing && { speedup: largest("speedup") }) },
    row: (item) => rowOf(item.name, status(item),
      [isEval && `sample ${item.sample}`, item.speedup && times(item.speedup), item.message].filter(Boolean).join(" · ")),
    head: (item, { verdict, message, harness }) => [
      el("h2", {}, item.name, isEval && el("span.note", {}, ` sample ${item.sample}`), status(item),
        item.status !== "correct" && badge(item.reason), kinds(item).map((kind) => badge(kind)),
        verdict.shrunk && badge("shrunk", "warn")),
      message && el("pre.message", { tabindex: 0 }, message),
      verdictFacts(verdict),
      verdict.notes.map((text) => note(text)),
      item.harness && note(`By KernelBench's checks: ${item.harness}`, harness && `: ${harness}`),
    ],
    panes: (item, text) => panesOf(isEval ? ["Task", "Answer"] : PAIR_TITLES, text, item.status),
  };

  const draw = (main, state) => fill(main, el("div.overview", {}, scoresOverview(run, state)));
  return [{ name: "overview", title: "Overview", draw }, browserTab(run, verdicts)];
}
