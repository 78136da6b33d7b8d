"""The files of other tools: what marks each, and where its fields are."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from judge._core import as_text, fold, lookup
from judge._json import Json
from judge._records.answers import generations
from judge._records.chat.conversation import Conversation, after_system_prompt, prompt_text
from judge._records.chat.messages import is_conversation, messages_in
from judge._records.names import UNREAD
from judge._records.paths import follow, unpacked


@dataclass(frozen=True, slots=True)
class Derived:
    """A field that is computed from the values at some paths. The file must have the first; the others may be None."""

    compute: Callable[..., Any]
    paths: tuple[str, ...]
    or_empty: bool = False
    """If some row has a value, gives the others an empty list."""


Places = Mapping[str, tuple[str | Derived, ...]]
"""For each field, where it may be. The first place that the file fills is taken."""


@dataclass(frozen=True, slots=True)
class Layout:
    """One tool's file. Its columns are all kept, and a map outranks all that is said here."""

    name: str
    marks: tuple[str, ...] = ()
    """Columns that it always has."""
    fits: Callable[[Json], bool] | None = None
    """A further test, of each column's first value."""
    before: Places = field(default_factory=dict)
    """These outrank the field's own name and aliases."""
    after: Places = field(default_factory=dict)
    """These serve where the field's name and aliases find nothing."""
    not_fields: tuple[str, ...] = ()
    """Columns that have a field's name and another meaning."""
    likelihoods: tuple[str, ...] = ()
    """Columns that hold log-likelihoods in place of text, for some tasks."""
    repeats_by: str | None = None
    """Each response is written once for each value of this column."""
    variant: str | None = None
    """The path to what tells one model's variants apart. Where there are several, it joins the system's name."""
    turns: str | None = None
    """The path to its conversation."""
    failure: str | None = None
    """How the text begins that the tool writes in place of a response, when its request has failed."""
    first_line: re.Pattern[str] | None = None
    """Marks a file with tabs and no header. It has a group for each column."""


def _from(compute: Callable[..., Any], *paths: str) -> Derived:
    return Derived(compute, paths)


def _first_generation(*cells: Any) -> Any:
    return next((text for cell in cells for text in generations(_spelt_list(cell))), None)


def _spelt_list(cell: Any) -> Any:
    """The harness's list that a CSV cell spells. lmms-eval logs bare text, so a flat list of several is an answer."""
    is_spelt = isinstance(cell, str) and cell.startswith(("[[", '["', "['"))
    items = unpacked(cell) if is_spelt else None
    return items if isinstance(items, list) and (len(items) == 1 or cell.startswith("[[")) else cell


def _paragraphs(*cells: Any) -> Any:
    filled = [cell for cell in cells if cell is not None and str(cell).strip()]
    return filled[0] if len(filled) == 1 else "\n\n".join(map(str, filled)) or None


def _comma_list(cell: Any) -> Any:
    return cell.split(",") if isinstance(cell, str) and re.fullmatch(r"[\w-]+(,[\w-]+)+", cell) else cell


_OF_A_CONVERSATION = {
    "question": "question",
    "response": "answer",
    "history": "history",
    "context": "context",
    "image": "images",
    UNREAD: "unread",
}


def _of_conversation(name: str, *cells: Any) -> Any:
    return getattr(Conversation.of(*cells), name)


def _chat(asked: str, answered: str = "", system: str = "", but: tuple[str, ...] = ()) -> Places:
    """The fields of the conversation at these paths. Beside others that have a context, it may have an empty one."""
    return {
        field: (
            Derived(partial(_of_conversation, name), (asked, answered, system), or_empty=field == "context"),
        )
        for field, name in _OF_A_CONVERSATION.items()
        if field not in but
    }


def _has_system_prompt(examples: Json) -> bool:
    """Beside turns, `system` may be the system prompt, or the name of the system that answered."""
    system = unpacked(lookup(examples, "system"))
    text = as_text(system).strip()
    return isinstance(system, list) or len(text.split()) > 4 or text.endswith((".", "!", "。"))


def chat_layouts(name: str, column: str) -> tuple[Layout, Layout]:
    """For a column of turns, with and without a system prompt beside it."""
    return (
        Layout(
            name,
            (column,),
            _has_system_prompt,
            after=_chat(column, "response", "system"),
            turns=column,
            not_fields=("system",),
        ),
        Layout(name, (column,), after=_chat(column, "response"), turns=column),
    )


def _holds_turns(column: str, examples: Json) -> bool:
    """Whether that column is a conversation that holds the answer too."""
    turns = unpacked(lookup(examples, column))
    return (
        is_conversation(turns)
        and Conversation.of(turns).answer is not None
        and lookup(examples, "response") is None
    )


def _holds_messages(asked: str, answered: str, examples: Json) -> bool:
    """Whether a request is more than a text, or a reply holds more than its answer."""
    reply = messages_in(lookup(examples, answered), "assistant")
    return (
        messages_in(lookup(examples, asked), "user") is not None
        or len(reply or ()) > 1
        or (reply is not None and Conversation(reply).context is not None)
    )


def _exchange(asked: str, answered: str) -> Layout:
    """A request beside its reply, as APIs, proxies and agents log them."""
    places = _chat(asked, answered, "instructions")
    return Layout(
        "requests with their replies",
        (asked, answered) if answered else (asked,),
        partial(_holds_messages, asked, answered),
        before={"question": (*(("question",) if asked != "question" else ()), *places["question"])},
        after=places,
        turns=asked,
    )


