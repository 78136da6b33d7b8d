// The page for blind labelling: the sample in its random order, and no verdict.

const choicesOf = askedOf;
const focusOf = (entry) => choicesOf(entry).find(({ name }) => name === view.get("on")) ?? choicesOf(entry)[0];
const verdictOf = () => ({ flag: null, shown: null });
const places = new Map(entries.map((entry, place) => [entry, count(place + 1)]));

// Neither the id nor the line is shown, since either may tell the system or an earlier label.
function summary(entry) {
  const given = choicesOf(entry).map((each) => labelPill(entry, each, pooled.length > 1 ? `${firstOf(each.name, 16)} ` : ""));
  return [h("div", { class: "line" }, h("small", {}, places.get(entry)), h("span", { class: "pills" }, given)), gist(entry)];
}

const detail = (entry) => [heading(`Record ${places.get(entry)} of ${count(entries.length)}`), record([{ entry, measures: [] }])];

document.body.classList.add("blind", "wide");
const unlabelled = entries.find((entry) => choicesOf(entry).some((each) => humanOf(entry, each) === null));
if (unlabelled && !view.has("row")) view.set("row", placeOf(unlabelled));
follow(() => showList(entries));
