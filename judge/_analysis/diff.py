"""Finds each verdict that differs between two runs, two rubrics or two systems."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from judge._analysis.label_sources import labelled_results
from judge._analysis.labels import Label
from judge._analysis.pairing import (
    Questions,
    find_baseline,
    paired_with,
    refuse_repeats,
    warn_if_other_questions,
    widened,
)
from judge._analysis.report import page_manifest
from judge._analysis.systems import (
    DATASET,
    RUN,
    SEED,
    Runs,
    keyed_by_position,
    record_key,
    refuse_row_numbers,
    results_at,
    rows_by_system,
    table_of,
)
from judge._core import InputError, Measure, arg, as_number, as_text, fold, log, spans, suggest
from judge._core.rows import ResultRow, ScoreRow
from judge._json import Json
from judge._records import Selection
from judge._report.diff import Diff, Flip, Tally
from judge._report.text import counted
from judge._runs import StoredRun
from judge._stats.comparison import Pairs, flipped
from judge._stats.table import Columns, Grouping, Table, field_text, hashed

_CONTENT = ("question", "response")


@dataclass(frozen=True)
class DiffOptions:
    """The arguments of `judge.diff`."""

    system: str
    baseline: str | None
    pair: tuple[str, ...]
    rubrics: Sequence[str]
    label: Label | None
    source: Selection


def _measures(runs: Runs, options: DiffOptions) -> list[tuple[Measure, Measure]]:
    """Each old measure, with the new one that it is set against."""
    own = {name: {m.name: m for m in spec.measures} for name, spec in runs.specs.items()}
    names = list(own)
    before = next((name for name in names if Path(name) == Path(options.baseline or "")), names[0])
    after = next((name for name in names if name != before), before)
    old, new = ([m for m in own[name].values() if m.judge is None] for name in (before, after))
    if len(options.rubrics) > 2:
        raise InputError(f"{arg('rubrics')} takes one rubric, or the old one and then the new one.")
    if options.rubrics:
        wanted = (before, options.rubrics[0]), (after, options.rubrics[-1])
        for run, rubric in wanted:
            if rubric not in own[run]:
                raise InputError(
                    f"{arg('rubrics', rubric)}: {run} has no such rubric. {suggest(rubric, own[run])}"
                )
        return [(own[before][wanted[0][1]], own[after][wanted[1][1]])]
    if shared := [(measure, own[after][measure.name]) for measure in old if measure.name in own[after]]:
        if left := [m.name for m in (*old, *new) if not (m.name in own[before] and m.name in own[after])]:
            log.warning(
                "%s",
                f"Only one run has {' or '.join(left)}, which is left out. To set two rubrics against each "
                f"other, name them with {arg('rubrics', 'OLD', 'NEW')}.",
            )
        return shared
    if len(old) == len(new) == 1:
        return [(old[0], new[0])]
    listed = "; ".join(f"{run} has {', '.join(own[run])}" for run in (before, after))
    alike = ((a, b) for a in old for b in new if a.name.partition(",")[0] == b.name.partition(",")[0])
    example = [measure.name for measure in next(alike, (old[0], new[0]))]
    raise InputError(
        f"The runs have no rubric in common: {listed}. Name the two to set against each other, as in "
        f"{arg('rubrics', *example)}."
    )


def _refuse_unlike(old: Measure, new: Measure) -> None:
    if not (old.flag_rule and new.flag_rule) and old.scale and new.scale and old.scale != new.scale:
        raise InputError(
            f"The old {old.name} and the new {new.name} have no verdict in common: their scales differ, and one "
            "flags nothing. Give that one a `threshold`."
        )


def _refuse_other_records(runs: Runs, key: Sequence[str], everyone: Sequence[Pairs]) -> None:
    """A row number does identify a record, if both runs hold the very same record there."""
    results = (result for name in runs for result in runs.results(name))
    texts = ("\0".join(field_text(result, name) for name in _CONTENT) for result in results)
    contents = [hashed(text) if text.strip("\0") else -row for row, text in enumerate(texts)]
    for pairs in everyone:
        if any(
            contents[ours] != contents[theirs] for ours, theirs in zip(pairs.ours, pairs.theirs, strict=True)
        ):
            refuse_row_numbers(runs, key)


def _pairs(table: Table, runs: Runs, options: DiffOptions) -> tuple[list[Pairs], tuple[str, ...]]:
    system, key = options.system, record_key(options.system, options.pair)
    rows = rows_by_system(table, system)
    fields = [name for name in ("system", DATASET, SEED) if name != fold(system) and not options.pair]
    key = widened(table, rows, key, fields)
    if len(runs) == 1 and system in RUN:  # two rubrics of one run, on the same records
        [name] = runs
        return [Pairs(name, name, table.everything, table.everything, 0)], key
    baseline = find_baseline(rows, runs, system, options.baseline or next(iter(runs)))
    refuse_repeats(table, runs, rows, key)
    everyone = paired_with(baseline, Questions(table, rows, key), runs)
    if keyed_by_position(runs, key):
        _refuse_other_records(runs, key, everyone)
    elif system in RUN and not options.pair:
        warn_if_other_questions(runs, everyone[0], "Are they the same records?")
    return everyone, key


def _label_texts(run: StoredRun, label: Label, source: Selection) -> list[str]:
    return [field_text(result, label.column) for result in labelled_results(run, label, source)]


def _labels(runs: Runs, label: Label, source: Selection) -> list[float]:
    """For each row of the table: 1 if it should be flagged, 0 if not, and NaN without a label.

    A sheet fits only the run that it was drawn from, so one run with labels is enough.
    """
    texts: list[str] = []
    errors = []
    for name, run in runs.items():
        try:
            own = _label_texts(run, label, source)
        except InputError as error:
            errors.append(error)
            own = [""] * run.manifest["records"]
        results = runs.all_results(name)
        texts += (text for text, result in zip(own, results, strict=True) if runs.where.keeps(result))
    if not any(texts):
        raise next(
            iter(errors),
            InputError(
                f"{arg('label', str(label))}: no record has a `{label.column}`. Check it, or {arg('join')}."
            ),
        )
    distinct = list(dict.fromkeys(texts))
    numbers, are_flags = label.read(distinct)
    if not are_flags:
        raise InputError(
            f"{arg('label', str(label))}: these labels are a scale. Say which of them mean flagged, as in "
            f"{arg('label', f'{label.column}>=3')}."
        )
    read = dict(zip(distinct, numbers.tolist(), strict=True))
    return [read[text] for text in texts]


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


def _flip(old: Measure, new: Measure, before: ResultRow, now: ResultRow, key: Sequence[str]) -> Json:
    scores = old.pick(before["scores"]), new.pick(now["scores"])
    if old.flag_rule and new.flag_rule:
        change = "flagged" if scores[1]["flag"] else "cleared"
    else:
        change = "higher" if scores[1]["value"] > scores[0]["value"] else "lower"
    row: Json = {
        "id": now["id"],
        "key": {name: text for name in key if (text := field_text(now, name))},
        "rubric": new.name,
        "old_rubric": old.name,
        "change": change,
        "outcome": None,
        "label": None,
        **{name: field_text(now, name) or None for name in ("question", "reference")},
    }
    for side, measure, score, result in (("old", old, scores[0], before), ("new", new, scores[1], now)):
        row |= {f"{side}_value": score["value"], f"{side}_flag": score["flag"]}
        row[f"{side}_reasoning"] = _reasoning(score, measure, result["record"])
        row[f"{side}_response"] = field_text(result, "response")
    return row


def _outcome(row: Json, labels: Sequence[float]) -> Json:
    """A label is about one response, so it says nothing of a verdict on another."""
    known = {bool(label) for label in labels if not math.isnan(label)}
    if len(known) != 1 or row["old_response"] != row["new_response"] or row["change"] in ("higher", "lower"):
        return {}
    label = known.pop()
    return {"label": label, "outcome": "fixed" if row["new_flag"] == label else "broken"}


def _tallies(
    table: Table, runs: Runs, measures: Sequence[tuple[Measure, Measure]], options: DiffOptions
) -> Iterator[Tally]:
    everyone, key = _pairs(table, runs, options)
    labels = _labels(runs, options.label, options.source) if options.label else None
    columns: dict[Measure, Columns] = {own.measure: own for own in table.columns}
    found = [
        (old, new, p, *flipped(columns[new], columns[old], p)) for old, new in measures for p in everyone
    ]
    results = results_at(
        runs, {int(row) for *_, changed in found for row in (*changed.ours, *changed.theirs)}
    )
    for old, new, pairs, both, changed in found:
        flips = []
        for ours, theirs in zip(changed.ours.tolist(), changed.theirs.tolist(), strict=True):
            row = _flip(old, new, results[theirs], results[ours], key)
            row |= _outcome(row, (labels[ours], labels[theirs])) if labels else {}
            flips.append(
                Flip(row | {"system": pairs.system, "baseline": pairs.baseline}, ours, results[ours])
            )
        sides = columns[old].scored(pairs.theirs), columns[new].scored(pairs.ours)
        one_sided = int((sides[0] != sides[1]).sum())
        yield Tally(old, new, pairs.baseline, pairs.system, len(both.ours), one_sided, pairs.unpaired, flips)


def diff(runs: Runs, options: DiffOptions) -> Diff:
    options = replace(options, system=runs.system_field(options.system, options.baseline))
    if options.system not in RUN and options.baseline is None:
        raise InputError(f"Say which `{options.system}` is the old one, with {arg('baseline', 'NAME')}.")
    if len(runs) == 1 and options.system in RUN and len(set(options.rubrics)) < 2:
        raise InputError(
            f"Give the old run and the new one. Within one run, name two rubrics with {arg('rubrics', 'OLD', 'NEW')}, "
            f"or the systems with {arg('system', 'FIELD')} and {arg('baseline', 'NAME')}."
        )
    measures = _measures(runs, options)
    for old, new in measures:
        _refuse_unlike(old, new)
        for name, spec in runs.specs.items():
            if not {old.name, new.name} & {measure.name for measure in spec.measures}:
                raise InputError(f"{name} has no {new.name}. Give the old run and one new run at a time.")
    used = list(dict.fromkeys(measure for both in measures for measure in both))
    table = table_of(runs, used, options.system, options.pair, Grouping(cluster="none"), ["system"])
    tallies = list(_tallies(table, runs, measures, options))
    if not any(tally.pairs for tally in tallies):
        raise InputError(
            "No record has a verdict on both sides. The same `judge run` tries failed judgments again."
        )
    rows = [flip.row for tally in tallies for flip in tally.flips]
    if options.label and (other := sum(row["old_response"] != row["new_response"] for row in rows)):
        flips = counted(other, "flip is", "flips are")
        log.warning("%s", f"{flips} neither fixed nor broken, since the response changed too.")
    signatures = {name: run.manifest["signature"] + runs.where.cited for name, run in runs.items()}
    folder = next(iter(runs.values())).folder
    return Diff(tallies, runs.stubbed, signatures, lambda: (page_manifest(runs)["inputs"], folder))
