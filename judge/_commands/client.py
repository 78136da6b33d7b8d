"""`judge.Client`: scores single records for as long as a program runs."""

import asyncio
import os
import weakref
from collections.abc import Mapping
from typing import Any, Self, Unpack

from judge._commands.arguments import config_of, field_map_of, judges_of
from judge._commands.checking import checked, listed, several
from judge._commands.client_service import Service
from judge._core import Score
from judge._options import ClientOptions, Rubrics
from judge._records import RecordReader


class Client:
    """Scores one record at a time, and writes no run folder. Make one, and share it between threads or tasks.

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

    def score(self, record: Mapping[str, Any], rubrics: Rubrics) -> dict[str, Score]:
        """Gives a `Score` for each rubric, by its name. A failed judgment is a score with the status `failed`.

        Args:
            record: The fields that the rubrics read, under any names that a file may use for them.
            rubrics: As for `judge.run`. A rubric's file is read once, when it is first used.

        Raises:
            InputError: For a bad rubric or record.
            Stopped: When the key, the quota, the budget or the endpoint fails. A later call tries again.
        """
        service = self._service()
        service.refuse_own_thread()
        return service.submit(*self._reader.read(record), listed(rubrics)).result()

    async def ascore(self, record: Mapping[str, Any], rubrics: Rubrics) -> dict[str, Score]:
        """`score`, for async code. If the caller is cancelled, the work still ends, so that no paid reply is lost.

        Args:
            record: As for `score`.
            rubrics: As for `score`.
        """
        return await asyncio.wrap_future(self._service().submit(*self._reader.read(record), listed(rubrics)))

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
