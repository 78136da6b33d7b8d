"""Joins Ray, has Ray Data work through the items on a pool of actors, and takes their output in order."""

from __future__ import annotations

import asyncio
import logging
import math
import os
import pickle
import signal
import socket
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import ray
import ray.data
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from judge._core import Stopped, arg, log
from judge._core.errors import described
from judge._engine.config import RayConfig
from judge._engine.executor import Recorder, Work
from judge._engine.models import Models
from judge._engine.progress import Progress
from judge._engine.ray.keeper import Job, Keeper, News
from judge._engine.ray.packing import code_digest, pack
from judge._engine.ray.worker import Worker
from judge._engine.stream import until_halted
from judge._json import Json

_BLOCKS_EACH, _AT_ONCE = 32, 4
"""An actor gets about so many blocks, and works on so many at a time, so that one slow item holds nothing up."""
_MOST_ITEMS, _MOST_BYTES = 1000, 16_000_000
_BUSY_FOR, _PATIENCE = 10, 600
"""Seconds that an earlier job's actors get to leave, and that work waits while no actor runs."""


def placement(config: RayConfig, nodes: Collection[Json], loads_model: bool) -> tuple[int, float]:
    """How many actors to ask for, and the GPUs of each, given each node's resources.

    A number that the user gives is asked for in full, since an autoscaler adds nodes only for actors that wait.
    """
    gpus = int(loads_model and _room(nodes, 1) > 0) if config.gpus is None else config.gpus
    return config.actors or _room(nodes, gpus), gpus


def _room(nodes: Iterable[Json], gpus: float) -> int:
    return sum(int(min(n.get("CPU", 0), n.get("GPU", 0) / gpus if gpus else math.inf)) for n in nodes)


