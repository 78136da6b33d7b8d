"""The files that define a run's rubrics. Each is noted as it is read, and a replay reads the notes."""

from __future__ import annotations

from pathlib import Path

from judge._core import InputError
from judge._core.encodings import decode
from judge._rubric.official import Downloads

_PACKAGE = Path(__file__).resolve().parent.parent
ASSETS = _PACKAGE if (_PACKAGE / "prompts").is_dir() else _PACKAGE.parent
"""Holds `prompts/` and `schemas/`: the package in a wheel, the checkout in an editable install."""

BUILT_IN = "built-in:"
_FOLDERS = ("prompts", "prompts/protocols")


def built_in_rubrics() -> list[str]:
    folders = (ASSETS / folder for folder in _FOLDERS)
    return [name for folder in folders for name in sorted(path.stem for path in folder.glob("*.jinja"))]


class RubricFiles:
    """Text files by name: a path, or `built-in:prompts/NAME.jinja`."""

    def __init__(
        self,
        stored: dict[str, str] | None = None,
        inherits_blocks: bool = True,
        downloads: Downloads | None = None,
        start: Path | None = None,
    ) -> None:
        self.downloads = downloads or Downloads()
        self.start = start or Path()
        """The folder from which relative paths start."""
        self.texts = dict(stored or {})
        self.sealed = stored is not None
        """True for a run folder's copies. Then nothing else is read, and nothing is imported."""
        self.inherits_blocks = inherits_blocks
        """False for a run of the first release, in which a template replaced all of the one that it extended."""

    def path(self, name: str) -> Path:
        """Where the file of that name is."""
        if name.startswith(BUILT_IN):
            return ASSETS / name.removeprefix(BUILT_IN)
        return self.start / Path(name).expanduser()

    def exists(self, name: str) -> bool:
        return name in self.texts or (not self.sealed and self.path(name).is_file())

    def has_built_in(self, rubric: str) -> bool:
        return "/" not in rubric and self.built_in(rubric) is not None

    def built_in(self, rubric: str) -> str | None:
        """The file of the built-in rubric of that name."""
        return next(filter(self.exists, (f"{BUILT_IN}{folder}/{rubric}.jinja" for folder in _FOLDERS)), None)

    def read(self, name: str) -> str:
        if name not in self.texts:
            if self.sealed:
                raise InputError(f"{name}: the run folder holds no copy of this file. Is run.json whole?")
            try:
                text = decode(self.path(name).read_bytes(), name)
            except OSError as error:
                raise InputError(f"{name}: {error.strerror}. Check the path.") from None
            self.texts[name] = text.replace("\r\n", "\n")
        return self.texts[name]
