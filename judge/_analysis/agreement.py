"""`judge agree`: reads runs beside their labels, and gathers every measure's figures."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from judge._analysis import judges, planning
from judge._analysis.costs import Costs
from judge._analysis.labelled import Labelled, Reading
from judge._analysis.people import among_people
from judge._analysis.systems import Runs
from judge._core import InputError, Measure, arg, as_text, log
from judge._core.rows import ResultRow
from judge._json import Json
from judge._report.agreement import Agreement


@dataclass(frozen=True)
class AgreeOptions:
    reading: Reading
    method: str = "ppi"
    worst: int = 5
    goal: planning.Goal = planning.NO_GOAL


def _example(result: ResultRow, measure: Measure, label: str) -> Json:
    score, record = measure.pick(result["scores"]), result["record"]
    votes = result["scores"][measure.rubric].get("votes", ())
    reasons = (vote.get("reasoning") for vote in votes if measure.judge in (None, vote.get("model")))
    return {
        "id": result["id"],
        **{name: as_text(record[name]) for name in ("system", "level") if name in record},
        "label": label,
        "value": score["value"],
        "flag": score["flag"],
        "response": record.get("response"),
        "reasoning": next(filter(None, reasons), None),
    }


def _check(labelled: Labelled, options: AgreeOptions) -> None:
    label, macro = labelled.label, options.reading.macro
    if not any(subject.paired.any() for each in labelled.questions for subject in each.subjects):
        raise InputError(
            f"Every labelled record of {labelled.stored.folder} failed or was skipped, so there is nothing to "
            "check. The same `judge run` tries failed judgments again."
        )
    for truth in (each.truth for each in labelled.questions):
        if options.method != "ppi" and not truth.is_flag:
            raise InputError(
                f"{arg('correction', options.method)} corrects a rate, and `{label.column}` is a scale. "
                f"Say what is flagged, as in {arg('label', f'{label.column}>=3')}."
            )
        if macro and not truth.is_numeric:
            raise InputError(
                f"{arg('macro', macro)} averages correlations, which need labels that are numbers, and "
                f"{arg('label', str(label))} gives none. For each group's own figures, use {arg('by')}."
            )


def _judges(run: str | None, labelled: Labelled, options: AgreeOptions) -> Iterator[judges.Judge]:
    """Each measure that the labels are about. `run` is None where there is only one."""
    groups = list(labelled.table.groups(labelled.by))
    costs = Costs(labelled.stored, labelled.spec)
    for question in labelled.questions:
        for subject in question.subjects:
            measure = subject.measure
            about = costs.of(measure) | ({"stub": True} if measure.name in labelled.spec.stubbed else {})
            rows: list[Json] = [
                ({"run": run} if run else {})
                | subject.row(*group, options.method, options.reading.macro)
                | about
                for group in groups
            ]
            judge = judges.Judge(run, question, subject, rows, [members for _, members in groups])
            if options.method == "ppi" and not rows[0]["corrected"]["labels_look_random"]:
                log.warning(
                    "%s",
                    f"{judge.name} scores the labelled records quite unlike the rest. If they are not a "
                    f"random sample, the corrected figure is wrong. {arg('sample')} draws one.",
                )
            yield judge


def _add_worst(labelled: Labelled, own: Sequence[judges.Judge], most: int) -> None:
    worst = [judge.subject.worst(most) for judge in own]
    found = {row: (line, result) for row, line, result in labelled.results_at({r for w in worst for r in w})}
    for judge, rows in zip(own, worst, strict=True):
        judge.rows[0]["worst"] = [
            {"line": found[row][0]} | _example(found[row][1], judge.subject.measure, judge.question.text(row))
            for row in rows
        ]


def agree(runs: Runs, options: AgreeOptions) -> Agreement:
    """Every measure against the labels, the judges side by side, and the people against one another."""
    several = len(runs) > 1
    read = {name: Labelled(stored, options.reading, keyed=several) for name, stored in runs.items()}
    everyone: list[judges.Judge] = []
    for name, labelled in read.items():
        _check(labelled, options)
        own = list(_judges(name if several else None, labelled, options))
        _add_worst(labelled, own, options.worst)
        everyone += own
    contests = judges.side_by_side(everyone)
    clusters = {each.cluster for each in read.values()}
    first = next(iter(read.values()))
    return Agreement(
        judges=[judge.shown() for judge in everyone],
        contests=[
            [judge.shown() for judge in contest] for contest in contests if several or len(contest) > 1
        ],
        people=[row for contest in contests for row in among_people(contest)],
        needed=[row for contest in contests for row in planning.labels_needed(contest, options.goal)],
        by=first.by,
        cluster=" or ".join(sorted(filter(None, clusters))) or None,
        where=str(options.reading.where),
    )