class Driver:
    """One job on Ray. `uses` are the kinds of model that its work asks."""

    def __init__(self, config: RayConfig, models: Models, job: Job, uses: set[str]) -> None:
        self._config, self._models, self._job, self._uses = config, models, job, uses
        self._news, self._said = News(), set[str]()
        self._blocks = self._joined = 0

    async def spread(
        self, items: Iterable[Any], work: Work[Any], recorder: Recorder, progress: Progress
    ) -> bool:
        """False, with nothing done, if the work cannot travel."""
        models, self._progress, unwritable = self._models, progress, None
        try:
            if self._uses:
                models.cache.check_writable()
        except Stopped as stop:
            unwritable = stop
        try:
            self._packed = pack(self._job), pack((work, recorder.new_part, unwritable))
        except Exception as error:  # the user's objects raise what they like
            advice = "Make that object inside the scorer, or at the top of a module."
            log.warning(
                "%s", f"A scorer cannot be sent to Ray ({described(error)}), so it runs here. {advice}"
            )
            return False
        if _connect(self._config.address):
            models.exit.callback(ray.shutdown)
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        keeper = ray.remote(Keeper).options(num_cpus=0, scheduling_strategy=here)
        self._keeper = keeper.remote(self._packed[0], os.getcwd())
        models.exit.callback(ray.kill, self._keeper)
        models.halt.expect_replies(lambda: max(self._news.busy, default=0))
        try:
            await self._send(items, math.ceil(progress.total / (await self._placement())[0] / _BLOCKS_EACH))
            with progress:
                try:
                    while self._joined < self._blocks:
                        await until_halted(asyncio.ensure_future(self._round(recorder)), models.halt)
                finally:
                    self._hear(await self._keeper.close.remote())
        except ray.exceptions.RayError as error:
            advice = "Every node needs this version of judge, with the extras and packages that the run uses."
            said = str(error).strip().splitlines()[-1].rstrip(".")
            raise Stopped(f"A Ray actor failed: {said}. {advice}") from None
        if self._news.stop:
            raise self._news.stop
        return True

    async def _placement(self) -> tuple[int, float]:
        config, asked = self._config, set() if self._models.config.offline else self._uses
        size, gpus = placement(config, _nodes().values(), bool(asked & {"local", "classifier"}))
        deadline = time.monotonic() + _BUSY_FOR * bool(size)
        while not (config.actors or _room([ray.available_resources()], gpus)):
            if time.monotonic() > deadline:
                raise Stopped(
                    f"The Ray cluster has no room for an actor with one CPU and {gpus:g} GPU. `ray status` shows what "
                    f"is in use. Add a node, or have an autoscaler add some with {arg('ray_actors', 'N')}."
                )
            await asyncio.sleep(0.25)
        return min(size, self._models.config.concurrency) if "endpoint" in asked else size, gpus

    async def _send(self, items: Iterable[Any], size: int) -> None:
        """Gives the keeper the items, in blocks."""
        sent: list[Any] = []
        for block in _blocks(items, min(size, _MOST_ITEMS)):
            sent.append(self._keeper.add_block.remote(block))
            self._blocks += 1
            if len(sent) > _BLOCKS_EACH:
                await sent.pop(0)
        await asyncio.gather(*sent)

    async def _round(self, recorder: Recorder) -> None:
        """Works on the blocks that are left, until they are done, the job is halted or a node is lost.

        Ray restarts a dead actor, but not one whose node has gone and left no room. Its blocks would wait for ever.
        """
        size, gpus = await self._placement()
        log.info("Starting %d Ray actors%s.", size, f", each with {gpus:g} GPU" if gpus else "")
        await self._keeper.pause.remote(False)
        left = list(range(self._joined, self._blocks))
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        data = ray.data.from_items(left, override_num_blocks=len(left))
        data.context.execution_options.preserve_order, data.context.enable_progress_bars = True, False
        pool = ray.data.ActorPoolStrategy(
            size=size,
            max_tasks_in_flight_per_actor=_AT_ONCE,
            max_concurrent_calls_per_actor=_AT_ONCE,
            enable_true_multi_threading=True,
        )
        given = (code_digest(), *self._packed, self._keeper, size, gpus)
        data = data.map_batches(
            Worker, batch_size=1, fn_constructor_args=given, compute=pool, num_cpus=1, num_gpus=gpus
        )
        # No public call ends a dataset that is being read, and a thread that outlives Ray ends the process.
        execution = data._create_executor()
        with ThreadPoolExecutor(1) as reader:
            joining = asyncio.ensure_future(
                self._join(iter(data._build_bundle_iterator(execution)), reader, recorder)
            )
            try:
                await self._watch(joining)
            finally:
                joining.cancel()
                execution.shutdown(force=True)

    async def _join(self, bundles: Iterator[Any], reader: ThreadPoolExecutor, recorder: Recorder) -> None:
        while bundle := await asyncio.wrap_future(reader.submit(next, bundles, None)):
            for table in await asyncio.gather(*bundle.block_refs):
                for part in table["part"].to_pylist():
                    if not part:
                        return
                    recorder.extend(pickle.loads(part))
                    self._joined += 1

    async def _watch(self, joining: asyncio.Future[None]) -> None:
        """Passes on the news. After a stop, it returns once the workers have stored their last replies."""
        halt, last_busy, nodes, is_ending = self._models.halt, time.monotonic(), set(_nodes()), False
        while self._joined < self._blocks:
            await asyncio.sleep(0.2)
            news = self._hear(await self._keeper.news.remote())
            if is_ending and not news.busy:
                return
            if error := (joining.done() and joining.exception()) or news.stop:
                halt.set(error)
            last_busy = time.monotonic() if news.busy else last_busy
            if time.monotonic() > last_busy + _PATIENCE:
                halt.set(Stopped(f"No Ray actor has run for {_PATIENCE} s. Check `ray status`."))
            nodes.update(alive := _nodes())
            if is_ending := bool(halt.cause or nodes - alive.keys()):
                await self._keeper.pause.remote(True)

    def _hear(self, news: News) -> News:
        self._news = news
        self._progress.advance(news.failed, news.done)
        for accounts in news.accounts:
            self._models.take_over_accounts(accounts)
        for level, text in news.said:
            if text not in self._said:  # once, however many workers say it
                self._said.add(text)
                log.log(level, "%s", text)
        return news


def _nodes() -> dict[str, Json]:
    """The resources of each that is alive."""
    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}


def _blocks(items: Iterable[Any], size: int) -> Iterator[bytes]:
    """Each is the number of the items before it, and its own."""
    before, block, weight = 0, list[bytes](), 0
    for item in map(pickle.dumps, items):
        block.append(item)
        weight += len(item)
        if len(block) >= size or weight >= _MOST_BYTES:
            yield pickle.dumps((before, block))
            before, block, weight = before + len(block), [], 0
    if block:
        yield pickle.dumps((before, block))


def _connect(address: str) -> bool:
    """True if this started Ray, which is then ours to shut down."""
    if ray.is_initialized():
        return False
    host, colon, port = address.rpartition("://")[2].rpartition(":")
    own = {"include_dashboard": False} if address == "local" else {}
    handler = signal.getsignal(
        signal.SIGTERM
    )  # Ray's own would exit at once, without the replies on their way
    try:
        if colon:  # Ray itself would try a dead address for many minutes
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **own)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise Stopped(
            f"Cannot join Ray at {address}: {str(error).strip().splitlines()[0]}. Give the address that "
            f"`ray start --head` printed, or {arg('ray', 'local')}."
        ) from None
    finally:
        if callable(handler) and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
    return True
