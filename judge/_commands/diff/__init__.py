"""`judge diff`: every verdict that differs between two runs, two rubrics or two systems, with both reasonings."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Unpack

import numpy as np

from judge._commands.arguments import labels_of
from judge._commands.checking import checked, listed, several
from judge._commands.diff.flips import Flip, FlipRow, Tally, result_of
from judge._commands.finished_run import RunLike, RunsLike, named_runs, sides_in
from judge._core import InputError, Measure, arg, as_number, as_text, log, spans, suggest
from judge._core.rows import ScoreRow
from judge._core.text import counted
from judge._json import Json
from judge._labels.label import Label
from judge._labels.labels import Labels
from judge._options import DiffOptions
from judge._records import Selection
from judge._render.result import Result
from judge._runs.spec import Grouping
from judge._scores.columns import field_text
from judge._scores.matching import Matching, Pairs, find_baseline
from judge._scores.runs import RUN, Runs
from judge._scores.scores import Scores
from judge._stats import Floats


@checked
def diff(old: RunsLike, new: RunLike | None = None, **options: Unpack[DiffOptions]) -> Result:
    """Gives a row for each verdict that changed. Its `format("html")` is a whole page.

    A verdict is the flag, or the value for a measure without flags. Labels make each flip `fixed` or `broken`.

    Args:
        old: A `Run`, or its folder. Without `new`, it may be several, as for `compare`.
        new: The run to set against it.

    Raises:
        InputError: If the runs share no record, or it is not clear which rubrics to set against each other.
    """
    if new is not None and isinstance(old, dict):
        raise InputError("Give the new run in the same dict as the old one.")
    given, rubrics = old if new is None else [*listed(old), new], several(options.get("rubrics"))
    (labels, source), runs = labels_of(options), named_runs(given, "diff", options)
    system, baseline = sides_in(runs, options["system"] or "run", options.get("baseline"))
    if system not in RUN and baseline is None:
        raise InputError(f"Say which `{system}` is the old one, with {arg('baseline', 'NAME')}.")
    is_within_records = len(runs) == 1 and system in RUN
    if is_within_records and len(rubrics) < 2:
        raise InputError(
            f"Give the old run and the new one. Within one run, name two measures with {arg('rubrics', 'OLD', 'NEW')}, "
            f"or the systems with {arg('system', 'FIELD')} and {arg('baseline', 'NAME')}."
        )
    measures = _measures(runs, rubrics, baseline)
    used = list(dict.fromkeys(measure for both in measures for measure in both))
    matching = Matching(
        runs, used, Grouping(cluster="none"), system, several(options.get("pair")), averages=False
    )
    scores, first = matching.scores, next(iter(runs))
    if is_within_records:
        everyone = [Pairs(first, first, scores.everything, scores.everything)]
    else:
        everyone = matching.against(find_baseline(matching.rows, runs, system, baseline or first))
    truths = _truths(scores, labels, source) if labels or source.join is not None else {}
    tallies = [_tally(matching, *both, pairs, truths) for both in measures for pairs in everyone]
    if not any(tally.pairs for tally in tallies):
        raise InputError(
            "No record has a verdict on both sides. The same `judge run` tries failed judgments again."
        )
    rows = [flip.row for tally in tallies for flip in tally.flips]
    if truths and (other := sum(row["old_response"] != row["new_response"] for row in rows)):
        log.info(
            "%s neither fixed nor broken, since the response changed too.",
            counted(other, "flip is", "flips are"),
        )
    return result_of(tallies, scores, given)


def _measures(runs: Runs, rubrics: Sequence[str], baseline: str | None) -> list[tuple[Measure, Measure]]:
    """Each old measure, with the new one that it is set against."""
    before = next((name for name in runs if Path(name) == Path(baseline or "")), next(iter(runs)))
    after = next((name for name in runs if name != before), before)
    old, new = ([m for m in runs.specs[name].measures if m.judge is None] for name in (before, after))
    if len(rubrics) > 2:
        raise InputError(f"{arg('rubrics')} takes one measure, or the old one and then the new one.")
    if rubrics:
        found = [(_named(runs, before, rubrics[0]), _named(runs, after, rubrics[-1]))]
    elif found := [(one, other) for one in old for other in new if one.name == other.name]:
        if left := [m.name for m in (*old, *new) if not any(m in both for both in found)]:
            log.warning(
                "%s",
                f"Only one run has {' or '.join(left)}, which is left out. To set two measures against each "
                f"other, name them with {arg('rubrics', 'OLD', 'NEW')}.",
            )
    elif len(old) == len(new) == 1:
        found = [(old[0], new[0])]
    else:
        held = "; ".join(
            f"{run} has {', '.join(m.name for m in own)}" for run, own in ((before, old), (after, new))
        )
        alike = ((a, b) for a in old for b in new if a.name.partition(",")[0] == b.name.partition(",")[0])
        example = [measure.name for measure in next(alike, (old[0], new[0]))]
        raise InputError(
            f"The runs have no measure in common: {held}. Name the two to set against each other, as in "
            f"{arg('rubrics', *example)}."
        )
    for one, other in found:
        _refuse_unlike(one, other)
        for name in (
            name for name in runs if name not in (*runs.holders(one.name), *runs.holders(other.name))
        ):
            raise InputError(f"{name} has no {other.name}. Give the old run and one new run at a time.")
    return found


def _named(runs: Runs, run: str, rubric: str) -> Measure:
    known = {name: measure for measure in runs.specs[run].measures for name in measure.names}
    if rubric not in known:
        raise InputError(f"{arg('rubrics', rubric)}: {run} has no such measure. {suggest(rubric, known)}")
    return known[rubric]


def _truths(scores: Scores, labels: Sequence[Label], source: Selection) -> dict[str, Floats]:
    """For each measure and row: 1 if it should be flagged, 0 if not, and NaN without a label.

    A sheet fits only the run that it was drawn from, so one run with labels is enough.
    """
    found = {measure.name: np.full(scores.size, np.nan) for measure in scores.measures}
    (places, lines), errors = scores.places(scores.everything), []
    for place, (name, run) in enumerate(scores.runs.items()):
        own = places == place
        try:
            read = Labels(Runs({name: run}, scores.runs.where), labels, source, Grouping(cluster="none"))
            at = np.searchsorted(read.scores.places(read.scores.everything)[1], lines[own])
            for measure in scores.measures:
                if (truth := read.truth(measure)) is None:
                    raise InputError(read.not_about([measure]))
                found[measure.name][own] = truth.flags()[at]
        except InputError as error:
            errors.append(error)
    if len(errors) == len(scores.runs):
        raise errors[0]
    return found


def _tally(
    matching: Matching, old: Measure, new: Measure, pairs: Pairs, truths: Mapping[str, Floats]
) -> Tally:
    scores = matching.scores
    before, now = (
        next(columns for columns in scores.columns if columns.measure == own) for own in (old, new)
    )
    both, changed = pairs.flipped(now, before)
    flips = []
    sides = changed.theirs.tolist(), changed.ours.tolist()
    for theirs, ours, earlier, later in zip(*sides, *map(scores.results, sides), strict=True):
        was, is_now = old.pick(earlier["scores"]), new.pick(later["scores"])
        row: FlipRow = {
            "id": later["id"],
            "key": matching.named(later),
            "rubric": new.name,
            "old_rubric": old.name,
            "change": "higher" if is_now["value"] > was["value"] else "lower",
            "outcome": None,
            "label": None,
            "question": field_text(later, "question") or None,
            "reference": field_text(later, "reference") or None,
            "old_value": was["value"],
            "old_flag": was["flag"],
            "old_reasoning": _reasoning(was, old, earlier["record"]),
            "old_response": field_text(earlier, "response"),
            "new_value": is_now["value"],
            "new_flag": is_now["flag"],
            "new_reasoning": _reasoning(is_now, new, later["record"]),
            "new_response": field_text(later, "response"),
            "system": pairs.system,
            "baseline": pairs.baseline,
            **(old.marks | new.marks),
        }
        if old.flag_rule and new.flag_rule:
            row["change"] = "flagged" if is_now["flag"] else "cleared"
            labels = (truths[old.name][theirs], truths[new.name][ours]) if truths else ()
            known = {bool(label) for label in labels if not math.isnan(label)}
            if (
                len(known) == 1 and row["old_response"] == row["new_response"]
            ):  # a label is about one response
                row["label"] = known.pop()
                row["outcome"] = "fixed" if row["new_flag"] == row["label"] else "broken"
        flips.append(Flip(row, (theirs, ours)))
    one_sided = int((before.scored(pairs.theirs) != now.scored(pairs.ours)).sum())
    return Tally(old, new, pairs.baseline, pairs.system, len(both.ours), one_sided, pairs.unpaired, flips)


def _refuse_unlike(old: Measure, new: Measure) -> None:
    if not (old.flag_rule and new.flag_rule) and old.scale and new.scale and old.scale != new.scale:
        raise InputError(
            f"The old {old.name} and the new {new.name} have no verdict in common: their scales differ, and one "
            "flags nothing. Give that one a `threshold`."
        )


def _reasoning(score: ScoreRow, measure: Measure, record: Json) -> str | None:
    """That of a vote on the verdict's side; or else the faulty sentences, or whatever a rule went by."""

    def dissents(value: object) -> bool:
        number = as_number(value)
        return number is None or bool(measure.flag_rule and measure.flag_rule.flags(number) != score["flag"])

    votes = score.get("votes") or [
        v for part in score.get("judges", {}).values() for v in part.get("votes", ())
    ]
    for vote in sorted(votes, key=lambda vote: dissents(vote["value"])):
        if vote.get("reasoning"):
            return as_text(vote["reasoning"])
    if marked := score.get("spans"):
        quotes = (
            f'{span["label"].capitalize()}: "{spans.text_of(span, record)}"' for span in spans.faulty(marked)
        )
        return " ".join(quotes) or "Every sentence is supported."
    grounds = ("decided_by", "rule", "answer", "evidence")
    noted = ((name.replace("_", " "), as_text(score.get(name))) for name in grounds if score.get(name))
    return score["reason"] or "; ".join(f"{name}: {text}" for name, text in noted) or None
