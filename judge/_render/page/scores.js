// What a record's score is under a measure, and what that is called.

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

/** What the filters ask of a score. tally.py gives the same for the records that are left out. */
function stateOf(entry, measure) {
  const score = scoreOf(entry, measure);
  return {
    status: score.status, flag: flagOf(score, measure), outcome: outcomeOf(score, measure),
    split: entry.split.includes(measure.rubric), fallback: votesOf(entry, measure).some((cast) => cast.fallback),
  };
}

/** A score or a vote, as the measure's word for it if it has one. */
function wordFor(value, measure, digits) {
  if ([0, 1, false, true].includes(value) && measure.words) return measure.words[Number(value)];
  return typeof value === "boolean" ? (value ? "yes" : "no") : rounded(value, digits);
}

/** A flag is shown by a sign as well as by colour. */
function scorePill(score, measure, name = "") {
  if (score.status !== "ok") return pill(`score ${score.status}`, name + score.status);
  const flag = flagOf(score, measure), said = outcomeOf(score, measure) ?? wordFor(score.value, measure, measure.digits);
  return pill(`score ${flag ? "flagged" : ""}`, `${name}${said}${flag ? " ⚑" : ""}`);
}

function verdictOf(entry, measure) {
  const score = scoreOf(entry, measure), flag = flagOf(score, measure);
  return { flag, shown: [scorePill(score, measure), flag !== null && h("b", {}, flag ? " Flagged." : " Not flagged.")] };
}
