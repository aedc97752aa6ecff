// The list of steps, the keys, and what the panes show for the chosen row.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const patterns = { proc: new RegExp(data.tokens.proc, "g"), c: new RegExp(data.tokens.c, "g") };

// A row leads from one state to a later one: {from, to, item}. A library call's has `children`,
// which are listed only while it is open, and have it as their `parent`.
let track, calls, current, moveCursor;

function makeRow(from, to, parent) {
  const steps = track.steps.slice(from, to);
  const isCall = !parent && steps[0]?.operator;
  const name = isCall ? steps[0].operator : steps[0]?.primitive ?? "as written";
  const time = track.seconds?.[to];
  const aside = time ? duration(time) : isCall ? count(steps.length, "step") : "";
  const item = element(
    "li",
    steps.some((step) => step.unsafe) ? "unsafe" : "",
    element("span", "ordinal", to), element("span", "name", name), element("span", "aside", aside),
  );
  const row = { from, to, parent, item, isCall, steps };
  Object.assign(item, { id: `row-${from}-${to}${parent ? "-inner" : ""}`, role: "treeitem", ariaLevel: parent ? 2 : 1 });
  if (isCall) item.ariaExpanded = false;
  item.onclick = (event) => (row === current || event.target.matches(".name") ? toggle(row) : choose(row));
  return row;
}

