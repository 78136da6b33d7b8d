"""A rubric is a template and a parser: it turns a record into a prompt, and a reply into a verdict."""

from __future__ import annotations

import hashlib
import json
from dataclasses import replace
from functools import partial
from typing import Any

from judge._core import Message, Prompt, Record, RecordError, Reply, as_text, is_blank, suggest
from judge._core.messages import appended, last_user_turn
from judge._core.sentences import READING
from judge._json import Json, dumps
from judge._rubric import keys, protocol
from judge._rubric.files import RubricFiles
from judge._rubric.filters import NUMBERING
from judge._rubric.parsers import logprobs, sentences
from judge._rubric.parsers.base import Parser, Verdict
from judge._rubric.parsers.claims import ClaimsParser
from judge._rubric.parsers.json import JsonParser
from judge._rubric.parsers.pattern import PatternParser
from judge._rubric.ref import ScorerRef
from judge._rubric.scale import BadScale, Scale
from judge._rubric.schema import Schema
from judge._rubric.source import read_source
from judge._rubric.template import Template
from judge._rubric.texts import Texts

OPTIONS = ("threshold", "flag", "better")
"""Keys of the front matter that may also follow a rubric's name."""
VERDICT_ALONE = 16
"""A token limit this low asks for the verdict alone, so a text that reaches it is not cut short."""
_NOT_RULES = (
    "description",
    "also_called",
    "schema",
    "examples",
    "params",
    "votes",
    "temperature",
    "best_of",
    "if_exact",
    "most_words",
)
"""Keys that decide no figure, or that the signature shows by other means."""


def _short_hash(value: Any, length: int) -> str:
    return hashlib.sha256(dumps(value)).hexdigest()[:length]


