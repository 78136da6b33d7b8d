"""The TOML between `+++` lines at the top of a rubric file. docs/reference/rubric-keys.md is made from this file."""

import json
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, field, fields, replace
from typing import Annotated, Any, Literal

import pydantic
from pydantic import AfterValidator, Field, StrictBool, StrictInt, StrictStr
from pydantic.dataclasses import dataclass

from judge._core import Direction, FlagRule, InputError, suggest
from judge._json import Json
from judge._rubric import protocol
from judge._rubric.protocol import NO_OTHER_KEYS, Number

_FENCED = re.compile(r"\s*\+\+\+[ \t]*\n(.*?)^\+\+\+[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_SET_BY_JUDGE = {
    "model": "the model's name",
    "messages": "a rubric",
    "n": "votes",
    "stream": "replies are read whole",
    "response_format": "a schema",
}


def checked_params(params: Mapping[str, Any], allowed: Sequence[str] = ()) -> Json:
    """Request settings from any source, with one name for the token limit. Raises ValueError."""
    params = dict(params)
    for key, instead in _SET_BY_JUDGE.items():
        if key in params and key not in allowed:
            raise ValueError(f"cannot set `{key}`: judge sets it itself ({instead})")
    try:
        json.dumps(params, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"takes JSON values only: {error}") from None
    if "max_completion_tokens" in params:
        params["max_tokens"] = params.pop("max_completion_tokens")
    temperature, limit = params.get("temperature"), params.get("max_tokens")
    if temperature is not None and (type(temperature) not in (int, float) or temperature < 0):
        raise ValueError(f"temperature must be a number from 0, or null; not {temperature!r}")
    if limit is not None and (type(limit) is not int or limit < 1):
        raise ValueError(f"max_tokens must be a whole number above 0, not {limit!r}")
    return params


def _own_params(params: Json) -> Json:
    """A rubric that reads its reply by a pattern may still ask for JSON."""
    return checked_params(params, allowed=["response_format"])


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError("must be [LOW, HIGH], with the lower end first")
    return ends


def _rule(text: str) -> str:
    return str(FlagRule.parse(text))


Plain = StrictStr | StrictBool | StrictInt | Number
Texts = StrictStr | Annotated[list[StrictStr], Field(min_length=1)]


def _key(wanted: str, default: Any = None) -> Any:
    """A key with its default. `wanted` ends the sentence "`KEY` must be ..." in an error."""
    if isinstance(default, dict):
        return field(default_factory=dict, metadata={"wanted": wanted})
    return field(default=default, metadata={"wanted": wanted})


@dataclass(frozen=True, config=NO_OTHER_KEYS)
class Criterion:
    """The keys that say what one verdict means. A `[criteria.NAME]` table may set them for one of several."""

    range: Annotated[tuple[Number, Number], AfterValidator(_rising)] | None = _key("two numbers, as [1, 10]")
    """The scale of a number that `pattern` captures. A verdict outside it is invalid."""
    scores: dict[str, Number] = _key("a table of numbers", {})
    """The number for each word that the judge may answer, in any letter case, as `{ fine = 0, wrong = 1 }`."""
    threshold: Number | None = _key("a number")
    """A number at or above this is flagged. Without it or a rule in `flag`, numbers are not flagged."""
    flag: StrictBool | Annotated[StrictStr, AfterValidator(_rule)] = _key(
        'true, false, or a sign and a number in quotes, such as "<3"', True
    )
    """For a number, a rule with `<`, `<=`, `>` or `>=`, in place of `threshold`. For a boolean, the value that is
    flagged."""
    better: Direction | None = _key('"lower" or "higher"')
    """Which way is better. It decides who wins a comparison. Where low scores are flagged, the rate runs the other
    way."""
    empty: Number | StrictBool | Literal["skip", "fail", "judge"] = _key(
        '"skip", "fail", "judge" or a value', "skip"
    )
    """What an empty response gets, with no request. With `"judge"`, it is sent like any other."""


