// Finding items. An item must have every word of a query, in any case; quotes make a phrase one word.

function termsOf(query) {
  return [...query.matchAll(/"([^"]+)"|\S+/g)]
    .map(([word, phrase]) => new RegExp((phrase ?? word).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i"));
}

function termsLacking(view, item, terms) {
  item.words ??= view.words(item).flat().join("\n");
  return terms.filter((term) => !term.test(item.words));
}

// Looks in the items' code too, a block at a time. Yields the matches so far, and the share of the items searched.
async function* searchTexts(run, view, items, terms) {
  const found = new Set();
  const textsOf = view.texts ?? (({ task = "", candidate = "", message = "" }) => [task, candidate, message]);
  const inOrder = () => items.filter((item) => found.has(item));
  let due = performance.now() + 100;
  for (const [i, item] of items.toSorted((a, b) => a.place - b.place).entries()) {
    const lacking = termsLacking(view, item, terms);
    const texts = lacking.length > 0 ? textsOf(await run.textOf(item)) : [];
    if (lacking.every((term) => texts.some((text) => term.test(text)))) found.add(item);
    if (performance.now() < due) continue;
    yield [inOrder(), i / items.length];
    await new Promise((resolve) => setTimeout(resolve));
    due = performance.now() + 100;
  }
  yield [inOrder(), 1];
}
