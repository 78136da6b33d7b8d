"""A URL does not identify weights, so the answers of a model under test serve only the job that asked for them."""

import hashlib
import secrets
from contextlib import closing
from pathlib import Path

from judge._core import arg, log
from judge._engine.config import ClientConfig
from judge._json import Json
from judge._models.layers.cache import Cache


def _digest(file: Path) -> str | None:
    if not file.is_file():
        return None
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


class Job:
    """The filling of one output file. Until it is done, the cache holds its name, and the same command resumes it.

    Args:
        output: The file. Once the job has written it, deleting or changing it ends the job.
        config: Says where the cache is.
    """

    def __init__(self, output: Path, config: ClientConfig) -> None:
        self._output, self._cache = output, config.cache
        self._note = "job/" + hashlib.sha256(bytes(output.resolve())).hexdigest()[:32]
        earlier: Json = {}
        if self._cache is not False:
            with self._open() as cache:
                earlier = cache.recall(self._note) or {}
        self._written = earlier.get("written")
        self.owns_output = self._written is not None and self._written == _digest(output)
        self._resumes = bool(earlier) and (self._written is None or self.owns_output)
        self.name: str = earlier["name"] if self._resumes else secrets.token_hex(6)

    def _open(self) -> closing[Cache]:
        return closing(Cache(self._cache if isinstance(self._cache, Path) else None))

    def _keep(self, state: Json | None) -> None:
        if self._cache is not False:
            with self._open() as cache:
                cache.note(self._note, state)

    def begin(self) -> None:
        """Before the first request."""
        if not self._resumes:
            self._keep({"name": self.name})
            return
        log.info(
            f"Resuming the unfinished {self._output.name}, with the answers that it has. If the model has changed "
            f"since, name another {arg('output')}."
        )

    def wrote(self) -> None:
        """The file is there, and is the job's to replace."""
        self._keep({"name": self.name, "written": _digest(self._output)})

    def end(self) -> None:
        """The same command now asks anew."""
        self._keep(None)
