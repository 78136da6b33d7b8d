"""`judge.Client`: scores single records for as long as a program runs."""

import asyncio
import math
import os
import time
import weakref
from collections.abc import Iterable, Mapping
from typing import Any, Self, Unpack

from judge._commands.arguments import config_of, field_map_of, judges_of
from judge._commands.checking import checked, listed, several
from judge._commands.client_service import Call, Service
from judge._core import InputError, Score
from judge._options import ClientOptions, Rubrics
from judge._records import RecordReader
from judge._records.readers.python_objects import is_frame, read_frame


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
