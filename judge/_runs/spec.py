"""What decides a run's figures: its scorers, judges and grouping. It goes into `run.json` and comes back out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache

import pydantic

from judge._core import InputError, Measure
from judge._json import Json
from judge._models.config import JudgeConfig
from judge._models.spec import ModelSpec
from judge._rubric import RubricFiles
from judge._runs.reader import StoredRun
from judge._runs.writer import MANIFEST
from judge._scorers.base import ScorerInfo, Setup
from judge._scorers.judged.votes import cite_settings
from judge._scorers.registry import build_all
from judge._stats.table import Grouping
from judge._version import __version__

Served = Mapping[str, Sequence[str]]
"""For each model: the names under which it answered, and the settings that it refused."""


@cache
def _infos() -> pydantic.TypeAdapter[list[ScorerInfo]]:
    return pydantic.TypeAdapter(list[ScorerInfo])


@dataclass(frozen=True)
class RunSpec:
    """It is data: a run is reported and compared from this, without its scorers."""

    scorers: Sequence[ScorerInfo]
    judges: JudgeConfig
    grouping: Grouping
    files: RubricFiles

    @classmethod
    def of(cls, stored: StoredRun) -> RunSpec:
        manifest = stored.manifest
        try:
            settings = manifest["settings"]
            judges = JudgeConfig.from_json(settings["judging"])
            grouping = Grouping.from_json(settings["grouping"])
            files = RubricFiles(manifest["sources"], settings.get("inherits_blocks", False))
            if "scorers" in manifest:
                scorers = _infos().validate_python(manifest["scorers"])
            else:  # the first release stored only their names, and had none but the built-in ones
                scorers = [scorer.info for scorer in build_all(settings["rubrics"], Setup(judges, files))]
            return cls(scorers, judges, grouping, files)
        except (KeyError, TypeError, AttributeError, pydantic.ValidationError) as error:
            said = " ".join(repr(error).split())[:200]
            raise InputError(
                f"{stored.folder / MANIFEST}: its settings are damaged ({said}). Restore it."
            ) from None

    def to_json(self) -> Json:
        """Its keys of `run.json`."""
        settings = {
            "rubrics": [scorer.ref for scorer in self.scorers],
            "judging": self.judges.to_json(),
            "grouping": asdict(self.grouping),
            "inherits_blocks": self.files.inherits_blocks,
        }
        scorers = _infos().dump_python(list(self.scorers), mode="json", exclude_defaults=True)
        return {"settings": settings, "scorers": scorers, "sources": self.files.texts}

    @property
    def measures(self) -> list[Measure]:
        return [
            replace(m, about=m.about or scorer.about, has_one_vote=self._has_one_vote(scorer))
            for scorer in self.scorers
            for m in scorer.measures
        ]

    def _has_one_vote(self, scorer: ScorerInfo) -> bool:
        return len(self.judges.models) == 1 and cite_settings({"votes": 1}) in scorer.version.split()

    @property
    def asks_judge(self) -> bool:
        return any(scorer.asks_judge for scorer in self.scorers)

    @property
    def stubbed(self) -> set[str]:
        """The measures that hold the test judge's made-up scores."""
        if all(model.kind != "stub" for model in self.judges.everyone):
            return set()
        made_up = [scorer for scorer in self.scorers if scorer.asks_judge or scorer.after]
        return {measure.name for scorer in made_up for measure in scorer.measures}

    def signature(self, served: Served, method: str) -> str:
        """One line that tells a reader whether two papers' figures are comparable."""
        scorers = [cite_scorer(scorer, served) for scorer in self.scorers]
        return " | ".join([f"judge {__version__}", *scorers, *self.cite_judges(served), method])

    def cite_judges(self, served: Served) -> list[str]:
        def cite(model: ModelSpec) -> str:
            name = model.name if model.label == model.name else f"{model.label}={model.name}"
            notes = [note for note in served.get(model.label, ()) if note != model.name]
            if model.params:
                notes.append(cite_settings(dict(sorted(model.params.items()))))
            if model.kind == "stub":
                notes.append("STUB, not a real judge")
            return f"{name} ({'; '.join(notes)})" if notes else name

        parts = []
        if self.asks_judge:
            parts.append("model=" + "+".join(map(cite, self.judges.models)))
            if self.judges.fallback:
                parts.append(f"fallback={cite(self.judges.fallback)}")
        if self.judges.cache_tag:
            parts.append(f"tag={self.judges.cache_tag}")
        return parts


def cite_scorer(scorer: ScorerInfo, served: Served) -> str:
    if scorer.model is None:
        return scorer.version
    return f"{scorer.version} ({'; '.join(served.get(scorer.model) or [scorer.model])})"
