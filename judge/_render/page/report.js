// The report: its controls, its rows, the measure in focus, and the answer that stands beside the open one.

const MOST_IN_MENU = 200;
const naturally = new Intl.Collator("en", { numeric: true }).compare;
const named = (table) => Object.entries(table).map(([key, [name]]) => [key, name]);
const menu = (options, change) => h("select", { change }, options.map(([value, text]) => h("option", { value }, text)));
const settingMenu = (name, options) => menu(options, ({ target }) => filter({ [name]: target.value || null, ...(name === "measure" && { on: null }) }));
const control = (name, element) => h("label", {}, h("span", {}, name), fill(element, { "aria-label": name }, []));

const outcomes = [...new Set(run.measures.flatMap((measure) => measure.outcomes.map(([, name]) => name)))];
const controls = {
  // Each letter after the first changes the same step of the history.
  search: h("input", { type: "search", placeholder: "Any words", input: ({ target }) => filter({ search: target.value || null }, view.has("search")) }),
  measure: settingMenu("measure", [["", "Any"], ...run.measures.map(({ name }) => [name, name])]),
  status: settingMenu("status", [["", "Any"], ...named(STATUSES)]),
  flag: settingMenu("flag", [["", "Any"], ["true", "Flagged"], ["false", "Not flagged"], ...outcomes.map((name) => [OUTCOME + name, name])]),
  mine: settingMenu("mine", [["", "Any"], ...named(MINE)]),
  sort: settingMenu("sort", [["", "Input order"], ...named(ORDERS)]),
};
const fieldControls = new Map(), fieldBar = h("div", { class: "contents" });

/** A menu of the field's values, or a box to type one in if they are many. */
function fieldControl(name) {
  const place = run.by.indexOf(name), key = FIELD + name;
  const charted = place < 0 ? [] : run.charts.flatMap((chart) => chart.series.flatMap(({ points }) => (points ?? []).map((point) => point.group[place])));
  const values = [...new Set([...entries.flatMap((entry) => valuesIn(fieldsOf(entry), name)), ...charted, view.get(key) || []].flat())].sort(naturally);
  const change = ({ target }) => filter({ [key]: target.value.trim() || (place < 0 ? "" : null) });
  if (values.length <= MOST_IN_MENU) return control(name, menu([["", "All"], ...values.map((value) => [value, firstOf(value, 80)])], change));
  const id = `values-${fieldControls.size}`, box = control(name, h("input", { list: id, placeholder: "All", change }));
  return fill(box, {}, [h("datalist", { id }, values.map((value) => h("option", { value })))]);
}

function drawControls() {
  for (const [name, element] of Object.entries(controls)) {
    if (element.value !== (view.get(name) ?? "")) element.value = view.get(name) ?? "";
  }
  const wanted = [...new Set([...run.by, ...fieldFilters().map(([name]) => name)])].map((name) => {
    if (!fieldControls.has(name)) fieldControls.set(name, fieldControl(name));
    const label = fieldControls.get(name), element = label.children[1], value = view.get(FIELD + name) ?? "";
    if (element.options && ![...element.options].some((each) => each.value === value)) element.append(h("option", { value }, firstOf(value, 80)));
    element.value = value;
    return label;
  });
  if (wanted.length !== fieldBar.children.length || wanted.some((label, n) => label !== fieldBar.children[n])) refill(fieldBar, wanted);
}

let inFocus;
const choicesOf = () => chosenMeasures();
/** The same for every record of the list, so that a key always labels the same measure. */
const focusOf = () => choicesOf().find(({ name }) => name === view.get("on")) ?? inFocus;

/** The first of the measures that explain why most of these records are listed. */
function likeliestFocus(found) {
  if (!view.has("status") && !view.has("flag")) return choicesOf()[0];
  const explained = choicesOf().map((measure) => found.filter((entry) => fitsStates([stateOf(entry, measure)])).length);
  return choicesOf()[explained.indexOf(Math.max(...explained))];
}

function render(found = matching()) {
  const by = ["high", "low", "spread"].includes(view.get("sort")) && `, sorted by ${chosenMeasures()[0].name}`;
  inFocus = likeliestFocus(found);
  drawControls();
  refill(byId("matches"), `Showing ${count(found.length)} of ${count(entries.length)}`, by);
  showList(ordered(found));
}

/** Changes the filters or the order. A record that the reader chose stays open if it still matches. */
function filter(changes, passing = false) {
  alter(changes);
  const found = matching();
  remember({ row: view.has("row") && found.includes(opened) ? placeOf(opened) : null }, passing);
  render(found);
}

/** Replaces every setting, and goes to the list. */
function showRecords(settings) {
  view = new URLSearchParams(settings);
  remember({});
  render();
  byId("records").scrollIntoView();
  list.focus({ preventScroll: true });
}

function verdictOf(entry, measure) {
  const score = scoreOf(entry, measure), flag = flagOf(score, measure);
  const isByCount = flag !== null && measure.rule && meets(measure.rule, score.value) !== flag && votesOf(entry, measure).length > 1;
  return {
    flag,
    shown: [
      entry.system && h("b", {}, entry.system, " "), scorePill(entry, measure), flag !== null && h("b", {}, flag ? " Flagged." : " Not flagged."),
      isByCount && " The score is the mean of the votes, and the flag goes by how many of them are flagged.",
    ],
  };
}