class Rubric:
    """One rubric with its options, read and checked. It knows no model."""

    def __init__(self, ref: ScorerRef, files: RubricFiles, max_tokens: int | None = None) -> None:
        """
        Args:
            ref: Names the rubric, with its options.
            files: Where its files are read.
            max_tokens: The user's limit on a reply, which outranks the rubric's.
        """
        self.source = source = read_source(ref, files)
        self.name = ref.name
        stated, variants = keys.with_variants(source, ref)
        self._protocol_keys = {key: stated.pop(key) for key in sorted(protocol.KEYS & stated.keys())}
        written = keys.checked(stated, source)
        self.can_omit_images = written.images in keys.OPTIONAL_IMAGES
        self.front = front = keys.with_options(written, ref)
        if "orders" in ref.options and "orders" not in front.options:
            self._protocol_keys["orders"] = ref.choice("orders", ("both", "seeded"))
        self.protocol = protocol.checked(self._protocol_keys, source.error)
        """The keys of a benchmark or of a comparison of pairs. An ordinary rubric has none of them."""
        self.is_protocol = bool(self._protocol_keys)
        self.texts = Texts(self.protocol, ref, files)
        keys.check_together(front, source, has_prompt=self.protocol.replies is None)
        self.criteria = {name: front.criterion(name) for name in keys.listed(front.value or "verdict")}
        self.options = {key: ref.like(key, default) for key, default in front.options.items()} | variants
        given = {"options": self.options} | ({"texts": self.texts.loaded} if self.protocol.texts else {})
        layers = source.templates or [(source.file, "{{ response }}")]
        self.template = Template(layers, given, exact=front.pattern is not None)
        if not self.template.names and front.images == "never":
            raise source.error("", "the prompt shows nothing of the record. Add {{ response }}.")
        if front.scorer == "sentences" and front.of not in self.template.required:
            raise source.error("scorer", f"the prompt must show {{{{ {front.of} | numbered_sentences }}}}.")
        self.params = logprobs.PARAMS | front.params if front.logprobs else front.params
        limit = max_tokens or front.params.get("max_tokens")
        self.reads_cut_off = bool(front.pattern and limit and limit <= VERDICT_ALONE)
        self.schema = Schema(files.read(front.schema), front.schema) if front.schema else None
        try:
            parser = self._json_parser(self.schema) if self.schema else self._pattern_parser()
        except BadScale as error:
            own = f"{error.criterion}.{error.key}"
            raise source.error(own if own in source.places else error.key, str(error)) from None
        self._parser = logprobs.LogprobParser(parser, front.logprobs == "first") if front.logprobs else parser
        self.scales = parser.scales
        self.examples: list[Message] = []
        """The turns of those in its file of `examples`, which come before the record."""
        if front.if_exact is not None and any(
            front.if_exact not in own.values for own in self.scales.values()
        ):
            raise source.error("if_exact", "`if_exact` must be one of the verdicts.")
        by_boolean = "flag" in ref.options and "flag" not in front.options and isinstance(ref.flag(), bool)
        if by_boolean and not any(scale.boolean for scale in self.scales.values()):
            raise ref.error("its verdict is not true or false. Give `flag` a rule, as in flag=<3.")

    def _pattern_parser(self) -> Parser:
        scales = {name: Scale.of_text(own).flagging(name, own) for name, own in self.criteria.items()}
        try:
            return PatternParser(
                keys.listed(self.front.pattern or []), scales, self.front.pick, self.reads_cut_off
            )
        except ValueError as error:
            raise self.source.error("pattern", str(error)) from None

    def _json_parser(self, schema: Schema) -> Parser:
        scales = {}
        for name, criterion in self.criteria.items():
            if name not in schema.properties:
                problem = f"`value` is `{name}`, which is not among the properties in {self.front.schema}."
                raise BadScale("value", f"{problem} {suggest(name, schema.properties)}")
            if self.front.scorer == "claims":
                return ClaimsParser(schema, name, criterion)
            if self.front.scorer == "sentences":
                return sentences.SentencesParser(schema, name, criterion, self.front.of)
            scale = Scale.of_property(name, schema.properties[name], criterion)
            if scale.boolean and (len(self.criteria) > 1 or self.front.scorer == "samples"):
                # A threshold is then meant for the numbers beside it, or for the share of samples.
                criterion = replace(criterion, threshold=None, flag=criterion.flag is not False)
            scales[name] = scale.flagging(name, criterion)
        return JsonParser(schema, scales)

    @property
    def version(self) -> str:
        """Two hashes: of what the judge reads, and of how its reply becomes a score."""
        templates = [text.strip("\n") for text in self.template.layers]
        templates += [text.sha256 for text in self.protocol.texts.values()]
        templates += [turn.text + "".join(image.digest for image in turn.images) for turn in self.examples]
        prompt = _short_hash([*templates, self.schema.json if self.schema else None], 8)
        rules = {key: value for key, value in self.front.stated().items() if key not in _NOT_RULES}
        rules |= {key: value for key, value in self._protocol_keys.items() if key != "collect"}
        return f"{prompt}.{_short_hash(json.dumps(rules, sort_keys=True), 6)}"

    @property
    def revision(self) -> int:
        """That of the code that divides its texts, if its prompt or its parser relies on that."""
        divides = self.front.scorer in ("claims", "sentences") or not self.template.filters.isdisjoint(
            NUMBERING
        )
        return READING if divides else 1

    def values(self, record: Record, **given: Any) -> Json:
        """The record's values for the template. Raises RecordError if a required one is missing."""
        for name in self.template.names:
            if name in given:
                continue
            value = record.get(name)
            if not is_blank(value) or (self._is_answer(name) and value is not None):
                given[name] = value
            elif name == "context" and self.judges_empty_context(record):
                given[name] = ""
            elif name in self.template.required:
                raise RecordError(f"the record has no `{name}`")
        return given

    def judges_empty_context(self, record: Record) -> bool:
        """Whether the record's retrieval found nothing, and this rubric takes that for data."""
        if self.front.empty_context != "judge":
            return False
        return (context := record.get("context")) is not None and is_blank(context)

    def _is_answer(self, name: str) -> bool:
        """An empty answer is data, where any other empty field is a missing one."""
        return name.startswith(("response", "baseline")) if self.is_protocol else name == "response"

    def render(self, record: Record, values: Json) -> Prompt:
        """The prompt, with the record's images in the last user message. Raises RecordError."""
        images = () if self.front.images == "never" else record.images()
        if not images and self.front.images == "required":
            raise RecordError("the record has no `image`")
        self.texts.load()
        messages = self.template.messages(values)
        if images:
            place = last_user_turn(messages)
            messages[place] = replace(messages[place], images=images)
        messages[-1:-1] = self.examples
        schema = self.schema.json if self.schema else None
        write_reply = self._parser.write_reply
        if schema and self.front.scorer == "sentences":  # a valid reply depends on the response
            [name] = self.criteria
            write_reply = partial(sentences.write_reply, schema, name, as_text(values[self.front.of]))
        return Prompt(tuple(messages), schema, self.name, write_reply)

    def with_brief(self, prompt: Prompt, values: Json) -> Prompt:
        """Adds the same question for the embedded judge, which picks one of a few answers."""
        [(name, scale)] = self.scales.items()
        answers = self.front.answers or {as_text(value): value for value in scale.values}
        if self.template.has("brief"):
            messages: tuple[Message, ...] = (
                Message("user", self.template.render("brief", values), tuple(prompt.images)),
            )
        else:
            ask = f"\n\nGive only `{name}`, as one of: {', '.join(answers)}."
            messages = appended(prompt.messages, last_user_turn(prompt.messages), ask)
        return replace(prompt, brief=replace(prompt, messages=messages, answers=answers))

    def parse(self, reply: Reply, record: Record) -> Verdict:
        """The reply's verdict. Raises Invalid if it has none."""
        return self._parser.parse(reply, record)
