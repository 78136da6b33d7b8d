"""The class of the actors. It travels whole, so that it can speak from a node without this version of judge."""

from __future__ import annotations

import gc
import hashlib
import importlib
import os
import pickle
import socket
from pathlib import Path
from typing import Any


def entry_class() -> type:
    """A class within a function is pickled by value. It must name nothing else of judge, not even this module."""

    def version() -> str:
        """With a digest of the code, since installations from git differ under one number."""
        package, digest = importlib.import_module("judge"), hashlib.sha256()
        for file in sorted(Path(str(package.__file__)).parent.rglob("*.py"), key=Path.as_posix):
            digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
        return f"judge {getattr(package, '__version__', '?')} (code {digest.hexdigest()[:8]})"

    wanted = version()

    class JudgeActor:
        def __init__(self, has_gpu: bool) -> None:
            self._worker: Any = None
            if not has_gpu:  # else every actor on a node would load its models onto the first GPU
                os.environ["CUDA_VISIBLE_DEVICES"] = os.environ["HIP_VISIBLE_DEVICES"] = ""
            gc.set_threshold(50_000, 20, 20)  # a run makes many short-lived objects and few cycles

        async def start(self, job: bytes) -> str | None:
            """Gives the reason if it cannot."""
            host = socket.gethostname()
            try:
                found = version()
            except ImportError:
                found = "no judge"
            if found != wanted:
                return f"The node {host} has {found}, and the driver has {wanted}. Install the same on each."
            if self._worker:
                await self._worker.close()
            try:
                self._worker = importlib.import_module("judge._engine.ray.worker").Worker(
                    pickle.loads(job), host
                )
            except (Exception, SystemExit) as error:  # the user's modules are imported
                advice = "Install the extras and packages that the run uses on every node."
                return f"The node {host} cannot load the scorers ({type(error).__name__}: {error}). {advice}"
            self._worker.own_process()
            return None

        async def exchange(self, bundle: bytes) -> bytes | None:
            """None from an actor that has been restarted."""
            return await self._worker.link.exchange(bundle) if self._worker else None

    return JudgeActor
