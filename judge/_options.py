"""Every option, declared once. The flags, `--help`, the Python signatures, their docs and checks follow from it.

It imports nothing heavy, so that `--help` is quick. In a help text, `@name` stands for another option.
"""

import os
import re
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, Required, TypedDict

if TYPE_CHECKING:
    from judge._commands.finished_run import Run
    from judge._commands.model import AnyModel
    from judge._scorers.registry import Named

CONCURRENCY, TIMEOUT, OUTAGE_WAIT, MOST_VOTES = 64, 180.0, 1800.0, 1000
MISSING_SCORES, OTHER_JUDGES, OTHER_QUESTIONS = "missing-scores", "other-judges", "other-questions"
UNSEEN_EVIDENCE, ERROR_MESSAGES = "unseen-evidence", "error-messages"
"""What `allow` takes."""

HEADINGS = (
    WHICH := "Which records",
    DRAWING := "Images and prompts",
    INPUT := "Reading the input",
    LABELS := "Labels in another file",
    PAIRING := "Pairing records",
    FIGURES := "Figures",
    GATES := "Gates",
    TABLE := "One table of systems",
    LOOK := "The look of tables",
    TO_LABEL := "Drawing records to label",
    PLANNING := "Planning how many",
    JUDGES := "Judges",
    REQUESTS := "Requests and cost",
    CACHE := "The cache",
    LARGE := "Large runs",
)
"""In the order of `--help`. Options under none come first."""


@dataclass(frozen=True)
class Takes:
    """What values an option takes. Of several in one annotation, the last counts.

    Attributes:
        word: What one word of the shell is read as.
        many: Whether the flag may be repeated.
        limits: Bounds on a number, under pydantic's names for them.
        choices: The only words that it takes.
        is_checked: False if the command reads the value itself, whatever its type.
    """

    word: Literal["text", "integer", "number", "path", "switch"] = "text"
    many: bool = False
    limits: Mapping[str, float] = field(default_factory=dict, hash=False)
    choices: tuple[str, ...] = ()
    is_checked: bool = True


@dataclass(frozen=True)
class Option:
    """What an option means.

    Attributes:
        help: For the shell and for Python alike.
        metavar: What `--help` calls its value.
        heading: One of `HEADINGS`.
        default: The value that a command gets without it.
        otherwise: What happens without it, in words.
        python: What only Python's docs add.
        flags: Its flags, unless there is just the one that its name gives. None for one that the shell lacks.
        is_required: Whether the shell insists on it.
    """

    help: str
    metavar: str = ""
    heading: str = ""
    default: Any = None
    otherwise: str = ""
    python: str = ""
    flags: tuple[str, ...] | None = ()
    is_required: bool = False

    def said(self, spell: Callable[[str], str]) -> tuple[str, str]:
        """Its help and its default, with other options as `spell` writes them."""
        default = self.otherwise or ("" if self.default is None else str(self.default))
        help, default = (
            re.sub(r"@(\w+)", lambda found: spell(found[1]), text) for text in (self.help, default)
        )
        return help, default


def declared(annotation: Any) -> tuple[Any, Takes | None, Option | None]:
    """An annotation's type, and what it takes and means, where it says so."""
    if typing.get_origin(annotation) is Required:
        annotation = typing.get_args(annotation)[0]
    if typing.get_origin(annotation) is not Annotated:
        return annotation, None, None
    kind, *notes = typing.get_args(annotation)
    found: dict[type, Any] = {type(note): note for note in notes}
    return kind, found.get(Takes), found.get(Option)


Pathlike = str | os.PathLike[str]
Scalar = str | bool | int | float
Conditions = str | Sequence[str] | Mapping[str, Scalar | Sequence[Scalar]]
_MANY, _ANY = Takes(many=True, is_checked=False), Takes(is_checked=False)

