"""The official texts that a protocol's template reads. A run folder keeps them, so a replay fetches nothing."""

from __future__ import annotations

import json
from typing import Any

from judge._core import InputError
from judge._json import Json
from judge._rubric.files import RubricFiles
from judge._rubric.official import Repository, literal, plain_text
from judge._rubric.protocol import ProtocolKeys, Text
from judge._rubric.ref import ScorerRef


class Texts:
    """Nothing is read until `load`, so a protocol is listed, and reads stored replies, with no download."""

    def __init__(self, protocol: ProtocolKeys, ref: ScorerRef, files: RubricFiles) -> None:
        self._protocol, self._ref, self._files = protocol, ref, files
        self.loaded: Json = {}
        """By name: a text, or the value of a JSON file, or the rows of a JSONL file."""

    @property
    def repository(self) -> Repository:
        source, ref = self._protocol.source, self._ref
        assert source is not None
        checkout = ref.path("source")
        return Repository(
            source.repository, source.commit, source.licence, self._files.downloads, checkout, ref.target
        )

    def load(self) -> None:
        """Raises InputError for a text that cannot be had, or that differs from the official one."""
        for name, text in self._protocol.texts.items():
            if name not in self.loaded:
                self.loaded[name] = _parsed(self._read(text), text.file)

    def _read(self, text: Text) -> str:
        def used(data: bytes) -> bytes:
            return plain_text(data) if text.literal is None else literal(data, text.literal).encode()

        repository, files = self.repository, self._files
        name = f"official:{repository.name}/{text.file}" + (f"#{text.literal}" if text.literal else "")
        if name not in files.texts and not files.sealed:
            files.texts[name] = repository.read(text.file, text.sha256, used).decode("utf-8", "replace")
        return files.read(name)


def _parsed(text: str, file: str) -> Any:
    try:
        if file.endswith(".jsonl"):
            return [json.loads(line) for line in text.split("\n") if line.strip()]
        return json.loads(text) if file.endswith(".json") else text
    except ValueError as error:
        raise InputError(f"{file} is not valid JSON ({error}). Name another file under [texts].") from None
