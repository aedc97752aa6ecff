// The time after each step, on a logarithmic scale.

function duration(seconds) {
  const [scale, unit] = [[1, "s"], [1e-3, "ms"], [1e-6, "µs"]].find(([s]) => seconds >= s) ?? [1e-9, "ns"];
  return `${Number((seconds / scale).toPrecision(3))} ${unit}`;
}

// Returns a function that moves the plot's cursor to a state.
function drawPlot(svg, seconds, lastState, choose) {
  const shape = (tag, attributes, ...children) => {
    const made = document.createElementNS(svg.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.append(...children);
    return svg.appendChild(made);
  };
  const points = Object.entries(seconds).map(([state, time]) => [Number(state), time]);
  const times = points.map(([, time]) => time);
  const least = Math.min(...times) / 1.2, most = Math.max(...times) * 1.2;
  const box = svg.getBoundingClientRect();
  const left = 64, right = box.width - 18, top = 10, bottom = box.height - 22;
  const x = (state) => left + ((right - left) * state) / Math.max(lastState, 1);
  const y = (time) => bottom - ((bottom - top) * Math.log(time / least)) / Math.log(most / least);

  svg.replaceChildren();
  for (const share of [0, 1 / 3, 2 / 3, 1]) {
    const time = least * (most / least) ** share;
    shape("line", { class: "grid", x1: left, x2: right, y1: y(time), y2: y(time) });
    shape("text", { x: left - 8, y: y(time) + 4, "text-anchor": "end" }, duration(time));
  }
  const tick = [1, 2, 5, 10, 20, 50, 100, 200, 500].find((n) => lastState / n <= 14) ?? 1000;
  for (let state = 0; state <= lastState; state += tick) {
    shape("text", { x: x(state), y: bottom + 16, "text-anchor": "middle" }, state);
  }
  shape("polyline", { class: "curve", points: points.map(([k, time]) => `${x(k)},${y(time)}`).join(" ") });
  for (const [state, time] of points) {
    const label = shape("title", {}, `step ${state}: ${duration(time)}`);
    shape("circle", { cx: x(state), cy: y(time), r: 3 }, label);
  }
  const cursor = shape("line", { class: "cursor", y1: top, y2: bottom });
  svg.onclick = (event) => {
    const distance = ([state]) => Math.abs(x(state) - (event.clientX - svg.getBoundingClientRect().left));
    choose(points.reduce((a, b) => (distance(b) < distance(a) ? b : a))[0]);
  };
  return (state) => ["x1", "x2"].forEach((end) => cursor.setAttribute(end, x(state)));
}
