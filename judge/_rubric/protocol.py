"""The keys of the front matter that make a rubric a protocol. docs/topics/protocols.md says what each means."""

from collections.abc import Callable
from dataclasses import field, fields
from typing import Annotated, Any, Literal

import pydantic
from pydantic import Field, StrictBool, StrictInt, StrictStr
from pydantic.dataclasses import dataclass

from judge._core import Direction, InputError, suggest
from judge._json import Json

_NO_OTHER_KEYS = pydantic.ConfigDict(extra="forbid")
_Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
_Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
_Path = Annotated[str, Field(pattern=r"^[^/\\:.][^/\\:]*(/[^/\\:.][^/\\:]*)*$")]
"""A path that stays inside its repository."""


@dataclass(frozen=True, config=_NO_OTHER_KEYS)
class Source:
    """The benchmark's own repository on GitHub."""

    repository: Annotated[str, Field(pattern=r"^[\w-]+/[\w-][\w.-]*$")]
    commit: Annotated[str, Field(pattern="^[0-9a-f]{40}$")]
    licence: StrictStr
    inputs: dict[_Path, _Sha256] = field(default_factory=dict)
    """The files that are judged if the user names none."""


@dataclass(frozen=True, config=_NO_OTHER_KEYS)
class Text:
    """An official file that the template reads as `texts.NAME`."""

    file: _Path
    sha256: _Sha256
    literal: StrictStr | StrictInt | None = None
    """For a Python file: the variable that holds the text, or the line on which the text starts."""


@dataclass(frozen=True, config=_NO_OTHER_KEYS)
class Table:
    """Questions or references, in which each record finds its row. Without `sha256`, the user brings the file."""

    file: _Path
    key: StrictStr
    match: StrictStr | None = None
    sha256: _Sha256 | None = None
    get: StrictStr = ""
    optional: StrictBool = False
    many: StrictBool = False


@dataclass(frozen=True, config=_NO_OTHER_KEYS)
class Official:
    """What the paper does."""

    citation: StrictStr = ""
    judge: list[StrictStr] = field(default_factory=list)
    records: list[StrictInt] = field(default_factory=list)
    read: StrictStr | None = None
    unreadable: StrictStr | _Number = "drop"
    retries: list[_Number] = field(default_factory=list)
    params: Json = field(default_factory=dict)
    """Request settings that suit the paper's judge alone, such as a bias on its tokens."""


@dataclass(frozen=True, config=_NO_OTHER_KEYS)
class Figure:
    """A `[metrics.NAME]` table. It has one of `mean`, `rate` and `formula`."""

    mean: StrictStr | None = None
    rate: StrictStr | None = None
    formula: StrictStr | None = None
    within: list[StrictStr] = field(default_factory=list)
    sum_over: StrictStr | None = None
    range: tuple[_Number, _Number] | None = None
    better: Direction | Literal["neither"] | None = None
    digits: Annotated[StrictInt, Field(ge=0, le=9)] | None = None


@dataclass(frozen=True, config=_NO_OTHER_KEYS)
class ProtocolKeys:
    source: Source | None = None
    texts: dict[str, Text] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)
    columns: list[StrictStr] = field(default_factory=list)
    repeat: dict[str, StrictStr] = field(default_factory=dict)
    fields: dict[str, StrictStr] = field(default_factory=dict)
    skip: StrictStr | None = None
    replies: StrictStr | None = None
    grade: StrictStr | None = None
    orders: Literal["both", "seeded"] | None = None
    seed: StrictStr | None = None
    identical: Literal["tie", "judge"] = "tie"
    by: list[StrictStr] = field(default_factory=list)
    cluster: StrictStr | None = None
    official: Official | None = None
    numbers: dict[str, StrictStr] = field(default_factory=dict)
    metrics: dict[str, Figure] = field(default_factory=dict)
    when: dict[str, dict[str, Json]] = field(default_factory=dict)


KEYS = frozenset(key.name for key in fields(ProtocolKeys))
_TABLES = {"source": Source, "texts": Text, "tables": Table, "official": Official, "metrics": Figure}


def merged(inherited: Any, own: Any) -> Any:
    """Tables are merged key by key, however deep. Any other value is replaced."""
    if not (isinstance(inherited, dict) and isinstance(own, dict)):
        return own
    return inherited | {key: merged(inherited.get(key), value) for key, value in own.items()}


def first_problem(invalid: pydantic.ValidationError) -> tuple[str, str]:
    """The top key under which something is wrong, and a sentence that says what."""
    error = invalid.errors()[0]
    top, path = str(error["loc"][0]), ".".join(map(str, error["loc"]))
    if error["type"] == "unexpected_keyword_argument":
        known = [key.name for key in fields(_TABLES.get(top, ProtocolKeys))]
        return top, f"unknown key `{path}`. {suggest(str(error['loc'][-1]), known)}"
    if error["type"] == "missing":
        return top, f"`{path}` is missing. Add it."
    return top, f"`{path}` cannot be {error['input']!r:.60}. {error['msg']}."


def checked(keys: Json, error: Callable[[str, str], InputError]) -> ProtocolKeys:
    """Raises what `error` makes of a key and its problem."""
    try:
        protocol = ProtocolKeys(**keys)
    except pydantic.ValidationError as invalid:
        raise error(*first_problem(invalid)) from None
    official_files = protocol.texts or any(table.sha256 for table in protocol.tables.values())
    if official_files and protocol.source is None:
        problem = "add a [source] table with the `repository`, `commit` and `licence` of these files."
        raise error("texts" if protocol.texts else "tables", problem)
    for name, figure in protocol.metrics.items():
        if [figure.mean, figure.rate, figure.formula].count(None) != 2:
            raise error("metrics", f"`metrics.{name}` needs one of `mean`, `rate` and `formula`.")
        if (figure.within or figure.sum_over) and not figure.formula:
            raise error("metrics", f"in `metrics.{name}`, `within` and `sum_over` need a `formula`.")
        if figure.range and figure.range[0] >= figure.range[1]:
            raise error("metrics", f"`metrics.{name}.range` must be [LOW, HIGH], with the lower end first.")
    return protocol
