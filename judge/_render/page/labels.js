// A person's labels: the bar that takes them, the browser's storage that keeps them, and their export.
// A page supplies `choicesOf` (the measures that a record can be labelled on), `focusOf` and `verdictOf`.
//
// A label has a slot: its record's content and its question. So it stays through a rerun, whatever the scores become.
// Reports share their slots. A blind page has its own, by its address, since each may be another person's.

const labelling = data("labelling-data");
const blind = labelling.picked === "at random";
const STORE = "judge/", LABEL_FILE = "labels.jsonl", here = location.pathname;
const askedOf = (entry) => (blind ? pooled.filter(({ name }) => entry.asks.includes(name)) : run.measures);
const slotOf = (entry, measure) => `${entry.digest}/${measure.asks}`;
const keyOf = (slot) => `${STORE}${labelling.picked}/${blind ? here : ""}/${slot}`;
const slots = new Set(entries.flatMap((entry) => askedOf(entry).map((measure) => slotOf(entry, measure))));

/** Every stored label of this page's kind, each with its `key` and `slot`; and this page's own, by their slots. */
let items = [], labels = new Map();
/** The changes that the browser refused to store. */
const unstored = new Map();
let stored = true, unsaved = false;

const labelOf = (entry, measure) => labels.get(slotOf(entry, measure));
const humanOf = (entry, measure) => labelOf(entry, measure)?.human ?? null;
const isOurs = (label) => label.page === here || (!blind && (slots.has(label.slot) || runs.includes(label.run)));

/** Each label is an item of its own, so two tabs never overwrite each other's. Null removes one. */
function keep(key, label) {
  const text = label && JSON.stringify({ ...label, key: undefined });
  const isKept = withStorage((storage) => (text ? storage.setItem(key, text) : storage.removeItem(key)) ?? true);
  isKept ? unstored.delete(key) : unstored.set(key, text);
  unsaved = true;
}

/** Earlier releases kept a label under its run and line, with no slot and no page. It serves until it is changed. */
function itemOf(key, text) {
  const label = withStorage(() => JSON.parse(text));
  if (label?.picked !== labelling.picked) return [];
  label.slot ??= `${label.record}/${run.measures.find(({ rubric }) => rubric === label.rubric)?.asks ?? label.rubric}`;
  if (blind && !label.page && slots.has(label.slot)) keep(key, Object.assign(label, { page: here }));
  return [{ ...label, key }];
}

function loadLabels() {
  const texts = withStorage((storage) => Object.entries(storage).filter(([key]) => key.startsWith(STORE)));
  const rank = ({ key, slot, run: own }) => (key === keyOf(slot) ? 2 : Number(runs.includes(own)));
  items = [...new Map([...(texts ?? []), ...unstored])].flatMap(([key, text]) => itemOf(key, text));
  labels = new Map(items.filter(isOurs).sort((a, b) => rank(a) - rank(b)).map((label) => [label.slot, label]));
  stored = Boolean(texts) && !unstored.size;
}

const forget = (wanted) => items.filter((label) => isOurs(label) && wanted(label)).forEach(({ key }) => keep(key, null));
const aboutOf = (entry, measure) => ({ run: entry.run, row: entry.row, id: entry.id, record: entry.digest, rubric: measure.rubric });

function setLabel(entry, measure, changes) {
  loadLabels(); // another tab's change may not have been announced yet
  const slot = slotOf(entry, measure), { human = null, note = "" } = { ...labels.get(slot), ...changes };
  if (human === null && !note.trim()) forget((label) => label.slot === slot);
  else keep(keyOf(slot), { ...aboutOf(entry, measure), human, note, picked: labelling.picked, slot, page: here });
  loadLabels();
  redrawRows(entries.filter(({ digest }) => digest === entry.digest));
  drawLabelCount();
}

/** The labels whose records this page does not hold. Those of a report's own run are exported with the rest. */
const offPage = () => [...labels.values()].filter(({ slot }) => !slots.has(slot));
const strays = () => offPage().filter((label) => blind || !runs.includes(label.run)).map((label) => ({ ...label, picked: "by hand" }));

/** A file holds the labels of one run. Whoever passes over a record has chosen, so only a sample's unbroken start is random. */
function labelsOf(own) {
  const found = new Map(), broken = new Set();
  for (const entry of entries.filter((each) => each.run === own)) {
    for (const measure of askedOf(entry)) {
      const label = labelOf(entry, measure), place = `${entry.row}/${measure.asks}`;
      const picked = broken.has(measure.asks) ? "by hand" : labelling.picked;
      if (label && !found.has(place)) found.set(place, { ...label, ...aboutOf(entry, measure), picked });
      if (humanOf(entry, measure) === null) broken.add(measure.asks);
    }
  }
  return [...found.values(), ...offPage().filter((label) => !blind && label.run === own)];
}

function exportButton(text, file, chosen, isEmpty) {
  const click = () => {
    loadLabels();
    const ordered = chosen().sort((a, b) => a.row - b.row || a.rubric.localeCompare(b.rubric));
    const keys = ["run", "row", "id", "record", "rubric", "human", "note", "picked"];
    save(file, "application/jsonl", ordered.map((label) => `${JSON.stringify(label, keys)}\n`).join(""));
    unsaved = false;
  };
  return h("button", { click, disabled: isEmpty ? "" : null }, text);
}

function clearLabels() {
  const also = blind ? "" : " Other reports of the same records lose them too.";
  if (!confirm(`Remove ${plural(labels.size, "label")} from this browser?${also} An exported file stays as it is.`)) return;
  forget(() => true);
  drawLabels();
}

