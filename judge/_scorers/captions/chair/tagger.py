"""Splits a caption into words with NLTK, tags them, and gives the lemma of each."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from judge._core import RecordError, missing_extra
from judge._json import loads
from judge._rubric.official import Downloads
from judge._scorers.captions.chair import data
from judge._scorers.captions.chair.wordnet import PartOfSpeech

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
        self._sentences = _sentence_splitter(data.read(data.PUNKT, folders, downloads))
        self._words = _word_splitter()
        self._tags = _perceptron(data.read(data.PERCEPTRON, folders, downloads))
        wordnet = data.read(data.WORDNET, folders, downloads)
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


def _sentence_splitter(files: data.Files) -> Any:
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


def _perceptron(files: data.Files) -> Any:
    from nltk.tag.perceptron import PerceptronTagger

    parts = ("weights", "tagdict", "classes")
    weights, tagdict, classes = (loads(files[f"{data.PERCEPTRON.name}.{part}.json"]) for part in parts)
    tagger = PerceptronTagger(load=False)
    tagger.model.weights = weights
    tagger.tagdict = tagdict
    tagger.classes = tagger.model.classes = set(classes)
    return tagger