/** A record's system, unless its groups name that, and its groups. */
function factsOf({ system, group }) {
  const groups = group.map((values, n) => (/^[-\d.]+$|^\(blank\)$/.test(values[0]) ? `${run.by[n]} ` : "") + values.join(", "));
  return system && !group.flat().includes(system) ? [system, ...groups] : groups;
}

const answers = Map.groupBy(entries.filter((entry) => entry.system), (entry) => entry.asked);

/** The record, beside another system's answer to its question: the chosen one, or else one with another verdict. */
function detail(entry) {
  const focus = focusOf(), measures = [focus, ...pooled.filter((measure) => measure !== focus)];
  const title = heading(`Record ${entry.id}`, ...factsOf(entry), `line ${count(entry.row)}`);
  const all = answers.get(entry.asked) ?? [], others = all.filter(({ system }) => system !== entry.system);
  if (!others.length) return [title, record([{ entry, measures }])];
  const verdict = (each) => stateOf(each, focus).flag ?? scoreOf(each, focus).value;
  const nameOf = ({ system, record: { seed } }) => (seed == null ? system : `${system}, seed ${firstOf(asText(seed), 20)}`);
  const partner = others.find((other) => nameOf(other) === view.get("beside")) ?? others.find((other) => verdict(other) !== verdict(entry)) ?? others[0];
  const show = (changes, passing) => () => {
    remember(changes, passing);
    openRecord(linkedEntry());
    byId("detail").focus({ preventScroll: true });
  };
  const open = h("button", { click: show({ row: placeOf(partner) }), "aria-label": `Label the answer of ${nameOf(partner)}` }, "Label this one");
  return [
    title,
    others.length > 1 && h("div", { class: "tabs" }, h("small", {}, "Beside"), others.map((other) =>
      h("button", { "aria-pressed": other === partner, click: show({ row: placeOf(entry), beside: nameOf(other) }, true) }, nameOf(other), " ", scorePill(other, focus)))),
    record(all.filter((each) => each === entry || each === partner).map((each) =>
      ({ entry: each, measures, name: nameOf(each), isOpen: each === entry, action: each === partner && open }))),
  ];
}

function summary(entry) {
  const measures = chosenMeasures(), states = measures.map((measure) => stateOf(entry, measure)), { label, response } = entry.record;
  const name = (measure) => (measures.length > 1 ? `${squeeze(measure.brief, 120)} ` : "");
  // The first three measures, and any other that failed or flags it.
  const scores = measures
    .filter((_, n) => n < 3 || states[n].status === "failed" || states[n].flag)
    .map((measure) => scorePill(entry, measure, name(measure)));
  const marks = entry.marks?.[focusOf().rubric], worst = marks?.spans && !marks.quoted && worstOf(marks.spans);
  const facts = [squeeze(entry.id, 160), ...factsOf(entry), ...(label == null || run.by.includes("label") ? [] : [`label ${squeeze(listed(label), 160)}`])];
  return [
    h("div", { class: "line" },
      h("small", {}, facts.join(" · ")),
      h("span", { class: "pills" }, measures.map((measure) => labelPill(entry, measure, name(measure))), states.some(({ split }) => split) && pill("split", "split"),
        states.some(({ differs }) => differs) && pill("", "≠ differs"), scores)),
    gist(entry, worst ? `${signOf(worst)} ${textOf(response, worst)}` : response),
  ];
}

function startBrowser() {
  const names = [...new Set(entries.flatMap((entry) => [...fieldsOf(entry).keys()]))].filter((name) => !run.by.includes(name)).sort(naturally);
  const adder = menu([["", "Add…"], ...names.slice(0, 1000).map((name) => [name, firstOf(name, 80)])], () => {
    const name = adder.value;
    adder.value = "";
    filter({ [FIELD + name]: view.get(FIELD + name) ?? "" }, true);
    fieldControls.get(name).children[1].focus();
  });
  refill(byId("filters"),
    control("Search", controls.search), fieldBar, control("Filter by field", adder),
    control("Measure", controls.measure), control("Status", controls.status), control("Flag", controls.flag),
    control("Your label", controls.mine), control("Sort", controls.sort),
    h("button", { click: () => showRecords([]) }, "Reset"));
  byId("filters").addEventListener("keydown", (event) => {
    const isDone = event.key === "Enter" ? event.target.matches("input") : event.key === "ArrowDown" && event.target === controls.search;
    if (!isDone || event.isComposing) return;
    event.preventDefault();
    list.focus();
  });
  document.body.classList.toggle("wide", answers.size > 0 || run.measures.some((measure) => measure.of_pairs));
  follow(render);
}

refill(document.querySelector(".charts"), run.charts.map(chartPanel));
document.querySelector('a[href="#charts"]').hidden = !run.charts.length;
startBrowser();

for (const button of document.querySelectorAll("[data-status], [data-flag]")) {
  button.addEventListener("click", () => showRecords(Object.entries(button.dataset)));
}

// The address holds the filters, so the links at the top leave it alone.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const section = document.querySelector(link.hash);
    section.scrollIntoView();
    (section.contains(list) ? list : section).focus({ preventScroll: true });
  });
}

shortcuts.set("/", () => {
  byId("records").scrollIntoView();
  controls.search.focus({ preventScroll: true });
});