/** A blind page that was moved or renamed has a new address. Until it has labels, it offers those of other addresses. */
function offers() {
  if (!blind || offPage().length < labels.size) return null;
  return [...Map.groupBy(items.filter(({ slot }) => slots.has(slot)), ({ page }) => page)].map(([page, own]) => {
    const click = () => {
      for (const label of own.toSorted((a, b) => a.key.endsWith(a.slot) - b.key.endsWith(b.slot))) keep(keyOf(label.slot), { ...label, page: here });
      drawLabels();
    };
    return h("button", { click, title: page }, `Moved this file? Take the labels of ${page.split("/").slice(-2).join("/")}`);
  });
}

function drawLabelCount() {
  const apart = strays(), own = [...labels.values()].filter((label) => slots.has(label.slot) || (!blind && runs.includes(label.run)));
  const given = own.filter(({ human }) => human !== null).length, notes = own.length - given;
  refill(byId("labels"),
    h("b", {}, blind ? `${count(given)} of ${count(slots.size)} labelled` : plural(given, "label"), notes > 0 && `, ${plural(notes, "note")} without a label`),
    runs.map((each) => exportButton(`Export labels${runs.length > 1 ? ` of ${labelling.names[each]}` : ""}`, LABEL_FILE, () => labelsOf(each), !labelsOf(each).length)),
    h("span", {}, "for ", h("code", {}, `judge agree RUN --join ${LABEL_FILE}`)),
    apart.length > 0 && exportButton(`Export ${plural(apart.length, "earlier label")} that no record here takes`, "earlier-labels.jsonl", strays),
    h("button", { click: clearLabels, disabled: labels.size ? null : "" }, "Remove all"),
    offers(),
    !stored && h("span", { class: "caution" }, "This browser cannot store labels. Export them before you leave the page."));
}

/** For a row of the list. */
function labelPill(entry, measure, name = "") {
  const label = labelOf(entry, measure), verdict = verdictOf(entry, measure).flag;
  if (!label) return null;
  if (label.human === null) return pill("mine", `${name}note`);
  if (verdict === null) return pill("mine", `${name}you: ${label.human ? "flag" : "no flag"}`);
  return label.human === verdict ? pill("mine", `${name}✓ agreed`) : pill("mine differs", `${name}✗ disagreed`);
}

/** The same answer again takes the label back, unless it is the second half of a double click. */
function answer(human, isDouble = false) {
  const measure = focusOf(opened);
  setLabel(opened, measure, { human: humanOf(opened, measure) === human && !isDouble ? null : human });
  drawLabelBar();
}

function focusOn(measure) {
  remember({ on: measure.name, row: placeOf(opened) }, true);
  openRecord(opened);
}

function drawLabelBar() {
  const place = [...byId("label-bar").querySelectorAll("button")].indexOf(document.activeElement); // it keeps the focus
  const bar = refill(byId("label-bar")), entry = opened;
  if (!entry) return;
  const measure = focusOf(entry), choices = choicesOf(entry), { flag, shown } = verdictOf(entry, measure);
  const choice = (human, text, key) =>
    h("button", { class: "answer", "aria-pressed": humanOf(entry, measure) === human, "aria-keyshortcuts": key, click: (event) => answer(human, event.detail > 1) }, text);
  const note = h("input", {
    id: "note", "aria-label": "Note", placeholder: "Note", autocomplete: "off", value: labelOf(entry, measure)?.note,
    input: () => setLabel(entry, measure, { note: note.value }),
    keydown: ({ key, isComposing }) => !isComposing && (key === "Enter" || key === "Escape") && byId("detail").focus({ preventScroll: true }),
  });
  refill(bar,
    choices.length > 1 && h("div", { class: "tabs" }, choices.map((each) =>
      h("button", { "aria-pressed": each === measure, click: () => focusOn(each) }, firstOf(each.brief, 40), humanOf(entry, each) !== null && " ●"))),
    h("p", { class: blind ? null : "note" }, shown, " ", measure.question, flag === null && " Should this record be flagged?"),
    h("div", { class: "answers" },
      flag === null ? [choice(true, "Flag", "Y"), choice(false, "Do not flag", "N")] : [choice(flag, "Agree", "A"), choice(!flag, "Disagree", "D")],
      note,
      h("button", { "aria-label": "Previous record", click: () => move(-1) }, "‹"),
      h("button", { "aria-label": "Next record", click: () => move(1) }, "›")));
  bar.querySelectorAll("button")[place]?.focus({ preventScroll: true });
}

/** A note that is being typed keeps the focus, or its next letters would be taken for keys. */
function drawLabels() {
  loadLabels();
  redrawRows(matches.slice(0, list.children.length));
  const isTyping = document.activeElement === byId("note");
  drawLabelBar();
  if (isTyping) Object.assign(byId("note"), { selectionStart: byId("note").value.length }).focus({ preventScroll: true });
  drawLabelCount();
}

function takeSide(agrees) {
  const { flag } = verdictOf(opened, focusOf(opened));
  if (flag !== null) answer(flag === agrees);
}

onOpenRecord("y", () => answer(true));
onOpenRecord("n", () => answer(false));
onOpenRecord("a", () => takeSide(true));
onOpenRecord("d", () => takeSide(false));
onOpenRecord("c", () => byId("note").focus());
onOpenRecord("m", () => {
  const choices = choicesOf(opened);
  focusOn(choices[(choices.indexOf(focusOf(opened)) + 1) % choices.length]);
});
addEventListener("storage", ({ key }) => (key === null || key.startsWith(STORE)) && drawLabels());
addEventListener("pageshow", ({ persisted }) => persisted && drawLabels());
addEventListener("beforeunload", (event) => !stored && unsaved && event.preventDefault());
loadLabels();
drawLabelCount();
