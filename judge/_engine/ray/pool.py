"""Keeps a link to each actor that runs. Ray restarts those that die, and they then get a new one."""

from __future__ import annotations

import asyncio
import itertools
from collections import deque
from collections.abc import Callable, Sequence

from judge._core import Stopped, arg, log
from judge._engine.ray.cluster import Actor, Unfit
from judge._engine.ray.link import Link, WorkerDied
from judge._models.halt import Halt

DEATHS = 4
"""How often the same work may be lost with its worker."""
_BLOCKS_AHEAD = 2
"""Blocks that a worker may hold without having begun their last record."""
_PATIENCE = 600.0
"""Seconds that work waits while no actor runs. A new node may take minutes."""
_LATECOMERS = 5.0
"""Seconds that the start waits for the other actors, once the first runs."""


def keeps_dying() -> Stopped:
    return Stopped(
        f"Ray workers keep dying on the same work. They may be out of memory: lower {arg('ray_actors')}."
    )


class Pool:
    def __init__(self, actors: Sequence[Actor], new_link: Callable[[], Link], halt: Halt) -> None:
        self._new_link, self._halt = new_link, halt
        # The driver makes some 500 calls a second at most, unless that would keep requests waiting long.
        self._interval = min(0.05, max(0.01, len(actors) / 500))
        self._running: list[Link] = []
        self._links: list[Link] = []
        """Also those of dead workers, whose requests may still be under way."""
        self._rooms: deque[Link] = deque()
        self._turns = itertools.count()
        self._changed = asyncio.Event()
        self._fit, self._problems = len(actors), list[str]()
        self._tasks = [asyncio.create_task(self._keep(actor)) for actor in actors]
        halt.on_set(self._changed.set)

    async def _keep(self, actor: Actor) -> None:
        try:
            while True:
                await actor.start()
                await self._serve(actor)
                log.info("A Ray worker died. Its work in flight is done again.")
        except Unfit as problem:
            self._fit -= 1
            if not self._fit:
                self._halt.set(Stopped(f"No Ray actor could start. {problem}"))
            elif str(problem) not in self._problems:
                self._problems.append(str(problem))
                if self._running:
                    self._say_left_out(str(problem))
            self._changed.set()
        except Exception as error:
            self._halt.set(error)

    @staticmethod
    def _say_left_out(problem: str) -> None:
        log.warning("%s", f"A Ray node is left out. {problem}")

    async def _serve(self, actor: Actor) -> None:
        """Until it dies."""
        if not self._links:
            for problem in self._problems:
                self._say_left_out(problem)
        link = self._new_link()
        self._links.append(link)
        self._running.append(link)
        for _ in range(_BLOCKS_AHEAD):
            self.has_room(link)
        try:
            await link.drive(actor.exchange, self._interval)
        except WorkerDied:
            pass
        finally:
            self._running.remove(link)
            link.close()
            self._changed.set()

    async def started(self) -> int:
        """Waits for the actors, and gives how many run."""
        await self.any_link()
        try:
            async with asyncio.timeout(_LATECOMERS):
                while len(self._running) < self._fit:
                    await self._change()
        except TimeoutError:
            pass
        return len(self._running)

    def has_room(self, link: Link) -> None:
        self._rooms.insert(len(self._rooms) if link in self._rooms else 0, link)
        self._changed.set()

    async def link_with_room(self) -> Link:
        """To a worker that wants another block."""
        while True:
            self._halt.check()
            while self._rooms:
                if not (link := self._rooms.popleft()).closed:
                    return link
            await self._change()

    async def any_link(self) -> Link:
        while not self._running:
            await self._change()
        return self._running[next(self._turns) % len(self._running)]

    async def _change(self) -> None:
        self._halt.check()
        self._changed.clear()
        try:
            async with asyncio.timeout(None if self._running else _PATIENCE):
                await self._changed.wait()
        except TimeoutError:
            raise Stopped(f"No Ray actor has started in {_PATIENCE:.0f} s. Check `ray status`.") from None

    def _answering(self) -> list[asyncio.Task[None]]:
        return [task for link in self._links for task in link.tasks]

    async def last_replies(self) -> None:
        """Waits for the requests that workers have asked for so far."""
        if tasks := self._answering():
            await asyncio.wait(tasks)

    async def close(self) -> None:
        tasks = [*self._answering(), *self._tasks]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
