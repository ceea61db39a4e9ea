// Text from suites and models only ever becomes text nodes.
const cases = JSON.parse(document.getElementById("data").textContent);
const PAGE = 50;
const byId = (id) => document.getElementById(id);
let matching = [];
let shown = 0;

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
  const mark = (side, tag, word) => {
    if (side.at(-1)?.localName === tag) side.at(-1).append(word);
    else side.push(element(tag, "", word));
  };
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    if (a[i] === b[j]) left.push(a[i++]), right.push(b[j++]);
    else if (j === b.length || (i < a.length && common[i + 1][j] >= common[i][j + 1]))
      mark(left, "del", a[i++]);
    else mark(right, "ins", b[j++]);
  }
  return [left, right];
}

function card(row) {
  const withheld = [row.before, row.after].some((text) => text?.startsWith("[withheld"));
  const [before, after] =
    row.before === null || row.after === null || withheld
      ? [[row.before ?? "(none)"], [row.after ?? row.error]]
      : markDifferences(row.before, row.after);
  const side = (title, text) =>
    element("div", "side", element("b", "", title), element("pre", "", ...text));
  const grades = row.grades.map((grade) => {
    const runs = grade.before ? `${grade.before} → ${grade.after}` : grade.after;
    return element("div", "why", element("code", "", `${grade.evaluator} ${runs}`), ` ${grade.reason}`);
  });
  const tag = element("span", "tag", row.change + (row.flaky ? " · flaky" : ""));
  const sides = element("div", "sides", side("Before", before), side("After", after));
  return element("article", row.change, tag, row.input, sides, ...grades);
}

const kinds = { all: () => true, failing: (row) => row.passed === false, flaky: (row) => row.flaky };
for (const row of cases) kinds[row.change] ??= (other) => other.change === row.change;
for (const [kind, test] of Object.entries(kinds))
  byId("change").add(new Option(`${kind} (${cases.filter(test).length})`, kind));
byId("evaluator").add(new Option("any evaluator", ""));
for (const name of new Set(cases.flatMap((row) => row.grades.map((grade) => grade.evaluator))))
  byId("evaluator").add(new Option(name, name));

function showMore() {
  byId("cases").append(...matching.slice(shown, (shown += PAGE)).map(card));
  byId("more").hidden = shown >= matching.length;
}

function filter() {
  const wanted = byId("search").value.toLowerCase();
  const evaluator = byId("evaluator").value;
  matching = cases.filter(
    (row) =>
      kinds[byId("change").value](row) &&
      (!evaluator || row.grades.some((grade) => grade.evaluator === evaluator)) &&
      [row.id, row.input, row.before, row.after, ...row.tags].join("\n").toLowerCase().includes(wanted),
  );
  byId("count").textContent = `${matching.length} of ${cases.length}`;
  byId("cases").replaceChildren();
  shown = 0;
  showMore();
}

for (const id of ["change", "evaluator", "search"]) byId(id).addEventListener("input", filter);
byId("more").addEventListener("click", showMore);
filter();
