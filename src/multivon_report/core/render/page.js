// Fills each suite's part of the page, and filters its cases.
const PAGE = 50;

function showSuite(root) {
  const part = (name) => root.querySelector(`.${name}`);
  const data = JSON.parse(part("data").textContent);
  const { cases } = data;
  const requests = new Map(data.requests.flatMap((change) => change.cases.map((id) => [id, change])));
  const [change, evaluator, search, list, more] = ["change", "evaluator", "search", "cases", "more"].map(part);
  part("plots").append(...plots(data));
  let matching = [], shown = 0;

  const kinds = { all: () => true, failing: (row) => row.passed === false, flaky: (row) => row.flaky };
  for (const row of cases) kinds[row.change] ??= (other) => other.change === row.change;
  for (const [kind, test] of Object.entries(kinds))
    change.add(new Option(`${kind.replace("_", " ")} (${cases.filter(test).length})`, kind));
  evaluator.add(new Option("any evaluator", ""));
  for (const name of new Set(cases.flatMap((row) => row.grades.map((grade) => grade.evaluator))))
    evaluator.add(new Option(name, name));

  function showMore() {
    list.append(...matching.slice(shown, (shown += PAGE)).map((row) => card(row, requests.get(row.id))));
    more.hidden = shown >= matching.length;
  }

  function filter() {
    const wanted = search.value.toLowerCase();
    matching = cases.filter(
      (row) =>
        kinds[change.value](row) &&
        (!evaluator.value || row.grades.some((grade) => grade.evaluator === evaluator.value)) &&
        [row.id, row.input, row.before, row.after, row.error, ...row.tags].join("\n").toLowerCase().includes(wanted),
    );
    part("count").textContent = `${matching.length} of ${cases.length}`;
    list.replaceChildren();
    shown = 0;
    showMore();
  }

  for (const control of [change, evaluator, search]) control.addEventListener("input", filter);
  more.addEventListener("click", showMore);
  filter();
}

document.querySelectorAll(".suite").forEach(showSuite);