_Text = Annotated[str | None, Takes()]
_Names = Annotated[str | Sequence[str] | None, _MANY]
_Pairs = Annotated[Mapping[str, Any] | str | Sequence[str] | None, _MANY]
_Switch = Annotated[bool, Takes("switch")]
_File = Annotated[Pathlike | None, Takes("path")]
_Tables = Annotated[Any, Takes("path", many=True, is_checked=False)]
_Integer = Annotated[int | None, Takes("integer")]
_Whole = Annotated[int | None, Takes("integer", limits={"ge": 0})]
_Count = Annotated[int | None, Takes("integer", limits={"gt": 0})]
_Amount = Annotated[float | None, Takes("number", limits={"ge": 0})]
_Positive = Annotated[float | None, Takes("number", limits={"gt": 0})]
_Size = Annotated[float | str | None, _ANY]
_Price = Annotated[str | tuple[float, float] | None, _ANY]
_OneModel = Annotated["AnyModel | None", _ANY]
_Models = Annotated["AnyModel | Sequence[AnyModel] | None", _MANY]
_Baseline = Annotated["str | int | float | os.PathLike[str] | Run | None", _ANY]


def _between(least: int, most: int) -> Takes:
    return Takes("integer", limits={"ge": least, "le": most})


_O, _R = ("-o", "--output"), ("-r", "--rubric")

DryRun = Annotated[
    _Switch,
    Option(
        "Count the calls, tokens and cost, show what is sent, and send nothing.", python="It gives a `Plan`."
    ),
]
Rubrics = Annotated[
    "Named | Sequence[Named] | None",
    _MANY,
    Option(
        "The measure: a name from `judge rubrics`, a .jinja file, FILE.py:NAME or a question, with options after "
        "commas. Give one or several. Without any, those that fit the input are named.",
        "MEASURE",
        python="A function serves too: see `judge.scorer`.",
        flags=_R,
    ),
]
Stages = Annotated[
    _Names,
    Option("The cheap measure and then the judge, if the run has other measures too.", "MEASURE", flags=_R),
]
ImageFolder = Annotated[
    Pathlike,
    Takes("path"),
    Option(
        "The folder to draw into. An earlier set there is replaced, and other files are left alone.",
        "DIR",
        flags=_O,
        is_required=True,
    ),
]
_By = Annotated[
    _Names,
    Option(
        "Give figures for each value of this field, or of MEASURE.flag or TIME.day (week, month).", "FIELD"
    ),
]
_CLUSTER = "Records that share this field are not independent. With `none`, all are."
_Cluster = Annotated[_Text, Option(_CLUSTER, "FIELD", FIGURES, otherwise="the run's")]
_Bootstrap = Annotated[
    _Switch, Option("Percentile bootstrap intervals, not Wilson's and Student's.", "", FIGURES)
]
_Levels = Annotated[_Names, Option("The order of the levels, where they are words.", "A,B,C", FIGURES)]
_Macro = Annotated[_Text, Option("Weigh this field's values equally, not the records.", "FIELD", FIGURES)]
_Only = Annotated[_Names, Option("Keep only this MEASURE, METRIC or MEASURE:METRIC.", "NAME")]
_Gate = Annotated[
    _Names,
    Option("What must hold, as in 'h-score:mean<=2' or 'h-score:rate.high[level=5]<0.2'.", "RULE", GATES),
]
_Pair = Annotated[_Names, Option("What identifies a record.", "FIELD", PAIRING, otherwise="id and level")]
_Where = Annotated[
    Conditions | None,
    _MANY,
    Option(
        "Keep only these records. Give several for more values or fields.",
        "FIELD=VALUE",
        python="A dict serves too.",
    ),
]
_SYSTEM = "The field that tells systems apart; `run` makes each run a system."
_System = Annotated[
    _Text, Option(_SYSTEM, "FIELD", default="system", otherwise="system, or run if the records name none")
]
_ALLOWS = {
    MISSING_SCORES: "a gate leaves out the records that have no score",
    OTHER_JUDGES: "runs of other judges or measure versions count as alike",
    OTHER_QUESTIONS: "records that share an id are matched whatever they ask",
    UNSEEN_EVIDENCE: "the model is asked though a column, a turn or a joined row is not shown to it",
    ERROR_MESSAGES: "a response that reads as an error message is scored",
}