@dataclass(frozen=True, config=NO_OTHER_KEYS)
class FrontMatter(Criterion):
    description: StrictStr = _key("text in quotes", "")
    """One line for `judge rubrics`."""
    also_called: list[StrictStr] | None = _key("a list of names in quotes")
    """What other tools call a built-in rubric. The error for such a name points to this one."""
    extends: StrictStr | None = _key("text in quotes")
    """A built-in name or a file. The rubric inherits each key and block that it does not give itself."""
    schema: StrictStr | None = _key("text in quotes")
    """For replies in JSON: a schema's file beside the rubric, or a built-in one. A rubric has this or `pattern`."""
    pattern: Texts | None = _key("a regular expression in single quotes, or a list of them")
    """For replies in text: a regular expression whose group captures the verdict. In a list, the first that matches
    decides."""
    pick: Literal["first", "last"] | None = _key('"first" or "last"')
    """Which match of `pattern` counts. Without it, a reply with matches that differ is invalid."""
    value: Texts | None = _key("a name in quotes, or a list of names")
    """The schema's property that is the verdict. A list names several criteria: properties, or a pattern's
    groups."""
    criteria: dict[str, Json] = _key("a table for each criterion, as [criteria.NAME]", {})
    """The keys that hold for one of several criteria."""
    logprobs: StrictBool | Literal["first"] = _key('true or false, or "first"', False)
    """Makes a vote the mean of the verdicts, weighted by their probabilities. `"first"` reads the first token
    alone."""
    scorer: Literal["votes", "samples", "claims", "sentences"] = _key(
        '"votes" or "samples" or "claims" or "sentences"', "votes"
    )
    """What is scored: the judge's verdict, the share of the record's samples that agree (as in `consistency`), or
    the share of claims or of sentences that are not supported (as in `claims` and `faithfulness`)."""
    of: Literal["response", "reference"] = _key('"response" or "reference"', "response")
    """Whose sentences `scorer = "sentences"` checks. For the reference's, the value is the share that are supported,
    and the best of several references counts."""
    examples: StrictStr | None = _key("text in quotes")
    """A file of labelled records beside the rubric. Each is shown to the judge with its verdict, before the record."""
    controls: Literal["judge", "skip"] = _key('"judge" or "skip"', "judge")
    """With `"skip"`, records whose `control` is true are left out."""
    empty_context: Literal["missing", "judge"] = _key('"missing" or "judge"', "missing")
    """With `"judge"`, a context of `[]` or `""` reaches the template as an empty text. Otherwise it counts as
    absent."""
    severity: StrictBool = _key("true or false", False)
    """Adds the metric `severity`, which is the mean of the flagged records."""
    best_of: StrictBool = _key("true or false", False)
    """Lets `judge compare` choose between two outputs by this rubric."""
    images: Literal["never", "auto", "optional", "required"] = _key(
        '"never" or "auto" or "optional" or "required"', "never"
    )
    """Whether the record's images are sent. `"auto"` sends those that it has, and `"optional"` also warns if it has
    none."""
    votes: Annotated[StrictInt, Field(ge=1)] = _key("a whole number from 1", 1)
    """How many votes each judge gives, unless the user names a number."""
    attempts: Annotated[StrictInt, Field(ge=1, le=5)] = _key("a whole number from 1 to 5", 5)
    """How often a vote is asked before it fails."""
    temperature: Annotated[Number, Field(ge=0)] = _key("a number from 0", 0.7)
    """The temperature for several votes. A single vote is asked at 0."""
    params: Annotated[Json, AfterValidator(_own_params)] = _key("a table of request settings", {})
    """Settings for every request, such as `max_tokens`. `--param` outranks them."""
    options: dict[str, Plain] = _key("a table of texts, numbers or booleans", {})
    """The rubric's own options with their defaults. The template reads them as `options.NAME`."""
    answers: dict[str, Plain] = _key("a table of texts, numbers or booleans", {})
    """The verdict for each answer to the `brief` block, which the embedded judge reads."""
    if_exact: Plain | None = _key("a verdict")
    """The embedded judge's verdict on a response that equals one of the references. It is not asked then."""
    most_words: Annotated[StrictInt, Field(ge=1)] | None = _key("a whole number from 1")
    """The longest response that the embedded judge may check against a context alone. A longer one fails."""

    def criterion(self, name: str) -> Criterion:
        """What holds for one criterion: its own table, and else the rubric's keys."""
        common = {key.name: getattr(self, key.name) for key in fields(Criterion)}
        return Criterion(**overridden(common, self.criteria.get(name, {})))

    def with_keys(self, keys: Json) -> "FrontMatter":
        """With keys that outrank those of every criterion too."""
        shared = {key.name: keys[key.name] for key in fields(Criterion) if key.name in keys}
        criteria = {name: overridden(own, shared) for name, own in self.criteria.items()}
        return FrontMatter(**overridden(asdict(replace(self, criteria=criteria)), keys))

    def stated(self) -> Json:
        """The keys that differ from their defaults."""
        defaults = asdict(FrontMatter())
        return {key: value for key, value in asdict(self).items() if value != defaults[key]}


