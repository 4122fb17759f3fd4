// The lines that differ between two files.

const CONTEXT_LINES = 3;
const MOST_COMPARED = 16_000_000;

// Each line is [sign, its index in its own file], where the sign is " ", "-" or "+". A kept line has the new index.
function diffLines(before, after) {
  let start = 0;
  while (start < before.length && before[start] === after[start]) start++;
  let [rows, cols] = [before.length - start, after.length - start];
  while (rows > 0 && cols > 0 && before[start + rows - 1] === after[start + cols - 1]) [rows, cols] = [rows - 1, cols - 1];
  // The lengths of the longest common runs from each place on. Past the limit, all of the middle counts as changed.
  const compares = rows * cols <= MOST_COMPARED;
  const common = new Uint16Array(compares ? (rows + 1) * (cols + 1) : 0);
  const at = (i, j) => common[i * (cols + 1) + j] ?? 0;
  const same = (i, j) => compares && before[start + i] === after[start + j];
  for (let i = compares ? rows - 1 : -1; i >= 0; i--) {
    for (let j = cols - 1; j >= 0; j--) {
      common[i * (cols + 1) + j] = same(i, j) ? at(i + 1, j + 1) + 1 : Math.max(at(i + 1, j), at(i, j + 1));
    }
  }
  const lines = Array.from({ length: start }, (_, i) => [" ", i]);
  for (let [i, j] = [0, 0]; i < rows || j < cols;) {
    if (i < rows && j < cols && same(i, j)) {
      lines.push([" ", start + j++]);
      i++;
    } else if (j === cols || (i < rows && at(i + 1, j) >= at(i, j + 1))) {
      lines.push(["-", start + i++]);
    } else {
      lines.push(["+", start + j++]);
    }
  }
  for (let j = start + cols; j < after.length; j++) lines.push([" ", j]);
  return lines;
}

function diffPane(title, before, after) {
  const [old, fresh] = [before, after].map(highlightedLines);
  const plain = (lines) => lines.map((tokens) => tokens.map(([, text]) => text).join(""));
  const lines = diffLines(plain(old), plain(fresh));
  const isNearChange = (i) => lines.slice(Math.max(0, i - CONTEXT_LINES), i + CONTEXT_LINES + 1).some(([sign]) => sign !== " ");
  const body = el("div.code", { tabindex: 0, role: "region", "aria-label": title });
  lines.forEach(([sign, index], i) => {
    if (!isNearChange(i)) return;
    if (i > 0 && !isNearChange(i - 1)) body.append(el("div.gap", { role: "separator" }));
    const line = drawLine((sign === "-" ? old : fresh)[index], `${index + 1}${sign}`, false);
    if (sign !== " ") {
      line.classList.add(sign === "-" ? "removed" : "added");
      line.role = sign === "-" ? "deletion" : "insertion";
    }
    body.append(line);
  });
  const count = (wanted) => number(lines.filter(([sign]) => sign === wanted).length);
  return el("section.pane", {}, el("header", {}, el("h3", {}, title),
    el("span.note", {}, body.hasChildNodes() ? `${count("+")} added, ${count("-")} removed` : "the same code"),
    copyButton(title, after)), body);
}
