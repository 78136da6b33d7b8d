// The record browser: filters, search, order and the list. The list grows as it is scrolled.

const entries = data("record-data");
const STEP = 100;
const list = byId("list");
let matches = [], selected = -1;

const votesOf = (entry, measure) =>
  (entry.scores[measure.rubric].votes ?? []).filter((cast) => measure.judge === null || cast.model === measure.judge);
const is = (status) => (entry, measure) => scoreOf(entry, measure).status === status;
const STATUSES = {
  ok: ["Scored", is("ok")],
  failed: ["Failed", is("failed")],
  skipped: ["Skipped", is("skipped")],
  split: ["Split votes", (entry, measure) => entry.split.includes(measure.rubric)],
  fallback: ["Fallback judge", (entry, measure) => votesOf(entry, measure).some((cast) => cast.fallback)],
};

function spread(entry, measure) {
  const values = votesOf(entry, measure).filter((cast) => cast.value !== null).map((cast) => Number(cast.value) || 0);
  return values.length ? Math.max(...values) - Math.min(...values) : null;
}

/** Each order's name, key and direction. A record with no key goes last. */
const ORDERS = {
  "": ["Input order", (entry) => entry.row, 1],
  high: ["Highest score", (entry, measure) => scoreOf(entry, measure).value, -1],
  low: ["Lowest score", (entry, measure) => scoreOf(entry, measure).value, 1],
  spread: ["Widest split", spread, -1],
  long: ["Longest response", (entry) => asText(entry.record.response).length, -1],
};

const menu = (options) => h("select", { change: refresh }, options.map(([value, text]) => h("option", { value }, text)));
const named = (table) => Object.entries(table).map(([key, [name]]) => [key, name]);
const naturally = new Intl.Collator("en", { numeric: true }).compare;
const groupValues = run.by.map((_, n) => new Set([
  ...entries.map((entry) => entry.group[n]),
  ...run.charts.flatMap((chart) => chart.series.flatMap(({ points }) => (points ?? []).map((point) => point.group[n]))),
]));
const controls = {
  search: h("input", { type: "search", placeholder: "Response, reasoning, id…", input: refresh }),
  groups: groupValues.map((values) => menu([["", "All"], ...[...values].sort(naturally).map((value) => [value, value])])),
  measure: menu([["", "Any"], ...run.measures.map(({ name }) => [name, name])]),
  status: menu([["", "Any"], ...named(STATUSES)]),
  flag: menu([["", "Any"], ["true", "Flagged"], ["false", "Not flagged"]]),
  order: menu(named(ORDERS)),
};

const leaves = (value) => (value !== null && typeof value === "object" ? Object.values(value).flatMap(leaves) : [value ?? ""]);
const searchable = (entry) => (entry.text ??= leaves([entry.id, entry.record, entry.scores]).join("\n").toLowerCase());
const chosenMeasures = () => (controls.measure.value ? run.measures.filter(({ name }) => name === controls.measure.value) : pooled);

function refresh() {
  const measures = chosenMeasures(), status = STATUSES[controls.status.value]?.[1] ?? (() => true);
  const words = controls.search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const groups = controls.groups.map((select) => select.value), flag = controls.flag.value;
  const flags = (entry) => measures.map((measure) => scoreOf(entry, measure).flag);
  const [, key, direction] = ORDERS[controls.order.value];
  matches = entries
    .filter((entry) => groups.every((value, n) => !value || value === entry.group[n]))
    .filter((entry) => measures.some((measure) => status(entry, measure)))
    .filter((entry) => !flag || (flags(entry).includes(true) ? flag === "true" : flag === "false" && flags(entry).includes(false)))
    .filter((entry) => words.every((word) => searchable(entry).includes(word)))
    .map((entry) => [key(entry, measures[0]), entry])
    .sort(([a], [b]) => (a === null) - (b === null) || direction * (a - b))
    .map(([, entry]) => entry);
  const sorted = ["high", "low", "spread"].includes(controls.order.value) && `, sorted by ${measures[0].name}`;
  refill(byId("matches"), `Showing ${count(matches.length)} of ${count(entries.length)}`, sorted);
  refill(list, !matches.length && h("p", { class: "note" }, "No record matches."));
  refill(byId("detail"));
  list.removeAttribute("aria-activedescendant");
  selected = -1;
  select(0);
}

function option(entry, place) {
  const measures = chosenMeasures();
  const split = measures.some((measure) => entry.split.includes(measure.rubric));
  const name = (measure) => (measures.length > 1 ? `${squeeze(measure.brief, 120)} ` : "");
  // The first three measures, and any other that failed.
  const scores = measures
    .filter((measure, n) => n < 3 || is("failed")(entry, measure))
    .map((measure) => scorePill(scoreOf(entry, measure), measure, name(measure)));
  const attributes = { role: "option", id: `match-${place}`, "aria-selected": false, "aria-posinset": place + 1, "aria-setsize": matches.length };
  return h("div", { ...attributes, click: () => select(place) },
    h("div", { class: "line" },
      h("small", {}, [squeeze(entry.id, 160), ...groupOf(entry)].join(" · ")),
      h("span", { class: "pills" }, split && pill("split", "split"), scores)),
    h("p", {}, asText(entry.record.response ?? "").slice(0, 200).trim() || h("small", {}, "(no response)")));
}

function grow(to) {
  for (let place = list.children.length; place < Math.min(to, matches.length); place++) list.append(option(matches[place], place));
}

function select(place) {
  if (!matches.length) return;
  list.children[selected]?.setAttribute("aria-selected", false);
  selected = Math.max(0, Math.min(place, matches.length - 1));
  grow(selected + STEP);
  const row = list.children[selected];
  row.setAttribute("aria-selected", true);
  list.setAttribute("aria-activedescendant", row.id);
  // Not scrollIntoView, which would move the whole page too.
  list.scrollTop = Math.min(row.offsetTop, Math.max(list.scrollTop, row.offsetTop + row.offsetHeight - list.clientHeight));
  refill(byId("detail"), detail(matches[selected])).scrollTop = 0;
}

/** Sets every filter, and goes to the list. */
function showRecords({ measure = "", status = "", group = [] }) {
  controls.search.value = controls.flag.value = controls.order.value = "";
  controls.measure.value = measure;
  controls.status.value = status;
  controls.groups.forEach((select, n) => (select.value = group[n] ?? ""));
  refresh();
  byId("records").scrollIntoView();
  list.focus({ preventScroll: true });
}

function startBrowser() {
  const field = (name, control) => h("label", {}, h("span", {}, name), fill(control, { "aria-label": name }, []));
  refill(byId("filters"),
    field("Search", controls.search), controls.groups.map((select, n) => field(run.by[n], select)),
    field("Measure", controls.measure), field("Status", controls.status), field("Flag", controls.flag), field("Sort", controls.order),
    h("button", { click: () => showRecords({}) }, "Reset"));
  list.addEventListener("scroll", () => {
    if (list.scrollTop + 2 * list.clientHeight > list.scrollHeight) grow(list.children.length + STEP);
  });
  list.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity }[event.key];
    if (!step) return;
    event.preventDefault();
    select(selected + step);
  });
  controls.search.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== "ArrowDown") return;
    event.preventDefault();
    list.focus();
  });
  refresh();
}