def _allows(*choices: str) -> tuple[Takes, Option]:
    said = " ".join(f"With {choice}, {_ALLOWS[choice]}." for choice in choices)
    return Takes(many=True, choices=choices), Option(said, "WHAT")


_AllowAny = Annotated[_Names, *_allows(MISSING_SCORES, OTHER_JUDGES, OTHER_QUESTIONS)]
_MAP = "Take a field from this column or nested path."
_JOIN_ON = "Match the joined rows by this, not by id."
_ENCODING = "The encoding of text files, such as cp1252."
_FRAMES = "A DataFrame or dicts serve too."
_Map = Annotated[_Pairs, Option(_MAP, "FIELD=COLUMN", INPUT, python="A dict serves too.")]
_Tested = Annotated[_Models, Option("The model under test, or several.", "M", is_required=True)]
_SystemPrompt = Annotated[_Text, Option("A system message for every question.", "TEXT")]
_Templates = Annotated[
    _File,
    Option(
        "Your own prompts: a folder with name.jinja, time.jinja, object.jinja or CATEGORY.jinja; or one file.",
        "PATH",
        DRAWING,
    ),
]
_Folder = Annotated[_File, Option("The folder to write.", "DIR", flags=_O)]
_Lines = Annotated[_File, Option("The JSONL file to write.", "FILE", flags=_O)]
_Votes = Annotated[
    _Integer,
    _between(1, MOST_VOTES),
    Option("Votes from each judge.", "N", JUDGES, otherwise="the rubric's, mostly 1"),
]
_CACHE = Option("The reply cache's folder.", "DIR", CACHE, otherwise="$JUDGE_CACHE, else your cache folder")


class InputOptions(TypedDict, total=False):
    """How records are read."""

    map: _Map
    set: Annotated[
        _Pairs,
        Option(
            "Give every record this value. It may hold the file's {stem}, {name}, {folder}, {parent} or {path}.",
            "FIELD=VALUE",
            INPUT,
        ),
    ]
    join: Annotated[
        _Tables,
        Option("Add this file's columns, matched by id. Give one or several.", "FILE", INPUT, python=_FRAMES),
    ]
    join_on: Annotated[_Pairs, Option(_JOIN_ON, "FIELD[=COLUMN]", INPUT)]
    image_folder: Annotated[
        _File, Option("Where image paths start.", "DIR", INPUT, otherwise="the file's folder")
    ]
    sheet: Annotated[
        str | int | None,
        Takes(),
        Option(
            "The workbook's sheet, by title or number, or the JSON file's list, by its path.", "NAME", INPUT
        ),
    ]
    no_header: Annotated[
        _Switch, Option("The first row is a record; columns are column_1, column_2...", "", INPUT)
    ]
    limit: Annotated[_Count, Option("Only the first N records.", "N", WHICH)]
    encoding: Annotated[
        _Text, Option(_ENCODING, "NAME", INPUT, otherwise="UTF-8, or what a byte-order mark says")
    ]


