// What a record itself holds: images, question, response, context, conversation and other fields.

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

function heading(entry, name, ...facts) {
  return [
    h("div", { class: "line" }, h("h3", {}, name), h("small", {}, facts.join(" · "))),
    entry.cut && h("p", { class: "caution" }, `Long texts and lists are cut. Line ${count(entry.row)} of results.jsonl has the whole record.`),
  ];
}

/** The images and the question, with `response` below that. */
function exchange(entry, response = null) {
  const { question, response: text } = entry.record, pictures = entry.images.filter((image) => typeof image === "number");
  return h("div", { class: "exchange" },
    pictures.length > 0 && h("div", { class: "images" }, pictures.map((image) => h("img", { src: images[image], alt: "The record's image" }))),
    h("div", {},
      question != null && h("div", { class: "question" }, labelled("Question", listed(question))),
      response ?? (text != null && labelled("Response", text === "" ? h("small", {}, "(empty)") : quoted(entry))),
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
  const other = fields(Object.entries(rest).filter(([name, value]) => !ANSWERS.includes(name) && !repeats(value)));
  return other && h("section", {}, h("h3", {}, "Other fields"), other);
}
