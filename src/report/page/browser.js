// A searchable list beside the chosen item. The search, the filters and the choice are kept in the address.
//
// A view has: name, title, nouns, hint, items, words(item), row(item), head(item, text), panes(item, text), filters
// and orders. In the place of panes it may have body(text, terms), and then texts(text) for a search. A filter has a
// name, a label, values(item), and may have title(value).

const MOST_OPTIONS = 500;

function filterMenu(filter, items, state, changed) {
  const counts = new Map();
  for (const item of items) {
    for (const value of filter.values(item)) counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  const chosen = state[filter.name];
  if (!chosen && [...counts.values()].every((count) => count === items.length)) return null;
  const values = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a)).slice(0, MOST_OPTIONS);
  if (chosen && !values.includes(chosen)) values.push(chosen);
  const option = (value) => el("option", { value, selected: value === chosen },
    `${filter.title?.(value) ?? value} (${number(counts.get(value) ?? 0)})`);
  return el("select", { name: filter.name, "aria-label": filter.label, change: changed },
    el("option", { value: "" }, `Any ${filter.label.toLowerCase()}`), values.map(option));
}

class ItemBrowser {
  searches = 0;
  choices = 0;

  constructor(run, view, state) {
    Object.assign(this, { run, view, state });
    this.list = new WindowedList(view.title, view.row, (item) => this.open(item));
    this.count = el("p.note.found", { role: "status" });
    this.detail = el("article.detail");
    this.node = el("div.browser", {}, this.tools(), this.list.node, this.detail);
  }

  tools() {
    const { view, state } = this;
    const changed = ({ target }) => {
      state[target.name] = target.type === "checkbox" && !target.checked ? "" : target.value;
      delete state.item;
      this.search();
    };
    const keydown = (event) => {
      if (event.isComposing || (event.key !== "ArrowDown" && event.key !== "Enter")) return;
      event.preventDefault();
      this.list.node.focus();
    };
    const orders = Object.keys(view.orders);
    return el("div.tools", { role: "search" },
      el("input", { type: "search", name: "q", value: state.q, placeholder: `${view.hint}  ( / )`, spellcheck: "false",
        autocomplete: "off", "aria-label": view.hint, input: changed, keydown }),
      el("label", {}, el("input", { type: "checkbox", name: "code", checked: Boolean(state.code), change: changed }),
        "in code too"),
      view.filters.map((filter) => filterMenu(filter, view.items, state, changed)),
      el("select", { name: "order", "aria-label": "Order", change: changed }, el("option", { value: "" }, "In run order"),
        orders.map((name) => el("option", { value: name, selected: name === state.order }, `By ${name}`))),
      this.count);
  }

  async search() {
    const { run, view, state } = this;
    const turn = ++this.searches;
    const filters = view.filters.filter((filter) => state[filter.name]);
    const items = view.items.filter((item) => filters.every((f) => f.values(item).includes(state[f.name])));
    if (Object.hasOwn(view.orders, state.order)) items.sort(view.orders[state.order]);
    const terms = termsOf(state.q ?? "");
    this.marks = state.code ? terms : [];
    this.wanted = run.items[state.item];
    this.opened = null;
    this.list.node.scrollTop = 0;
    this.remember();
    if (terms.length === 0) return this.present(items, 1);
    if (!state.code) return this.present(items.filter((item) => termsLacking(view, item, terms).length === 0), 1);
    this.present([], 0);
    try {
      for await (const [found, progress] of searchTexts(run, view, items, terms)) {
        if (turn !== this.searches || !this.node.isConnected) return;
        this.present(found, progress);
      }
    } catch (error) {
      fill(this.count, `The search stopped: ${error.message}`);
    }
  }

  present(items, progress) {
    const { view, list } = this;
    const all = counted(view.items.length, ...view.nouns);
    const found = items.length === view.items.length ? all : `${number(items.length)} of ${all}`;
    this.count.ariaBusy = String(progress < 1);
    fill(this.count, progress < 1 ? `${found}, ${Math.floor(100 * progress)}% searched` : found);
    list.show(items, this.opened);
    if (this.wanted && items.includes(this.wanted)) list.choose(items.indexOf(this.wanted));
    else if (items.length > 0 && !this.opened && (progress === 1 || !this.wanted)) list.choose(0);
    if (items.length > 0) return;
    this.choices++;
    const advice = this.state.q && !this.state.code ? " Tick “in code too” to search further." : "";
    const why = progress < 1 ? "Searching…" : view.items.length ? `Nothing matches.${advice}` : `There are no ${view.nouns[1]}.`;
    fill(this.detail, el("p.empty", {}, why));
  }

  // Browsers limit how often the address may change, and a held key would pass that limit.
  remember() {
    clearTimeout(this.timer);
    const { hash } = location; // A link that was just followed has changed it, though its view is not drawn yet.
    this.timer = setTimeout(() => {
      if (this.node.isConnected && location.hash === hash) history.replaceState(null, "", route(this.view.name, this.state));
    }, 150);
  }

  async open(item) {
    this.wanted = null;
    if (item === this.opened) return;
    this.opened = item;
    this.state.item = item.place;
    this.remember();
    const turn = ++this.choices;
    const text = await this.run.textOf(item).catch((error) => ({ error }));
    if (turn !== this.choices) return;
    if (text.error) {
      fill(this.detail, el("p.empty", {}, `This part of the report cannot be read: ${text.error.message}`));
      return;
    }
    const body = this.view.body?.(text, this.marks) ?? el("div.panes", {}, this.view.panes(item, text)
      .filter(({ code }) => code != null).map(({ title, code, blamed }) => codePane(title, code, { blamed, terms: this.marks })));
    fill(this.detail, el("header", {}, this.view.head(item, text)), body);
    scrollToMarks(this.detail);
  }
}

function browserTab(run, view) {
  function draw(main, state) {
    const browser = new ItemBrowser(run, view, state);
    fill(main, browser.node);
    browser.search();
  }
  return { name: view.name, title: view.title, count: view.items.length, draw };
}

const byName = ((collator) => (a, b) => collator.compare(a.name, b.name))(new Intl.Collator("en", { numeric: true }));
const largest = (field) => (a, b) => (b[field] ?? -1) - (a[field] ?? -1);
const rowOf = (name, badges, second) =>
  [el("div", {}, el("span.name", { title: visible(name) }, name), badges), el("div.note", {}, el("span.name", {}, second))];

// The first line that a verdict's message names.
const blamedLine = (message) => Number(/\bline (\d+)/.exec(message)?.[1] ?? 0);

// Which pane that line is in: the task's, if the task is at fault.
function panesOf(titles, text, status) {
  const blamed = blamedLine(text.message ?? "");
  return [{ title: titles[0], code: text.task, blamed: status === "bad_task" ? blamed : 0 },
    { title: titles[1], code: text.candidate, blamed: status && status !== "bad_task" ? blamed : 0 }];
}
