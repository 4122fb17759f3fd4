// A pane of code with line numbers.

// The browser lays out a run of lines only while it is near the screen.
const LINES_IN_RUN = 40;
const MOST_SHOWN = 400_000;

const highlightedLines = (code) => highlight(visible(code.slice(0, MOST_SHOWN).replaceAll("\r\n", "\n")));

function drawLine(tokens, lineNumber, marked) {
  const line = document.createElement("div");
  line.className = marked ? "line marked" : "line";
  line.dataset.number = lineNumber;
  for (const [kind, text] of tokens) {
    if (!kind) {
      line.append(text);
      continue;
    }
    const span = line.appendChild(document.createElement("span"));
    span.className = kind;
    span.textContent = text;
  }
  line.append("\n");
  // A line that wraps goes on a little to the right of its own start.
  const indent = /^ */.exec(tokens[0]?.[1] ?? "")[0].length;
  if (indent > 0) line.style.setProperty("--indent", `${Math.min(indent, 16)}ch`);
  return line;
}

function copyButton(title, code) {
  const button = el("button", { type: "button", "aria-label": `Copy: ${title}`, click: copy }, "Copy");
  async function copy() {
    try {
      await navigator.clipboard.writeText(code);
      button.textContent = "Copied";
    } catch {
      button.textContent = "The browser refused";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  }
  return button;
}

// Marks the line that a message blames, and those that hold one of the searched `terms`.
function codePane(title, code, { blamed = 0, terms = [] }) {
  const lines = highlightedLines(code);
  const isMarked = (tokens, lineNumber) => lineNumber === blamed ||
    (terms.length > 0 && terms.some((term) => term.test(tokens.map(([, text]) => text).join(""))));
  const body = el("div.code", { tabindex: 0, role: "region", "aria-label": title });
  for (let first = 0; first < lines.length; first += LINES_IN_RUN) {
    const drawn = lines.slice(first, first + LINES_IN_RUN)
      .map((tokens, i) => drawLine(tokens, first + i + 1, isMarked(tokens, first + i + 1)));
    body.append(el("div.run", { style: { containIntrinsicHeight: `auto ${1.5 * drawn.length}em` } }, drawn));
  }
  const size = code.length > MOST_SHOWN ? `the first ${number(MOST_SHOWN)} characters; Copy takes all`
    : code ? counted(lines.length, "line") : "empty";
  return el("section.pane", {},
    el("header", {}, el("h3", {}, title), el("span.note", {}, size), copyButton(title, code)), body);
}

function scrollToMarks(parent) {
  for (const body of parent.querySelectorAll(".code")) {
    const line = body.querySelector(".marked");
    if (!line) continue;
    line.parentElement.style.contentVisibility = "visible";
    body.scrollTop += line.getBoundingClientRect().top - body.getBoundingClientRect().top - body.clientHeight / 3;
  }
}
