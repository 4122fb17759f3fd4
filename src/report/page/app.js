// The page's frame: its title, its tabs and its theme. The build joins the scripts of this folder, then calls start().

function themeMenu() {
  const apply = (theme) => (document.documentElement.dataset.theme = theme);
  // Some browsers deny storage to a local file; the choice then lasts as long as the page.
  const stored = (use) => {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  };
  const chosen = apply(stored((storage) => storage.getItem("kettlecorn-theme")) ?? "auto");
  function change({ target }) {
    apply(target.value);
    stored((storage) => storage.setItem("kettlecorn-theme", target.value));
  }
  return el("select", { name: "theme", "aria-label": "Theme", change },
    Object.entries({ auto: "System theme", light: "Light", dark: "Dark" })
      .map(([value, title]) => el("option", { value, selected: value === chosen }, title)));
}

function unfinishedNotice(run) {
  if (run.kind === "trajectories") return el("p.notice", {}, "This run had not finished when the report was made. More may come.");
  return el("p.notice", {}, `This ${run.kind} had not finished when the report was made. `,
    run.kind === "build" ? "More classes may come, and rows may yet be dropped as duplicates."
      : "The scores cover only the tasks whose answers had all been judged.");
}

function focusSearch(event) {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || event.ctrlKey || event.metaKey || !search || event.target === search) return;
  event.preventDefault();
  search.focus();
  search.select();
}

async function start() {
  const main = fill(document.getElementById("main"), el("p.empty", {}, "Loading…"));
  const theme = themeMenu();
  let run;
  try {
    run = await loadRun();
  } catch (error) {
    fill(main, el("p.empty", {}, `This report cannot be read: ${error.message}. It needs a browser of 2024 or later.`));
    return;
  }
  const tabs = ({ build: buildTabs, trajectories: trajectoryTabs }[run.kind] ?? verdictTabs)(run);
  const links = tabs.map((tab) => link(tab.name, {}, tab.title, tab.count != null && el("span.note", {}, ` ${number(tab.count)}`)));
  document.title = `${visible(run.title)} · Kettlecorn ${run.kind}`;
  fill(document.getElementById("top"),
    el("h1", {}, el("span.note", {}, `Kettlecorn ${run.kind} `), run.title),
    el("nav", { "aria-label": "Views" }, links), theme, !run.finished && unfinishedNotice(run));

  function draw() {
    const [name, query] = location.hash.slice(1).split("?");
    const current = tabs.find((tab) => tab.name === name) ?? tabs[0];
    const hadFocus = main.contains(document.activeElement);
    tabs.forEach((tab, i) => links[i].setAttribute("aria-current", tab === current && "page"));
    document.body.dataset.view = current.name;
    current.draw(main, Object.fromEntries(new URLSearchParams(query)));
    if (hadFocus) main.querySelector(".list, [aria-current]")?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  addEventListener("hashchange", draw);
  addEventListener("keydown", focusSearch);
  draw();
}