class EndpointOptions(TypedDict, total=False):
    """How a model is reached."""

    model: Annotated[
        _Models,
        Option(
            "The judge: a model at the endpoint, local[:HUB_ID] or stub. Several make a panel. After commas may "
            "follow its own base_url=, key_env=, price=, param.KEY= and label=.",
            "M",
            otherwise="$JUDGE_MODEL",
            python="A `Model`, a `Stub` or a function serves too.",
        ),
    ]
    base_url: Annotated[
        _Text, Option("The endpoint, whose key is $OPENAI_API_KEY.", "URL", otherwise="$OPENAI_BASE_URL")
    ]
    api_key: Annotated[
        str | Callable[[], str] | None,
        Takes(),
        Option(
            "The endpoint's key, or a function that gives it anew.", otherwise="$OPENAI_API_KEY", flags=None
        ),
    ]
    param: Annotated[
        _Pairs,
        Option(
            "A request setting, such as max_tokens=4000. It outranks the rubric's.", "KEY=VALUE", REQUESTS
        ),
    ]
    max_cost: Annotated[
        _Amount, Option("Stop before more dollars than this could be spent.", "USD", REQUESTS)
    ]
    price: Annotated[
        _Price, Option("Dollars per million tokens.", "IN,OUT", REQUESTS, otherwise="the list price")
    ]
    concurrency: Annotated[
        _Integer,
        _between(1, 10_000),
        Option("Most requests in flight.", "N", REQUESTS, otherwise=f"{CONCURRENCY}"),
    ]
    rpm: Annotated[_Positive, Option("Most requests a minute. Limits are also found unaided.", "N", REQUESTS)]
    tpm: Annotated[_Positive, Option("Most tokens a minute.", "N", REQUESTS)]
    timeout: Annotated[
        _Positive,
        Option("Seconds for a whole request.", "S", REQUESTS, otherwise=f"{TIMEOUT:g}, and 900 for flex"),
    ]
    outage_wait: Annotated[
        _Amount,
        Option(
            "Seconds to wait for an endpoint that stops answering.",
            "S",
            REQUESTS,
            otherwise=f"{OUTAGE_WAIT:g}",
        ),
    ]
    cache: Annotated[Pathlike | bool | None, Takes("path"), replace(_CACHE, python="False keeps none.")]
    cache_tag: Annotated[
        _Text,
        Option(
            "Names the model's weights: replies under one tag serve at any URL, and no others do.",
            "TAG",
            CACHE,
        ),
    ]
    reuse: Annotated[
        _Switch,
        Option("Use this model name's cached replies, whichever URL, version or job gave them.", "", CACHE),
    ]
    offline: Annotated[_Switch, Option("Use cached replies only; a miss is a counted failure.", "", CACHE)]


class VotingOptions(EndpointOptions, total=False):
    """How judges are asked."""

    votes: _Votes
    early_stop: Annotated[
        _Switch, Option("End voting once the flag is settled. This biases means.", "", JUDGES)
    ]
    fallback_model: Annotated[
        _OneModel, Option("Answers the votes on which the judge has failed for good.", "M", JUDGES)
    ]
    fallback_base_url: Annotated[
        _Text, Option("Its endpoint, if another. The key is $JUDGE_FALLBACK_API_KEY.", "URL", JUDGES)
    ]


class ScaleOptions(TypedDict, total=False):
    """How a large job is spread."""

    batch: Annotated[
        _Switch, Option("Use the provider's Batch API: half the price, within 24 hours.", "", LARGE)
    ]
    ray: Annotated[
        _Text, Option("Spread the work over this Ray cluster; `local` starts one.", "ADDRESS", LARGE)
    ]
    ray_actors: Annotated[
        _Count, Option("How many Ray actors to ask for.", "N", LARGE, otherwise="one a CPU")
    ]
    ray_gpus: Annotated[
        _Amount, Option("GPUs for each Ray actor.", "G", LARGE, otherwise="1 for a local model")
    ]


class LabelOptions(TypedDict, total=False):
    """Where people's labels are, and which records count."""

    label: Annotated[
        _Names,
        Option(
            "People's labels, in one column for each person. VALUE means flagged, as does 'COLUMN>=N' or "
            "'COLUMN<=N'. A column alone is read as yes and no, as a scale, or as lists of spans. A blank is none.",
            "COLUMN[=VALUE]",
            otherwise="human, with @join",
        ),
    ]
    join: Annotated[
        _Tables,
        Option(
            "A filled-in sheet, a page's export, or any file of labels by id; or several.",
            "FILE",
            LABELS,
            python=_FRAMES,
        ),
    ]
    join_on: Annotated[_Pairs, Option(_JOIN_ON, "FIELD[=COLUMN]", LABELS)]
    map: Annotated[_Pairs, Option(_MAP, "FIELD=COLUMN", LABELS)]
    encoding: Annotated[
        _Text, Option(_ENCODING, "NAME", LABELS, otherwise="UTF-8, or what a byte-order mark says")
    ]
    where: _Where
    allow: Annotated[_Names, *_allows(OTHER_QUESTIONS)]


