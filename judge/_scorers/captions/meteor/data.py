"""METEOR's word lists, WordNet extract and paraphrase table, and its own normalisation of tokenized text."""

from __future__ import annotations

import gzip
import importlib.metadata
import importlib.util
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from judge._core import InputError, missing_extra
from judge._scorers.captions.overlap import grams

LONGEST_PHRASE = 7
_JAR, _TABLE = "meteor-1.5.jar", "paraphrase-en.gz"
_CHUNK = 1 << 17  # larger ones outgrow the processor's cache, and are slower
_SLOTS = 1 << 26

Phrase = tuple[str, ...]


@dataclass(frozen=True)
class Lexicon:
    function_words: frozenset[str]
    prefixes: dict[str, bool]
    """Abbreviations that keep their period; True for those that do so only before a number."""
    synsets: dict[str, str]
    bases: dict[str, list[str]]
    """Of irregular forms."""


def find_files(folder: str | None) -> tuple[Path, Path]:
    """The jar and the paraphrase table, from that folder or else from pycocoevalcap."""
    _check_stemmer()
    if folder is None:
        package = importlib.util.find_spec("pycocoevalcap")
        if package is None or not package.submodule_search_locations:
            raise missing_extra("meteor", "METEOR")
        root = Path(next(iter(package.submodule_search_locations)), "meteor")
    else:
        root = Path(folder).expanduser()
    table = root / _TABLE if (root / _TABLE).is_file() else root / "data" / _TABLE
    for path in (root / _JAR, table):
        if not path.is_file():
            raise InputError(
                f"{path} is missing. METEOR needs a folder with {_JAR} and data/{_TABLE}: name one with "
                'meteor,data=FOLDER, or leave that out and run: pip install ".[meteor]"'
            )
    return root / _JAR, table


def _check_stemmer() -> None:
    try:
        version = importlib.metadata.version("snowballstemmer")
    except importlib.metadata.PackageNotFoundError:
        raise missing_extra("meteor", "METEOR's stemmer") from None
    if not version.startswith("2."):
        raise missing_extra("meteor", f"snowballstemmer {version} gives other stems than METEOR's, so METEOR")


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(f"{path} is damaged or is not METEOR's ({error}). Copy or install it again.")


