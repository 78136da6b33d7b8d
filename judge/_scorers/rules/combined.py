"""Flags a record when any, most or all of the run's other measures flag it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from judge._core import FLAG_FALSE, FLAG_TRUE, RATE, Measure, Record, Score, arg, suggest
from judge._rubric import ScorerRef
from judge._scorers.base import ScorerInfo, Setup
from judge._scorers.context import Context

_RULES: dict[str, Callable[[int, int], bool]] = {
    "any": lambda flagged, voters: flagged > 0,
    "most": lambda flagged, voters: 2 * flagged > voters,
    "all": lambda flagged, voters: flagged == voters,
}
_OPPOSITES = {">=": "<", ">": "<=", "<": ">=", "<=": ">"}


def _backwards(name: str, measure: Measure) -> str | None:
    """A warning for a measure that flags its better end, since a flag counts here as a fault."""
    rule = measure.flag_rule
    if rule is None or measure.better is None or rule.flags_low == (measure.better == "higher"):
        return None
    advice = f'flag = "{_OPPOSITES[rule.sign]}{rule.limit:g}"'
    if rule in (FLAG_TRUE, FLAG_FALSE):
        advice = "`flag` for the other value"
    return (
        f"{name}: `{measure.rubric}` flags its good records ({measure.better} is better, and it flags {rule}), "
        f"so they count as faults. To flag the bad ones, give it {advice}."
    )


class Combined:
    info = ScorerInfo(
        "Flags what any, most or all of the run's other measures flag: NAME[,of=RUBRIC+RUBRIC]",
        needs=(),
        options=("of",),
        measures=(Measure("", (RATE,)),),
        after=True,
    )

    def __init__(self, ref: ScorerRef, setup: Setup) -> None:
        about = f"Whether {ref.target} of the other measures flag the record"
        measure = Measure(ref.name, (RATE,), "lower", (0, 1), 3, FLAG_TRUE, about=about, words=("no", "yes"))
        self.info = self.info.of(ref, measure)
        self._rule = _RULES[ref.target]
        names = {
            measure.rubric: (info.stem, info.short_key(measure))
            for info in setup.others
            for measure in info.measures
            if measure.flag_rule
        }
        known = list(dict.fromkeys(name for own in names.values() for name in own))
        wanted = [name.strip() for name in ref.options.get("of", "").split("+") if name.strip()]
        for name in wanted:
            if name not in known:
                advice = suggest(name, known) if known else "Add it."
                raise ref.error(f"this run has no rubric `{name}` that flags records. {advice}")
        self._members = [key for key, own in names.items() if not wanted or set(own) & set(wanted)]
        if len(self._members) < 2:
            raise ref.error(
                f"it needs two or more other rubrics that flag records. Add them with {arg('rubrics')}."
            )
        backwards = (
            _backwards(ref.name, measure)
            for info in setup.others
            for measure in info.measures
            if measure.rubric in self._members
        )
        self.info = replace(self.info, cautions=tuple(dict.fromkeys(filter(None, backwards))))

    async def score(self, record: Record, context: Context) -> Score:
        return self._combine({name: context.scores[name] for name in self._members})

    def _combine(self, scores: Mapping[str, Score]) -> Score:
        """Skipped measures have no say. A failed one fails the record, if its flag would have mattered."""
        flagged = [name for name, score in scores.items() if score.flag]
        failed = [name for name, score in scores.items() if score.status == "failed"]
        voters = sum(score.status != "skipped" for score in scores.values())
        if not voters:
            return Score.skipped("every measure skipped this record")
        flag = self._rule(len(flagged), voters)
        if flag != self._rule(len(flagged) + len(failed), voters):
            return Score.failed(f"the flag depends on {', '.join(failed)}, which failed")
        return Score("ok", float(flag), flag, details={"flagged_by": flagged})