def overridden(keys: Json, own: Json) -> Json:
    """`keys`, with `own` in their place. Of two keys that exclude each other, the own one stays."""
    dropped: set[str] = set()
    if "threshold" in own and isinstance(keys.get("flag"), str):
        dropped |= {"flag"}
    if isinstance(own.get("flag"), str):
        dropped |= {"threshold"}
    if "pattern" in own:
        dropped |= {"schema", "value"} if "schema" in keys else set()
    if "schema" in own:
        dropped |= {"pattern", "pick", "range"}
    tables: Json = {key: keys[key] | own[key] for key in ("options", "params") if key in keys and key in own}
    tables |= {key: protocol.merged(keys[key], own[key]) for key in protocol.KEYS & keys.keys() & own.keys()}
    return {key: value for key, value in keys.items() if key not in dropped} | own | tables


def split(text: str, file: str) -> tuple[Json, dict[str, str], str]:
    """The checked keys, the place of each, and the template padded so that its lines keep their numbers."""
    found = _FENCED.match(text)
    if not found:
        raise InputError(
            f"{file}, line 1: a rubric starts with settings between two `+++` lines. "
            "`judge rubrics h-score --copy .` writes one to start from."
        )
    toml = "\n" * text.count("\n", 0, found.start(1)) + found[1]
    try:
        keys = tomllib.loads(toml)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{file}: the front matter is not TOML: {error}. Text needs quotes, and a pattern single quotes."
        ) from None
    _check(FrontMatter, {key: keys[key] for key in keys if key not in protocol.KEYS}, toml, file)
    places = {key: _place(key, toml, file) for key in keys}
    for name, own in keys.get("criteria", {}).items():
        start = max(0, toml.find(f"[criteria.{name}]"))
        table = "\n" * toml.count("\n", 0, start) + toml[start:]
        _check(Criterion, own, table, file)
        places |= {f"{name}.{key}": _place(key, table, file) for key in own}
    for key in keys.get("params", {}):
        if key in _MISPLACED:
            raise InputError(
                f"{_place(key, toml, file)}: `{key}` stands under [params], so it would be sent to the server. "
                "Move it above the first table."
            )
    return keys, places, "\n" * text.count("\n", 0, found.end()) + text[found.end() :]


_MISPLACED = {key.name for key in fields(FrontMatter)} - {"temperature", "logprobs", "options"}


def _place(key: str, toml: str, file: str) -> str:
    found = re.search(rf"^[ \t\[]*{re.escape(key)}\b", toml, re.MULTILINE)
    if found is None:
        return file
    line = toml.count("\n", 0, found.start()) + 1
    return f"{file}, line {line}"


def _check(kind: type[Criterion], keys: Json, toml: str, file: str) -> None:
    wanted = {key.name: key.metadata["wanted"] for key in fields(kind)}
    try:
        kind(**keys)
    except pydantic.ValidationError as invalid:
        error = invalid.errors()[0]
        key = str(error["loc"][0])
        if key not in wanted:
            problem = (
                f"unknown key `{key}`. "
                f"{suggest(key, [*wanted, *sorted(protocol.KEYS)] if kind is FrontMatter else wanted)}"
            )
        elif error["type"] == "value_error":
            problem = f"`{key}` {error['ctx']['error']}."
        else:
            problem = f"`{key}` must be {wanted[key]}, not {keys[key]!r}."
        raise InputError(f"{_place(key, toml, file)}: {problem}") from None
    if "threshold" in keys and isinstance(keys.get("flag"), str):
        raise InputError(
            f"{_place('flag', toml, file)}: `flag` and `threshold` both say what is flagged. Keep one."
        )