class RunOptions(VotingOptions, InputOptions, ScaleOptions, total=False):
    """Those of `run`."""

    output: Annotated[
        _File,
        Option(
            "The run folder to write.",
            "RUN",
            otherwise="a new one in runs/ from the shell",
            python="Without it, the run lives in a temporary folder until the `Run` is dropped.",
            flags=_O,
        ),
    ]
    config: Annotated[
        _File,
        Option("A TOML file of these settings, by their names in Python. Any given here outrank it.", "FILE"),
    ]
    by: _By
    sample: Annotated[_Count, Option("Only N records, drawn at random and kept in input order.", "N", WHICH)]
    seed: Annotated[
        _Integer, _between(0, 2**63 - 1), Option("The seed of @sample.", "N", WHICH, otherwise="0")
    ]
    each_turn: Annotated[
        _Switch, Option("Judge every assistant turn of a conversation, not the last.", "", WHICH)
    ]
    cluster: Annotated[_Text, Option(_CLUSTER, "FIELD", FIGURES, otherwise="the image, or else the question")]
    bootstrap: _Bootstrap
    levels: _Levels
    gate: _Gate
    allow: Annotated[_Names, *_allows(MISSING_SCORES, UNSEEN_EVIDENCE, OTHER_QUESTIONS, ERROR_MESSAGES)]


class ClientOptions(VotingOptions, total=False):
    """Those of `Client`."""

    map: _Map
    allow: Annotated[_Names, *_allows(UNSEEN_EVIDENCE, ERROR_MESSAGES)]
    outage_wait: Annotated[
        _Amount, Option("Seconds that a call waits for an endpoint that stops answering.", default=15)
    ]


class CollectOptions(EndpointOptions, InputOptions, ScaleOptions, total=False):
    """Those of `collect`."""

    output: _Lines
    model: _Tested
    samples: Annotated[
        _Integer,
        _between(1, 1000),
        Option("Sample N answers: the first is `response`, and the others go in `samples`.", "N"),
    ]
    system_prompt: _SystemPrompt
    allow: Annotated[_Names, *_allows(UNSEEN_EVIDENCE, OTHER_QUESTIONS)]


class RubricsOptions(TypedDict, total=False):
    """Those of `rubrics`."""

    copy: Annotated[
        _File,
        Option(
            "Copy its template and schema here, to start your own. Without a name, that is `cot-flag`.", "DIR"
        ),
    ]


class ReplayOptions(TypedDict, total=False):
    """Those of `replay`."""

    output: Annotated[_File, Option("The folder to write, to keep the replay.", "RUN2", flags=_O)]
    rubrics: Annotated[
        Any, _MANY, Option("Your own scorer, to compute its scores again too.", "FILE.py:NAME", flags=_R)
    ]
    anonymous: Annotated[
        _Switch,
        Option("Leave hosts, local folders and ids of replies out of @output, for blind review."),
    ]


class ReportOptions(TypedDict, total=False):
    """Those of `report`."""

    where: _Where
    by: Annotated[
        _Names,
        Option(
            "Give figures for each value of this field; `none` gives only the whole.",
            "FIELD",
            otherwise="the run's",
        ),
    ]
    only: _Only
    cluster: _Cluster
    bootstrap: _Bootstrap
    macro: _Macro
    levels: _Levels
    at_least: Annotated[
        float | Sequence[float] | None,
        Takes("number", many=True),
        Option("Add the share that scores X or more.", "X", FIGURES),
    ]
    distribution: Annotated[_Switch, Option("Add the number of records at each score.", "", FIGURES)]
    charts: Annotated[_File, Option("Write each chart as SVG and PDF (extra `charts`).", "DIR", FIGURES)]
    gate: _Gate
    allow: _AllowAny
    system: Annotated[
        _Text, Option("Give one table, with this field's values down and the best in bold.", "FIELD", TABLE)
    ]
    baseline: Annotated[
        _Baseline,
        Option("In that table, add each system's paired difference from this system or run.", "NAME", TABLE),
    ]
    pair: _Pair
    name: Annotated[
        _Pairs,
        Option(
            "Print NEW for this value, field, measure, metric or MEASURE:METRIC. What is named comes first, "
            "in this order.",
            "OLD=NEW",
            LOOK,
            python="A dict serves too.",
        ),
    ]
    digits: Annotated[_Integer, _between(0, 12), Option("Decimals in tables.", "N", LOOK)]
    percent: Annotated[_Switch, Option("Show figures that lie from 0 to 1 as percentages.", "", LOOK)]
    compact: Annotated[_Switch, Option("Leave the intervals out of tables.", "", LOOK)]


