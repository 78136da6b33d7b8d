// What a record's score is under a measure, what that is called, and the votes and evidence behind it.

const run = data("run-data");
const pooled = run.measures.filter((measure) => measure.leads);
const rounded = (value, digits) => (typeof value === "number" ? String(Number(value.toFixed(digits))) : asText(value));
const meets = ({ sign, limit }, value) => ({ "<": value < limit, "<=": value <= limit, ">": value > limit, ">=": value >= limit })[sign];

function scoreOf(entry, measure) {
  const score = entry.scores[measure.rubric];
  return measure.judge === null ? score : (score.judges?.[measure.judge] ?? score);
}

const votesOf = (entry, measure) =>
  (entry.scores[measure.rubric].votes ?? []).filter((cast) => measure.judge === null || cast.model === measure.judge);
const flagOf = (score, measure) => (measure.wrong && score.status === "ok" ? meets(measure.wrong, score.value) : score.flag);
const outcomeOf = (score, measure) => measure.outcomes.find(([key]) => score.stats?.[key] === 1)?.[1] ?? null;

/** What the filters ask of a score. */
function stateOf(entry, measure) {
  const score = scoreOf(entry, measure);
  return {
    status: score.status, flag: flagOf(score, measure), outcome: outcomeOf(score, measure),
    split: entry.split.includes(measure.rubric), differs: entry.differs?.includes(measure.name),
    fallback: votesOf(entry, measure).some((cast) => cast.fallback),
  };
}

/** Whose the two answers of a pair are. */
const namesOf = ({ record }) => ({
  response: firstOf(asText(record.system ?? "the response"), 60), baseline: firstOf(asText(record.baseline_system ?? "the baseline"), 60),
});

/** A score or a vote, as the measure's word for it if it has one. */
function wordFor(entry, value, measure, digits) {
  if (measure.of_pairs && typeof value === "number") {
    const { response, baseline } = namesOf(entry);
    return { 1: `${response} wins`, 0: `${baseline} wins`, 0.5: "tie" }[value] ?? `${rounded(value, digits)} for ${response}`;
  }
  if ([0, 1, false, true].includes(value) && measure.words) return measure.words[Number(value)];
  return typeof value === "boolean" ? (value ? "yes" : "no") : rounded(value, digits);
}

/** A flag is shown by a sign as well as by colour. */
function scorePill(entry, measure, name = "", score = scoreOf(entry, measure)) {
  if (score.status !== "ok") return pill(`score ${score.status}`, name + score.status);
  const flag = flagOf(score, measure), said = outcomeOf(score, measure) ?? wordFor(entry, score.value, measure, measure.digits);
  return pill(`score ${flag ? "flagged" : ""}`, `${name}${said}${flag ? " ⚑" : ""}`);
}

const SHOWN_APART = new Set(["status", "value", "flag", "reason", "votes", "judges", "evidence", "stats", "decided_by"]);
const MOST_VERDICTS = 5;

function claim(item) {
  const verdict = asText(item.verdict), known = ["supported", "contradicted", "unsupported"].includes(verdict);
  return h("div", { class: "claim" },
    h("p", { class: "text" }, pill(known ? verdict : "", verdict), " ", asText(item.claim)),
    item.quote ? h("blockquote", { class: "text" }, `“${asText(item.quote)}”`) : null);
}

function criterion(item) {
  const said = item.met === null ? "no verdict" : { 0: "not met", 1: "met" }[item.met] ?? `${percent(item.met)} met`;
  const isGood = item.met > 0.5 === item.points > 0;
  return h("div", { class: "claim" },
    h("p", { class: "text" }, pill(item.met === null ? "failed" : isGood ? "supported" : "unsupported", said), " ",
      h("b", {}, `${item.points > 0 ? "+" : ""}${asText(item.points)}`), " ", asText(item.criterion)),
    item.reasoning ? h("blockquote", { class: "text" }, asText(item.reasoning)) : null);
}

