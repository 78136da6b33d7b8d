"""How a request is put to one model on one server, learnt from what that server refuses."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence, Set
from dataclasses import replace
from typing import Any

from judge._core import Message, Prompt, Reply, Request, Stopped, arg, log
from judge._json import Json
from judge._models.openai.address import is_openai
from judge._models.openai.faults import Rejected
from judge._models.openai.sayings import Meaning
from judge._rubric.schema import listed_values, properties_of, resolve, types_of

CONSTRAINTS = frozenset(
    (
        "minimum",
        "maximum",
        "exclusiveMinimum",
        "exclusiveMaximum",
        "multipleOf",
        "minItems",
        "maxItems",
        "pattern",
    )
) | {"format"}
"""Keywords that strict mode takes at OpenAI, and that other servers may refuse."""
_KEPT = CONSTRAINTS | {"type", "enum", "description"}
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")


class NotStrict(Exception):
    """The schema allows free-form values, which strict mode cannot express."""


def strict(schema: Json, without: Set[str] = frozenset()) -> Json:
    adapted = _adapt(resolve(schema, schema), schema, without)
    definitions = schema.get("definitions", {}) | schema.get("$defs", {})
    if definitions:
        adapted["$defs"] = {name: _adapt(node, schema, without) for name, node in definitions.items()}
    return adapted


def _adapt(node: Any, root: Json, without: Set[str]) -> Json:
    if not isinstance(node, dict):
        raise NotStrict
    if "$ref" in node:
        path = node["$ref"].replace("#/definitions/", "#/$defs/")
        if path != "#" and not (path.startswith("#/$defs/") and path.count("/") == 2):
            raise NotStrict
        return {"$ref": path}
    properties, required = properties_of(node, root), set(node.get("required", ()))
    for part in node.get("allOf", ()):
        part = resolve(part, root)
        required.update(part.get("required", ()))
        node = part | node
    adapted = {key: value for key, value in node.items() if key in _KEPT and key not in without}
    if adapted.get("format") not in _FORMATS:
        adapted.pop("format", None)
    if properties:
        fields = {key: _adapt(child, root, without) for key, child in properties.items()}
        return adapted | {
            "type": node.get("type", "object"),
            "properties": {k: v if k in required else _or_null(v) for k, v in fields.items()},
            "required": list(fields),
            "additionalProperties": False,
        }
    if branches := node.get("anyOf") or node.get("oneOf"):
        return adapted | {"anyOf": [_adapt(branch, root, without) for branch in branches]}
    kinds = types_of(node)
    if not kinds or "object" in kinds or "prefixItems" in node:
        raise NotStrict
    if "array" in kinds:
        adapted["items"] = _adapt(node.get("items"), root, without)
    if listed := listed_values(node):
        adapted["enum"] = listed
    adapted.setdefault("type", sorted(kinds) if len(kinds) > 1 else kinds.pop())
    return adapted


def _or_null(node: Json) -> Json:
    return node if "null" in types_of(node) else {"anyOf": [node, {"type": "null"}]}


_FORMAT = re.compile(r"response.?(format|schema)|json.?(schema|object|mode)|structured.output|grammar", re.I)
_UNSUPPORTED = re.compile(
    r"unsupported|not supported|n.t support|not support|supports only|only the default|unrecogni[sz]ed|unknown"
    r"|unexpected|not permitted|not allowed|deprecated|cannot both|unavailable|not (available|enabled)"
    r"|only \S+ is allowed|may only be|instead",
    re.I,
)
_SYSTEM_ROLE = re.compile(
    r"system\W+(role|message|prompt|instruction).{0,40}(not|unsupported)|(support|role)\W+system"
    r"|roles must alternate|developer instr",
    re.I,
)
_SCHEMA = re.compile("schema|response.?format|propert(y|ies)|keyword", re.I)
_OTHER_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_LEFT_OUT = "so it is left out and the server's default applies."
_ROUTING = ("provider", "models", "route")
"""Settings that choose who answers, and so are never left out on a guess."""


def chat_message(message: Message) -> Json:
    """A message as the chat API takes it. Raises RecordError if an image can no longer be read."""
    if not message.images:
        return {"role": message.role, "content": message.text}
    images = [{"type": "image_url", "image_url": {"url": image.url()}} for image in message.images]
    return {"role": message.role, "content": [*images, {"type": "text", "text": message.text}]}


def _without_system(messages: Sequence[Message]) -> Sequence[Message]:
    """The same text, for a server that knows no system role: it leads the first user message."""
    system = [message.text for message in messages if message.role == "system"]
    rest = [message for message in messages if message.role != "system"]
    if rest and rest[0].role == "user":
        return [replace(rest[0], text="\n\n".join([*system, rest[0].text])), *rest[1:]]
    return [Message("user", "\n\n".join(system)), *rest] if system else rest


class Dialect:
    def __init__(self, model: str, host: str) -> None:
        self.model = model
        self.output = "json_schema"
        # Ollama ignores the newer name in silence; a server that wants it says so.
        self.limit_name = "max_completion_tokens" if is_openai(host) else "max_tokens"
        self.system_role = True
        self.schema_bounds = True
        self.dropped: list[str] = []
        self.notes: list[str] = []
        self.version = 0
        self._renamed = self._answered = self._format_works = False
        self._formats: dict[tuple[int, str], tuple[Json, Json | None]] = {}

    def to_json(self) -> Json:
        return {
            "output": self.output,
            "token_limit": self.limit_name,
            "system_role": self.system_role,
            "schema_bounds": self.schema_bounds,
            "dropped": self.dropped,
            "notes": self.notes,
        }

    def announce(self, note: str, changes_verdicts: bool = False) -> None:
        """Once. It is a warning only if the model is then asked something else than the user meant."""
        if note not in self.notes:
            self.notes.append(note)
            log.log(logging.WARNING if changes_verdicts else logging.INFO, "%s %s", self.model, note)

    def body(self, request: Request) -> Json:
        messages = request.messages() if self.system_role else _without_system(request.messages())
        body = {
            "model": self.model,
            "messages": [chat_message(message) for message in messages],
            self.limit_name: request.max_tokens,
        }
        if request.prompt.schema and (response_format := self._format(request.prompt)):
            body["response_format"] = response_format
        body.update(request.params)
        for name in self.dropped:
            body.pop(name, None)
        return body

    def _format(self, prompt: Prompt) -> Json | None:
        """The schema as a parameter, in the strictest form that the server takes."""
        assert prompt.schema is not None
        if known := self._formats.get((id(prompt.schema), prompt.name)):
            return known[1]
        parameter: Json | None = {"type": "json_object"} if self.output == "json_object" else None
        if self.output == "json_schema":
            described: Json = {"name": re.sub(r"[^A-Za-z0-9_-]", "_", prompt.name.partition(",")[0])[:64]}
            try:
                described |= {
                    "strict": True,
                    "schema": strict(prompt.schema, frozenset() if self.schema_bounds else CONSTRAINTS),
                }
            except NotStrict:
                described |= {"strict": False, "schema": prompt.schema}
            parameter = {"type": "json_schema", "json_schema": described}
        if len(self._formats) >= 256:
            self._formats.clear()
        # The schema is kept too, so that no other can take its id.
        self._formats[id(prompt.schema), prompt.name] = prompt.schema, parameter
        return parameter

    def adapt(self, refusal: Rejected, request: Request) -> bool:
        """Changes what the server objects to. False if the refusal is not about the dialect."""
        if refusal.dialect != self.version:
            return True
        if refusal.meaning is Meaning.SOME_PARAMETER:
            return self._changed(self._guess(refusal, request))
        return not refusal.about_record and self._changed(self._change(refusal.objection, request))

    def _changed(self, note: str | None) -> bool:
        if note:
            self.version += 1
            self._formats.clear()
            self.announce(note, changes_verdicts=note.endswith(_LEFT_OUT))
        return note is not None

    def _step_down(self, verb: str = "refuses") -> str:
        self.output = "json_object" if self.output == "json_schema" else "text"
        if self.output == "text":
            return f"{verb} JSON mode too, so the prompt alone asks for JSON. Replies are validated here."
        return f"{verb} schema output, so JSON mode is used. Replies are validated here."

    def _guess(self, refusal: Rejected, request: Request) -> str:
        """For a refusal that names no parameter: first the output format, then each setting in turn."""
        if request.prompt.schema and self.output != "text":
            return self._step_down()
        name = next((name for name in request.params if name not in (*self.dropped, *_ROUTING)), None)
        if name is None:
            raise Stopped(
                f"{self.model} refuses even a plain request ({refusal.message}). Check {arg('param')}."
            )
        self.dropped.append(name)
        self.output = "json_schema"  # the format was not the cause, or not the only one
        return f"may refuse `{name}`, {_LEFT_OUT}"

    def _change(self, said: str, request: Request) -> str | None:
        words = re.findall(r"\w+", said)
        unsupported = _UNSUPPORTED.search(said)
        if self.limit_name in words and unsupported and not self._renamed and not re.search(r"\d{3}", said):
            self._renamed, self.limit_name = True, _OTHER_NAME[self.limit_name]
            return f"takes its token limit as {self.limit_name}."
        # Of several settings in one message, the first is its subject.
        name = next((word for word in words if word in request.params and word not in self.dropped), None)
        if name and unsupported:
            self.dropped.append(name)
            return f"refuses `{name}`, {_LEFT_OUT}"
        bounds = CONSTRAINTS.intersection(words) - {"format"} and _SCHEMA.search(said)
        if request.prompt.schema and self.output == "json_schema" and self.schema_bounds and bounds:
            self.schema_bounds = False
            return "refuses bounds in schemas, so they are checked here only."
        if request.prompt.schema and self.output != "text" and _FORMAT.search(said):
            return self._step_down()
        has_system = any(message.role == "system" for message in request.prompt.messages)
        if self.system_role and has_system and _SYSTEM_ROLE.search(said):
            self.system_role = False
            return "refuses a system message, so the instructions lead the user message."
        if name and not self._answered:
            raise Stopped(
                f"{self.model} refuses this {name} ({said[:600]}). Set it with {arg('param', f'{name}=VALUE')}."
            )
        return None

    def observe(self, request: Request, reply: Reply, version: int) -> None:
        """Notes what a server does without saying so. `version` is the dialect's, when the request was sent."""
        self._answered = True
        text = reply.text or ""
        if request.prompt.schema and not self._format_works and version == self.version:
            self._check_format(request, reply)
        if reply.thinking:
            self.announce("sends its thinking in a field of its own; it is kept, and not read.")
        if request.prompt.schema and text[:1] not in ("{", "") and reply.finish == "stop":
            if "</think>" in text:
                self.announce("writes its thinking into the reply; it is dropped before validation.")
            if self.output != "text" and not text.lstrip().startswith("{"):
                self.announce("does not always keep to response_format. Replies are validated here.")

    def _check_format(self, request: Request, reply: Reply) -> None:
        """Some servers apply the format to a model's thinking, and then have no content to send."""
        if (reply.text or "").strip() or self.output == "text":
            self._format_works = self.output != "text"
            return
        is_pattern = request.attempt or (reply.thinking or "").lstrip().startswith("{")
        if is_pattern and reply.finish == "stop" and not reply.refusal:
            self._changed(self._step_down("sends empty replies with"))