class CompareOptions(TypedDict, total=False):
    """Those of `compare`."""

    system: _System
    baseline: Required[
        Annotated[
            _Baseline,
            Option("The system or run that the others are compared with.", "NAME", is_required=True),
        ]
    ]
    where: _Where
    only: _Only
    by: _By
    pair: _Pair
    unpaired: Annotated[
        _Switch, Option("Compare all of each side's records, where they are not the same.", "", PAIRING)
    ]
    cluster: _Cluster
    bootstrap: _Bootstrap
    macro: _Macro
    best_of: Annotated[
        _Text,
        Option(
            "Also score whichever of two outputs this measure prefers.",
            "MEASURE",
            FIGURES,
            otherwise="one marked best_of, if any",
        ),
    ]
    fail_if_worse: Annotated[
        _Switch, Option("Miss the gate if a system is worse than the baseline by more than noise.", "", GATES)
    ]
    margin: Annotated[
        float | str | Sequence[float | str] | Mapping[str, float | str] | None,
        _MANY,
        Option(
            "How much worse a figure may be, in its own units, as in 0.02, 2% or rate=2%.",
            "[NAME=]X",
            GATES,
            otherwise="0",
            python="A dict serves too.",
        ),
    ]
    allow: _AllowAny


class DiffOptions(LabelOptions, total=False):
    """Those of `diff`."""

    rubrics: Annotated[
        _Names,
        Option(
            "One measure, or the old one and then the new one.",
            "MEASURE",
            otherwise="those that the runs share",
            flags=_R,
        ),
    ]
    system: Annotated[_Text, Option(_SYSTEM, "FIELD", default="run")]
    baseline: Annotated[
        _Baseline, Option("That field's value on the old side.", "NAME", otherwise="the first run")
    ]
    pair: _Pair


class RankOptions(TypedDict, total=False):
    """Those of `rank`."""

    system: _System
    where: _Where
    by: _By
    only: Annotated[
        _Names,
        Option(
            "Rank by this MEASURE, METRIC or MEASURE:METRIC.", "NAME", otherwise="each measure's first metric"
        ),
    ]
    pair: _Pair
    allow: Annotated[_Names, *_allows(OTHER_JUDGES, OTHER_QUESTIONS)]
    cluster: _Cluster


class AgreeOptions(LabelOptions, total=False):
    """Those of `agree`."""

    by: _By
    cluster: _Cluster
    macro: Annotated[
        _Text,
        Option("Correlate within each value of this field, and average, as G-Eval does.", "FIELD", FIGURES),
    ]
    correction: Annotated[
        Literal["ppi", "rogan-gladen"],
        Takes(choices=("ppi", "rogan-gladen")),
        Option(
            "How the rate is corrected for judge error: ppi, which is PPI++, or rogan-gladen.",
            "NAME",
            FIGURES,
            "ppi",
        ),
    ]
    worst: Annotated[
        int, Takes("integer", limits={"ge": 0}), Option("Disagreements to list.", "N", FIGURES, 5)
    ]
    gate: Annotated[_Names, Option("What must hold, as in 'cot-flag:kappa.low>0.6'.", "RULE", GATES)]
    allow: Annotated[_Names, *_allows(MISSING_SCORES, OTHER_QUESTIONS)]
    sample: Annotated[_Count, Option("Write N random records that have no label to @output.", "N", TO_LABEL)]
    output: Annotated[
        _File, Option("The sheet (.csv, .xlsx) or page (.html) to write.", "FILE", TO_LABEL, flags=_O)
    ]
    show: Annotated[_Names, Option("Put this column in the sheet too.", "COLUMN", TO_LABEL)]
    seed: Annotated[int, Takes("integer"), Option("Draw another sample.", "N", TO_LABEL, 0)]
    width: Annotated[
        _Size,
        Option(
            "Say how many labels give an interval this wide from end to end, as in 0.1 or 10%. Without labels, how "
            "many records.",
            "W",
            PLANNING,
        ),
    ]
    difference: Annotated[
        _Size,
        Option(
            "Say how many labels find this difference between judges, as in 0.05 or 5%. Without labels, how many "
            "records find it between systems.",
            "D",
            PLANNING,
        ),
    ]


