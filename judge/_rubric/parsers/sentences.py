"""One verdict for each numbered sentence of a response. A sentence left out makes the reply invalid."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from judge._core import Invalid, Record, Reply, as_list, as_text
from judge._core.passages import passages
from judge._core.sentences import sentences
from judge._core.spans import CONTRADICTED, SUPPORTED, UNSUPPORTED, chunks_of
from judge._json import Json, dumps
from judge._rubric.front_matter import Criterion
from judge._rubric.parsers.base import Verdict
from judge._rubric.parsers.claims import share_of_list
from judge._rubric.parsers.json import JsonParser
from judge._rubric.scale import BadScale
from judge._rubric.schema import Schema, flattened, instance, listed_values, properties_of, resolve

LABELS = (SUPPORTED, UNSUPPORTED, CONTRADICTED)
"""Any other verdict says that the sentence asserts nothing."""
_LETTERS = {"sentence": "S", "evidence": "C"}


class SentencesParser(JsonParser):
    """The verdict is the share that are not supported, of the sentences that assert something.

    Of the reference's sentences, it is the share that are.
    """

    def __init__(self, schema: Schema, name: str, criterion: Criterion, field: str) -> None:
        self._field = field
        scale = share_of_list(schema, name, criterion, "sentences", ("sentence", "verdict"))
        _check_verdicts(schema, name)
        super().__init__(schema, {name: scale})

    def _tidy(self, found: Json) -> Any:
        """A judge may name a sentence or a passage as the prompt does: "S1" or "[C2]"."""
        listed = found[self._first]
        for item in listed if isinstance(listed, list) else []:
            if isinstance(item, dict):
                item |= {key: _numbers(item[key], letter) for key, letter in _LETTERS.items() if key in item}
        return super()._tidy(found)

    def parse(self, reply: Reply, record: Record) -> Verdict:
        whole = self.read(reply, record)
        listed = whole[self._first]
        _check_sentences(listed, len(sentences(as_text(record.get(self._field)))))
        _check_evidence(listed, len(passages(chunks_of(record))))
        claims = [item for item in listed if item["verdict"] in LABELS]
        faulty = [item for item in claims if item["verdict"] != SUPPORTED]
        reasons = (
            f"S{item['sentence']} is {item['verdict']}. {as_text(item.get('reasoning'))}" for item in faulty
        )
        reasoning = (
            whole.get("reasoning") or "\n".join(map(str.strip, reasons)) or "No sentence is unsupported."
        )
        if self._field == "response":
            return Verdict({self._first: len(faulty) / max(1, len(claims))}, reasoning, whole)
        if not claims:
            raise Invalid("the reference is an answer, so some sentence of it must get a verdict")
        return Verdict({self._first: (len(claims) - len(faulty)) / len(claims)}, reasoning, whole)


def _numbers(named: Any, letter: str) -> Any:
    if isinstance(named, list):
        return [_numbers(each, letter) for each in named]
    label = isinstance(named, str) and re.fullmatch(rf"\[?{letter} ?([0-9]{{1,9}})\]?", named.strip(), re.I)
    return int(label[1]) if label else named


def _check_verdicts(schema: Schema, name: str) -> None:
    """With other words, no sentence would ever count against a response."""
    item = resolve(schema.properties[name]["items"], schema.json)
    allowed = listed_values(flattened(properties_of(item, schema.json)["verdict"], schema.json)) or []
    if SUPPORTED not in allowed or not (UNSUPPORTED in allowed or CONTRADICTED in allowed):
        raise BadScale(
            "value",
            f'with scorer = "sentences", the schema must give `verdict` an `enum` that has `{SUPPORTED}`, and '
            f"`{UNSUPPORTED}` or `{CONTRADICTED}`.",
        )


def _check_sentences(listed: list[Json], count: int) -> None:
    given = Counter(item["sentence"] for item in listed)
    rule = f"give one verdict for each sentence from 1 to {count}"
    if missing := [number for number in range(1, count + 1) if number not in given]:
        raise Invalid(f"the reply leaves out sentence {', '.join(map(str, missing[:10]))}; {rule}")
    for number, times in given.items():
        if times > 1 or number not in range(1, count + 1):
            problem = f"judges sentence {number} twice" if times > 1 else f"names a sentence {number}"
            raise Invalid(f"the reply {problem}; {rule}")


def _check_evidence(listed: list[Json], count: int) -> None:
    for item in listed:
        for number in as_list(item.get("evidence")):
            if number not in range(1, count + 1):
                known = f"its passages are 1 to {count}" if count else "it is empty"
                raise Invalid(f"the context has no passage {number}; {known}")


def write_reply(schema: Json, name: str, response: str, verdict: Any, seed: int, remark: str) -> str:
    """As `Prompt.write_reply`, for one response. The verdict is that of every sentence, or a whole reply."""
    if isinstance(verdict, Mapping):
        return dumps(verdict).decode()
    if isinstance(verdict, bool):
        verdict = UNSUPPORTED if verdict else SUPPORTED
    listed = []
    for number in range(1, len(sentences(response)) + 1):
        item = instance(schema | schema["properties"][name]["items"], seed + number, remark)
        item |= {"sentence": number} | ({"evidence": []} if "evidence" in item else {})
        listed.append(item | ({"verdict": verdict} if verdict else {}))
    return dumps(instance(schema, seed, remark) | {name: listed}).decode()
