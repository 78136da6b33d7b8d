"""The runs that a command reads, and the rule that only like is compared with like."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from judge._core import InputError, Measure, arg, fold, log
from judge._core.measure import told_apart
from judge._core.rows import ResultRow
from judge._options import OTHER_JUDGES
from judge._runs import StoredRun
from judge._runs.spec import Grouping, RunSpec, cite_model, cite_scorer
from judge._scores.columns import field_text
from judge._scores.where import Search, Where

RUN_NAME, RUN_FOLDER = RUN = ("run", "run_folder")
"""Fields that name each record's run, as it was given. The second is for records with a `run` of their own."""


def results_of(stored: StoredRun, results: Iterable[ResultRow] | None = None) -> Iterator[ResultRow]:
    """A run's results, or these few of them, each knowing its file even if the run had only one."""
    inputs = stored.manifest["inputs"]
    for result in stored.results() if results is None else results:
        if len(inputs) == 1:
            result["record"].setdefault("file", inputs[0]["name"])
        yield result


class Runs(dict[str, StoredRun]):
    """Runs by the names that the user knows them by.

    Args:
        named: The runs, in the order in which they were given.
        where: Which of their records count.
        allowed: The rules that the user has loosened with `allow`.
    """

    def __init__(
        self, named: Mapping[str, StoredRun], where: Where | None = None, allowed: Collection[str] = ()
    ) -> None:
        super().__init__(named)
        self.where, self.allowed = where or Where(), allowed
        self._is_searched = False

    def part(self, names: Iterable[str]) -> Runs:
        """Some of the runs. The values of `where` need only be in any of them all."""
        search = self.search()
        for result in (
            (result for name in self for result in self.results(name)) if not search.is_over else ()
        ):
            search.keeps(result)
            if search.is_over:
                break
        search.finish()
        part = Runs({name: self[name] for name in names}, self.where, self.allowed)
        self._is_searched = part._is_searched = True
        return part

    def search(self) -> Search:
        """For one reading of all the records."""
        return Search(self.where, self._is_searched)

    @cached_property
    def specs(self) -> dict[str, RunSpec]:
        """Each run's scorers, judges and grouping, by its name."""
        return {name: RunSpec.of(run) for name, run in self.items()}

    @staticmethod
    def name_in(result: ResultRow, name: str) -> None:
        """Gives a record its run's name in the fields `RUN`, unless it has such a field of its own."""
        result["record"].setdefault(RUN_NAME, name)
        result["record"].setdefault(RUN_FOLDER, name)

    def results(self, name: str) -> Iterator[ResultRow]:
        """All of one run's results, each with the run's name."""
        for result in results_of(self[name]):
            self.name_in(result, name)
            yield result

    def have(self, field: str) -> bool:
        """Whether each run's first record has a value for it."""
        firsts = (next(self.results(name), None) for name in self)
        return all(first and field_text(first, field) for first in firsts)

    @property
    def field(self) -> str:
        """The field that tells the runs apart: `run`, unless the records have one of their own."""
        firsts = (next(run.results(), None) for run in self.values())
        return (
            RUN_FOLDER
            if any(first and RUN_NAME in map(fold, first["record"]) for first in firsts)
            else RUN_NAME
        )

    def system_field(self, given: str, baseline: str | None) -> str:
        """The runs are the systems, if their records name no system, and any baseline is one of them."""
        if given != "system" or len(self) < 2 or self.have(given):
            return given
        if baseline is None:
            named = any(field_text(result, given) for name in self for result in self.results(name))
            return given if named else self.field
        return self.field if Path(baseline) in map(Path, self) else given

    def clustered(self, grouping: Grouping) -> Grouping:
        """The grouping with the runs' own clusters, unless it names some."""
        own = [spec.grouping for spec in self.specs.values()]
        named = sorted({each.cluster for each in own if each.cluster})
        if len(named) > 1 and not grouping.cluster:
            raise InputError(
                f"The runs were clustered differently ({', '.join(named)}). Choose one with {arg('cluster')}."
            )
        cluster = grouping.cluster or next(iter(named), None)
        return replace(grouping, cluster=cluster, by_question=any(each.by_question for each in own))

    def holders(self, name: str) -> dict[str, Measure]:
        """The runs that have the measure of this name, each with its own."""
        return {run: m for run, spec in self.specs.items() for m in spec.measures if m.name == name}

    @property
    def measures(self) -> list[Measure]:
        """Those of any run. Each says of itself what is true of it in some run."""
        names = dict.fromkeys(measure.name for spec in self.specs.values() for measure in spec.measures)
        return told_apart([_merged(list(self.holders(name).values())) for name in names])

    def shared_measures(self) -> list[Measure]:
        """The measures that every run has, with the same metrics. Raises InputError if there is none."""

        def is_shared(own: Collection[Measure]) -> bool:
            return len(own) == len(self) and len({tuple(x.name for x in m.metrics) for m in own}) == 1

        shared = [measure for measure in self.measures if is_shared(self.holders(measure.name).values())]
        if not shared:
            listed = (
                f"{run} has {', '.join(m.name for m in spec.measures)}" for run, spec in self.specs.items()
            )
            raise InputError(
                f"The runs have no measure in common: {'; '.join(listed)}. Judge them by the same measures, or set "
                "them side by side with `judge report --baseline NAME` or `judge report --system system`."
            )
        if left := [measure.name for measure in self.measures if measure not in shared]:
            log.warning("The runs' measures differ; only some have %s, which is left out.", ", ".join(left))
        self.refuse_other_scales(shared)
        return shared

    def refuse_other_scales(self, measures: Sequence[Measure]) -> None:
        """Two rubrics may share a name and nothing else. No option makes their figures comparable."""
        for measure in measures:
            own = self.holders(measure.name).items()
            scales = {run: f"is from {m.scale[0]:g} to {m.scale[1]:g}" for run, m in own if m.scale}
            directions = {run: f"is better when {m.better}" for run, m in own if m.better}
            for said in (scales, directions):
                if len(set(said.values())) > 1:
                    listed = "; ".join(f"in {run} it {text}" for run, text in said.items())
                    raise InputError(
                        f"The runs mean different things by {measure.name}: {listed}. Judge them by the same measure."
                    )

    def refuse_unlike(self, measures: Sequence[Measure]) -> None:
        """Figures are set against each other, or pooled, only if the same measure and judge gave them."""
        if OTHER_JUDGES in self.allowed:
            return
        seen: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        rubrics = {measure.rubric for measure in measures}
        fell_back = any(
            spec.judges.fallback and spec.judges.fallback.label in self[name].manifest["served"]
            for name, spec in self.specs.items()
        )
        for name, spec in self.specs.items():
            served = self[name].manifest["served"]
            judges = spec.judges.everyone if fell_back else spec.judges.models
            for scorer in (scorer for scorer in spec.scorers if rubrics.intersection(scorer.keys)):
                seen["rubrics", scorer.name][name] = scorer.version
                if scorer.model in served:
                    seen["models", scorer.name][name] = cite_scorer(scorer, served)
            if spec.asks_judge and any(
                s.asks_judge or s.after for s in spec.scorers if rubrics.intersection(s.keys)
            ):
                seen["judges", ""][name] = "+".join(sorted(cite_model(model, {}) for model in judges))
                if spec.judges.cache_tag:  # the user's word on which weights a name stands for
                    seen["judges", "\0tag"][name] = f"tag={spec.judges.cache_tag}"
                for model in (model for model in judges if model.label in served):
                    seen["judges", model.label][name] = cite_model(model, served)
        for (what, _), cited in seen.items():
            if len(set(cited.values())) > 1:
                listed = "; ".join(f"{run}: {text}" for run, text in cited.items())
                raise InputError(
                    f"The runs' {what} differ, so a difference could come from that alone ({listed}). Score them "
                    f"alike: cached replies and rules cost nothing. To compare them as they are, add "
                    f"{arg('allow', OTHER_JUDGES)}."
                )


def _merged(own: Sequence[Measure]) -> Measure:
    return replace(
        own[0],
        has_one_vote=all(measure.has_one_vote for measure in own),
        is_stub=any(measure.is_stub for measure in own),
        is_comparable=all(measure.is_comparable for measure in own),
        lacking=tuple(each for measure in own for each in measure.lacking),
        notes=tuple(dict.fromkeys(note for measure in own for note in measure.notes)),
    )
