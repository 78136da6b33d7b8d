"""One measure of a stored run against people's labels, and its figure corrected by them."""

from __future__ import annotations

import itertools
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np

from judge._core import Estimate
from judge._core.measure import SIGNS
from judge._json import Json
from judge._labels.labels import Truth
from judge._scores.columns import Columns
from judge._scores.scores import Scores
from judge._stats import Floats, Ints, agreement, correction
from judge._stats.agreement import (
    CORRELATIONS,
    SPAN_FIGURES,
    correlations,
    mean_correlations,
    missing,
    of_spans,
)
from judge._stats.intervals import Design

_ALWAYS = (*agreement.FLAG_FIGURES, "auroc")
_FOR_SCALES = ("within_one", "mean_error", "weighted_kappa")
NO_LABELS = "no scored record has a label"
NO_FLAG = "this measure flags nothing; give it a threshold"
OTHER_SCALE = "the labels are not on this measure's scale"
NO_SPANS = "this measure marks no spans"
_NOT_RANDOM = "the judge scores the labelled records quite unlike the rest, so they are no random sample"
NO_SAMPLE = "the labelled records were picked by hand, and this needs a random sample"


def cells_of(name: str, found: Estimate) -> Json:
    """A figure's keys in a row."""
    return {name: found.value, f"{name}_low": found.low, f"{name}_high": found.high}


def _stretched(values: Floats, low: float, high: float) -> Floats:
    return low + (values - float(values.min())) * (high - low) / float(np.ptp(values) or 1)


