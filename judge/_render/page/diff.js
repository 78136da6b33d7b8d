// The page of `judge diff`. Each of its `entries` is a flip, which names the old record and the new one.

const records = new Map(data("side-data").map((entry) => [entry.at, entry]));
const drawLabelBar = () => {};

const sidesOf = (flip) => run.tallies[flip.tally].sides.map(([system, name], place) => ({
  entry: records.get(flip.sides[place]),
  measures: [run.measures.find((measure) => measure.name === name)],
  name: `${["Old", "New"][place]}: ${system}`,
}));

const changeOf = ({ change, outcome }) => [pill(change, change === "flagged" ? "now flagged" : change), outcome && pill(outcome, outcome)];

function summary(flip) {
  const [, { entry, measures }] = sidesOf(flip);
  const facts = [flip.name, run.tallies.length > 1 && ` · ${measures[0].brief}`];
  return [h("div", { class: "line" }, h("small", {}, facts), h("span", { class: "pills" }, changeOf(flip))), gist(entry)];
}

const detail = (flip) => [
  heading(flip.name, run.tallies[flip.tally].title),
  h("p", { class: "counts" }, changeOf(flip), flip.outcome && `The label says ${flip.label ? "flagged" : "not flagged"}.`),
  record(sidesOf(flip)),
];

const kinds = Map.groupBy(entries.flatMap((flip) => [flip.change, flip.outcome]).filter(Boolean), (kind) => kind);
const kindMenu = h("select", { "aria-label": "Change", change: () => filter({ change: kindMenu.value || null }) },
  h("option", { value: "" }, "Any"), [...kinds].map(([kind, own]) => h("option", { value: kind }, `${kind} (${count(own.length)})`)));
const tallyMenu = h("select", { "aria-label": "Comparison", change: () => filter({ of: tallyMenu.value || null }) },
  h("option", { value: "" }, "Any"), run.tallies.map(({ title }, place) => h("option", { value: place }, title)));

function render() {
  const kind = (kindMenu.value = view.get("change") ?? ""), tally = (tallyMenu.value = view.get("of") ?? "");
  const found = entries.filter((flip) => (!kind || [flip.change, flip.outcome].includes(kind)) && (!tally || String(flip.tally) === tally));
  refill(byId("matches"), `Showing ${count(found.length)} of ${count(entries.length)}`);
  showList(found);
}

function filter(changes) {
  remember({ ...changes, row: null });
  render();
}

refill(byId("filters"), h("label", {}, h("span", {}, "Change"), kindMenu), run.tallies.length > 1 && h("label", {}, h("span", {}, "Comparison"), tallyMenu));
document.body.classList.add("wide", "diff");
follow(render);
