"""The synonym list, and the rules by which a caption's lemmas name its classes."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence

from judge._rubric import RubricFiles, ScorerRef
from judge._rubric.official import Repository

_REPOSITORY = "LisaAnne/Hallucination"
_COMMIT = "6e4d33c4bedf6dfcd24c61bf527f40714717be47"
_PATH = "data/synonyms.txt"
_SHA256 = "b685537b36fe21b791c87151b96a991ceb582edff19f3da204dcc7a7905502f2"

_ANIMALS = "animal bear bird cat cow cub dog elephant giraffe horse sheep zebra"
_PAIRS: dict[tuple[str, ...], str] = {
    **{(age, animal): animal for age in ("baby", "adult") for animal in _ANIMALS.split()},
    ("passenger", "jet"): "jet",
    ("passenger", "train"): "train",
    ("bow", "tie"): "tie",
    ("toilet", "seat"): "toilet",
    ("wine", "glas"): "wine glass",
    ("home", "plate"): "home plate",
    ("train", "track"): "train track",
}
"""Two lemmas that count as one word, beside the two-word names of the list."""


class Vocabulary:
    """A line of the list is a class, then its synonyms, each after a comma and one space.

    As in the official scorer, entries are taken as they are: one with a stray space or a capital never matches.
    """

    def __init__(self, text: str) -> None:
        self.sha256 = hashlib.sha256(f"{text.strip()}\n".encode()).hexdigest()
        self.is_official = self.sha256 == _SHA256
        lines = [line.strip().split(", ") for line in text.splitlines() if line.strip()]
        self.classes = {entry: entries[0] for entries in lines for entry in entries}
        """The class of each entry."""
        names = [tuple(entry.split()) for entry in self.classes]
        self._pairs = {words: " ".join(words) for words in names if len(words) == 2} | _PAIRS

    def mentions(self, lemmas: Sequence[str]) -> list[str]:
        """The class of each object that is named, in order and with repeats."""
        words = list(self._joined(lemmas))
        if "toilet" in words:
            words = [word for word in words if word != "seat"]
        return [self.classes[word] for word in words if word in self.classes]

    def class_of(self, name: str) -> str | None:
        """The class that an object's name in the truth means, if any."""
        return self.classes.get(name) or self.classes.get(" ".join(name.replace("_", " ").lower().split()))

    def _joined(self, lemmas: Sequence[str]) -> Iterator[str]:
        at = 0
        while at < len(lemmas):
            joined = self._pairs.get(tuple(lemmas[at : at + 2]))
            yield joined or lemmas[at]
            at += 2 if joined else 1


def vocabulary_of(ref: ScorerRef, files: RubricFiles) -> Vocabulary:
    """From the user's file, else from the official repository. Either way, the run folder keeps the list."""
    if "synonyms" in ref.options and "source" in ref.options:
        raise ref.error("`synonyms` and `source` both say where the synonym list is. Keep one.")
    name = ref.options.get("synonyms", f"official:{_REPOSITORY}/{_PATH}")
    if "synonyms" not in ref.options and not files.sealed:
        checkout = ref.path("source")
        repository = Repository(_REPOSITORY, _COMMIT, "BSD-2-Clause", files.downloads, checkout, ref.target)
        files.texts[name] = repository.read(_PATH, _SHA256).decode()
    vocabulary = Vocabulary(files.read(name))
    if not vocabulary.classes:
        raise ref.error(f"{name} is empty. Write a class on each line, then its synonyms: dog, puppy, pup")
    return vocabulary