class Subject:
    """One measure beside the labels, record by record. NaN stands for no score, no flag or no label."""

    def __init__(
        self, scores: Scores, columns: Columns, truth: Truth, verdicts: tuple[Floats, Floats] | None = None
    ) -> None:
        """`verdicts` are values and flags to take in place of the measure's own."""
        labels, is_flag = truth.labels, truth.is_flag
        self.truth, self.is_numeric, self.by_hand = truth, truth.is_numeric, truth.by_hand
        self.scores, self.columns, self.measure = scores, columns, columns.measure
        self.labels, self.is_flag, self.high = labels, is_flag, self.measure.flags_high
        self.overlaps: Floats | None = None
        """For labels that are spans, each row's counts for `of_spans`. They are NaN if the measure gives none."""
        self.values, self.flags = verdicts or (
            columns.number(name, scores.everything) for name in ("value", "flag")
        )
        self.scored = ~np.isnan(self.values)
        if rule := self.measure.wrong:  # what the page marks, and so what people agree or disagree with
            self.flags = np.where(self.scored, SIGNS[rule.sign](self.values, rule.limit), np.nan)
        self.paired = self.scored & ~np.isnan(labels)
        self.has_flags = self.measure.flag_rule is not None or bool((~np.isnan(self.flags)).any())
        self.comparable = self.has_flags if is_flag else self._on_one_scale()
        self.judged = self.flags if is_flag else self.values
        """What the judge says, in the labels' terms."""
        if not self.comparable and self.paired.any():
            ours, theirs = self.values[self.scored], labels[self.paired]
            rising = (
                self.high if is_flag else np.mean(self.values[self.paired] * (theirs - theirs.mean())) >= 0
            )
            self.judged = np.full(scores.size, np.nan)
            self.judged[self.scored] = _stretched(ours if rising else -ours, theirs.min(), theirs.max())

    @cached_property
    def extremes(self) -> list[Subject]:
        """The measure as it would be if its missing verdicts were all wrong, right, high or low.

        A measure without a scale is taken to stay within the scores that were met.
        """
        is_missing, labels = self.columns.missing(self.scores.everything) > 0, self.labels
        low, high = self.measure.scale or (np.nanmin(self.values), np.nanmax(self.values))
        right = (
            labels
            if self.is_flag
            else (labels - np.nanmin(labels)) / (np.nanmax(labels) - np.nanmin(labels) or 1)
        )
        if self.comparable and not self.is_flag:
            right = (labels - low) / (high - low or 1)
        found = []
        verdicts: list[Any] = [right < 0.5, right, 0, 1]
        for labelled, unlabelled in itertools.product(verdicts, (0, 1)):
            place = np.where(np.isnan(labels), unlabelled, labelled).astype(float)
            values = low + (high - low) * (place if self.high or not self.is_flag else 1 - place)
            flags = np.where(is_missing & self.has_flags, place, self.flags)
            found.append(
                Subject(
                    self.scores, self.columns, self.truth, (np.where(is_missing, values, self.values), flags)
                )
            )
            found[-1].overlaps = self.overlaps
        return found

    def _on_one_scale(self) -> bool:
        """Labels of 1 to 5 lie within 0 to 100, and are still on another scale."""
        if not self.paired.any():
            return True
        ours, theirs, scale = self.values[self.scored], self.labels[self.paired], self.measure.scale
        if scale:
            inside = scale[0] <= theirs.min() and theirs.max() <= scale[1]
            return bool(inside and not (scale[1] > 20 and theirs.max() <= 10 < ours.max()))
        small, large = sorted(np.abs(side).max() for side in (ours, theirs))
        return bool(large < 4 * small)

    @cached_property
    def right(self) -> Floats:
        """1 where the judge says what the label says, and else 0. Its mean is the accuracy."""
        right = np.full(self.scores.size, np.nan)
        if self.comparable:
            labels, judged = self.labels[self.paired], self.judged[self.paired]
            right[self.paired] = labels == (judged if self.is_flag else agreement.steps(labels, judged)[0])
        return right

    def row(self, group: dict[str, str], rows: Ints, method: str, macro: str | None) -> Json:
        """The figures of one group."""
        known = ~np.isnan(self.labels[rows])
        rest = self.columns.counts(rows[~known])
        row: Json = {"rubric": self.measure.name, "group": group, **self.columns.counts(rows[known])}
        row |= dict(self.measure.marks)
        row |= {"unlabelled": rest["n"], "unlabelled_failed": rest["failed"]}
        pairs = rows[self.paired[rows]]
        if self.by_hand.any():
            row["by_hand"] = int(self.by_hand[pairs].sum())
        design = Design(self.scores.clusters(pairs))
        figures = self._figures(pairs, design) | self._span_figures(pairs, design)
        labels, values = self.labels[pairs], self.values[pairs]
        if macro:
            parts = self.scores.codes(macro, pairs)
            means, used, constant = mean_correlations(labels, values, parts, design)
            row["macro"] = {"field": macro, "groups": used, "constant": constant}
            figures |= means
        elif self.is_numeric and len(pairs):
            figures |= correlations(labels, values, design)
        if self.is_numeric and not len(pairs):
            figures |= dict.fromkeys(CORRELATIONS, missing(NO_LABELS))
        for name, found in figures.items():
            row |= cells_of(name, found)
        row["confusion"], row["threshold"] = self._confusion(pairs), self._threshold(pairs, design)
        row |= self._corrected(rows[self.scored[rows]], method)
        return row | {"notes": {name: found.note for name, found in figures.items() if found.note}}

    def _figures(self, pairs: Ints, design: Design) -> dict[str, Estimate]:
        names = _ALWAYS if self.is_flag else (*_ALWAYS, *_FOR_SCALES)
        if not len(pairs):
            return dict.fromkeys(names, missing(NO_LABELS))
        labels, values = self.labels[pairs], self.values[pairs]
        if self.is_flag:
            found = dict.fromkeys(names, missing(NO_FLAG))
            if self.comparable:
                found |= agreement.of_flags(labels, self.flags[pairs], design)
            return found | {"auroc": agreement.auroc(labels, values if self.high else -values, design)}
        found = dict.fromkeys(names, missing("the labels are a scale, not flags"))
        if self.comparable:
            found |= agreement.of_scale(labels, values, design)
        else:
            found |= dict.fromkeys(agreement.SCALE_FIGURES, missing(OTHER_SCALE))
        return found

    def _span_figures(self, pairs: Ints, design: Design) -> dict[str, Estimate]:
        if self.overlaps is None:
            return {}
        if not len(pairs) or np.isnan(self.overlaps[pairs]).any():
            return dict.fromkeys(SPAN_FIGURES, missing(NO_SPANS if len(pairs) else NO_LABELS))
        return of_spans(self.overlaps[pairs], design)

    def _confusion(self, pairs: Ints) -> Json | None:
        if not (len(pairs) and self.comparable):
            return None
        labels, judged = self.labels[pairs], self.judged[pairs]
        if self.is_flag:
            return {name: int(cell.sum()) for name, cell in agreement.confusion(labels, judged).items()}
        judged, values = agreement.steps(labels, judged)
        if values is None:
            return None
        return {"values": values.tolist(), "counts": agreement.matrix(labels, judged, values).tolist()}

    def _threshold(self, pairs: Ints, design: Design) -> Json | None:
        """None where there is no cut to choose: for a scale of labels, and for scores that are only flags."""
        values, flags = self.values[self.scored], self.flags[self.scored]
        if not self.is_flag or not len(pairs) or (values == (flags if self.high else 1 - flags)).all():
            return None
        cut, held_out = agreement.suggested_cut(self.labels[pairs], self.values[pairs], self.high, design)
        found = asdict(held_out)
        found["balanced_accuracy"] = found.pop("value")
        return {"value": cut, "flags": "at or above" if self.high else "below"} | found

    def _corrected(self, rows: Ints, method: str) -> Json:
        raw = missing(NO_FLAG if self.is_flag else OTHER_SCALE)
        if self.comparable:
            raw = correction.plain(self.judged[rows], Design(self.scores.clusters(rows)), self.is_flag)
        picked = self.by_hand[rows] & (not self.paired[rows].all())
        rest = rows[~picked]
        labels, judged, design = self.labels[rest], self.judged[rest], Design(self.scores.clusters(rest))
        if np.isnan(labels).all():
            alone = corrected = missing(NO_SAMPLE if picked.any() else NO_LABELS)
        else:
            alone = correction.plain(labels, design, self.is_flag)
            if method == "ppi":
                corrected = correction.ppi(labels, judged, design, self.is_flag)
            else:
                corrected = correction.rogan_gladen(labels, judged, design) if self.comparable else raw
            if picked.any():
                alone, corrected = (
                    correction.with_picked(of, self.labels[rows[picked]], len(rows))
                    for of in (alone, corrected)
                )
        about = {"metric": "rate" if self.is_flag else "mean", "method": method}
        looks_picked = correction.looks_picked(labels, judged, design)
        if looks_picked and method == "ppi":
            corrected = missing(_NOT_RANDOM)
        return {
            "raw": asdict(raw),
            "labels_alone": asdict(alone),
            "corrected": asdict(corrected) | about | {"labels_look_random": not looks_picked},
        }

    def worst(self, most: int) -> list[int]:
        """The rows on which the judge is furthest from the label."""
        pairs = np.flatnonzero(self.paired)
        if not len(pairs):
            return []
        labels = self.labels[pairs]
        distance = np.abs(labels - self.judged[pairs])
        wrong = distance > (0 if self.comparable else np.ptp(labels) / 2 or np.inf)
        if self.is_flag:
            distance = np.abs(labels - _stretched(self.values[pairs] * (1 if self.high else -1), 0, 1))
        over = wrong & (self.judged[pairs] > labels)
        turn = np.where(over, np.cumsum(over), np.cumsum(wrong & ~over))  # among equals, both kinds of error
        order = np.lexsort((turn, -distance))
        return [int(row) for row in pairs[order[wrong[order]][:most]]]
