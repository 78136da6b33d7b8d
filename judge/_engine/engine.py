"""The engine asks models (`ask`), and works through items (`map`). Every command that asks uses one."""

from __future__ import annotations

import secrets
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from importlib.util import find_spec
from typing import Self, TypeVar

from judge._core import Prompt, Record, Reply, arg, log, missing_extra
from judge._core.errors import is_in_shell
from judge._core.text import cost_line
from judge._engine import ray
from judge._engine.attempts import Attempts
from judge._engine.config import ClientConfig
from judge._engine.dry_run import DryRun
from judge._engine.executor import Executor, Outcome, Recorder, Work
from judge._engine.models import Models
from judge._engine.progress import Progress
from judge._engine.stream import in_order
from judge._models.config import JudgeConfig, Sampler
from judge._models.halt import Halt
from judge._models.layers.cache import default_folder
from judge._models.local.classifier import Classifier
from judge._models.local.local import LocalModel
from judge._models.spec import ModelSpec
from judge._scorers.context import Answer
from judge._scorers.suite import Scored, Suite

T = TypeVar("T")
R = TypeVar("R", bound=Outcome)


def new_session() -> str:
    return secrets.token_hex(6)


class Engine:
    def __init__(self, judges: JudgeConfig, config: ClientConfig, halt: Halt | None = None) -> None:
        config = replace(config, reuse=config.reuse or bool(judges.cache_tag))
        self.models = Models(judges.everyone, config, halt or Halt())
        self._judges, self._session = judges, new_session()
        self.executor = _executor(self.models, judges, self._session)
        self._attempts = self.attempts(self._session)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, failure: object, *_: object) -> None:
        await self.models.exit.aclose()
        if failure and (
            cost := cost_line(self.models.ledger.to_json())
        ):  # a finished command reports its own
            log.info("%s", cost)

    @property
    def dry_run(self) -> DryRun:
        """What has been noted, for an engine that sends nothing."""
        assert isinstance(self.executor, DryRun)
        return self.executor

    def check_reachable(self) -> None:
        """Raises the InputError that a first request would: for a judge without an endpoint, or without its extra."""
        for spec in () if self.models.config.offline else self._judges.models:
            if spec.kind == "endpoint":
                self.models.address(spec)
            else:
                self.executor.embedded(spec)

    async def load(self, suite: Suite) -> None:
        """Loads the models that the suite runs in this process."""
        own = [ModelSpec.named(info.model) for info in suite.infos if info.model]
        judges = self._judges.everyone if any(info.asks_judge for info in suite.infos) else ()
        for spec in () if self.models.config.offline else (*own, *judges):
            if spec.kind != "endpoint" and isinstance(
                model := self.executor.embedded(spec), Classifier | LocalModel
            ):
                await model.load()

    def attempts(self, session: str) -> Attempts:
        return Attempts(self.models.stored, self.executor, session)

    async def ask(
        self, prompt: Prompt, parse: Callable[[Reply], T], *, sampler: Sampler, vote: int = 0
    ) -> Answer[T]:
        """Asks until `parse` no longer raises Invalid. Raises Deferred if the request was only noted."""
        return await self._attempts.ask(prompt, parse, sampler=sampler, vote=vote)

    def stored(self, key: str) -> Reply | None:
        """Only a replay has such replies."""
        return None

    async def score(self, record: Record, suite: Suite) -> Scored:
        return await suite.score(record, self._attempts)

    async def spread(
        self,
        items: Callable[[], Iterable[T]],
        work: Work[T],
        recorder: Recorder,
        progress: Progress,
        uses: set[str],
    ) -> None:
        """As `map`, but on Ray if the user has asked for it. `uses` are the kinds of model that the work asks."""
        config, judges = self.models.config, tuple(self._judges.everyone)
        if config.ray and not config.dry_run:
            if not all(map(find_spec, ("ray", "cloudpickle", "pyarrow", "pandas"))):
                raise missing_extra("ray", arg("ray"))
            ray.set_environment(config.ray.address)
            from judge._engine.ray.driver import Driver
            from judge._engine.ray.keeper import Job

            folder = default_folder().absolute() if config.cache is True else config.cache
            job = Job(
                judges, replace(config, cache=folder), self.models.addresses, self._session, is_in_shell()
            )
            if uses and any(spec.function for spec in judges):
                log.warning("A model that is a Python function stays in this process, and so does the work.")
            elif await Driver(config.ray, self.models, job, uses).spread(items(), work, recorder, progress):
                return
        await self.map(items, lambda item: work(item, self._attempts), recorder.add, progress)

    async def map(
        self,
        items: Callable[[], Iterable[T]],
        work: Callable[[T], Awaitable[R]],
        emit: Callable[[T, R], None],
        progress: Progress,
        requests_each: int = 1,
    ) -> None:
        """The one work loop.

        Args:
            items: Gives the items, as often as it is called: batches need several passes.
            work: Is awaited for many items at once.
            emit: Gets each item with its outcome, in input order.
            progress: Counts the items that are done.
            requests_each: How many requests an item has in flight, so that fewer items fill the same window.
        """
        workers, halt = max(2, self.executor.workers // requests_each), self.models.halt

        async def counted(item: T) -> R:
            outcome = await work(item)
            progress.advance(outcome.failed)
            return outcome

        await self.executor.prepare(
            lambda: in_order(items(), work, lambda item, outcome: None, workers, halt)
        )
        self.models.forget_used()
        with progress:
            await in_order(items(), counted, emit, workers, halt)
        self.models.check_unchanged()


def _executor(models: Models, judges: JudgeConfig, session: str) -> Executor:
    config = models.config
    if config.dry_run:
        return DryRun(models, judges)
    if config.batch and not config.offline:
        from judge._engine.batch.executor import BatchExecutor

        return BatchExecutor(models, judges, session)
    return Executor(models)