def _harness(name: str, *marks: str) -> Layout:
    """`filtered_resps` is what a filter has extracted, and serves only where the whole text was not logged."""
    return Layout(
        name,
        ("doc_id", *marks),
        after={
            "id": ("doc_id",),
            "question": (
                "doc.question",
                "doc.problem",
                "doc.query",
                _from(prompt_text, "arguments.gen_args_0.arg_0"),
                _from(prompt_text, "arguments.0.0"),
            ),
            "response": (_from(_first_generation, "resps", "filtered_resps"), "filtered_resps"),
            "reference": ("target",),
        },
        not_fields=("target",),
        likelihoods=("resps", "filtered_resps"),
        repeats_by="filter",
    )


PERPLEXITIES = frozenset({"word_perplexity", "byte_perplexity", "bits_per_byte"})
"""A harness's log with one of these columns holds one log-likelihood for each document."""

LAYOUTS = (
    Layout(
        "OpenAI Batch output",
        ("custom_id", "response"),
        before={"id": ("custom_id",)},
        after={"system": ("response.body.model",)},
    ),
    Layout(
        "OpenAI Batch requests",
        ("custom_id", "body"),
        after={
            "id": ("custom_id",),
            **_chat("body.input", system="body.instructions", but=("response",)),
        },
        not_fields=("method",),
        fits=lambda examples: follow(lookup(examples, "body"), ("input",)) is not None,
    ),
    Layout(
        "OpenAI Batch requests",
        ("custom_id", "body"),
        after={
            "id": ("custom_id",),
            **_chat("body.messages", but=("response",)),
        },
        not_fields=("method",),
    ),
    Layout(
        "Anthropic Message Batches output",
        ("custom_id", "result"),
        after={"id": ("custom_id",), "response": ("result.message",), "system": ("result.message.model",)},
    ),
    _harness("an lm-evaluation-harness log", "resps", "filter"),
    _harness("an lm-evaluation-harness or lmms-eval log", "resps"),
    _harness("an lmms-eval log", "filtered_resps"),
    Layout(
        "an Inspect log",
        ("epoch", "input", "target", "output"),
        before={"question": (_from(prompt_text, "input"),)},
        after={
            "reference": ("target",),
            "system": ("output.model",),
            **_chat("input", but=("question", "response", "context")),
            "context": _chat("messages")["context"],
        },
        not_fields=("target",),
    ),
    Layout(
        "promptfoo results",
        ("vars", "prompt", "success"),
        before={
            "id": ("testIdx",),
            "question": (_from(prompt_text, "prompt.raw"),),
            "response": ("response.output",),
        },
        after={
            "reference": ("vars.reference", "vars.expected"),
            "history": _chat("prompt.raw")["history"],
            "context": ("vars.context",),
            "system": ("provider.label", "provider.id"),
        },
        variant="prompt.label",
    ),
    Layout("a DeepEval test run", ("input", "actualOutput")),
    Layout("a DeepEval dataset", ("input", "actual_output")),
    Layout(
        "Ragas conversations",
        ("user_input",),
        partial(_holds_turns, "user_input"),
        before={"question": ("question", *_chat("user_input")["question"])},
        after=_chat("user_input"),
        turns="user_input",
    ),
    Layout(
        "DeepEval conversations",
        ("turns",),
        partial(_holds_turns, "turns"),
        after=_chat("turns"),
        turns="turns",
    ),
    Layout("a Ragas dataset", ("user_input", "retrieved_contexts")),
    Layout(
        "a Ragas 0.1 dataset",
        ("question", "answer", "contexts", "ground_truth"),
        after={"response": ("answer",)},
    ),
    Layout(
        "a Ragas 0.1 dataset",
        ("question", "answer", "contexts", "ground_truths"),
        after={"response": ("answer",), "reference": ("ground_truths",)},
    ),
    Layout(
        "VLMEvalKit predictions",
        ("index", "question", "answer", "prediction"),
        before={"category": (_from(_comma_list, "category"),)},
        failure="Failed to obtain answer",
        after={"reference": ("answer",)},
    ),
    Layout("MM-Vet's questions", ("imagename", "capability", "answer"), after={"reference": ("answer",)}),
    Layout(
        "MME answers",
        after={
            "id": ("column_1",),
            "question": ("column_2",),
            "label": ("column_3",),
            "response": ("column_4",),
        },
        first_line=re.compile(
            r"([^\t\n]+\.(?:jpe?g|png|txt)) *\t([^\t\n]+)\t *(yes|no) *\t([^\t\r\n]*)\t?(?:[\r\n]|\Z)", re.I
        ),
    ),
    *chat_layouts("chat messages", "messages"),
    *chat_layouts("ShareGPT conversations", "conversations"),
    *chat_layouts("chat messages", "conversation"),
    *(
        _exchange(asked, answered)
        for answered in ("output", "outputs", "response", "completion", "")
        for asked in ("input", "inputs", "query", "request", "prompt", "question", "contents")
    ),
    Layout(
        "Alpaca records",
        ("instruction",),
        before={"question": ("question", "prompt", "query", _from(_paragraphs, "instruction", "input"))},
    ),
    Layout(
        "records with a system prompt",
        ("system",),
        lambda examples: len(as_text(lookup(examples, "system")).split()) > 7,
        after={"history": (_from(after_system_prompt, "system"),)},
        not_fields=("system",),
    ),
)
"""The first whose marks a file has is its layout."""

_MARKED = [(frozenset(map(fold, layout.marks)), layout) for layout in LAYOUTS if layout.marks]


def layout_of(examples: Json, turns: str | None = None) -> Layout | None:
    """The layout of a file, if it is a known one.

    Args:
        examples: Each column, with its first value that is not blank.
        turns: The path to a conversation, if the user has named one.
    """
    folded = set(map(fold, examples))
    marked = (layout for marks, layout in _MARKED if marks <= folded)
    layouts = chat_layouts("chat messages", turns) if turns else marked
    return next((layout for layout in layouts if not layout.fits or layout.fits(examples)), None)
