"""A rubric's JSON schema: checked when it is loaded, then used to tidy and validate each reply, and to make one up."""

from __future__ import annotations

import difflib
import json
import math
import random
import re
import zlib
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import jsonschema
import referencing
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from judge._core import InputError
from judge._json import Json

_KEYWORDS = {
    *jsonschema.Draft202012Validator.VALIDATORS,
    *("$defs", "definitions", "then", "else"),
    *("title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "dependencies"),
    *("minContains", "maxContains", "additionalItems", "id", "example"),
}
_OPEN = {"anyOf", "oneOf", "allOf", "if", "patternProperties", "dependentSchemas"}
_NUMBER = re.compile(r"\s*-?[0-9]{1,15}(\.[0-9]{1,15})?\s*")
_NO_RETRIEVAL: referencing.Registry[Any] = referencing.Registry()
_LONGEST_CHAIN = 32
"""Of references to references. A longer one is taken for a loop."""


def subschemas(schema: Any) -> Iterator[Json]:
    """The schema and all schemas inside it, in the order of the file."""
    if isinstance(schema, list):  # `items`, in older drafts
        for item in schema:
            yield from subschemas(item)
    elif isinstance(schema, dict):
        yield schema
        for key, value in schema.items():
            for child in DRAFT202012.subresources_of({key: value}):
                yield from subschemas(child)


def resolve(node: Any, root: Json) -> Json:
    """A schema with its `$ref` followed. Raises LookupError for one that leads nowhere in this file."""
    for _ in range(_LONGEST_CHAIN):
        if not isinstance(node, dict):
            return {}
        if "$ref" not in node:
            return node
        beside = {key: value for key, value in node.items() if key != "$ref"}
        node = _target(node["$ref"], root) | beside
    raise LookupError(node.get("$ref"))


def _target(ref: str, root: Json) -> Json:
    """Only pointers are followed: anchors and ids would not outlast the schema's rewriting for an endpoint."""
    if ref.partition("/")[0] != "#":
        raise LookupError(ref)
    try:
        target = _NO_RETRIEVAL.resolver_with_root(referencing.Resource.opaque(root)).lookup(ref).contents
    except (Unresolvable, TypeError, ValueError):  # the last two: a step into a number, or a name in a list
        raise LookupError(ref) from None
    return target if isinstance(target, dict) else {}


def types_of(node: Json) -> set[str]:
    """The JSON types that a schema states, or that its listed values or branches have."""
    if "type" in node:
        return {node["type"]} if isinstance(node["type"], str) else set(node["type"])
    names = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}
    found = {names.get(type(value), "object") for value in listed_values(node) or ()}
    branches = [b for key in ("anyOf", "oneOf", "allOf") for b in node.get(key, ()) if isinstance(b, dict)]
    return found.union(*map(types_of, branches))


def listed_values(node: Json) -> list[Any] | None:
    """The values of `const` or `enum`; None if there is neither."""
    values: list[Any] | None = [node["const"]] if "const" in node else node.get("enum")
    return values


def flattened(schema: Any, root: Json, depth: int = 4) -> Json:
    """A schema as one object, where its references and branches allow: `null` and nesting are taken away."""
    node = resolve(schema, root)
    if not depth:
        return node
    for key in ("allOf", "anyOf", "oneOf"):
        parts = [flattened(part, root, depth - 1) for part in node.get(key, ())]
        parts = [part for part in parts if part.get("type") != "null"]
        rest = {name: value for name, value in node.items() if name != key}
        if key == "allOf" or len(parts) == 1:
            node = {name: value for part in parts for name, value in part.items()} | rest
        elif parts and all(map(listed_values, parts)):
            node = rest | {"enum": [value for part in parts for value in listed_values(part) or ()]}
    return node


def properties_of(node: Json, root: Json) -> Json:
    """An object's properties in order, with those of its `allOf`."""
    found = dict(node.get("properties", {}))
    for part in node.get("allOf", ()):
        found = properties_of(resolve(part, root), root) | found
    return found


