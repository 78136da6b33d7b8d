// The list of records, which grows as it is scrolled. A page supplies `summary`, `detail` and `drawLabelBar`.
// The filters and the open record are kept in the address, so that it is a link to them and Back works.

const entries = data("record-data");
const STEP = 100;
const list = byId("list");
const stacked = matchMedia("(max-width: 48rem)");
let matches = [], opened = null;

const LINK = "#records?";
const linked = () => location.hash.startsWith(LINK);
const readLink = () => new URLSearchParams(linked() ? location.hash.slice(LINK.length) : "");
let view = readLink();

/** Null removes a setting. */
function alter(changes) {
  for (const [name, value] of Object.entries(changes)) value === null ? view.delete(name) : view.set(name, value);
}

/** Alters the view and the address. A `passing` change makes no step for Back. */
function remember(changes, passing = false) {
  alter(changes);
  if (location.hash === LINK + view) return;
  const isStep = !(passing && linked());
  try {
    if (isStep) history.replaceState({ rows: list.children.length, top: list.scrollTop }, "");
    history[isStep ? "pushState" : "replaceState"]({}, "", LINK + view);
  } catch {
    // Some browsers refuse many changes in quick succession. The next one catches up.
  }
}

/** Draws the view now, and whenever the address changes. */
function follow(render) {
  const arrive = () => linked() && (view.has("row") ? reveal() : byId("records").scrollIntoView());
  addEventListener("popstate", (event) => {
    view = readLink();
    render();
    // A step through the history gets its old place back from the browser. A pasted link has none.
    if (event.state === null) arrive();
    else if (stacked.matches && event.state.rows) {
      grow(event.state.rows);
      list.scrollTop = event.state.top;
    }
  });
  render();
  requestAnimationFrame(() => requestAnimationFrame(() => requestAnimationFrame(arrive))); // once the charts have their height
}

const runs = [...new Set(entries.map((entry) => entry.run))];
/** How a link names a record: by its line, and by its run where the page has several. */
const placeOf = (entry) => (runs.length > 1 ? `${entry.row}-${entry.run}` : String(entry.row));
const linkedEntry = () => entries.find((entry) => placeOf(entry) === view.get("row"));

function option(entry, place) {
  const attributes = { role: "option", id: `match-${place}`, "aria-selected": false, "aria-posinset": place + 1, "aria-setsize": matches.length };
  const click = () => {
    go(place, false);
    if (stacked.matches) reveal();
  };
  return h("div", { ...attributes, click }, summary(entry));
}

function grow(to) {
  for (let place = list.children.length; place < Math.min(to, matches.length); place++) list.append(option(matches[place], place));
}

/** A row's lines below its heading. */
function gist(entry, said = entry.record.response) {
  const { question } = entry.record;
  return [
    question != null && h("p", { class: "asked" }, firstOf(asText(question), 200)),
    h("p", {}, firstOf(said ?? "", 200) || h("small", {}, "(no response)")),
  ];
}

function redrawRows(only = matches) {
  for (const entry of only) {
    const row = list.querySelector(`#match-${matches.indexOf(entry)}`);
    if (row) refill(row, summary(entry));
  }
}

function openRecord(entry, caution = null) {
  const place = matches.indexOf(entry);
  opened = entry ?? null;
  list.querySelector('[aria-selected="true"]')?.setAttribute("aria-selected", false);
  list.removeAttribute("aria-activedescendant");
  if (place >= 0) {
    grow(place + STEP);
    const row = list.children[place];
    row.setAttribute("aria-selected", true);
    list.setAttribute("aria-activedescendant", row.id);
    // Not scrollIntoView, which would move the whole page too.
    list.scrollTop = Math.min(row.offsetTop, Math.max(list.scrollTop, row.offsetTop + row.offsetHeight - list.clientHeight));
  }
  refill(byId("detail"), caution && h("p", { class: "caution" }, caution), opened && detail(opened)).scrollTop = 0;
  scrollToChosen();
  drawLabelBar();
}

/** Lists these records, and opens the one that the address names, or else the first. */
function showList(found) {
  matches = found;
  refill(list, !matches.length && h("p", { class: "note" }, "No record matches."));
  grow(STEP);
  const wanted = linkedEntry();
  if (!view.has("row")) openRecord(matches[0]);
  else if (!wanted) openRecord(null, `This page does not hold line ${firstOf(view.get("row"), 20)}.`);
  else openRecord(wanted, !matches.includes(wanted) && "This record does not match the filters.");
}

function go(place, passing = true) {
  const entry = matches[Math.max(0, Math.min(place, matches.length - 1))];
  if (!entry) return;
  remember({ row: placeOf(entry) }, passing);
  openRecord(entry);
}

const reveal = () => (stacked.matches ? byId("reader") : byId("records")).scrollIntoView();

function isInView() {
  const { top, bottom } = byId("reader").getBoundingClientRect();
  return top < innerHeight - 100 && bottom > 100;
}

function move(step) {
  go(matches.indexOf(opened) + step);
  if (stacked.matches || !isInView()) reveal();
  if (document.activeElement.matches("select")) list.focus({ preventScroll: true });
}

/** A key acts only on a record that is in view, and only once however long it is held. */
const onOpenRecord = (key, act) => shortcuts.set(key, (event) => opened && !event.repeat && isInView() && act());

list.addEventListener("scroll", () => {
  if (list.scrollTop + 2 * list.clientHeight > list.scrollHeight) grow(list.children.length + STEP);
});
list.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity }[event.key];
  if (!step) return;
  event.preventDefault();
  go(matches.indexOf(opened) + step);
});
shortcuts.set("j", () => move(1)).set("k", () => move(-1));
