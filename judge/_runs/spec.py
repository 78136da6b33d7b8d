"""What decides a run's figures: its scorers, judges and grouping. It goes into `run.json` and comes back out."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from judge._core import Measure, fold
from judge._core.measure import told_apart
from judge._json import Json
from judge._models.config import JudgeConfig
from judge._models.spec import ModelSpec
from judge._records.moving import shared_folder
from judge._records.names import is_field
from judge._rubric import RubricFiles
from judge._runs.reader import StoredRun
from judge._scorers.base import ScorerInfo, infos_of, infos_to_json
from judge._scorers.judged.votes import cite_settings
from judge._version import __version__

_OPTIONS = re.compile(r",\s*[\w.-]+\s*=.*", re.DOTALL)
Served = Mapping[str, Sequence[str]]
"""For each model: the names under which it answered, and the settings that it refused."""


@dataclass(frozen=True)
class Grouping:
    """How records are grouped and clustered, and how intervals are made."""

    by: tuple[str, ...] = ()
    cluster: str | None = None
    """A field; "none"; or None for the image where images repeat, and else the question."""
    bootstrap: bool = False
    macro: str | None = None
    levels: tuple[str, ...] = ()
    """The order of the levels, if the user gave one."""
    by_question: bool = True
    """Whether answers to one question are a cluster. A stored run keeps its own."""

    @classmethod
    def from_json(cls, stored: Json) -> Grouping:
        return replace(cls(**stored), by=tuple(stored["by"]), levels=tuple(stored.get("levels", ())))

    @property
    def cluster_field(self) -> str | None:
        """The field that is named to cluster by, if one is."""
        return None if self.cluster is None or fold(self.cluster) == "none" else self.cluster

    def order_of(self, name: str) -> tuple[str, ...]:
        """The user's order for this field's values, if it holds the levels."""
        return self.levels if is_field(name, "level") else ()

    @property
    def fields(self) -> tuple[str, ...]:
        """Those that make groups or macro parts."""
        return (*self.by, self.macro) if self.macro else self.by


@dataclass(frozen=True)
class RunSpec:
    """It is data: a run is reported and compared from this, without its scorers."""

    scorers: Sequence[ScorerInfo]
    judges: JudgeConfig
    grouping: Grouping
    files: RubricFiles
    allowed: tuple[str, ...] = ()
    """The rules that the user has loosened."""

    @classmethod
    def of(cls, stored: StoredRun) -> RunSpec:
        with stored.reading_settings():
            manifest, settings = stored.manifest, stored.manifest["settings"]
            return cls(
                infos_of(manifest["scorers"]),
                JudgeConfig.from_json(settings["judging"]),
                Grouping.from_json(settings["grouping"]),
                RubricFiles(manifest["sources"], settings["inherits_blocks"]),
                tuple(settings["allowed"]),
            )

    def to_json(self) -> Json:
        """Its keys of `run.json`. Rubrics' files are named from the folder that they share."""
        folder = self._rubrics_folder()
        scorers = [replace(scorer, ref=scorer.ref.removeprefix(folder)) for scorer in self.scorers]
        settings = {
            "rubrics": [scorer.ref for scorer in scorers],
            "judging": self.judges.to_json(),
            "grouping": asdict(self.grouping),
            "inherits_blocks": self.files.inherits_blocks,
            "allowed": list(self.allowed),
        }
        sources = {name.removeprefix(folder): text for name, text in self.files.texts.items()}
        return {"settings": settings, "scorers": infos_to_json(scorers), "sources": sources}

    def _rubrics_folder(self) -> str:
        """Empty if a replay would look for a file by its whole path, as one that an option or a rubric names."""
        texts = self.files.texts
        folder = shared_folder([*texts, *(scorer.ref.partition(",")[0] for scorer in self.scorers)])
        quoting = [*texts.values(), *(scorer.ref.partition(",")[2] for scorer in self.scorers)]
        would_clash = len({name.removeprefix(folder) for name in texts}) < len(texts)
        return "" if would_clash or any(folder in text for text in quoting) else folder

    @cached_property
    def measures(self) -> list[Measure]:
        """Every scorer's, with what only the whole run knows of them."""
        has_stub = any(model.kind == "stub" for model in self.judges.everyone)
        return told_apart(
            [
                replace(
                    measure,
                    title=_OPTIONS.sub("", measure.title or scorer.name) + _criterion(measure, scorer),
                    about=measure.about or scorer.about,
                    has_one_vote=len(self.judges.models) == 1 and scorer.votes == 1,
                    is_stub=has_stub and (scorer.asks_judge or scorer.after),
                )
                for scorer in self.scorers
                for measure in scorer.measures
            ]
        )

    @property
    def asks_judge(self) -> bool:
        return any(scorer.asks_judge for scorer in self.scorers)

    def signature(self, served: Served, method: str) -> str:
        """One line that tells a reader whether two papers' figures are comparable."""
        scorers = [cite_scorer(scorer, served) for scorer in self.scorers]
        return " | ".join([f"judge {__version__}", *scorers, *self._cite_judges(served), method])

    def _cite_judges(self, served: Served) -> Iterator[str]:
        if self.asks_judge:
            yield "model=" + "+".join(cite_model(model, served) for model in self.judges.models)
            if self.judges.fallback:
                yield f"fallback={cite_model(self.judges.fallback, served)}"
        if self.judges.cache_tag:
            yield f"tag={self.judges.cache_tag}"


def _criterion(measure: Measure, scorer: ScorerInfo) -> str:
    return "" if measure.title else measure.rubric.removeprefix(scorer.name)


def cite_model(model: ModelSpec, served: Served) -> str:
    """A judge, with the names under which it answered and its own settings."""
    name = model.name if model.label == model.name else f"{model.label}={model.name}"
    notes = [note for note in served.get(model.label, ()) if note != model.name]
    if model.params:
        notes.append(cite_settings(dict(sorted(model.params.items()))))
    if model.kind == "stub":
        notes.append("STUB, not a real judge")
    return f"{name} ({'; '.join(notes)})" if notes else name


def cite_scorer(scorer: ScorerInfo, served: Served) -> str:
    """A scorer's version, with the model of its own if it has one."""
    if scorer.model is None:
        return scorer.version
    return f"{scorer.version} ({'; '.join(served.get(scorer.model) or [scorer.model])})"