def _multiple_of(validator: Any, step: float, value: Any, _: Json) -> Iterator[jsonschema.ValidationError]:
    """In decimal, since 0.3 is no multiple of 0.1 in binary."""
    if validator.is_type(value, "number"):
        times = Decimal(str(value)) / Decimal(str(step))
        if times != times.to_integral_value():
            yield jsonschema.ValidationError(f"{value} is not a multiple of {step}")


class Schema:
    """A checked schema. Raises InputError for one that is malformed, or has a keyword that looks misspelt.

    Args:
        text: The schema as JSON.
        name: What messages call it.
    """

    def __init__(self, text: str, name: str) -> None:
        try:
            self.json: Json = json.loads(text, parse_constant=str)
        except json.JSONDecodeError as error:
            place = f"{name}, line {error.lineno}, column {error.colno}"
            raise InputError(f"{place}: not valid JSON ({error.msg}). Mend it there.") from None
        if not isinstance(self.json, dict):
            raise InputError(f'{name}: a schema is an object, like {{"type": "object", "properties": ...}}.')
        if "properties" not in self.json and isinstance(self.json.get("schema"), dict):
            raise InputError(f'{name}: this wraps a schema for an API. Keep only what is under "schema".')
        base = jsonschema.validators.validator_for(self.json, default=jsonschema.Draft202012Validator)
        try:
            base.check_schema(self.json)
        except jsonschema.SchemaError as error:
            raise InputError(f"{name}, at {error.json_path}: not a JSON schema: {error.message}.") from None
        for node in subschemas(self.json):
            self._check(node, name)
        kind = jsonschema.validators.extend(base, {"multipleOf": _multiple_of})  # type: ignore[no-untyped-call]
        self._validator = kind(self.json, registry=_NO_RETRIEVAL, format_checker=base.FORMAT_CHECKER)
        self.properties = {
            key: flattened(node, self.json)
            for key, node in properties_of(resolve(self.json, self.json), self.json).items()
        }

    def _check(self, node: Json, name: str) -> None:
        """Finds what a validator would ignore, or only meet once replies are paid for."""
        try:
            resolve(node, self.json)
        except LookupError:
            raise InputError(
                f"{name}: `$ref` {node['$ref']} leads nowhere. It must point into this file, as #/$defs/NAME."
            ) from None
        for key in node.keys() - _KEYWORDS:
            near = difflib.get_close_matches(
                key, _KEYWORDS, n=1, cutoff=0.6 if key in ("min", "max") else 0.8
            )
            if near and not key.startswith(("$", "x-")):
                raise InputError(f"{name}: `{key}` would be ignored. Did you mean `{near[0]}`?")

    def problem(self, value: Any) -> str | None:
        """Why a value is invalid, if it is."""
        error = next(self._validator.iter_errors(value), None)
        if error is None:
            return None
        place = ".".join(map(str, error.absolute_path))
        message = error.message if len(error.message) < 200 else f"...{error.message[-160:]}"
        return f"{place}: {message}" if place else message

    def tidy(self, value: Any, node: Json) -> Any:
        """Makes the changes that cannot alter a verdict: "4" and 4.0 become 4, a word takes its listed case, a
        list of texts in place of a free text becomes its lines, and unknown keys go."""
        if "$ref" in node:
            node = resolve(node, self.json)
        if node.get("type") == "string" and "enum" not in node:
            is_lines = isinstance(value, list) and all(isinstance(line, str) for line in value)
            return "\n".join(value) if is_lines else value
        if isinstance(value, str):
            node = flattened(node, self.json)
            kinds, words = types_of(node), listed_values(node) or []
            alike = [word for word in words if isinstance(word, str) and word.casefold() == value.casefold()]
            if len(alike) == 1:
                return alike[0]
            if "boolean" in kinds and "string" not in kinds and value.lower() in ("true", "false"):
                return value.lower() == "true"
            if not _NUMBER.fullmatch(value):
                return value
            if "string" in kinds or not kinds & {"integer", "number"}:
                return value
            value = float(value)
        if isinstance(value, float):
            return int(value) if value.is_integer() and abs(value) < 2**53 else value
        if isinstance(value, list) and isinstance(node.get("items"), dict):
            return [self.tidy(item, node["items"]) for item in value]
        if isinstance(value, dict):
            return self._tidy_object(value, node)
        return value

    def _tidy_object(self, value: Json, node: Json) -> Json:
        known = properties_of(node, self.json)
        closed = known and _OPEN.isdisjoint(node) and not node.get("additionalProperties")
        required = node.get("required", ())
        tidied = {}
        for key, item in value.items():
            if key not in known:
                if not closed or key in required:
                    tidied[key] = item
            elif item is not None or key in required:  # strict mode writes an absent property as null
                tidied[key] = self.tidy(item, known[key] if isinstance(known[key], dict) else {})
        return tidied


