// The report's record browser: its controls, its rows, and the measure that a record opens on.

const MOST_IN_MENU = 200;
const naturally = new Intl.Collator("en", { numeric: true }).compare;
const named = (table) => Object.entries(table).map(([key, [name]]) => [key, name]);
const menu = (options, change) => h("select", { change }, options.map(([value, text]) => h("option", { value }, text)));
const settingMenu = (name, options) => menu(options, ({ target }) => filter({ [name]: target.value || null, ...(name === "measure" && { on: null }) }));
const control = (name, element) => h("label", {}, h("span", {}, name), fill(element, { "aria-label": name }, []));

const outcomes = [...new Set(run.measures.flatMap((measure) => measure.outcomes.map(([, name]) => name)))];
const controls = {
  // Each letter after the first changes the same step of the history.
  search: h("input", { type: "search", placeholder: "Response, reasoning, id…", input: ({ target }) => filter({ search: target.value || null }, view.has("search")) }),
  measure: settingMenu("measure", [["", "Any"], ...run.measures.map(({ name }) => [name, name])]),
  status: settingMenu("status", [["", "Any"], ...named(STATUSES)]),
  flag: settingMenu("flag", [["", "Any"], ["true", "Flagged"], ["false", "Not flagged"], ...outcomes.map((name) => [OUTCOME + name, name])]),
  mine: settingMenu("mine", [["", "Any"], ...named(MINE)]),
  sort: settingMenu("sort", [["", "Input order"], ...named(ORDERS)]),
};
const fieldControls = new Map(), fieldBar = h("div", { class: "contents" });

const allFields = () => [...entries.map(fieldsOf), ...leftOut.map(({ fields }) => fields)];

/** A menu of the field's values, or a box to type one in if they are many. */
function fieldControl(name) {
  const place = run.by.indexOf(name), key = FIELD + name;
  const charted = place < 0 ? [] : run.charts.flatMap((chart) => chart.series.flatMap(({ points }) => (points ?? []).map((point) => point.group[place])));
  const sources = isCounted(name) ? allFields() : entries.map(fieldsOf);
  const values = [...new Set([...sources.flatMap((fields) => valuesIn(fields, name)), ...charted, view.get(key) || []].flat())].sort(naturally);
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

function drawMatches({ found, outside, exact }) {
  const by = ["high", "low", "spread"].includes(view.get("sort")) && `, sorted by ${chosenMeasures()[0].name}`;
  const missing = exact
    ? `${plural(outside, "more match is", "more matches are")} left out of this page.`
    : `Up to ${plural(outside, "record")} that this page leaves out may match too.`;
  refill(byId("matches"), `Showing ${count(found.length)} of ${count(entries.length)}`, by,
    leftOut.length > 0 && [". ", outside ? h("b", {}, missing) : "No match is left out."]);
}

function render(result = matching()) {
  drawControls();
  drawMatches(result);
  showList(ordered(result.found));
}

/** Changes the filters or the order. A record that the reader chose stays open if it still matches. */
function filter(changes, passing = false) {
  alter(changes);
  const result = matching();
  remember({ row: view.has("row") && result.found.includes(opened) ? placeOf(opened) : null }, passing);
  render(result);
}

/** Replaces every setting, and goes to the list. */
function showRecords(settings) {
  view = new URLSearchParams(settings);
  remember({});
  render();
  byId("records").scrollIntoView();
  list.focus({ preventScroll: true });
}

const choicesOf = () => chosenMeasures();

/** The measure that the reader chose, or else the first that explains why the record is listed. */
function focusOf(entry) {
  const choices = choicesOf(), fitting = choices.filter((measure) => fitsStates([stateOf(entry, measure)]));
  return choices.find(({ name }) => name === view.get("on")) ??
    fitting.find((measure) => scoreOf(entry, measure).status !== "skipped") ?? fitting[0] ?? choices[0];
}

function summary(entry) {
  const measures = chosenMeasures(), states = measures.map((measure) => stateOf(entry, measure)), { label, response } = entry.record;
  const name = (measure) => (measures.length > 1 ? `${squeeze(measure.brief, 120)} ` : "");
  // The first three measures, and any other that failed or flags it.
  const scores = measures
    .filter((_, n) => n < 3 || states[n].status === "failed" || states[n].flag)
    .map((measure) => scorePill(scoreOf(entry, measure), measure, name(measure)));
  const marks = entry.marks?.[focusOf(entry).rubric], worst = marks?.spans && !marks.quoted && worstOf(marks.spans);
  const facts = [squeeze(entry.id, 160), ...groupOf(entry), ...(label == null || run.by.includes("label") ? [] : [`label ${squeeze(listed(label), 160)}`])];
  return [
    h("div", { class: "line" },
      h("small", {}, facts.join(" · ")),
      h("span", { class: "pills" }, measures.map((measure) => labelPill(entry, measure, name(measure))), states.some(({ split }) => split) && pill("split", "split"), scores)),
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
  controls.search.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== "ArrowDown") return;
    event.preventDefault();
    list.focus();
  });
  follow(render);
}
