// A record in full, alone or beside another: images, question, response, verdicts, context and other fields.

const images = data("image-data");
const ANSWERS = ["choices", "reference", "label", "target"];

const labelled = (name, ...children) => h("div", {}, h("h4", {}, name), h("p", { class: "text box" }, children));
const shown = (value) =>
  isObject(value) ? Object.entries(value).map(([name, part]) => `${name}: ${asText(part)}`).join(", ") : asText(value);
const listed = (value) => (Array.isArray(value) ? value.map(shown).join("\n") : shown(value));

function fields(pairs) {
  const filled = pairs.filter(([, value]) => value != null && listed(value) !== "");
  return filled.length > 0 &&
    h("dl", { class: "fields" }, filled.map(([name, value]) => [h("dt", {}, name), h("dd", { class: "text" }, listed(value))]));
}

const heading = (name, ...facts) => h("div", { class: "line" }, h("h3", {}, name), h("small", {}, facts.join(" · ")));
const orEmpty = (text, drawn = text) => (text === "" ? h("small", {}, "(empty)") : drawn);

/** The fields that hold the two answers of a pair, if the record is one. Later turns are `response_2` and so on. */
const pairFields = ({ record }) =>
  run.measures.some((measure) => measure.of_pairs) && record.baseline != null
    ? Object.keys(record).filter((name) => /^(response|baseline)(_\d+)?$/.test(name)).sort() : [];

function pairOf(entry) {
  const { system, baseline_system: other } = entry.record;
  const answer = (side, title, whose) => h("div", {}, pairFields(entry).filter((name) => name.startsWith(side)).map((name) =>
    labelled([title, name.slice(side.length).replace("_", " "), whose != null && [": ", h("b", {}, asText(whose))]], orEmpty(listed(entry.record[name])))));
  return h("div", { class: "sides" }, answer("response", "Response", system), answer("baseline", "Baseline", other));
}

/** The sentences are marked by the first measure that marks any. */
const markerOf = ({ entry, measures }) => measures.find(({ rubric }) => entry.marks?.[rubric]?.spans && !entry.marks[rubric].quoted);

function responseOf(side) {
  const { entry } = side, marker = markerOf(side), { response } = entry.record;
  if (marker) return sentences(entry, entry.marks[marker.rubric], asText(scoreOf(entry, marker).decided_by ?? marker.brief));
  if (pairFields(entry).length) return pairOf(entry);
  return response != null && labelled("Response", orEmpty(response, quoted(entry)));
}

/** The images and the question, with `response` below that. */
function exchange(entry, response = null) {
  const { question } = entry.record, pictures = entry.images.filter((image) => typeof image === "number");
  return h("div", { class: "exchange" },
    pictures.length > 0 && h("div", { class: "images" }, pictures.map((image) => h("img", { src: images[image], alt: "The record's image" }))),
    h("div", {},
      question != null && h("div", { class: "question" }, labelled("Question", listed(question))),
      response,
      fields(ANSWERS.map((name) => [name, entry.record[name]])),
      entry.images.map((image) => typeof image === "string" && h("p", { class: "note" }, image))));
}

const plainContext = (entry) =>
  entry.chunk_count > 0 && h("section", {}, h("h3", {}, "Context"), h("div", { class: "box", tabindex: 0 }, contextOf(entry)));

/** Beside a `history`, which is what led to the question, any other conversation is folded away. */
function conversations(entry) {
  const all = Object.entries(entry.turns ?? {}).sort(([a], [b]) => (b === "history") - (a === "history"));
  return all.map(([name, turns], place) => h("section", {}, h("details", { open: place === 0 ? "" : null },
    h("summary", {}, h("h3", {}, name)),
    turns.map(([role, text]) => h("div", { class: "turn", "data-role": role }, labelled(role, text || h("small", {}, "(no text)")))))));
}

/** Leaves out a long text that only repeats the question or the response. */
function otherFields(entry) {
  const { question, response, id, ...rest } = entry.record;
  const repeats = (value) => typeof value === "string" && value.length > 20 && [question, response].includes(value);
  const apart = [...ANSWERS, ...pairFields(entry)];
  const other = fields(Object.entries(rest).filter(([name, value]) => !apart.includes(name) && !repeats(value)));
  return other && h("section", {}, h("h3", {}, "Other fields"), other);
}

/**
 * One record, or two side by side with what they share shown once.
 * A side has an `entry`, the `measures` whose verdicts are shown, and beside another a `name` and perhaps an `action`.
 */
function record(sides) {
  const [first] = sides, same = (part) => sides.every((side) => asText(part(side.entry, side)) === asText(part(first.entry, first)));
  const each = (draw, title = ({ name }) => h("h4", {}, name)) => sides.length === 1 ? draw(first) :
    h("div", { class: "sides" }, sides.map((side) => h("div", { class: side.isOpen ? "side open" : "side" }, title(side), draw(side))));
  const once = (part, draw) => (same(part) ? draw(first.entry) : each(({ entry }) => draw(entry)));
  const title = ({ entry, name, measures, action }) => h("div", { class: "line" }, h("h3", {}, name), action, scorePill(entry, measures[0]));
  const oneQuestion = same(({ images, record }) => [images, ["question", ...ANSWERS].map((name) => record[name])]);
  const oneResponse = oneQuestion && same(({ record, marks }, side) => [record.response, record.baseline, marks, markerOf(side)?.name]);
  const isMarked = sides.every(markerOf);
  return [
    sides.map(({ entry }) => entry.cut && h("p", { class: "caution" }, `Long texts and lists are cut. Line ${count(entry.row)} of results.jsonl has the whole record.`)),
    oneQuestion && exchange(first.entry, oneResponse && responseOf(first)),
    each((side) => [
      !oneResponse && (oneQuestion ? responseOf(side) : exchange(side.entry, responseOf(side))),
      side.measures.slice(0, 1).map((measure) => judgment(side.entry, measure)),
    ], title),
    !isMarked && once((entry) => entry.chunks, plainContext),
    once((entry) => entry.turns, conversations),
    first.measures.length > 1 && each(({ entry, measures }) => measures.slice(1).map((measure) => judgment(entry, measure))),
    once((entry) => otherFields(entry).textContent, otherFields),
  ];
}
