"""Settles a rubric's keys: those of its file, then those of the chosen variants, then the options after its name."""

from __future__ import annotations

import pydantic

from judge._core import FlagRule, suggest
from judge._json import Json
from judge._rubric import protocol
from judge._rubric.front_matter import FrontMatter, overridden
from judge._rubric.ref import ScorerRef
from judge._rubric.source import RubricSource

OPTIONAL_IMAGES = ("optional", "auto")
"""A rubric with such `images` can do without them, and so takes the option `images=never`."""


def listed(value: str | list[str]) -> list[str]:
    """For a key that takes one text or several."""
    return [value] if isinstance(value, str) else value


def with_variants(source: RubricSource, ref: ScorerRef) -> tuple[Json, dict[str, str]]:
    """The keys, with those of `[when.OPTION.VALUE]` for each option's value; and each value as it is spelt there."""
    keys, chosen = {key: value for key, value in source.keys.items() if key != "when"}, {}
    when = protocol.checked({"when": source.keys.get("when", {})}, source.error).when
    for option, variants in when.items():
        default = keys.get("options", {}).get(option)
        if default not in variants:
            problem = f"[options] must give `{option}` a default, which is one of: {', '.join(variants)}."
            raise source.error("when", problem)
        chosen[option] = ref.choice(option, list(dict.fromkeys([default, *variants])))
        keys = overridden(keys, variants[chosen[option]])
    return keys, chosen


def checked(keys: Json, source: RubricSource) -> FrontMatter:
    """Only a variant's keys have not been checked yet."""
    try:
        return FrontMatter(**keys)
    except pydantic.ValidationError as invalid:
        raise source.error("when", protocol.first_problem(invalid)[1]) from None


def with_options(front: FrontMatter, ref: ScorerRef) -> FrontMatter:
    """A rubric's own option called `flag`, `better`, `examples` or `images` is only that."""
    keys: Json = {}
    if "threshold" in ref.options:
        keys["threshold"] = ref.number("threshold")
    if "flag" in ref.options and "flag" not in front.options:
        flag = ref.flag()
        keys["flag"] = str(flag) if isinstance(flag, FlagRule) else flag
    if "better" in ref.options and "better" not in front.options:
        keys["better"] = ref.better()
    if "examples" in ref.options and "examples" not in front.options:
        keys["examples"] = ref.options["examples"]
    if "images" in ref.options and "images" not in front.options and front.images in OPTIONAL_IMAGES:
        keys["images"] = ref.choice("images", ("never", *OPTIONAL_IMAGES))
    return front.with_keys(keys) if keys else front


def check_together(front: FrontMatter, source: RubricSource, has_prompt: bool) -> None:
    """Finds keys that are missing, or that would be ignored beside the others."""
    if not front.schema and front.pattern is None:
        raise source.error(
            "",
            'the front matter needs `schema`, like schema = "my-schema.json", for a reply in JSON; or `pattern`, '
            "like pattern = 'Rating: (\\d+)', for a reply in text.",
        )
    if front.schema and not front.value:
        raise source.error("", 'the front matter needs `value`, like value = "score".')
    if front.schema and "response_format" in front.params:
        raise source.error(
            "params", "`params` cannot set `response_format`: judge sets it itself (a schema)."
        )
    if has_prompt and not source.templates:
        raise source.error("", "there is no prompt. Write it below the second `+++` line.")
    for key in ("pick", "range"):
        if front.schema and getattr(front, key):
            raise source.error(key, f"`{key}` is for a `pattern`. With a schema, remove it.")
    names = listed(front.value or [])
    if len(set(names)) < len(names):
        raise source.error("value", "`value` lists a name twice. Keep one.")
    for name in front.criteria:
        if name not in names:
            raise source.error("criteria", f"`value` does not list `{name}`. {suggest(name, names)}")
    if front.scorer != "votes" and isinstance(front.value, list):
        raise source.error("value", f'with scorer = "{front.scorer}", `value` is one name.')
    if front.of != "response" and front.scorer != "sentences":
        raise source.error("of", '`of` is for scorer = "sentences". Remove it.')
    if front.scorer in ("claims", "sentences") and (front.pattern or front.logprobs):
        raise source.error(
            "scorer", f'scorer = "{front.scorer}" reads a list in JSON. Remove `pattern` and `logprobs`.'
        )
    if "logprobs" in front.params and not front.logprobs:
        raise source.error("params", "to weigh verdicts by logprobs, put `logprobs = true` above [params].")
