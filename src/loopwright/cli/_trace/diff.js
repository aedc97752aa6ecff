// Compare sequences, and rebuild each state's lines from the changes in the data.

const MOST_CELLS = 4e6;

// The pairs [i, j] of a longest common subsequence. Past MOST_CELLS, only its two ends.
function commonPairs(a, b) {
  let head = 0, tail = 0;
  const shortest = Math.min(a.length, b.length);
  while (head < shortest && a[head] === b[head]) head++;
  while (tail < shortest - head && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  const pairs = Array.from({ length: head }, (_, k) => [k, k]);
  const n = a.length - head - tail, m = b.length - head - tail, width = m + 1;
  if (n * m <= MOST_CELLS) {
    const longest = new Uint16Array((n + 1) * width);
    for (let i = n - 1; i >= 0; i--) {
      for (let j = m - 1, at = i * width + j; j >= 0; j--, at--) {
        longest[at] = a[head + i] === b[head + j]
          ? longest[at + width + 1] + 1
          : Math.max(longest[at + width], longest[at + 1]);
      }
    }
    for (let i = 0, j = 0; i < n && j < m; ) {
      if (a[head + i] === b[head + j]) pairs.push([head + i++, head + j++]);
      else if (longest[(i + 1) * width + j] >= longest[i * width + j + 1]) i++;
      else j++;
    }
  }
  for (let k = tail; k > 0; k--) pairs.push([a.length - k, b.length - k]);
  return pairs;
}

// Rows of {text, number, kind, against}. A line that only changed its indentation is "moved",
// and `against()` is the line that a changed one most likely came from, or became.
function diffRows(before, after) {
  const ids = new Map();
  const idOf = (line) => ids.get(line.trim()) ?? ids.set(line.trim(), ids.size).size - 1;
  const rows = [];
  let i = 0, j = 0;
  const pairs = commonPairs(before.map(idOf), after.map(idOf));
  for (const [nextI, nextJ] of [...pairs, [before.length, after.length]]) {
    const gone = before.slice(i, nextI), come = after.slice(j, nextJ);
    gone.forEach((text, k) => rows.push({ text, kind: "removed", against: () => partner(text, k, come) }));
    come.forEach((text, k) => {
      rows.push({ text, number: j + k + 1, kind: "added", against: () => partner(text, k, gone) });
    });
    [i, j] = [nextI + 1, nextJ + 1];
    if (nextJ < after.length) {
      rows.push({ text: after[nextJ], number: j, kind: before[nextI] === after[nextJ] ? "" : "moved" });
    }
  }
  return rows;
}

// The nearby line on the other side that shares the most words with this one, if over half.
function partner(text, k, others) {
  const words = (line) => new Set(line.match(/\w+/g));
  const own = words(text);
  let best, most = 0.5;
  for (const other of others.slice(Math.max(k - 6, 0), k + 7)) {
    const theirs = [...words(other)];
    const share = theirs.filter((word) => own.has(word)).length / Math.max(own.size, theirs.length);
    if (share > most) [best, most] = [other, share];
  }
  return best;
}

// For each state that has one, its line numbers in the shared table, or why it has no text.
function unpack(changes) {
  const states = new Map();
  let ids = [];
  for (const [state, change] of Object.entries(changes)) {
    if (typeof change !== "string") {
      const [head, tail, middle] = change;
      ids = ids.slice(0, head).concat(middle, ids.slice(ids.length - tail));
    }
    states.set(Number(state), typeof change === "string" ? change : ids);
  }
  return states;
}
