"""F1 over the objects, attributes and relations that a caption and its references mention, read off spaCy's parse."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

from judge._core import InputError, Measure, Record, Score, missing_extra
from judge._rubric import ScorerRef
from judge._scorers.base import Setup
from judge._scorers.captions.kept import Kept
from judge._scorers.captions.overlap import (
    MEAN_SCORE,
    PRECISION_AND_RECALL,
    caption_info,
    caption_measure,
    set_overlap,
    texts_of,
)
from judge._scorers.context import Context

MODEL = "en_core_web_sm"
Fact = tuple[str, ...]
"""(object), (object, attribute) or (subject, relation, object), as lemmas."""

_MARKUP = re.compile(r"[*_`#|]+|^[^\S\n]*(?:[-•]|\d+\.)\s", re.MULTILINE)
_FRAMES = frozenset(
    {"image", "picture", "photo", "photograph", "view", "shot", "closeup", "scene"}
    | {"couple", "group", "bunch", "pair", "lot", "number", "variety", "kind", "type"}
)
"""In "a photo of a dog" and "a group of dogs", the dog is the object."""
_PLACES = frozenset({"front", "top", "side", "middle", "back", "edge", "bottom", "center"})
"""In "on top of a table", these belong to the relation."""
_NUMBERS = dict(enumerate(["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"], 1))
_SPELT = {str(number): word for number, word in _NUMBERS.items()}


@cache
def parser() -> Any:
    try:
        import spacy
    except ImportError:
        raise missing_extra("tuples", "tuple-f1") from None
    try:
        return spacy.load(MODEL, exclude=["ner"])
    except OSError:
        raise InputError(
            f"tuple-f1 needs spaCy's English model. Run: python -m spacy download {MODEL} "
            f"(with conda: conda install -c conda-forge spacy-model-{MODEL})"
        ) from None


@lru_cache(maxsize=4096)
def facts_of(caption: str) -> frozenset[Fact]:
    lines = (" ".join(line.split()) for line in _MARKUP.sub(" ", caption).lower().splitlines())
    parses = map(parser(), filter(None, lines))
    return frozenset(fact for parse in parses for token in parse for fact in _facts_at(token))


def _facts_at(token: Any) -> Iterator[Fact]:
    if _is_object(token):
        name = _lemma(token)
        yield (name,)
        for modifier in _children(token, "amod", "compound", "nummod", "nmod"):
            yield from ((name, _lemma(each)) for each in _with_conjuncts(modifier))
        for owner in _objects(_children(token, "poss")):
            yield owner, "have", name
        for relation, other in _attached(token):
            yield name, relation, other
    elif token.pos_ in ("VERB", "AUX") and token.dep_ not in ("amod", "aux", "auxpass"):
        if not _children(token, "neg"):
            for subject in _subjects(token):
                yield from _predicates(subject, token)
    elif _is_frame(token):
        for name in _objects([token]):
            yield from ((name, relation, other) for relation, other in _attached(token) if relation != "of")


def _predicates(subject: str, verb: Any) -> Iterator[Fact]:
    things = _objects(_children(verb, "dobj"))
    yield from ((subject, _lemma(verb), thing) for thing in things)
    if not things and _lemma(verb) != "be":
        yield subject, _lemma(verb)
    for quality in _children(verb, "acomp"):
        yield from ((subject, _lemma(each)) for each in _with_conjuncts(quality))
    yield from ((subject, relation, other) for relation, other in _attached(verb))


def _subjects(verb: Any) -> list[str]:
    while not (own := _children(verb, "nsubj", "nsubjpass")) and verb.dep_ in ("conj", "advcl", "xcomp"):
        verb = verb.head
    return _objects(own) or (_objects([verb.head]) if verb.dep_ in ("acl", "relcl") else [])


def _attached(head: Any) -> Iterator[tuple[str, str]]:
    """Each preposition that hangs on this word, with its object."""
    for link in _children(head, "prep", "agent", "advmod"):
        for inner in (link, *_children(link, "prep")):  # "next to", "out of"
            for target in _children(inner, "pobj"):
                relation = _lemma(target if _is_frame(target) and _lemma(target) in _PLACES else link)
                yield from ((relation, name) for name in _objects([target]))


def _objects(tokens: list[Any]) -> list[str]:
    names = []
    for token in (each for first in tokens for each in _with_conjuncts(first)):
        while _is_frame(token):
            token = _framed(token)[0]
        if _is_object(token):
            names.append(_lemma(token))
    return names


def _is_object(token: Any) -> bool:
    is_noun = token.pos_ in ("NOUN", "PROPN") and token.dep_ not in ("compound", "amod", "nmod")
    absent = any(_lemma(word) == "no" for word in _children(token, "det"))
    return is_noun and any(map(str.isalpha, token.text)) and not absent and not _is_frame(token)


def _is_frame(token: Any) -> bool:
    return (_lemma(token) in _FRAMES or _lemma(token) in _PLACES) and bool(_framed(token))


def _framed(token: Any) -> list[Any]:
    links = (link for link in _children(token, "prep") if link.text == "of")
    return [target for link in links for target in _children(link, "pobj")]


def _with_conjuncts(token: Any) -> list[Any]:
    found = [token]
    for each in found:
        found += _children(each, "conj")
    return found


def _children(token: Any, *roles: str) -> list[Any]:
    return [child for child in token.children if child.dep_ in roles]


def _lemma(token: Any) -> str:
    lemma: str = token.lemma_.lower()
    return _SPELT.get(lemma, lemma)


_LONGEST = 100_000
"""Characters. The parser needs memory in proportion."""


def _extract(response: str, references: list[str]) -> list[list[Fact]]:
    return [sorted(facts_of(response)), sorted({fact for text in references for fact in facts_of(text)})]


def _are_facts(stored: Any) -> bool:
    return len(stored) == 2 and all(type(word) is str for side in stored for fact in side for word in fact)


class TupleF1:
    info = caption_info(
        "F1 over the objects, attributes and relations that a caption shares with its references",
        measures=(Measure("", (MEAN_SCORE, *PRECISION_AND_RECALL)),),
    )

    def __init__(self, ref: ScorerRef, setup: Setup) -> None:
        self._kept = Kept(ref.name, setup.files, lambda: f"{MODEL} {parser().meta['version']}")
        measure = replace(caption_measure(ref, MEAN_SCORE, *PRECISION_AND_RECALL), skips_by_design=True)
        self.info = self.info.of(ref, measure, version=f"{ref.name} ({self._kept.tool})")

    async def score(self, record: Record, context: Context) -> Score:
        response, references = texts_of(record)
        if max(map(len, [response, *references])) > _LONGEST:
            return Score.failed(f"a caption of over {_LONGEST:,} characters is too long to parse")
        sides = self._kept.get(
            [response, *references], context, lambda: _extract(response, references), _are_facts
        )
        ours, theirs = (set(map(tuple, side)) for side in sides)
        if not theirs:
            return Score.skipped("no object was found in the references")
        score = set_overlap(ours, theirs)
        score.details = {**(score.details or {}), "unmatched": sorted(ours - theirs)}
        return score