function count(number, noun) {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

function setOpen(row, isOpen) {
  row.children?.forEach((child) => child.item.remove());
  row.children = isOpen ? row.steps.map((_, k) => makeRow(row.from + k, row.from + k + 1, row)) : null;
  row.item.after(...(row.children ?? []).map((child) => child.item));
  row.item.ariaExpanded = isOpen;
}

function toggle(row) {
  if (row.isCall) setOpen(row, !row.children);
  choose(row);
}

function move(offset) {
  const listed = calls.flatMap((row) => [row, ...(row.children ?? [])]);
  choose(listed[Math.max(0, Math.min(listed.length - 1, listed.indexOf(current) + offset))]);
}

function goTo(state) {
  const row = calls.find((each) => each.to >= state) ?? calls.at(-1);
  if (row.isCall && state < row.to && !row.children) setOpen(row, true);
  choose(row.children?.find((child) => child.to === state) ?? row);
}

function choose(row) {
  if (current) current.item.ariaSelected = null;
  current = row;
  row.item.ariaSelected = true;
  $("steps").setAttribute("aria-activedescendant", row.item.id);
  $("slider").value = row.to;
  $("position").value = `step ${row.to} of ${track.steps.length}`;
  showCause(row);
  showCode("proc", row.from, row.to, "");
  if (!$("c-pane").hidden) showEmitted(row);
  if (track.seconds) showTime(row);
  for (const pane of ["proc", "c"]) revealChange($(pane));
  row.item.scrollIntoView({ block: "nearest" });
}

function showCause({ steps, isCall }) {
  const [step] = steps;
  const site = data.sites[step ? step.site : track.origin];
  const isUnsafe = steps.some((each) => each.unsafe);
  const what = isCall ? `${step.operator}, in ${count(steps.length, "step")}` : step?.call;
  $("call").textContent = (what ?? `${track.name}, as written`) + (isUnsafe ? ": not proved" : "");
  $("call").className = isUnsafe ? "unsafe" : "";
  const within = step?.operator && !isCall ? `in ${step.operator}, from ` : "";
  $("place").textContent = site?.file ? `${within}${site.file}:${site.line}` : "";
  const rows = (site?.text ?? []).map((text, k) => {
    return { text, number: site.first + k, kind: site.first + k === site.line ? "current" : "" };
  });
  drawRows($("source"), rows, patterns.proc);
}

function showCode(pane, from, to, note) {
  const showsRemoved = $("show-removed").ariaPressed === "true";
  const view = [$("track").selectedIndex, from, to, note, showsRemoved].join();
  if ($(pane).dataset.view === view) return;
  $(pane).dataset.view = view;
  const text = (state) => track.texts[pane].get(state).map((id) => data.lines[id]);
  const rows = diffRows(text(from), text(to));
  const [added, removed] = ["added", "removed"].map((kind) => rows.filter((row) => row.kind === kind).length);
  const change = from === to ? "" : added + removed ? `+${added} −${removed}` : "no change";
  $(`${pane}-note`).textContent = [note, change].filter(Boolean).join(": ");
  drawRows($(pane), rows.filter((row) => showsRemoved || row.kind !== "removed"), patterns[pane]);
}

// Not every state has code: some cannot be emitted, and a long schedule has only a sample.
function showEmitted({ from, to }) {
  const states = track.texts.c;
  const latest = (limit) => [...states.keys()].findLast((k) => k <= limit && typeof states.get(k) !== "string");
  const shown = latest(to), base = shown === to ? latest(from) ?? to : shown;
  if (typeof states.get(to) === "string" || shown === undefined) {
    $("c-note").textContent = $("c").dataset.view = "";
    const reason = states.get(to) ?? "use --all to emit every step";
    $("c").replaceChildren(element("p", "message", `There is no code for this step: ${reason}`));
  } else if (shown < to) {
    showCode("c", shown, shown, `of step ${shown}; --all emits every step`);
  } else {
    showCode("c", base, to, base === from || base === to ? "" : `since step ${base}`);
  }
}

function showTime({ to }) {
  const time = track.seconds[to], first = track.seconds[0];
  const gain = time && first && to ? `, ${Number((first / time).toPrecision(3))} times as fast as written` : "";
  $("time-note").textContent = `${track.sizes}: ${time ? duration(time) + gain : "this step was not timed"}`;
  moveCursor(to);
}

function layOutPlot() {
  $("times").hidden = !track.seconds;
  if (track.seconds) moveCursor = drawPlot($("plot"), track.seconds, track.steps.length, goTo);
}

function openTrack(index) {
  track = data.tracks[index];
  track.texts ??= { proc: unpack(track.proc), c: unpack(track.c) };
  calls = track.ends.map((end, k) => makeRow(track.ends[k - 1] ?? 0, end));
  $("steps").replaceChildren(...calls.map((row) => row.item));
  $("slider").max = track.steps.length;
  layOutPlot();
  choose(calls[0]);
}

function flip(id) {
  $(id).ariaPressed = $(id).ariaPressed !== "true";
  $("c-pane").hidden = $("show-c").ariaPressed !== "true";
  choose(current);
}

function switchTheme() {
  const root = document.documentElement.style;
  const isDark = root.colorScheme ? root.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.colorScheme = isDark ? "light" : "dark";
}

const KEYS = [
  [["ArrowDown", "ArrowRight", "j"], () => move(1), "next"],
  [["ArrowUp", "ArrowLeft", "k"], () => move(-1), "previous"],
  [["PageDown"], () => move(20)],
  [["PageUp"], () => move(-20)],
  [["Home"], () => move(-Infinity)],
  [["End"], () => move(Infinity)],
  [["Enter", " "], () => toggle(current.parent ?? current)],
  [["n"], () => ["proc", "c"].forEach((pane) => revealChange($(pane), true))],
  [["r"], () => flip("show-removed"), "show-removed"],
  [["c"], () => flip("show-c"), "show-c"],
  [["t"], switchTheme, "theme"],
];

// A focused control keeps the keys that it needs, and a focused pane those that scroll it.
function isForTarget({ target, key }) {
  if (target.matches("button")) return key === "Enter" || key === " ";
  if (target.matches(".code")) return /^(Arrow(Up|Down)|Page.*| )$/.test(key);
  return target.matches("select, input") && key.length > 1;
}

document.onkeydown = (event) => {
  const [, action] = KEYS.find(([keys]) => keys.includes(event.key)) ?? [];
  if (action && !event.ctrlKey && !event.metaKey && !event.altKey && !isForTarget(event)) {
    event.preventDefault();
    action();
  }
};
for (const [, action, button] of KEYS) if (button) $(button).onclick = action;
$("slider").oninput = () => goTo(Number($("slider").value));
$("track").append(...data.tracks.map((each) => new Option(`${each.name} (${each.steps.length})`)));
$("track").hidden = data.tracks.length < 2;
$("track").onchange = () => openTrack($("track").selectedIndex);
window.onresize = () => {
  layOutPlot();
  moveCursor?.(current.to);
};
openTrack(0);