_FORMATS = {
    "date": "2000-01-01",
    "time": "00:00:00Z",
    "date-time": "2000-01-01T00:00:00Z",
    "duration": "P1D",
    "email": "stub@example.com",
    "hostname": "example.com",
    "uri": "https://example.com/",
    "ipv4": "127.0.0.1",
    "ipv6": "::1",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
_DEEP = 5
"""From this depth on, optional parts are left out, so that a recursive schema ends."""


def instance(schema: Json, seed: int, text: str) -> Any:
    """Choices follow `seed`, and free strings hold `text`."""
    return _build(schema, schema, seed, text, 0)


def _build(node: Any, root: Json, seed: int, text: str, depth: int) -> Any:
    node = resolve(node, root)
    if listed := listed_values(node):
        listed = [value for value in listed if value is not None] or listed
        return listed[seed % len(listed)]
    kinds = types_of(node)
    if depth >= _DEEP and "null" in kinds:
        return None
    if "properties" not in node:
        for key in ("anyOf", "oneOf"):
            if key in node:
                rest = {k: v for k, v in node.items() if k != key}
                branches = sorted(
                    (resolve(b, root) for b in node[key]), key=lambda b: b.get("type") == "null"
                )
                return _build(rest | branches[0], root, seed, text, depth)
    properties = properties_of(node, root)
    for part in node.get("allOf", ()):
        node = resolve(part, root) | node
    if properties or "object" in kinds:
        required = node.get("required", [])
        return {
            key: _build(properties.get(key), root, zlib.crc32(key.encode(), seed % 2**32), text, depth + 1)
            for key in dict.fromkeys([*properties, *required] if depth < _DEEP else required)
        }
    if "array" in kinds:
        count = min(max(node.get("minItems", 0), depth < _DEEP), node.get("maxItems", math.inf))
        items = node.get("prefixItems", [])
        items = items + [node.get("items")] * (count - len(items))
        labels = [f"{text} {i + 1}" if i else text for i in range(len(items))]
        return [_build(item, root, seed + i, labels[i], depth + 1) for i, item in enumerate(items)]
    if "boolean" in kinds:
        return seed % 2 == 1
    if kinds & {"integer", "number"}:
        return _number(node, seed, whole="number" not in kinds)
    return None if kinds == {"null"} else _string(node, text)


def _number(node: Json, seed: int, whole: bool) -> float:
    low = node.get("minimum", node.get("exclusiveMinimum"))
    high = node.get("maximum", node.get("exclusiveMaximum"))
    low = low if low is not None else 0 if high is None else high - 10
    high = high if high is not None else low + 10
    step = node.get("multipleOf") or (1 if whole or high - low >= 4 else (high - low) / 10 or low or 1)
    first, last = math.ceil(round(low / step, 9)), math.floor(round(high / step, 9))
    first += round(first * step, 9) == node.get("exclusiveMinimum")
    last -= round(last * step, 9) == node.get("exclusiveMaximum")
    number: float = round((first + seed % max(1, last - first + 1)) * step, 9)
    return number


def _string(node: Json, text: str) -> str:
    if "pattern" in node:
        from rstr.xeger import Xeger

        return str(Xeger(random.Random(0)).xeger(node["pattern"]))
    text = _FORMATS.get(node.get("format", ""), text)
    return text.ljust(node.get("minLength", 0), ".")[: node.get("maxLength")]
