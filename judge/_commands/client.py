"""`judge.Client`: scores single records for as long as a program runs, by an engine on a thread of its own."""

import asyncio
import atexit
import math
import os
import threading
import time
import weakref
from collections.abc import Hashable, Iterable, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, Self, Unpack, cast

from judge._commands.arguments import config_of, field_map_of, judges_of
from judge._commands.checking import checked, listed, several
from judge._commands.run import suite_of
from judge._core import InputError, Record, Score, log
from judge._engine.config import ClientConfig
from judge._engine.engine import Engine, new_session
from judge._models.config import JudgeConfig
from judge._models.halt import NeverHalts
from judge._models.layers.callers import Caller
from judge._options import UNSEEN_EVIDENCE, ClientOptions, Rubrics
from judge._records import RecordReader
from judge._records.evidence import Evidence
from judge._records.fields import FieldMap
from judge._records.readers.python_objects import is_frame, read_frame
from judge._rubric import RubricFiles
from judge._scorers.base import Setup
from judge._scorers.context import together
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


class Call:
    """What one caller waits for.

    Args:
        records: Each with how it was read.
        rubrics: As the user gave them.
        ends: When its deadline passes, by `time.monotonic`.
        loads: Whether the local models are loaded, though no record may need them.
    """

    def __init__(
        self,
        records: list[tuple[Record, FieldMap]],
        rubrics: list[Any],
        ends: float | None,
        loads: bool = False,
    ) -> None:
        self.records, self.rubrics, self.ends, self.loads = records, rubrics, ends, loads
        self.keys: list[str] = []
        self.scores: list[Scores] = [{} for _ in records]
        self.outcome: Future[list[Scores]] = Future()

    def settle(self, error: BaseException | None = None) -> None:
        """Gives the caller the error, or else the scores so far, unless it has had its answer or has gone."""
        late = "there was no verdict by the deadline"
        with suppress(InvalidStateError):
            if error:
                self.outcome.set_exception(error)
            else:
                found = [
                    {key: own.get(key) or Score.failed(late) for key in self.keys} for own in self.scores
                ]
                self.outcome.set_result(found)


class Service:
    """An engine on an event loop in a thread of its own, which every caller's work is handed to."""

    def __init__(self, judges: JudgeConfig, config: ClientConfig, allowed: Sequence[str]) -> None:
        self._allowed = allowed
        self.engine = Engine(judges, config, halt=NeverHalts())
        self._judges, self._config, self._process = judges, config, os.getpid()
        self._suites: dict[tuple[Hashable, ...], tuple[Suite, list[Any]]] = {}
        self._calls: dict[asyncio.Task[None], Call] = {}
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

    def submit(self, call: Call) -> Future[list[Scores]]:
        """If the future is cancelled, or the deadline passes, nothing more is sent for that call."""
        with self._lock:
            if self.stopped:
                raise InputError("This client is closed. Make a new one.")
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                _running.add(self)
                self._thread.start()
            self._loop.call_soon_threadsafe(self._begin, call)
        return call.outcome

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
        while waiting := [
            asyncio.wrap_future(call.outcome) for call in self._calls.values() if not call.outcome.done()
        ]:
            await asyncio.gather(*waiting, return_exceptions=True)
        if self._calls:  # replies on their way to callers that have gone
            for task in (await asyncio.wait(self._calls, timeout=_GRACE_AT_EXIT))[1]:
                task.cancel()
            await asyncio.gather(*self._calls, return_exceptions=True)
        await self.engine.models.exit.aclose()

    def _begin(self, call: Call) -> None:
        loop, callers = asyncio.get_running_loop(), self.engine.models.callers
        # Each call is a session of its own, so a record that failed in an outage is tried again.
        session = new_session()
        task = loop.create_task(self._score(call, session))
        self._calls[task], callers[session] = call, (caller := Caller(task))
        timer = None if call.ends is None else loop.call_later(call.ends - time.monotonic(), call.settle)

        def leave(_: object) -> None:
            if not task.done():
                with suppress(RuntimeError):  # the loop has closed since
                    loop.call_soon_threadsafe(caller.leave)

        def forget(_: object) -> None:
            del self._calls[task], callers[session]
            if timer:
                timer.cancel()

        task.add_done_callback(forget)
        call.outcome.add_done_callback(leave)

    async def _score(self, call: Call, session: str) -> None:
        try:
            suite = self._suite(call.rubrics)
            call.keys = suite.keys
            for record, read_by in call.records:
                self._check(record, read_by, suite)
            if call.loads:
                await self.engine.load(suite)
            left, attempts = zip(call.records, call.scores, strict=True), self.engine.attempts(session)

            async def work() -> None:
                try:
                    for (record, _), so_far in left:
                        await suite.score(record, attempts, so_far=so_far)
                except Exception as error:  # the other records need not be asked for
                    call.settle(error)

            await together([work() for _ in range(min(len(call.records), self.engine.executor.workers))])
            call.settle()
        except BaseException as error:  # whatever it is, it ends this call and not the thread
            call.settle(error)

    def _check(self, record: Record, read_by: FieldMap, suite: Suite) -> None:
        """What a run checks before its first request."""
        suite.check_controls([record])
        if UNSEEN_EVIDENCE not in self._allowed:
            Evidence([read_by], suite.shown, suite.read).check(record)
        if record.get("image") and any(model.kind == "local" for model in self._judges.everyone):
            suite.fit([record])  # refuses a rubric whose image the embedded judge could not see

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