/** The likeliest verdicts of a vote that was weighted by logprobs: `4 (62%), 5 (31%), 3 (7%)`. */
function likeliest(entry, probabilities, measure) {
  const ranked = Object.entries(probabilities).filter(([, share]) => share > 0).sort(([, a], [, b]) => b - a);
  const word = (verdict) => wordFor(entry, verdict === "true" || (verdict === "false" ? false : verdict), measure);
  const first = ranked.slice(0, MOST_VERDICTS).map(([verdict, share]) => `${word(verdict)} (${percent(share)})`);
  const rest = ranked.slice(MOST_VERDICTS).reduce((sum, [, share]) => sum + share, 0);
  if (rest > 0) first.push(`${ranked.length - MOST_VERDICTS} more (${percent(rest)})`);
  return first.join(", ");
}

function vote(entry, cast, place, measure) {
  const parts = Object.entries(cast.verdict ?? {}).filter(([, value]) => value !== cast.reasoning);
  const areObjects = ([, value]) => Array.isArray(value) && value.length > 0 && value.every(isObject);
  const areClaims = (part) => areObjects(part) && part[1].every((item) => "claim" in item || ("criterion" in item && "met" in item));
  return h("div", { class: "vote" },
    h("div", { class: "line" },
      h("b", {}, `Vote ${place + 1}`),
      cast.value === null ? pill("failed", "invalid") : pill("", wordFor(entry, cast.value, measure, 3)),
      cast.fallback && pill("fallback", "fallback"),
      h("small", {}, cast.first && `saw ${namesOf(entry)[cast.first]} first · `, cast.model, cast.sample && ` · sample ${cast.sample}`)),
    isObject(cast.probabilities) && h("p", { class: "note" }, `Probabilities: ${likeliest(entry, cast.probabilities, measure)}`),
    h("p", { class: "text" }, listed(cast.reasoning ?? cast.reason ?? "")),
    parts.filter(areClaims).map(([, claims]) => claims.map((item) => ("claim" in item ? claim(item) : criterion(item)))),
    fields(parts.filter((part) => !areObjects(part))),
    parts.filter((part) => areObjects(part) && !areClaims(part)).map(([name, items]) =>
      h("details", {}, h("summary", {}, h("small", {}, `${name} (${count(items.length)})`)), items.map((item) => h("div", { class: "claim" }, fields(Object.entries(item)))))));
}

/** Why the flag is as it is, where the votes differ. A flag over samples goes by the score alone, and a cascade's by another scorer's rule. */
function countOfVotes(entry, measure) {
  const valid = votesOf(entry, measure).filter((cast) => cast.value !== null);
  if (!measure.rule || entry.cut || scoreOf(entry, measure).decided_by || valid.some((cast) => cast.sample || typeof cast.value === "string")) return null;
  if (new Set(valid.map((cast) => cast.value)).size < 2 || scoreOf(entry, measure).status !== "ok") return null;
  const flagged = valid.filter((cast) => meets(measure.rule, Number(cast.value))).length;
  return h("p", { class: "note" },
    `${flagged} of ${valid.length} valid votes give ${measure.flag_means}. The flag goes by that count, and the score is the mean of the votes.`);
}

function judgment(entry, measure) {
  const score = scoreOf(entry, measure);
  return h("section", { class: "judgment" },
    h("div", { class: "line" },
      h("h3", {}, measure.name), entry.split.includes(measure.rubric) && pill("split", "split votes"),
      flagOf(score, measure) && h("small", {}, "flagged"), scorePill(entry, measure)),
    measure.caution && h("p", { class: "caution" }, measure.caution),
    score.decided_by && h("p", { class: "note" }, `Decided by ${asText(score.decided_by)}.`),
    score.reason && labelled("Reason", score.reason),
    score.evidence?.text && labelled("Evidence", `“${score.evidence.text}”`),
    score.judges && h("p", { class: "counts" }, "Panel",
      Object.entries(score.judges).map(([model, own]) => scorePill(entry, measure, `${model}: `, own))),
    countOfVotes(entry, measure),
    votesOf(entry, measure).map((cast, place) => vote(entry, cast, place, measure)),
    fields([
      ...Object.entries(score).filter(([name]) => !SHOWN_APART.has(name)),
      ["numbers", outcomeOf(score, measure) ? null : score.stats],
    ]));
}
