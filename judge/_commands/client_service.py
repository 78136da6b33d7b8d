"""The thread behind a `Client`: an engine on an event loop of its own."""

import asyncio
import atexit
import os
import threading
from collections.abc import Hashable, Sequence
from concurrent.futures import Future
from typing import Any, cast

from judge._commands.run import suite_of
from judge._core import InputError, Record, Score, log
from judge._engine.config import ClientConfig
from judge._engine.engine import Engine, new_session
from judge._models.config import JudgeConfig
from judge._models.halt import NeverHalts
from judge._options import UNSEEN_EVIDENCE
from judge._records.evidence import Evidence
from judge._records.fields import FieldMap
from judge._rubric import RubricFiles
from judge._scorers.base import Setup
from judge._scorers.suite import Suite

Scores = dict[str, Score]

_MOST_SUITES = 256
_GRACE_AT_EXIT = 2.0
"""Seconds that the calls under way get when the program ends with its client still open."""

_running: set["Service"] = set()
"""A forked process keeps its parent's too, since collecting them would close connections that both share."""


@atexit.register
def _stop_all() -> None:
    for service in list(_running):
        service.stop()
        service.wait(_GRACE_AT_EXIT)


class Service:
    """An engine on an event loop in a thread of its own, which every caller's work is handed to."""

    def __init__(self, judges: JudgeConfig, config: ClientConfig, allowed: Sequence[str]) -> None:
        self._allowed = allowed
        self.engine = Engine(judges, config, halt=NeverHalts())
        self._judges, self._config, self._process = judges, config, os.getpid()
        self._suites: dict[tuple[Hashable, ...], tuple[Suite, list[Any]]] = {}
        self._calls: set[asyncio.Task[None]] = set()
        self._lock = threading.RLock()  # a collection, which calls `stop`, may come at any time
        self._thread = threading.Thread(target=self._serve, name="judge-client", daemon=True)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._stopping = asyncio.Event()
        self.stopped = False

    @property
    def is_inherited(self) -> bool:
        """True in a forked process, where the thread is gone and the connections are the parent's."""
        return self._process != os.getpid()

    def refuse_own_thread(self) -> None:
        if threading.current_thread() is self._thread:
            raise InputError(
                "This would wait for itself: in the client's own thread, use `await client.ascore`."
            )

    def submit(self, record: Record, read_by: FieldMap, rubrics: list[Any]) -> Future[Scores]:
        """The future cannot be cancelled, so the work always ends, and no paid reply is lost."""
        future: Future[Scores] = Future()
        future.set_running_or_notify_cancel()
        with self._lock:
            if self.stopped:
                raise InputError("This client is closed. Make a new one.")
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                _running.add(self)
                self._thread.start()
            self._loop.call_soon_threadsafe(self._begin, record, read_by, rubrics, future)
        return future

    def stop(self) -> None:
        """Takes no further call. The thread ends once those under way have."""
        if self.is_inherited:
            return
        with self._lock:
            if self._loop and not self.stopped:
                self._loop.call_soon_threadsafe(self._stopping.set)
            self.stopped = True

    def wait(self, seconds: float | None = None) -> None:
        if self._thread.is_alive() and threading.current_thread() is not self._thread:
            self._thread.join(seconds)

    def _serve(self) -> None:
        assert self._loop
        try:
            self._loop.run_until_complete(self._until_stopped())
        finally:
            self._loop.close()
            _running.discard(self)

    async def _until_stopped(self) -> None:
        await self._stopping.wait()
        if self._calls:
            await asyncio.wait(self._calls)
        await self.engine.models.exit.aclose()

    def _begin(self, record: Record, read_by: FieldMap, rubrics: list[Any], future: Future[Scores]) -> None:
        call = asyncio.create_task(self._score(record, read_by, rubrics, future))
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)

    async def _score(
        self, record: Record, read_by: FieldMap, rubrics: list[Any], future: Future[Scores]
    ) -> None:
        try:
            suite = self._suite(rubrics)
            suite.check_controls([record])
            if UNSEEN_EVIDENCE not in self._allowed:
                Evidence([read_by], suite.shown, suite.read).check(record)
            if record.get("image") and any(model.kind == "local" for model in self._judges.everyone):
                suite.fit([record])  # refuses a rubric whose image the embedded judge could not see
            # Each call is a session of its own, so a record that failed in an outage is tried again.
            scored = await suite.score(record, self.engine.attempts(new_session()))
        except BaseException as error:  # whatever it is, it ends this call and not the thread
            future.set_exception(error)
        else:
            future.set_result(scored.scores)

    def _suite(self, rubrics: list[Any]) -> Suite:
        key = tuple(_identity(rubric) for rubric in rubrics)
        # The rubrics are kept too, so that no other object can take the id of one.
        entry = self._suites.pop(key, None) or (self._new_suite(rubrics), rubrics)
        self._suites[key] = entry
        if len(self._suites) > _MOST_SUITES:
            del self._suites[next(iter(self._suites))]
        return entry[0]

    def _new_suite(self, rubrics: list[Any]) -> Suite:
        suite = suite_of(
            rubrics, Setup(self._judges, RubricFiles(downloads=self._config.downloads)), self._allowed
        )
        for info in suite.infos:
            if info.needs_corpus:
                raise InputError(
                    f"`{info.name}` works on a whole set of records at once. Use judge.run for it."
                )
            for text in info.cautions:
                log.warning("%s", text)
        return suite


def _identity(rubric: Any) -> Hashable:
    if not callable(rubric):
        return str(rubric)
    try:
        hash(rubric)
    except TypeError:  # such as an instance of a dataclass
        return id(rubric)
    return cast(Hashable, rubric)