class Client:
    """Scores records as they come, and writes no run folder. Make one, and share it between threads or tasks.

        with judge.Client(model="MODEL") as client:
            score = client.score({"question": "...", "response": "..."}, ["cot-flag"])["cot-flag"]

    All calls share one connection pool for each endpoint, the pacing, the budget and the cache. The work is done
    in the client's own thread, so it never blocks the caller's event loop.
    """

    @checked
    def __init__(self, **options: Unpack[ClientOptions]) -> None:
        """Makes the client. One `max_cost` covers all its calls, and past it a call raises `Stopped`.

        Raises:
            InputError: For a bad argument, or a judge that has no endpoint.
        """
        self._judges, self._config = judges_of(options), config_of(options)
        self._reader = RecordReader(field_map_of(options.get("map")))
        self._allowed = several(options.get("allow"))
        self._services: dict[int, Service] = {}
        self._closed = False
        self._service().engine.check_reachable()

    def score(
        self, record: Mapping[str, Any], rubrics: Rubrics, *, deadline: float | None = None
    ) -> dict[str, Score]:
        """Gives a `Score` for each rubric, by its name. A failed judgment is a score with the status `failed`.

        Args:
            record: The fields that the rubrics read, under any names that a file may use for them.
            rubrics: As for `judge.run`. A rubric's file is read once, when it is first used.
            deadline: Seconds for the whole call, with its retries. What has no verdict by then is a failed score.

        Raises:
            InputError: For a bad rubric or record.
            Stopped: When the key, the quota, the budget or the endpoint fails. A later call tries again.
        """
        return self._wait_for(self._call([record], rubrics, deadline))[0]

    def score_many(
        self, records: Iterable[Mapping[str, Any]], rubrics: Rubrics, *, deadline: float | None = None
    ) -> list[dict[str, Score]]:
        """What `score` gives, for each record in order. They are all checked first, and then scored side by side.

        Args:
            records: Dicts, or a DataFrame.
            rubrics: As for `score`.
            deadline: Seconds for all of them together.
        """
        return self._wait_for(self._call(records, rubrics, deadline))

    async def ascore(
        self, record: Mapping[str, Any], rubrics: Rubrics, *, deadline: float | None = None
    ) -> dict[str, Score]:
        """`score`, for async code. If the caller is cancelled, replies on their way are cached, and no more is sent.

        Args:
            record: As for `score`.
            rubrics: As for `score`.
            deadline: As for `score`.
        """
        return (await self.ascore_many([record], rubrics, deadline=deadline))[0]

    async def ascore_many(
        self, records: Iterable[Mapping[str, Any]], rubrics: Rubrics, *, deadline: float | None = None
    ) -> list[dict[str, Score]]:
        """`score_many`, for async code.

        Args:
            records: As for `score_many`.
            rubrics: As for `score`.
            deadline: As for `score_many`.
        """
        return await asyncio.wrap_future(self._service().submit(self._call(records, rubrics, deadline)))

    def load(self, rubrics: Rubrics) -> None:
        """Reads the rubrics and loads their local models now, so that a service's first call need not wait.

        Args:
            rubrics: As they will be given to `score`.
        """
        self._wait_for(Call([], listed(rubrics), None, loads=True))

    def _call(self, records: Any, rubrics: Rubrics, deadline: float | None) -> Call:
        if deadline is not None and not (isinstance(deadline, int | float) and 0 < deadline < math.inf):
            raise InputError(f"`deadline` is a number of seconds above 0, not {deadline!r}.")
        if isinstance(records, Mapping | str) or not isinstance(records, Iterable):
            raise InputError("`records` is a list of dicts or a DataFrame. For one record, use `score`.")
        ends = None if deadline is None else time.monotonic() + deadline
        rows = read_frame(records, "DataFrame") if is_frame(records) else records
        return Call([self._reader.read(row) for row in rows], listed(rubrics), ends)

    def _wait_for(self, call: Call) -> list[dict[str, Score]]:
        service = self._service()
        service.refuse_own_thread()
        try:
            return service.submit(call).result()
        finally:
            call.outcome.cancel()  # after Ctrl-C

    @property
    def cost(self) -> dict[str, Any]:
        """What the calls so far have `paid` and `saved`: dollars, replies and tokens."""
        return self._service().engine.models.ledger.to_json()

    def close(self) -> None:
        """Waits for the calls under way, then closes the connections and the cache."""
        self._closed, service = True, self._service()
        service.stop()
        service.wait()

    async def aclose(self) -> None:
        """`close`, for async code."""
        await asyncio.to_thread(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _service(self) -> Service:
        """One for each process, since a web server forks its workers. No lock is taken: a fork could leave it held."""
        process = os.getpid()
        if process not in self._services:
            service = Service(self._judges, self._config, self._allowed)
            service.stopped = self._closed
            weakref.finalize(self, service.stop).atexit = False
            self._services.setdefault(process, service)
        return self._services[process]
