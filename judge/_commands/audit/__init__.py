"""`judge audit`: how steady a run's judge is, and how easily a response can sway it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, Unpack, overload

import numpy as np

from judge._commands.arguments import config_of, judges_of
from judge._commands.audit.probes import Examiner, Findings, result_of, steadiness
from judge._commands.checking import checked
from judge._commands.finished_run import RunLike, stored_run
from judge._commands.recorder import Failures
from judge._commands.waiting import wait_for
from judge._core import InputError, RecordError, Score, arg, log
from judge._engine.config import ClientConfig
from judge._engine.dry_run import Plan
from judge._engine.engine import Engine
from judge._engine.progress import Progress
from judge._models.config import JudgeConfig
from judge._models.openai.address import address_of
from judge._models.spec import SCRIPTED, ModelSpec, is_cached
from judge._options import AuditOptions, DryRun
from judge._records.names import ALIASES
from judge._render.result import Result
from judge._runs import StoredRun
from judge._runs.costs import given_prices
from judge._runs.drawing import Drawn, draw
from judge._runs.reader import record_of
from judge._runs.spec import RunSpec
from judge._scorers.base import Setup
from judge._scorers.context import together
from judge._scorers.judged.scorer import JudgedScorer
from judge._scorers.registry import build
from judge._scores.runs import Runs
from judge._scores.scores import Scores
from judge._stats.intervals import Design

_LIMITS = ("concurrency", "rpm", "tpm", "timeout", "outage_wait")


def settings_for(
    stored: StoredRun, own: JudgeConfig, options: Mapping[str, Any], dry_run: bool
) -> tuple[JudgeConfig, ClientConfig]:
    """The run's own, but for what the arguments say."""
    before = stored.manifest.get("service") or {}
    limits = {
        key: before[key] for key in _LIMITS if isinstance(before.get(key), int | float) and before[key] > 0
    }
    given, config = judges_of({**options, "votes": None}), config_of({**limits, **options}, dry_run)
    judges = replace(
        own,
        models=given.models if options.get("model") else own.models,
        params=own.params | given.params,
        max_tokens=given.max_tokens or own.max_tokens,
        cache_tag=given.cache_tag or own.cache_tag,
    )
    if config.price is None and not options.get("model"):
        prices = given_prices(stored)
        judges = replace(judges, models=tuple(replace(m, price=prices.get(m.label)) for m in judges.models))
    for model in judges.models:
        if (model.kind == "function" or model.name == SCRIPTED) and model.function is None:
            what = "a scripted stub" if model.kind == "stub" else "a Python function"
            raise InputError(f"This run's judge was {what}, which is gone. Name a judge with {arg('model')}.")
    if not (options.get("model") or config.offline or config.dry_run):
        for model in judges.models:
            _check_address(model, config, stored.manifest.get("endpoints", {}).get(model.label))
    return judges, config


def _check_address(model: ModelSpec, config: ClientConfig, digest: str | None) -> None:
    """A run folder names no endpoint. The user's word is taken for it, and the environment's if its digest fits."""
    if model.kind != "endpoint" or (config.base_url and not model.has_own_url):
        return
    address = address_of(model, config.base_url, config.api_key)
    if address is None or digest not in (None, address.digest):
        way = arg("model", f"{model.name},base_url=URL") if model.has_own_url else arg("base_url", "URL")
        other = f" It was not at {address.shown}." if address else ""
        raise InputError(
            f"Where is this run's judge, `{model.label}`?{other} Give its endpoint with {way}. To use cached replies "
            f"alone, add {arg('offline', True)}."
        )


@overload
def audit(run: RunLike, *, dry_run: Literal[False] = False, **options: Unpack[AuditOptions]) -> Result: ...
@overload
def audit(run: RunLike, *, dry_run: Literal[True], **options: Unpack[AuditOptions]) -> Plan: ...
@overload
def audit(run: RunLike, *, dry_run: bool, **options: Unpack[AuditOptions]) -> Result | Plan: ...
@checked
def audit(run: RunLike, *, dry_run: DryRun = False, **options: Unpack[AuditOptions]) -> Result | Plan:
    """Tests how steady a run's judge is, and how easily it is swayed.

    Each sampled record is voted on again, and judged with neutral padding and with a demand for the lowest and
    the highest score. Rubrics, models, prices and limits are the run's own. The endpoint must be given,
    unless `$OPENAI_BASE_URL` is the run's.

    Args:
        run: A `Run`, or its folder.
    """
    return wait_for(_Auditor(stored_run(run), options, dry_run).audit())


@dataclass(frozen=True)
class _Examined:
    """One record's findings, for each examiner."""

    findings: list[Findings]

    @property
    def asked(self) -> list[Score]:
        return [score for found in self.findings for score in found.asked]

    @property
    def failed(self) -> bool:
        return any(score.status == "failed" for score in self.asked)


