// Each case as a dot: its value on the baseline across, and on the head upward.
const SIZE = 200, MARGIN = 44;

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function meansBySide(cases, valueOf) {
  const mean = (row, side) => {
    const values = row.runs.filter((run) => run.side === side).map(valueOf).filter(Number.isFinite);
    return values.reduce((sum, value) => sum + value, 0) / values.length;
  };
  return cases.map((row) => [mean(row, "baseline"), mean(row, "head")]).filter((pair) => pair.every(Number.isFinite));
}

function scatter(title, pairs, top, moreIsBetter) {
  const dots = new Map(); // cases that fall on one spot share a larger dot
  for (const pair of pairs) {
    const spot = String(pair.map((value) => 2 * Math.round((SIZE * value) / top / 2)));
    dots.set(spot, (dots.get(spot) ?? 0) + 1);
  }
  const circles = [...dots].map(([spot, count]) => {
    const [x, y] = spot.split(",").map(Number);
    const kind = x === y ? "level" : y > x === moreIsBetter ? "better" : "worse";
    const r = Math.min(9, 2.5 + Math.log2(count));
    return shape("circle", { cx: x, cy: SIZE - y, r, class: kind }, shape("title", {}, `Cases: ${count}`));
  });
  const label = (x, y, anchor, text, more = {}) => shape("text", { x, y, "text-anchor": anchor, ...more }, text);
  const plot = shape(
    "svg", { viewBox: `${-MARGIN} -12 ${SIZE + MARGIN + 14} ${SIZE + MARGIN}`, role: "img", "aria-label": title },
    shape("rect", { width: SIZE, height: SIZE }),
    shape("line", { x1: 0, y1: SIZE, x2: SIZE, y2: 0, class: "zero" }),
    ...circles,
    label(-10, SIZE + 20, "end", 0), label(SIZE, SIZE + 20, "end", top), label(-10, 8, "end", top),
    label(SIZE / 2, SIZE + 20, "middle", "baseline"),
    label(-SIZE / 2, -14, "middle", "head", { transform: "rotate(-90)" }),
  );
  return element("figure", "", element("figcaption", "", title), plot);
}

function plots({ cases, scored, timed }) {
  const scoreOf = (name) => (run) =>
    run.grades.find((grade) => grade.evaluator === name && "PF".includes(grade.outcome))?.score;
  const series = scored.map((name) => [`Score of ${name}, by case`, meansBySide(cases, scoreOf(name)), 1, true]);
  if (timed) {
    const pairs = meansBySide(cases, (run) => run.latency_ms);
    const slowest = pairs.reduce((most, pair) => Math.max(most, ...pair), 1);
    const step = 10 ** Math.floor(Math.log10(slowest));
    series.push(["Latency in ms, by case", pairs, step * Math.ceil(slowest / step), false]);
  }
  return series.filter(([, pairs]) => pairs.length).map((one) => scatter(...one));
}
