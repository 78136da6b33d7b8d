// The page for blind labelling: the sample in its random order, and no verdict.

const { questions } = labelling;
const choicesOf = () => questions;
const focusOf = () => questions.find(({ name }) => name === view.get("on")) ?? questions[0];
const verdictOf = () => ({ flag: null, shown: null });
const places = new Map(entries.map((entry, place) => [entry, count(place + 1)]));

// Neither the id nor the line is shown, since either may tell the system or an earlier label.
function summary(entry) {
  const given = questions.map((each) => labelPill(entry, each, questions.length > 1 ? `${firstOf(each.name, 16)} ` : ""));
  return [h("div", { class: "line" }, h("small", {}, places.get(entry)), h("span", { class: "pills" }, given)), gist(entry)];
}

const detail = (entry) => [
  heading(entry, `Record ${places.get(entry)} of ${count(entries.length)}`),
  exchange(entry), plainContext(entry), conversations(entry), otherFields(entry),
];

document.body.classList.add("blind");
const unlabelled = entries.find((entry) => questions.some((each) => humanOf(entry, each) === null));
if (unlabelled && !view.has("row")) view.set("row", placeOf(unlabelled));
follow(() => showList(entries));
