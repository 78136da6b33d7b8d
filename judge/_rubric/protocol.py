"""The keys of the front matter that make a rubric a protocol. docs/reference/rubric-keys.md is made from them."""

from collections.abc import Callable
from dataclasses import field, fields
from typing import Annotated, Any, Literal

import pydantic
from pydantic import Field, StrictBool, StrictInt, StrictStr
from pydantic.dataclasses import dataclass

from judge._core import Direction, InputError, suggest
from judge._json import Json

NO_OTHER_KEYS = pydantic.ConfigDict(extra="forbid", defer_build=True)
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
_Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
_Path = Annotated[str, Field(pattern=r"^[^/\\:.][^/\\:]*(/[^/\\:.][^/\\:]*)*$")]
"""A path that stays inside its repository."""


@dataclass(frozen=True, config=NO_OTHER_KEYS)
class Source:
    """The benchmark's own repository on GitHub."""

    repository: Annotated[str, Field(pattern=r"^[\w-]+/[\w-][\w.-]*$")]
    """The repository, as `OWNER/NAME`."""
    commit: Annotated[str, Field(pattern="^[0-9a-f]{40}$")]
    """The full hash of the commit from which files are fetched."""
    licence: StrictStr
    """The licence of those files."""
    inputs: dict[_Path, _Sha256] = field(default_factory=dict)
    """The files that are judged if the user names none."""


@dataclass(frozen=True, config=NO_OTHER_KEYS)
class Text:
    """An official file that the template reads as `texts.NAME`."""

    file: _Path
    """Its path in the repository. A `.json` or `.jsonl` file is given as its value."""
    sha256: _Sha256
    """The checksum of the literal, or else of the file with LF line ends and no byte order mark."""
    literal: StrictStr | StrictInt | None = None
    """For a Python file: the variable that holds the text, or the line on which the text starts."""


@dataclass(frozen=True, config=NO_OTHER_KEYS)
class TableSpec:
    """Questions or references, in which each record finds its row. Without `sha256`, the user brings the file."""

    file: _Path
    """Its path in the repository, or the name of the file that the user brings with `data=`."""
    key: StrictStr
    """An expression on the table's row."""
    match: StrictStr | None = None
    """An expression on the record, whose value must be a row's key. The default is `key`."""
    sha256: _Sha256 | None = None
    """The checksum of an official file."""
    get: StrictStr = ""
    """Where the user finds a file that is not fetched."""
    optional: StrictBool = False
    """Whether a record may have no row."""
    many: StrictBool = False
    """Whether a key may have several rows."""
    option: StrictStr | None = None
    """An option that names the file, in place of `data=`. Without it, the fields that read the table have no value."""


@dataclass(frozen=True, config=NO_OTHER_KEYS)
class Official:
    """What the paper does."""

    citation: StrictStr = ""
    """It stands under the table."""
    judge: list[StrictStr] = field(default_factory=list)
    """The paper's judges. A note says when a run has another."""
    records: list[StrictInt] = field(default_factory=list)
    """The sizes of the paper's sets of records. A note says when a run has another number."""
    read: StrictStr | None = None
    """An expression on the text `reply` that gives the verdict as the paper's script reads it, or a list for
    several criteria. The default is the rubric's own reading."""
    unreadable: StrictStr | Number = "drop"
    """What a reply counts as if `read` finds nothing in it: `"drop"`, a verdict, or `"none"`, which gives the
    expressions none."""
    retries: list[Number] = field(default_factory=list)
    """A temperature for each further request, which is made while `read` finds nothing."""
    params: Json = field(default_factory=dict)
    """Request settings that suit the paper's judge alone, such as a bias on its tokens."""


@dataclass(frozen=True, config=NO_OTHER_KEYS)
class Control:
    """Makes a `mean` in percent the one that a logistic fit predicts where `gap` is 0. Each key is an expression."""

    gap: StrictStr
    """What is controlled for, such as a difference of lengths. The fit sees its tanh, in standard deviations."""
    difficulty: StrictStr
    """A number for the question, which the fit and the prediction both see."""
    anchors: list[tuple[StrictStr, StrictStr]] = field(default_factory=list)
    """The share and the standardised gap of further answers to the question, which differ in the gap alone."""
    weight: StrictStr = "1"
    """That of each anchor, where the record has 1."""


