"""Splits a caption into words with NLTK, tags them, and gives WordNet's lemma of each as NLTK 3.8.1 finds it.

The data files are all plain text.

Later versions of NLTK take off one ending at most, and so miss the dog in "dogss". Their reader also loads
much that is not needed here.
"""

from __future__ import annotations

import hashlib
import io
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from judge._core import InputError, RecordError, missing_extra
from judge._json import loads
from judge._rubric.official import Downloads, Repository, plain_text

_COMMIT = "550b6625bcef1f2abff2ff770a5a0d272c9c6b2a"

Files = dict[str, bytes]


@dataclass(frozen=True)
class Package:
    """One package of github.com/nltk/nltk_data."""

    path: str
    """Its place on NLTK's data path, where it is a folder, or an archive with `.zip` added."""
    licence: str
    sha256: str
    """Of the archive."""
    files: Mapping[str, str]
    """The SHA-256 of each file that is used."""

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    def from_folder(self, folder: Path) -> Files | None:
        """The files that are used; None unless all are there, and are the pinned ones."""
        return self._checked(lambda name: (folder / name).read_bytes())

    def from_archive(self, archive: Path | io.BytesIO) -> Files | None:
        """As `from_folder`."""
        try:
            with zipfile.ZipFile(archive) as opened:
                return self._checked(lambda name: opened.read(f"{self.name}/{name}"))
        except (OSError, zipfile.BadZipFile, zlib.error):
            return None

    def _checked(self, read: Callable[[str], bytes]) -> Files | None:
        try:
            found = {name: plain_text(read(name)) for name in self.files}
        except (OSError, KeyError):
            return None
        digests = {name: hashlib.sha256(data).hexdigest() for name, data in found.items()}
        return found if digests == self.files else None


PUNKT = Package(
    "tokenizers/punkt_tab",
    "none stated",
    "e57f64187974277726a3417ca6f181ec5403676c717672eef6a748a7b20e0106",
    {
        "english/abbrev_types.txt": "92a3e070f43d9b4c5534758ca40ad7343b04e7e29bfe0c2eb658a39445a4f779",
        "english/collocations.tab": "8e2da1225e4dd2cc9dba261ee231ccb134859e21b46006e7f472c5ee269af0cf",
        "english/ortho_context.tab": "4bbcca25ed3d3f06c02402abf8419b9f033b8adc06e7b482eca4e45f81a5dc4c",
        "english/sent_starters.txt": "f3f8535483e1dba487241b764945168123bca3209a9645e59acd1225dc76edac",
    },
)
_TAGGER = "averaged_perceptron_tagger_eng"
PERCEPTRON = Package(
    f"taggers/{_TAGGER}",
    "MIT",
    "6025f530624335c67d6547d44757b357b4e79bae030a0383e9887a92c1718f0b",
    {
        f"{_TAGGER}.classes.json": "d152ffa69d45b8357276341a3d592c6c025911d52ec0d9068d4f382560dd48b6",
        f"{_TAGGER}.tagdict.json": "4c713731cb06727736962bc8cd94ad919217a040e76691059af99bc0c2c9c246",
        f"{_TAGGER}.weights.json": "789e8e35f6fac656d9b7eccea29ba4e8a137cbb5b525dd31f39e4291a9e80832",
    },
)
WORDNET = Package(
    "corpora/wordnet",
    "WordNet 3.0",
    "cbda5ea6eef7f36a97a43d4a75f85e07fccbb4f23657d27b4ccbc93e2646ab59",
    {
        "index.adj": "42f58dda2c7cff66eb8fa55ba62e0a873a9b3f43c878e8201108f5dab6dcff28",
        "index.adv": "6f5465ed5758fe9c8a2f7ec17b1300f3aa875756c70ff7cba162f7e71bcf88ea",
        "index.noun": "a490d99d93d017bf4822fe2f0ffa51fd73911ce271dc7535fade21f8814b5a04",
        "index.verb": "c7c79b558d787f1e31c6f8b3eeadb8fcbb26a64545ecc1241e21d9b61f95ee8e",
        "adj.exc": "8824cc24bbedd797b9702316b27f07cd4c2b76b629539f0a1276f03926758016",
        "adv.exc": "e7291461b629abfe63301bbe1998cee09fd575ed7107abd7ea9763adb05bf0a8",
        "noun.exc": "2b5d675c380b39ecf595af9fa9d4e7feb1d58c643b0bff08c40ed5bfe41fab7a",
        "verb.exc": "dbbcf9a601b2d77e934e413b91d90e88ec7f933a8b77cfc00602a923b891b42c",
    },
)


class _NltkData(Repository):
    def _way_out(self) -> str:
        return (
            f"Where there is a network, run: python -m nltk.downloader -d DIR {PUNKT.name} {PERCEPTRON.name} "
            f"{WORDNET.name}. Then copy that folder here, and name it in the environment variable NLTK_DATA."
        )


def read(package: Package, folders: Iterable[Path], downloads: Downloads) -> Files:
    """A package's files: from the first of NLTK's folders that has them, else from the cache or a download."""
    for folder in folders:
        found = package.from_folder(folder / package.path)
        if found := found or package.from_archive(folder / f"{package.path}.zip"):
            return found
    repository = _NltkData("nltk/nltk_data", _COMMIT, package.licence, downloads, None, "chair")
    archive = repository.read(f"packages/{package.path}.zip", package.sha256, part=bytes)
    if found := package.from_archive(io.BytesIO(archive)):
        return found
    raise InputError(f"NLTK's {package.name}.zip does not hold the files that chair was checked with.")