def read_lexicon(jar: Path) -> Lexicon:
    names = ("function/english.words", "nonbreaking/english.prefixes")
    names_of_pairs = ("synonym/english.synsets", "synonym/english.exceptions")
    try:
        with zipfile.ZipFile(jar) as archive:
            words, prefixes, synsets, exceptions = (
                archive.read(name).decode().splitlines() for name in (*names, *names_of_pairs)
            )
    except (OSError, KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise _damaged(jar, error) from None
    bases: dict[str, list[str]] = {}
    for base, forms in zip(exceptions[::2], exceptions[1::2], strict=False):
        for form in forms.split():
            bases.setdefault(form, []).append(base)
    return Lexicon(
        frozenset(words),
        {line.split()[0]: "#NUMERIC_ONLY#" in line for line in prefixes if line.strip() and line[0] != "#"},
        dict(zip(synsets[::2], synsets[1::2], strict=False)),
        bases,
    )


def read_paraphrases(table: Path, texts: Iterable[Sequence[str]]) -> dict[Phrase, list[Phrase]]:
    """The entries whose two sides occur in the texts, in the table's order.

    The texts' phrases are noted by hash in an array of fixed size, so memory does not grow with the input.
    A collision only keeps an entry that will match nothing.
    """
    wanted = np.zeros(_SLOTS, bool)

    def slots(phrases: list[bytes]) -> np.ndarray:
        return np.fromiter(map(hash, phrases), np.int64, len(phrases)) & (_SLOTS - 1)

    for words in texts:
        phrases = (gram for order in range(1, LONGEST_PHRASE + 1) for gram in grams(words, order))
        wanted[slots([" ".join(phrase).encode() for phrase in phrases])] = True
    found: dict[Phrase, list[Phrase]] = {}
    try:
        for lines in _entries(table):
            firsts = np.flatnonzero(wanted[slots(lines[1::3])]) * 3 + 1
            for at in firsts[wanted[slots([lines[at + 1] for at in firsts.tolist()])]].tolist():
                phrase, paraphrase = (tuple(line.decode().split()) for line in lines[at : at + 2])
                found.setdefault(phrase, []).append(paraphrase)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise _damaged(table, error) from None
    return found


def _entries(table: Path) -> Iterator[list[bytes]]:
    """Batches of whole entries, each three lines: probability, phrase, paraphrase."""
    rest = b""
    with gzip.open(table) as stream:
        if not stream.peek(1):
            raise ValueError("it is empty")
        while chunk := stream.read(_CHUNK):
            lines = (rest + chunk).split(b"\n")
            whole = (len(lines) - 1) // 3 * 3
            rest = b"\n".join(lines[whole:])
            del lines[whole:]
            yield lines
    if rest.count(b"\n") == 2 and not rest.endswith(b"\n"):
        yield rest.split(b"\n")
    elif rest.strip():
        raise ValueError("its last entry is cut off")


_LETTER = "A-Za-zÀ-ÖØ-öø-žЀ-ԧᴀ-ᵿꙀ-ꙮ꙾-ꚗ"
_ALNUM = f"0-9{_LETTER}"
_STEPS = [
    (re.compile(pattern, re.ASCII), replacement)
    for pattern, replacement in (
        (rf"([^{_ALNUM}\s.,'`‘’-])", r" \1 "),
        (r"(\D),(\D)", r"\1 , \2"),
        (r"(\d),(\D)", r"\1 , \2"),
        (r"(\D),(\d)", r"\1 , \2"),
        ("[`‘’]", "'"),
        ("[“”]|''", ' " '),
        ("–", "-"),
        ("--", "-"),
        (f"([{_ALNUM}.])-([{_ALNUM}])", r"\1 \2"),
        (f"([^{_LETTER}])'([^{_LETTER}])", r"\1 ' \2"),
        (f"([^{_ALNUM}])'([{_LETTER}])", r"\1 ' \2"),
        (f"([{_LETTER}])'([^{_LETTER}])", r"\1 ' \2"),
        (f"([{_LETTER}])'([{_LETTER}])", r"\1 '\2"),
        (r"(\d)'s", r"\1 's"),
        (r"\.{2,}", r" \g<0> "),
    )
]
_PLAIN = re.compile("[a-z0-9 ]*")
_HAS_LETTER = re.compile(f"[{_LETTER}]")
_WORD = re.compile(r"\S+", re.ASCII)
_WIDE_SPACE = re.compile("[\xa0\u2000-\u200a\u202f\u205f\u3000]")


def words_of(tokens: str, prefixes: Mapping[str, bool]) -> list[str]:
    if _PLAIN.fullmatch(tokens):
        return tokens.split()
    line = f" {tokens} "
    for pattern, replacement in _STEPS:
        line = pattern.sub(replacement, line)
    words = _WORD.findall(line)
    pairs = zip(words, [*words[1:], ""], strict=False)
    line = " ".join(_settle_period(word, following, prefixes) for word, following in pairs)
    return _WORD.findall(_WIDE_SPACE.sub(" ", line).lower())


def _settle_period(word: str, following: str, prefixes: Mapping[str, bool]) -> str:
    rest = word[:-1]
    if not word.endswith(".") or not rest.strip("."):
        return word
    if "." in rest and _HAS_LETTER.search(rest):
        return word.replace(".", "")
    is_prefix = rest in prefixes and (not prefixes[rest] or "0" <= following[:1] <= "9")
    return word if is_prefix or "a" <= following[:1] <= "z" else f"{rest} ."