@dataclass(frozen=True, config=NO_OTHER_KEYS)
class Figure:
    """A `[metrics.NAME]` table. It has one of `mean`, `rate` and `formula`."""

    mean: StrictStr | None = None
    """An expression for each record, whose mean is the figure."""
    rate: StrictStr | None = None
    """Likewise, for a share from 0 to 1."""
    formula: StrictStr | None = None
    """Arithmetic on the sums of the expressions under `[numbers]`. Its interval is a bootstrap."""
    within: list[StrictStr] = field(default_factory=list)
    """Fields that join a system's records into sets. The formula may use `sets`, their number, and `all_X`, the
    number of those in which X is 1 for every record."""
    sum_over: StrictStr | None = None
    """A field. The figure is the sum of the formula's figures for each of its values."""
    range: tuple[Number, Number] | None = None
    """The lowest and the highest value that the figure can have."""
    part_range: tuple[Number, Number] | None = None
    """With `sum_over`, the same for each figure that is added up. The sum's interval stays within their total."""
    better: Direction | Literal["neither"] | None = None
    """`"lower"`, `"higher"` or `"neither"`, if that differs from the rubric's."""
    digits: Annotated[StrictInt, Field(ge=0, le=9)] | None = None
    """How many decimals are shown."""
    control: Control | None = None
    """What a `mean` is controlled for. Its interval comes from refitting without each record."""
    only_with: StrictStr | None = None
    """A field. The metric is left out of a run in which no record has it."""


@dataclass(frozen=True, config=NO_OTHER_KEYS)
class Objects:
    """A record with `objects` is read for its nouns, and not for a verdict. The first two keys name `[texts]`."""

    related: StrictStr
    """A JSON object of the words that count: each object's name, with a list of other words for it."""
    neutral: StrictStr
    """Words that are neither right nor wrong, one a line."""


@dataclass(frozen=True, config=NO_OTHER_KEYS)
class Collect:
    """How `judge collect` asks the model under test. Expressions read a question's row, `table` and `texts`."""

    questions: list[StrictStr]
    """The tables whose rows are asked."""
    ask: StrictStr
    """An expression: a text, a list of texts that are asked in turn, or a conversation's messages."""
    write: dict[str, StrictStr]
    """For each column of the answer file, an expression. It may also read `system`, `response`, the `responses` to
    all turns, and `system_prompt`."""
    keep: StrictBool = False
    """Whether the row's own columns are written too."""
    skip: StrictStr | None = None
    """An expression. A row is not asked if it is true."""
    system_prompt: StrictStr | None = None
    """An expression. `--system-prompt` outranks it."""
    image: StrictStr | None = None
    """An expression for the image's path, from `--image-folder` or else from `images/` beside the file of `data=`."""
    get_images: StrictStr = "the benchmark"
    """Where the user finds the images."""
    temperature: StrictStr | None = None
    """An expression. The default is that of `collect`."""
    max_tokens: StrictInt | None = None
    """An answer that reaches it is kept as it is. The default is that of `collect`."""
    texts: dict[str, Text] = field(default_factory=dict)
    """Official texts that only these expressions read."""
    tables: dict[str, TableSpec] = field(default_factory=dict)
    """Tables that only `questions` names."""


