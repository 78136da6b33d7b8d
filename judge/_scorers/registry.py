"""Finds the scorer that a name means: a built-in, a rubric, a question, or the user's own code."""

from __future__ import annotations

import os
import pkgutil
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from judge._core import InputError, suggest
from judge._records.names import snake_case
from judge._rubric import Rubric, RubricFiles, ScorerRef, built_in_rubrics
from judge._rubric.source import read_source
from judge._scorers import cascade
from judge._scorers.base import BuiltIn, Scorer, Setup
from judge._scorers.judged.scorer import JudgedScorer
from judge._scorers.own import loading
from judge._scorers.own.declared import Declared, declared
from judge._scorers.own.scorer import FunctionScorer
from judge._scorers.protocol.scorer import ProtocolScorer

Named = str | os.PathLike[str] | Callable[..., Any]
"""What the user may give for a scorer."""

_BUILT_IN = {
    "column": "rules.column:Column",
    "bleu": "captions.overlap:Bleu",
    "rouge-l": "captions.overlap:RougeL",
    "cider": "captions.cider:Cider",
    "meteor": "captions.meteor.scorer:Meteor",
    "unigram": "captions.overlap:Unigram",
    "tuple-f1": "captions.tuple_f1:TupleF1",
    "chair": "captions.chair.scorer:Chair",
    "h-rate": "rules.h_rate:HRate",
    "degenerate": "rules.degenerate:Degenerate",
    "pope": "rules.pope:Pope",
    "grounded": "detectors.grounded.scorer:Grounded",
    "nli": "detectors.classifiers:Nli",
    "hhem": "detectors.classifiers:Hhem",
    "control": "rules.control:Control",
    **dict.fromkeys(("any", "most", "all"), "rules.combined:Combined"),
}
"""The scorers with code of their own, written as entry points are, and imported only when they are used.

They are not in the package's metadata, so that no installed package can take their names, and so that a run
does not wait for every package to be searched.
"""


def built_in_names() -> list[str]:
    return [*built_in_rubrics(), *_BUILT_IN]


@cache
def catalogue() -> dict[str, dict[str, list[str]]]:
    """The built-in measures under `jobs`, and under `fits` the fields for which one is proposed."""
    return tomllib.loads(Path(__file__).with_name("catalogue.toml").read_text(encoding="utf-8"))


def built_in(name: str) -> BuiltIn | None:
    """The class of a built-in scorer that is no rubric."""
    if name not in _BUILT_IN:
        return None
    found: BuiltIn = pkgutil.resolve_name(f"judge._scorers.{_BUILT_IN[name]}")
    return found


def build(named: Named, setup: Setup) -> Scorer:
    """Raises InputError. With a run folder's files, it imports nothing that the folder names."""
    if callable(named):
        own = declared(named)
        return FunctionScorer(ScorerRef(own.name, own.name, {}), setup, own)
    ref = ScorerRef.parse(os.fspath(named), setup.files.start)
    if cascade.FIRST in ref.options:
        return cascade.Cascade(ref, setup, build(cascade.without_cascade(ref), setup))
    if kind := built_in(ref.target):
        return kind(ref, setup)
    if ref.is_file or ref.is_question or setup.files.has_built_in(ref.target):
        rubric = Rubric(ref, setup.files, setup.judges.max_tokens)
        return ProtocolScorer(ref, setup, rubric) if rubric.is_protocol else JudgedScorer(ref, setup, rubric)
    if setup.files.sealed:
        raise ref.error("the run folder holds no such measure. Is run.json whole?")
    return FunctionScorer(ref, setup, _users_code(ref))


def _users_code(ref: ScorerRef) -> Declared[..., Any]:
    if ref.is_code:
        return loading.from_path(ref)
    if found := loading.from_entry_point(ref):
        return found
    for name in built_in_rubrics():
        others = read_source(ScorerRef.parse(name), RubricFiles()).keys.get("also_called", ())
        if snake_case(ref.target).removesuffix("_metric") in others:
            raise ref.error(f"there is no such measure. What other tools call so is `{name}` here.")
    known = [*built_in_names(), *loading.installed()]
    raise ref.error(
        f"there is no such measure. A file's name ends in .jinja, and a question in ?. {suggest(ref.target, known)}"
    )


def build_all(named: Sequence[Named], setup: Setup) -> list[Scorer]:
    """Those that work from the others' scores come last."""
    first = [build(each, setup) for each in named if not _comes_after(each)]
    later = replace(setup, others=[scorer.info for scorer in first])
    scorers = first + [build(each, later) for each in named if _comes_after(each)]
    taken: set[str] = set()
    for scorer in scorers:
        for name in {scorer.info.name, *scorer.info.keys}:
            if name in taken:
                raise InputError(f"Another measure is also called `{name}`. Rename one file or function.")
            taken.add(name)
    return scorers


def _comes_after(named: Named) -> bool:
    if callable(named):
        return False
    ref = ScorerRef.parse(os.fspath(named))
    kind = built_in(ref.target)
    return cascade.FIRST in ref.options or (kind is not None and kind.info.after)
