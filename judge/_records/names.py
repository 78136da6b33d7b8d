"""The fields that rubrics know, and the column names under which they are found."""

import re
from collections.abc import Iterable
from functools import lru_cache

from judge._core import fold

ALIASES: dict[str, tuple[str, ...]] = {
    "id": ("question_id", "index"),
    "question": ("prompt", "query", "input", "user_input"),
    "response": (
        "prediction",
        "model_answer",
        "model_prediction",
        "output",
        "actual_output",
        "generated_answer",
    ),
    "reference": (
        "references",
        "expected_answer",
        "expected_output",
        "ground_truth",
        "gt_answer",
        "best_answer",
        "correct_answers",
    ),
    "context": ("contexts", "knowledge", "retrieved_contexts", "retrieval_context"),
    "history": (),
    "image": ("image_file", "image_path"),
    "target": ("absent_object",),
    "level": ("tone",),
    "system": ("model", "model_id", "method"),
    "samples": (),
    "choices": (),
    "category": (),
    "visible_text": (),
    "label": (),
    "control": (),
}

MEANINGS = {
    "id": "what names a question across files",
    "question": "what the model was asked",
    "response": "the model's own output",
    "reference": "the correct answer",
    "context": "the source text that the model was given",
    "history": "what was said before the question",
    "image": "the image that the model was shown",
    "messages": "the conversation, with the model's answer last",
    "label": "the known truth about each record",
}
"""Said wherever a column is suggested for a field, since the column's name alone proves nothing."""

COCO_MARKS = frozenset({"image_id", "caption"})
COCO_COLUMNS = {"id": "image_id", "response": "caption"}

# These mean different things in different tools, so errors suggest them and nothing guesses them.
AMBIGUOUS: dict[str, tuple[str, ...]] = {
    "response": ("answer", "text", "caption", "completion", "generation", "pred", "resps", "content"),
    "reference": ("answer", "answers", "target", "gold", "gt", "label", "captions"),
    "question": ("text", "instruction"),
    "context": ("document", "documents", "passage", "passages", "source"),
    "image": ("img", "images", "image_url", "file_name", "filename"),
    "label": ("answer",),
    "id": ("uid", "key", "qid", "idx", "image_id"),
}

UNREAD = "unread_part"
"""The field that names what a conversation holds and no model can be shown."""

SYSTEM_PROMPTS = ("system_prompt", "system_message")
"""Columns whose text begins the `history`."""

PLAINLY = {
    "question": r"user_(question|query|prompt)|question_text",
    "reference": (
        r"(gold(en)?|gt|true|correct|expected|ideal|ref|reference|ground_truth)_(answer|response|output)s?"
        r"|ground_?truths?"
    ),
    "history": (r"(chat|conversation|dialog(ue)?|message)_history"),
    "context": (r"(retrieved|retrieval|source|context)_(context|document|doc|passage|chunk)s?"),
}
"""Names that can mean nothing else. Such a column serves if it is the only one, and no alias is there."""

EVIDENCE = {
    "question": r"questions|instructions?|problem|(user|input)_(question|query|prompt|text)|question_text|text",
    "reference": r"(gold(en)?|gt|true|correct|expected|ideal|ref|reference|target)_(answer|response|output|text)s?"
    r"|answers?|target|gold|gt|ideal|expected|solution|(ground_?)?truths?(_answers?)?|refs?",
    "history": PLAINLY["history"],
    "choices": "options",
    "context": r"(\w+_)?(context|document|doc|passage|chunk)s?(_text)?|evidences?|sources|source_text|article|hint"
    r"|ctxs?|intermediate_steps|(search|tool)_(result|output)s?",
    "image": r"images|imgs?|(image|img)_?(url|name|path|file)s?",
}
"""Names of columns that a judge should probably see. One that serves as no field must be mapped or dismissed."""

_KNOWN = frozenset({"answer", "text", *ALIASES, *(alias for group in ALIASES.values() for alias in group)})
_CONTENT = frozenset({"question", "response", "filtered_resps", *ALIASES["question"], *ALIASES["response"]})
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))


def field_name(name: str) -> str:
    """A FIELD of a map as records carry it."""
    return fold(name) if fold(name) in ALIASES else name.strip()


def is_field(name: str, field: str) -> bool:
    """Whether a name is that field's own, or one of its aliases."""
    return fold(name) in (field, *ALIASES[field])


def tidy(name: str) -> str:
    """A column's name without outer spaces, or the invisible marks that pasting leaves."""
    return name.strip() if name.isascii() else name.translate(_INVISIBLE).strip()


@lru_cache(maxsize=4096)
def snake_case(name: str) -> str:
    """`actualOutput` and `actual-output` as `actual_output`."""
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name))


def count_known(names: Iterable[object]) -> int:
    """How many familiar column names there are: the sign of a header, or of a record."""
    short = (name for name in names if isinstance(name, str) and len(name) < 100)
    return len(_KNOWN.intersection(snake_case(tidy(name)) for name in short))


def names_content(names: Iterable[str]) -> bool:
    """Whether a question or a response is among these names."""
    return any(snake_case(name) in _CONTENT for name in names)