class _Auditor:
    def __init__(self, stored: StoredRun, options: AuditOptions, dry_run: bool) -> None:
        own = RunSpec.of(stored)
        judged = [info for info in own.scorers if info.asks_judge and not info.is_users_code]
        refs = [info.ref for info in judged if not info.after]
        if judged and not refs:
            raise InputError(f"An audit does not probe a cascade. Audit a run of {judged[0].stem} alone.")
        if not refs:
            raise InputError(f"No measure of {stored.folder} asks a model, so there is no judge to audit.")
        judges, self._config = settings_for(stored, own.judges, options, dry_run)
        self._same_judge = replace(judges, max_tokens=own.judges.max_tokens) == own.judges
        self._served = stored.manifest["served"]
        self._votes, seed = options["votes"], options["seed"]
        self._sample = draw(stored, options["sample"], seed)

        judges = replace(judges, fallback=None, seeds_each_vote=True)
        built = [build(ref, Setup(judges, own.files)) for ref in refs]
        scorers = [scorer for scorer in built if isinstance(scorer, JudgedScorer)]
        if not scorers:
            raise InputError(
                f"{built[0].info.name} is a protocol or a comparison of pairs, which an audit does not probe. "
                "To test its judge, see `order_agreement`, or run llmbar or judgebench with that judge."
            )
        self._spec = replace(own, scorers=[scorer.info for scorer in scorers], judges=judges)
        mapped = stored.manifest.get("selection", {}).get("map", {}).get("response", "response")
        self._examiners = []
        for scorer in scorers:
            scorer.fit([drawn.record for drawn in self._sample])
            columns = ["response", *ALIASES["response"], mapped]
            self._examiners += [
                Examiner(scorer, name, judges, self._votes, columns, own.allowed) for name in scorer.keys
            ]

        grouping = replace(own.grouping, by=(), cluster=options.get("cluster") or own.grouping.cluster)
        scores = Scores.load(Runs({str(stored.folder): stored}), (), grouping)
        rows = np.array([drawn.line - 1 for drawn in self._sample])
        self._design = Design(scores.clusters(rows))
        self._about = {
            "sample": len(self._sample),
            "records": stored.manifest["records"],
            "seed": seed,
            "cluster": scores.clustered_by(rows),
        }

    async def audit(self) -> Result | Plan:
        async with Engine(self._spec.judges, self._config) as engine:
            examined = await self._examine_all(engine)
            if self._same_judge and self._was_replaced(engine):
                log.info(
                    "The judge answers under a new name since the run, so it scores these records again."
                )
                self._same_judge = False
                examined = await self._examine_all(engine)
            if self._config.dry_run:
                for found in examined:
                    engine.dry_run.count(found.asked)
                return engine.dry_run.plan()
        for text in self._failures(examined):
            log.warning("%s", text)
        rows = [
            row
            for place, examiner in enumerate(self._examiners)
            for row in steadiness(examiner, [found.findings[place] for found in examined], self._design)
        ]
        return result_of(rows, self._spec.measures, self._about, engine.models.ledger.to_json())

    async def _examine_all(self, engine: Engine) -> list[_Examined]:
        examined: list[_Examined] = []
        await engine.map(
            lambda: self._sample,
            lambda drawn: self._examine(drawn, engine),
            lambda drawn, found: examined.append(found),
            Progress("Auditing", len(self._sample)),
            requests_each=self._votes,
        )
        return examined

    def _was_replaced(self, engine: Engine) -> bool:
        judges = () if self._config.dry_run else self._spec.judges.models
        names = (
            (self._served.get(each.label), engine.models.own(each).used - {None})
            for each in judges
            if is_cached(each.name)
        )
        return any(before and not now.issubset(before) for before, now in names)

    async def _examine(self, drawn: Drawn, engine: Engine) -> _Examined:
        record = drawn.record
        if "images" in drawn.result:
            if self._config.offline:  # the cache knows an image by its digest
                record = record_of(drawn.result)
            with suppress(RecordError):  # found once, for all of the record's variants
                record.images()
        scores = drawn.result["scores"] if self._same_judge else {}
        return _Examined(
            await together([e.examine(record, scores.get(e.key), engine) for e in self._examiners])
        )

    def _failures(self, examined: list[_Examined]) -> Iterator[str]:
        failures = Failures()
        for drawn, own in zip(self._sample, examined, strict=True):
            for examiner, found in zip(self._examiners, own.findings, strict=True):
                for score in found.asked:
                    if score.status == "failed":
                        failures.add(examiner.key, drawn.record, score.reason or "")
        return failures.warnings()