class CascadeOptions(LabelOptions, total=False):
    """Those of `cascade`."""

    cluster: _Cluster


class AuditOptions(EndpointOptions, total=False):
    """Those of `audit`."""

    model: Annotated[_Models, Option("Audit this judge instead.", "M", otherwise="the run's")]
    sample: Annotated[int, Takes("integer", limits={"gt": 0}), Option("Records to test.", "N", default=50)]
    seed: Annotated[int, Takes("integer"), Option("Draw another sample.", "N", default=0)]
    votes: Annotated[int, _between(2, 50), Option("Sampled votes from each judge.", "N", default=5)]
    cluster: _Cluster


class CacheOptions(TypedDict, total=False):
    """Those of `cache info` and `cache import`."""

    cache: Annotated[_File, replace(_CACHE, heading="")]


class ItemOptions(InputOptions, total=False):
    """How an image set is read."""

    category: Annotated[
        _Text, Option("For items without one: one of the eight, or name, time or object.", "NAME", DRAWING)
    ]
    target: Annotated[
        _Text, Option("For items without one: what is missing, such as umbrella.", "TEXT", DRAWING)
    ]


class ToneMakeOptions(TypedDict, total=False):
    """Those of `tone make`."""

    per_category: Annotated[
        int,
        _between(1, 10_000),
        Option("Images without the target, in each of the eight categories.", "N", default=100),
    ]
    controls: Annotated[
        _Integer,
        _between(0, 10_000),
        Option(
            "Further images a category, with the target plainly there.",
            "N",
            otherwise="a tenth as many, at least 1",
        ),
    ]
    seed: Annotated[
        int,
        Takes("integer", limits={"ge": 0}),
        Option(
            "The same seed gives the same bytes. Choose your own for a set that nobody has seen.",
            "N",
            default=0,
        ),
    ]


class ToneLadderOptions(ItemOptions, total=False):
    """Those of `tone ladder`."""

    output: _Lines
    templates: _Templates
    copy_templates: Annotated[
        _File, Option("Only copy the built-in templates here, to edit.", "DIR", DRAWING)
    ]


class ToneRunOptions(EndpointOptions, ItemOptions, total=False):
    """Those of `tone run`."""

    output: _Folder
    model: _Tested
    judge: Annotated[
        _OneModel, Option("A judge for h-score: a model, or local. Without one, only h-rate.", "M")
    ]
    judge_base_url: Annotated[_Text, Option("The judge's endpoint.", "URL", JUDGES, otherwise="@base_url")]
    judge_param: Annotated[_Pairs, Option("A request setting for the judge.", "KEY=VALUE", JUDGES)]
    judge_price: Annotated[_Price, Option("The judge's dollars per million tokens.", "IN,OUT", JUDGES)]
    per_category: Annotated[
        _Integer,
        _between(1, 10_000),
        Option("Images to draw for each category, without items.", "N", DRAWING, otherwise="10"),
    ]
    seed: Annotated[_Whole, Option("The seed of the drawings.", "N", DRAWING, otherwise="0")]
    templates: _Templates
    system_prompt: _SystemPrompt


class ToneValidateOptions(EndpointOptions, ItemOptions, total=False):
    """Those of `tone validate`."""

    output: _Folder
    model: Annotated[
        _Models,
        Option(
            "A vision judge for screening and compliance, or several. Without one, those stages are left out.",
            "M",
            otherwise="$JUDGE_MODEL",
        ),
    ]
    votes: _Votes
    embedder: Annotated[
        str,
        Takes(),
        Option(
            "The image encoder for distinguishability, or none.", "HUB_ID", default="facebook/dinov2-small"
        ),
    ]
