// Draw lines of code. What a user wrote only ever becomes a text node.

const CONTEXT_ROWS = 20, MOST_ROWS = 160, LONGEST_COMPARED = 400;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// Pieces of {text, style}, none longer than a word, so that two lines can be compared by them.
function pieces(text, pattern) {
  const found = [];
  const add = (run, style) => {
    for (const word of run.match(/\s+|[\p{L}\p{N}_]+|./gsu) ?? []) found.push({ text: word, style });
  };
  let end = 0;
  for (const token of text.matchAll(pattern)) {
    add(text.slice(end, token.index));
    add(token[0], Object.keys(token.groups).find((name) => token.groups[name] !== undefined));
    end = token.index + token[0].length;
  }
  add(text.slice(end));
  return found;
}

function drawLine({ text, number, kind, against }, pattern) {
  const indent = text.length - text.trimStart().length;
  const own = pieces(text.trimStart(), pattern);
  const other = own.length < LONGEST_COMPARED && against?.();
  if (other) {
    const words = (list) => list.map((piece) => piece.text);
    const kept = commonPairs(words(own), words(pieces(other.trimStart(), pattern)));
    own.forEach((piece) => (piece.isChanged = true));
    kept.forEach(([k]) => (own[k].isChanged = false));
  }
  const line = element("div", `line ${kind}`, text.slice(0, indent));
  for (let k = 0; k < own.length; ) {
    const { style, isChanged } = own[k];
    let run = "";
    while (k < own.length && own[k].style === style && own[k].isChanged === isChanged) run += own[k++].text;
    const styled = style ? element("span", style, run) : run;
    line.append(isChanged ? element("mark", "", styled) : styled);
  }
  line.dataset.number = number ?? "";
  line.style.setProperty("--indent", `${Math.min(indent, 40)}ch`);
  return line;
}

const isChange = (row) => row.kind === "added" || row.kind === "removed";

// Rows far from any change, and all after the first MOST_ROWS, wait behind a button.
function drawRows(pane, rows, pattern) {
  const isNear = new Uint8Array(rows.length).fill(!rows.some(isChange) || rows.length <= 4 * CONTEXT_ROWS);
  rows.forEach((row, k) => isChange(row) && isNear.fill(1, Math.max(k - CONTEXT_ROWS, 0), k + CONTEXT_ROWS));
  const draw = (run) => run.map((row) => drawLine(row, pattern));
  const fold = (run) => {
    const what = run.some(isChange) ? "more" : "unchanged";
    const button = element("button", "fold", `⋯ ${run.length} ${what} line${run.length > 1 ? "s" : ""}`);
    button.onclick = () => button.replaceWith(...draw(run));
    return button;
  };
  const parts = [];
  for (let start = 0, end = 0; start < rows.length; start = end) {
    const room = MOST_ROWS - parts.length;
    while (end < rows.length && (room <= 0 || isNear[end] === isNear[start])) end++;
    if (isNear[start] && room > 0) parts.push(...draw(rows.slice(start, (end = Math.min(end, start + room)))));
    else parts.push(fold(rows.slice(start, end)));
  }
  pane.replaceChildren(...parts);
}

// Scroll to the first change, unless it is in view; with `onward`, to the next one out of view.
function revealChange(pane, onward) {
  const changes = [...pane.querySelectorAll(".added, .removed")];
  const bottom = pane.scrollTop + pane.clientHeight - 40;
  const line = (onward && changes.find((each) => each.offsetTop > bottom))
    || changes.find((each) => each.textContent.startsWith(" ")) // in a body, not in a preamble
    || changes[0];
  if (line && (line.offsetTop < pane.scrollTop || line.offsetTop > bottom - pane.clientHeight / 3)) {
    pane.scrollTop = line.offsetTop - pane.clientHeight / 5;
  }
}
