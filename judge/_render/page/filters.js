// Which of the page's records match the view, and in what order.

const FIELD = "field.", BLANK = "(blank)", OUTCOME = "outcome:";
const STATUSES = {
  ok: ["Scored", (state) => state.status === "ok"],
  failed: ["Failed", (state) => state.status === "failed"],
  skipped: ["Skipped", (state) => state.status === "skipped"],
  split: ["Split votes", (state) => state.split],
  fallback: ["Fallback judge", (state) => state.fallback],
  ...(entries.some((entry) => entry.differs) && { differs: ["Systems differ", (state) => state.differs] }),
};
const MINE = {
  none: ["Unlabelled", (pairs) => pairs.every(([human]) => human === null)],
  any: ["Labelled", (pairs) => pairs.some(([human]) => human !== null)],
  differs: ["Disagreed", (pairs) => pairs.some(([human, flag]) => human !== null && flag !== null && human !== flag)],
};

const setting = (table, name) => (Object.hasOwn(table, view.get(name)) ? table[view.get(name)] : null);
const chosenMeasure = () => run.measures.find(({ name }) => name === view.get("measure"));
const chosenMeasures = () => (chosenMeasure() ? [chosenMeasure()] : pooled);
const fieldFilters = () => [...view].filter(([key]) => key.startsWith(FIELD)).map(([key, value]) => [key.slice(FIELD.length), value]);

/** Each field with its values as texts. A list has several, and an object's parts are fields such as `meta.topic`. */
function flatten(name, value) {
  if (isObject(value)) return Object.entries(value).flatMap(([key, part]) => flatten(`${name}.${key}`, part));
  return [[name, [value].flat().map((item) => asText(item ?? "").trim().replace(/\s+/g, " ")).filter(Boolean)]];
}

function fieldsOf(entry) {
  const deciders = Object.values(entry.scores).map((score) => score.decided_by).filter(Boolean);
  return (entry.fields ??= new Map([
    ...(deciders.length ? flatten("decided by", deciders) : []),
    ...(entry.chunks?.length ? flatten("context", entry.chunks.map(([, text]) => text)) : []),
    ...Object.entries({ ...entry.record, id: entry.id }).flatMap(([name, value]) => flatten(name, value)),
    ...run.by.map((name, n) => [name, entry.group[n]]),
  ]));
}

const valuesIn = (fields, name) => (fields.get(name)?.length ? fields.get(name) : [BLANK]);

/** For the states of the chosen measures. "Not flagged" means that none of them flags it. */
function fitsStates(states) {
  const status = setting(STATUSES, "status"), flag = view.get("flag") ?? "", flags = states.map((state) => state.flag);
  if (status && !states.some(status[1])) return false;
  if (flag.startsWith(OUTCOME)) return states.some((state) => state.outcome === flag.slice(OUTCOME.length));
  return flag === "true" ? flags.includes(true) : flag !== "false" || (!flags.includes(true) && flags.includes(false));
}

const fitsFields = (fields, wanted) => wanted.every(([name, value]) => valuesIn(fields, name).includes(value));
const leaves = (value) => (value !== null && typeof value === "object" ? Object.values(value).flatMap(leaves) : [value ?? ""]);

function searchable(entry) {
  const reasons = Object.values(entry.marks ?? {}).flatMap(({ spans }) => spans.map((span) => [span.label, span.reasoning]));
  const words = pooled.map((measure) => outcomeOf(scoreOf(entry, measure), measure));
  return leaves([entry.id, entry.record, entry.scores, entry.turns, entry.chunks?.map(([, text]) => text), reasons, words]).join("\n").toLowerCase();
}

/** Notes change, so they are no part of the text that is kept. */
function hasWords(entry, words) {
  const notes = pooled.map((measure) => labelOf(entry, measure)?.note).join("\n").toLowerCase();
  return words.every((word) => (entry.text ??= searchable(entry)).includes(word) || notes.includes(word));
}

function matching() {
  const measures = chosenMeasures(), mine = setting(MINE, "mine"), wanted = fieldFilters().filter(([, value]) => value);
  const words = (view.get("search") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  return entries.filter((entry) =>
    fitsStates(measures.map((measure) => stateOf(entry, measure))) &&
    (!wanted.length || fitsFields(fieldsOf(entry), wanted)) &&
    (!mine || mine[1](measures.map((measure) => [humanOf(entry, measure), stateOf(entry, measure).flag]))) &&
    (!words.length || hasWords(entry, words)));
}

function spread(entry, measure) {
  const values = votesOf(entry, measure).filter((cast) => cast.value !== null).map((cast) => Number(cast.value) || 0);
  return values.length ? Math.max(...values) - Math.min(...values) : null;
}

/** Each order's name, key and direction. A record with no key goes last. */
const ORDERS = {
  flagged: ["Flagged first", (entry) => chosenMeasures().filter((measure) => stateOf(entry, measure).flag).length, -1],
  high: ["Highest score", (entry, measure) => scoreOf(entry, measure).value, -1],
  low: ["Lowest score", (entry, measure) => scoreOf(entry, measure).value, 1],
  spread: ["Widest split", spread, -1],
  long: ["Longest response", (entry) => (entry.record.response ?? "").length, -1],
};

function ordered(found) {
  const [, key, direction] = setting(ORDERS, "sort") ?? [], [measure] = chosenMeasures();
  if (!key) return found;
  return found
    .map((entry) => [key(entry, measure), entry])
    .sort(([a], [b]) => (a === null) - (b === null) || direction * (a - b))
    .map(([, entry]) => entry);
}