@dataclass(frozen=True, config=NO_OTHER_KEYS)
class ProtocolKeys:
    source: Source | None = None
    """Where the official files come from."""
    texts: dict[str, Text] = field(default_factory=dict)
    """The official prompts, each in a table `[texts.NAME]`."""
    tables: dict[str, TableSpec] = field(default_factory=dict)
    """The questions and references, each in a table `[tables.NAME]`."""
    columns: list[StrictStr] = field(default_factory=list)
    """The columns of an answer file that has no header."""
    repeat: dict[str, StrictStr] = field(default_factory=dict)
    """For each name, an expression that gives a list. A record is repeated with each of its values."""
    fields: dict[str, StrictStr] = field(default_factory=dict)
    """For each field, an expression, which may read the fields above it. The input's own column outranks it, unless
    the expression reads that column. A name that starts with `_` is not stored."""
    skip: StrictStr | None = None
    """An expression. A record is skipped if it is true, with its text as the reason."""
    replies: StrictStr | None = None
    """A column to read in place of any judge. Such a protocol needs no template."""
    grade: StrictStr | None = None
    """An expression for the record's value, if that is not the verdict's own number. It reads `verdict`, or the
    criteria by name."""
    orders: Literal["both", "seeded"] | None = None
    """Makes the rubric compare `response` with `baseline`: in `"both"` orders, or in one `"seeded"` order."""
    seed: StrictStr | None = None
    """For `"seeded"`: an expression whose text decides the order. The default is `question or id`."""
    identical: Literal["tie", "judge"] = "tie"
    """Two identical answers are a `"tie"` with no request, unless this is `"judge"`."""
    checklist: StrictStr | None = None
    """A field that lists the record's criteria. The judge is asked about each, which the template reads as
    `criterion` and `points`. The value is the points that are met over the positive points."""
    objects: Objects | None = None
    """Counts the objects that a response names. Expressions then read `mentions`, `invented`, `covered` of the
    record's `objects`, and `tempted` of its `tempting`."""
    collect: Collect | None = None
    """How the benchmark's questions are put to a model."""
    by: list[StrictStr] = field(default_factory=list)
    """The fields that group the figures, unless the user names some."""
    cluster: StrictStr | None = None
    """The field that clusters the records, unless the user names one."""
    official: Official | None = None
    """How the paper asks and reads."""
    numbers: dict[str, StrictStr] = field(default_factory=dict)
    """For each name, an expression for each record. A metric's `formula` reads their sums."""
    metrics: dict[str, Figure] = field(default_factory=dict)
    """The figures. One whose name starts with `official` uses the paper's reading of the replies."""
    when: dict[str, dict[str, Json]] = field(default_factory=dict)
    """`[when.OPTION.VALUE]` holds keys that apply when one of the rubric's `[options]` has that value."""


KEYS = frozenset(key.name for key in fields(ProtocolKeys))
_TABLES = {
    "source": Source,
    "texts": Text,
    "tables": TableSpec,
    "official": Official,
    "metrics": Figure,
    "objects": Objects,
    "collect": Collect,
}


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
    asking, tables = protocol.collect, protocol.tables
    if asking:
        tables = tables | asking.tables
        if unknown := [name for name in asking.questions if name not in tables]:
            raise error(
                "collect", f"`collect.questions` names no table `{unknown[0]}`. {suggest(unknown[0], tables)}"
            )
    if protocol.objects and not protocol.texts.keys() >= {protocol.objects.related, protocol.objects.neutral}:
        raise error("objects", "`related` and `neutral` must each name one of [texts].")
    if protocol.checklist and (protocol.orders or protocol.grade):
        raise error("checklist", "a checklist takes no `orders` or `grade`. Remove them.")
    official_files = (
        protocol.texts or (asking and asking.texts) or any(table.sha256 for table in tables.values())
    )
    if official_files and protocol.source is None:
        problem = "add a [source] table with the `repository`, `commit` and `licence` of these files."
        raise error("texts" if protocol.texts else "tables", problem)
    for name, figure in protocol.metrics.items():
        if [figure.mean, figure.rate, figure.formula].count(None) != 2:
            raise error("metrics", f"`metrics.{name}` needs one of `mean`, `rate` and `formula`.")
        if (figure.within or figure.sum_over) and not figure.formula:
            raise error("metrics", f"in `metrics.{name}`, `within` and `sum_over` need a `formula`.")
        if figure.control and not figure.mean:
            raise error("metrics", f"in `metrics.{name}`, `control` needs a `mean`.")
        if figure.part_range and not figure.sum_over:
            raise error("metrics", f"in `metrics.{name}`, `part_range` needs `sum_over`. Use `range`.")
        for key, ends in (("range", figure.range), ("part_range", figure.part_range)):
            if ends and ends[0] >= ends[1]:
                raise error(
                    "metrics", f"`metrics.{name}.{key}` must be [LOW, HIGH], with the lower end first."
                )
    return protocol