_ENDINGS = {
    "noun": "s: ses:s ves:f xes:x zes:z ches:ch shes:sh men:man ies:y",
    "verb": "s: ies:y es:e es: ed:e ed: ing:e ing:",
    "adj": "er: est: er:e est:e",
    "adv": "",
}
"""For each part of speech, the regular endings, each with what takes its place."""
_LONGEST_WORD = 100
"""Letters. WordNet has no word this long, and taking off ending after ending would be slow."""


class PartOfSpeech:
    """WordNet's nouns, verbs, adjectives or adverbs."""

    def __init__(self, name: str, files: Mapping[str, bytes]) -> None:
        index = files[f"index.{name}"].decode().splitlines()
        irregular = map(str.split, files[f"{name}.exc"].decode().splitlines())
        self._words = {line.partition(" ")[0] for line in index if not line.startswith(" ")}
        self._irregular = {form: bases for form, *bases in irregular}
        self._endings = [pair.split(":") for pair in _ENDINGS[name].split()]

    def lemma(self, word: str) -> str:
        """The shortest of the word and its base forms that WordNet has; the word itself if it has none."""
        if len(word) > _LONGEST_WORD:
            return word
        if word in self._irregular:
            known = self._known([word, *self._irregular[word]])
        else:
            forms = self._shortened([word])
            known = self._known([word, *forms])
            while forms and not known:
                forms = self._shortened(forms)
                known = self._known(forms)
        return min(known, key=len, default=word)

    def _known(self, forms: list[str]) -> list[str]:
        return [form for form in forms if form in self._words]

    def _shortened(self, forms: list[str]) -> list[str]:
        shorter = (
            form.removesuffix(ending) + replacement
            for form in forms
            for ending, replacement in self._endings
            if form.endswith(ending)
        )
        return list(dict.fromkeys(shorter))


EXACT = ("NLTK 3.8.1", "NLTK 3.9.1")
"""The versions known to split words as the official scorer's does. Later ones also split at dashes and quotes."""
_LONGEST = 100_000
"""Characters. Tagging takes time in proportion."""
_PARTS = {"N": "noun", "V": "verb", "J": "adj", "R": "adv"}
"""By the first letter of a Penn Treebank tag. A word with any other tag is taken for a noun."""


class Tagger:
    """NLTK's models are filled from checked files, and not by NLTK's loaders, some of which unpickle."""

    def __init__(self, downloads: Downloads) -> None:
        try:
            import nltk
        except ImportError:
            raise missing_extra("chair", "chair") from None
        folders = [Path(folder) for folder in nltk.data.path if isinstance(folder, str | os.PathLike)]
        self.name = f"NLTK {nltk.__version__}"
        self._sentences = _sentence_splitter(read(PUNKT, folders, downloads))
        self._words = _word_splitter()
        self._tags = _perceptron(read(PERCEPTRON, folders, downloads))
        wordnet = read(WORDNET, folders, downloads)
        self._parts = {letter: PartOfSpeech(name, wordnet) for letter, name in _PARTS.items()}

    def _tagged(self, text: str) -> list[tuple[str, str]]:
        if len(text) > _LONGEST:
            raise RecordError(f"a text of over {_LONGEST:,} characters is too long to tag")
        words = [
            word for sentence in self._sentences.tokenize(text) for word in self._words.tokenize(sentence)
        ]
        return list(self._tags.tag(words))

    def lemmas(self, caption: str) -> list[str]:
        """One for each word and each mark of punctuation, in lower case. Raises RecordError."""
        nouns = self._parts["N"]
        return [self._parts.get(tag[0], nouns).lemma(word) for word, tag in self._tagged(caption.lower())]

    def nouns(self, text: str) -> list[str]:
        """The lemma of each noun, with its case kept. Raises RecordError."""
        return [self._parts["N"].lemma(word) for word, tag in self._tagged(text) if tag.startswith("NN")]


def are_words(stored: Any) -> bool:
    """Whether a run folder holds what a tagger gives."""
    return type(stored) is list and all(type(word) is str for word in stored)


def _sentence_splitter(files: Files) -> Any:
    from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer

    def lines(name: str) -> list[str]:
        return files[f"english/{name}"].decode().splitlines()

    parameters = PunktParameters()
    parameters.abbrev_types = set(lines("abbrev_types.txt"))
    parameters.sent_starters = set(lines("sent_starters.txt"))
    parameters.collocations = {tuple(line.split("\t")) for line in lines("collocations.tab")}
    for line in lines("ortho_context.tab"):
        word, flags = line.split("\t")
        parameters.add_ortho_context(word, int(flags))
    return PunktSentenceTokenizer(parameters)


def _word_splitter() -> Any:
    """Without the one rule that NLTK 3.9 added, which splits "dog's" before a line break as well as a space."""
    from nltk.tokenize import NLTKWordTokenizer

    splitter = NLTKWordTokenizer()
    splitter.ENDING_QUOTES = [rule for rule in splitter.ENDING_QUOTES if rule[0].pattern != r"\s+"]
    return splitter


def _perceptron(files: Files) -> Any:
    from nltk.tag.perceptron import PerceptronTagger

    parts = ("weights", "tagdict", "classes")
    weights, tagdict, classes = (loads(files[f"{PERCEPTRON.name}.{part}.json"]) for part in parts)
    tagger = PerceptronTagger(load=False)
    tagger.model.weights = weights
    tagger.tagdict = tagdict
    tagger.classes = tagger.model.classes = set(classes)
    return tagger
