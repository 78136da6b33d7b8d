"""All that knows Ray: joining a cluster, and asking it for actors, which Ray places and restarts."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
import pickle
import signal
import socket
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from judge._core import Stopped, arg
from judge._engine.config import RayConfig
from judge._engine.ray.entry import entry_class
from judge._engine.ray.job import Job
from judge._engine.ray.link import WorkerDied
from judge._json import Json

_START_RETRIES = 3
_BUSY_FOR = 10
"""Seconds that an earlier job's actors get to leave."""


class Unfit(Exception):
    """An actor cannot do this job. The message says why."""


def placement(config: RayConfig, nodes: Sequence[Json], loads_model: bool) -> tuple[int, float]:
    """How many actors to ask for, and the GPUs of each, given each node's resources. Raises Stopped.

    A number that the user gives is asked for in full, since an autoscaler adds nodes only for actors that wait.
    """

    def room(gpus: float) -> int:
        return sum(int(min(n.get("CPU", 0), n.get("GPU", 0) / gpus if gpus else float("inf"))) for n in nodes)

    gpus = config.gpus
    if gpus is None:
        gpus = 1 if loads_model and room(1) else 0
    if not (config.actors or room(gpus)):
        raise Stopped(
            f"The Ray cluster has no room for an actor with {_wanted(gpus)}. Add a node, or have an autoscaler add "
            f"some with {arg('ray_actors', 'N')}."
        )
    return config.actors or room(gpus), gpus


def _wanted(gpus: float) -> str:
    return f"one CPU and {gpus:g} GPU" if gpus else "one CPU"


class Actor:
    """The driver's handle on one."""

    def __init__(self, handle: Any, job: Any) -> None:
        self._handle, self._job = handle, job

    async def start(self) -> None:
        """Waits until Ray has placed or restarted the actor, and gives it the job. Raises Unfit."""
        import ray

        try:
            problem = await self._handle.start.options(max_task_retries=_START_RETRIES).remote(self._job)
        except ray.exceptions.RayError as error:
            problem = f"An actor did not start: {str(error).strip().splitlines()[-1]}"
        if problem:
            ray.kill(self._handle)
            raise Unfit(problem)

    async def exchange(self, bundle: bytes) -> bytes:
        from ray import exceptions

        try:
            answer: bytes | None = await self._handle.exchange.remote(bundle)
        except (exceptions.RayActorError, exceptions.ObjectLostError, exceptions.OutOfMemoryError):
            answer = None
        if answer is None:
            raise WorkerDied
        return answer


class Cluster:
    def __init__(self, config: RayConfig, loads_model: bool, exit: contextlib.AsyncExitStack) -> None:
        """Joins or starts Ray. `exit` ends the actors, and Ray too if this started it. Raises Stopped."""
        self._exit = exit
        owns_ray = _connect(config.address)
        import ray

        if owns_ray:
            exit.callback(ray.shutdown)
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        self.size, self.gpus = placement(config, nodes, loads_model)

    def actors(self, job: Job) -> list[Actor]:
        import ray

        kind = ray.remote(entry_class()).options(
            num_cpus=1, num_gpus=self.gpus, scheduling_strategy="SPREAD", max_restarts=-1
        )
        shared = ray.put(pickle.dumps(job))
        handles = [kind.remote(bool(self.gpus)) for _ in range(self.size)]
        for handle in handles:
            self._exit.callback(ray.kill, handle)
        return [Actor(handle, shared) for handle in handles]

    async def wait_for_room(self) -> None:
        """Raises Stopped if other work keeps the cluster full."""
        import ray

        for _ in range(4 * _BUSY_FOR):
            free = ray.available_resources()
            if free.get("CPU", 0) >= 1 and free.get("GPU", 0) >= self.gpus:
                return
            await asyncio.sleep(0.25)
        raise Stopped(
            f"The Ray cluster has no room for an actor with {_wanted(self.gpus)}, since other work has taken it. "
            "`ray status` shows what is in use."
        )


def _connect(address: str) -> bool:
    """True if this started Ray, which is then ours to shut down."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")  # else `uv run` uploads the working folder
    os.environ.setdefault("RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO", "0")
    if address == "local":
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # listens on loopback alone
    import ray

    if ray.is_initialized():
        return False
    host, colon, port = address.rpartition("://")[2].rpartition(":")
    try:
        if colon:  # Ray itself would try a dead address for many minutes
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        own: dict[str, Any] = {"include_dashboard": False} if address == "local" else {}
        with _keeping_sigterm():
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **own)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise Stopped(
            f"Cannot join Ray at {address}: {str(error).strip().splitlines()[0]}. Give the address that "
            f"`ray start --head` printed, or {arg('ray', 'local')}."
        ) from None
    return True


@contextlib.contextmanager
def _keeping_sigterm() -> Iterator[None]:
    """Ray's own handler would exit at once, without the replies on their way."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if callable(handler) and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
