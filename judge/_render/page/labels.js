// A person's labels: the bar that takes them, the browser's storage that keeps them, and their export.
// A page supplies `choicesOf` (the measures that a record can be labelled on), `focusOf` and `verdictOf`.

const labelling = data("labelling-data");
const blind = labelling.picked === "at random";
const labels = new Map();
const LABEL_FILE = "labels.jsonl";
let stored = true, unsaved = false;

const storeOf = (run) => `judge/${run}/${labelling.picked}/`;
const isOurs = (key) => runs.some((run) => key.startsWith(storeOf(run)));
const keyOf = (entry, rubric) => `${storeOf(entry.run)}${entry.row}/${rubric}`;
const labelOf = (entry, measure) => labels.get(keyOf(entry, measure.rubric));
const humanOf = (entry, measure) => labelOf(entry, measure)?.human ?? null;

/** Each label is an item of its own, so two tabs never overwrite each other's. Another sample's are not this one's. */
function loadLabels() {
  const sampled = new Set(labelling.questions?.flatMap(({ rubric }) => entries.map((entry) => keyOf(entry, rubric))));
  try {
    const keys = Object.keys(localStorage).filter((key) => (blind ? sampled.has(key) : isOurs(key)));
    labels.clear();
    for (const key of keys) labels.set(key, JSON.parse(localStorage.getItem(key)));
  } catch {
    stored = false;
  }
}

function keep(key, label) {
  label ? labels.set(key, label) : labels.delete(key);
  unsaved = true;
  try {
    label ? localStorage.setItem(key, JSON.stringify(label)) : localStorage.removeItem(key);
  } catch {
    stored = false;
  }
}

function setLabel(entry, measure, changes) {
  const { human = null, note = "" } = { ...labelOf(entry, measure), ...changes };
  const label = { run: entry.run, row: entry.row, id: entry.id, record: entry.digest, rubric: measure.rubric, human, note, picked: labelling.picked };
  keep(keyOf(entry, measure.rubric), human !== null || note.trim() ? label : null);
  redrawRows([entry]);
  drawLabelCount();
}

const labelsOf = (run) => [...labels.values()].filter((label) => label.run === run);

/** A file holds the labels of one run. */
function exportButton(run) {
  const name = runs.length > 1 ? ` of ${asText(entries.find((entry) => entry.run === run).record.run ?? run)}` : "";
  return h("button", { click: () => exportLabels(run), disabled: labelsOf(run).length ? null : "" }, `Export labels${name}`);
}

/** Whoever passes over a record has chosen, so only a sample's unbroken start is random. */
function asPicked(label) {
  if (!blind) return label;
  const isOpen = (entry) => humanOf(entry, label) === null;
  const start = entries.slice(0, entries.findIndex((entry) => entry.row === label.row));
  return start.some(isOpen) ? { ...label, picked: "by hand" } : label;
}

function exportLabels(run) {
  const ordered = labelsOf(run).map(asPicked).sort((a, b) => a.row - b.row || a.rubric.localeCompare(b.rubric));
  save(LABEL_FILE, "application/jsonl", ordered.map((label) => `${JSON.stringify(label)}\n`).join(""));
  unsaved = false;
}

function clearLabels() {
  if (!confirm(`Remove ${plural(labels.size, "label")} from this browser? An exported file stays as it is.`)) return;
  for (const key of [...labels.keys()]) keep(key, null);
  drawLabels();
}

function drawLabelCount() {
  const given = [...labels.values()].filter(({ human }) => human !== null).length, notes = labels.size - given;
  const done = blind ? `${count(given)} of ${count(entries.length * labelling.questions.length)} labelled` : plural(given, "label");
  refill(byId("labels"),
    h("b", {}, done, notes > 0 && `, ${plural(notes, "note")} without a label`),
    runs.map(exportButton), h("span", {}, "for ", h("code", {}, `judge agree RUN --join ${LABEL_FILE}`)),
    h("button", { click: clearLabels, disabled: labels.size ? null : "" }, "Remove all"),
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

/** The same answer again takes the label back. */
function answer(human) {
  const measure = focusOf(opened);
  setLabel(opened, measure, { human: humanOf(opened, measure) === human ? null : human });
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
    h("button", { class: "answer", "aria-pressed": humanOf(entry, measure) === human, "aria-keyshortcuts": key, click: () => answer(human) }, text);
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

function drawLabels() {
  redrawRows(matches.slice(0, list.children.length));
  drawLabelBar();
  drawLabelCount();
}

/** A key acts only on a record that is in view, and only once however long it is held. */
function onOpenRecord(key, act) {
  shortcuts.set(key, (event) => {
    const { top, bottom } = byId("reader").getBoundingClientRect();
    if (opened && !event.repeat && top < innerHeight - 100 && bottom > 100) act(focusOf(opened));
  });
}

function side(agrees, measure) {
  const { flag } = verdictOf(opened, measure);
  if (flag !== null) answer(flag === agrees);
}

onOpenRecord("y", () => answer(true));
onOpenRecord("n", () => answer(false));
onOpenRecord("a", (measure) => side(true, measure));
onOpenRecord("d", (measure) => side(false, measure));
onOpenRecord("c", () => byId("note").focus());
onOpenRecord("m", (measure) => {
  const choices = choicesOf(opened);
  focusOn(choices[(choices.indexOf(measure) + 1) % choices.length]);
});
addEventListener("storage", ({ key }) => {
  if (!stored || (key !== null && !isOurs(key))) return;
  loadLabels();
  drawLabels();
});
addEventListener("beforeunload", (event) => !stored && unsaved && event.preventDefault());
loadLabels();
drawLabelCount();
