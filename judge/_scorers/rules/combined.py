"""Flags a record when any, most or all of the run's other measures flag it."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from judge._core import FLAG_TRUE, RATE, Measure, Record, Score, arg
from judge._rubric import ScorerRef
from judge._scorers.base import ScorerInfo, Setup
from judge._scorers.context import Context

_RULES: dict[str, Callable[[int, int], bool]] = {
    "any": lambda flagged, voters: flagged > 0,
    "most": lambda flagged, voters: 2 * flagged > voters,
    "all": lambda flagged, voters: flagged == voters,
}


def _flags_the_good(measure: Measure) -> bool:
    return measure.better_of(RATE) == "higher"


class Combined:
    info = ScorerInfo(
        "Flags what any, most or all of the run's other measures flag: NAME[,of=MEASURE+MEASURE]",
        needs=(),
        options=("of",),
        measures=(Measure("", (RATE,)),),
        after=True,
        reads_errors=True,
    )

    def __init__(self, ref: ScorerRef, setup: Setup) -> None:
        about = f"Whether {ref.target} of the other measures flag the record"
        measure = Measure(ref.name, (RATE,), "lower", (0, 1), 3, FLAG_TRUE, about=about, words=("no", "yes"))
        self.info = self.info.of(ref, measure)
        self._rule = _RULES[ref.target]
        measures = [measure for info in setup.others for measure in info.measures if measure.flag_rule]
        names = [name.strip() for name in ref.options.get("of", "").split("+") if name.strip()]
        wanted = [measure for name in names for measure in setup.flagging(ref, name)] or measures
        self._members = list(dict.fromkeys(measure.rubric for measure in measures if measure in wanted))
        if len(self._members) < 2:
            raise ref.error(
                f"it needs two or more other measures that flag records. Add them with {arg('rubrics')}."
            )
        self._backwards = {measure.rubric for measure in wanted if _flags_the_good(measure)}
        """Of these, a record that is not flagged is the faulty one."""
        self.info = self.info.revised(2 if self._backwards else 1)

    async def score(self, record: Record, context: Context) -> Score:
        return self._combine({name: context.scores[name] for name in self._members})

    def _combine(self, scores: Mapping[str, Score]) -> Score:
        """Skipped measures have no say. A failed one fails the record, if its flag would have mattered."""
        flagged = [name for name, score in scores.items() if score.flag is (name not in self._backwards)]
        failed = [name for name, score in scores.items() if score.status == "failed"]
        voters = sum(score.status != "skipped" for score in scores.values())
        if not voters:
            return Score.skipped("every measure skipped this record")
        flag = self._rule(len(flagged), voters)
        if flag != self._rule(len(flagged) + len(failed), voters):
            return Score.failed(f"the flag depends on {', '.join(failed)}, which failed")
        return Score("ok", float(flag), flag, details={"flagged_by": flagged})
