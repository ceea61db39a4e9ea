// One case as a card. Text from suites and models only ever becomes text nodes.
const MARKS = { P: "✓", F: "✗", S: "–", E: "!" };
const OUTCOMES = { P: "passed", F: "failed", S: "skipped", E: "error" };

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

// Marks the words that are not in the longest common subsequence.
function markDifferences(before, after) {
  const [a, b] = [before, after].map((text) => text.match(/\s+|\S+/g) || []);
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--)
    for (let j = b.length - 1; j >= 0; j--)
      common[i][j] =
        a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  const left = [], right = [];
  const mark = (side, word) => {
    if (side.at(-1)?.localName === "mark") side.at(-1).append(word);
    else side.push(element("mark", "", word));
  };
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    if (a[i] === b[j]) left.push(a[i++]), right.push(b[j++]);
    else if (j === b.length || (i < a.length && common[i + 1][j] >= common[i][j + 1]))
      mark(left, a[i++]);
    else mark(right, b[j++]);
  }
  return [left, right];
}

function runMarks(letters) {
  return [...letters].filter((letter) => letter in MARKS).map((letter) => {
    const mark = element("span", `run ${letter}`, MARKS[letter]);
    mark.title = OUTCOMES[letter];
    return mark;
  });
}

function gradeLine(grade) {
  const before = grade.before ? [...runMarks(grade.before), " → "] : [];
  const scores = grade.scores ? ` score ${grade.scores.map((s) => s.toFixed(3)).join(" → ")}` : "";
  const marks = [...before, ...runMarks(grade.after)];
  return element("div", "why", element("code", "", grade.evaluator), " ", ...marks, `${scores} ${grade.reason}`);
}

function runBlock(run, index) {
  const time = run.latency_ms === null ? "" : ` · ${Math.round(run.latency_ms)} ms`;
  const grades = run.grades.map((grade) => {
    const score = "PF".includes(grade.outcome) ? ` ${grade.score.toFixed(2)}` : "";
    const name = element("code", "", grade.evaluator);
    return element("div", "why", ...runMarks(grade.outcome), " ", name, `${score} ${grade.reason}`);
  });
  return element(
    "div", "one-run",
    element("b", "", `Run ${index + 1}${time}`),
    run.error ? element("pre", "error", run.error) : "",
    run.output || !run.error ? element("pre", "", run.output) : "",
    run.tools.length ? element("div", "why", `Called ${run.tools.join(" → ")}`) : "",
    ...grades,
  );
}

// A page may hold thousands of these, so each is built when it is first opened.
function fold(title, build) {
  const details = element("details", "", element("summary", "", title));
  details.addEventListener("toggle", () => details.append(build()), { once: true });
  return details;
}

function twoSides(baseline, head) {
  const side = (name, title, content) => element("div", `side ${name}`, element("b", "", title), ...content);
  return element("div", "sides", baseline ? side("before", "Baseline", baseline) : "", side("after", "Head", head));
}

function everyRun(row) {
  const [baseline, head] = ["baseline", "head"].map((side) =>
    row.runs.filter((run) => run.side === side).map(runBlock));
  return twoSides(baseline.length ? baseline : null, head);
}

function diffBlock(diff) {
  const kinds = { "-": "old", "+": "new" };
  return element("pre", "diff", ...diff.split("\n").map((line) => element("span", kinds[line[0]], line)));
}

function card(row, request) {
  const withheld = [row.before, row.after].some((text) => text?.startsWith("[withheld"));
  const [before, after] =
    row.before === null || row.after === null || withheld
      ? [[row.before], [row.after ?? row.error]]
      : markDifferences(row.before, row.after);
  const failing = row.passed === false || row.error;
  const change = row.change.replace("_", " ") + (row.flaky ? " · flaky" : failing && row.change === "same" ? " · fails" : "");
  const expected = [row.expected, row.expected_tools.length ? `calls ${row.expected_tools.join(" → ")}` : ""];
  return element(
    "article", row.change,
    element("span", "kind", change), row.input, ...row.tags.map((tag) => element("span", "tag", tag)),
    expected.some(Boolean) ? element("div", "why", `Expected: ${expected.filter(Boolean).join(" · ")}`) : "",
    twoSides(row.before === null ? null : [element("pre", "", ...before)], [element("pre", "", ...after)]),
    row.error && row.after !== null ? element("pre", "error", row.error) : "",
    ...row.grades.map(gradeLine),
    row.runs.length ? fold("Every run", () => everyRun(row)) : "",
    request?.diff ? fold("What the model saw differently", () => diffBlock(request.diff)) : "",
  );
}
