"""A model is shown the evidence that a record holds, or is not asked. This finds what it would not be shown."""

import re
from collections.abc import Collection, Iterator, Sequence

from judge._core import InputError, arg, fold
from judge._options import UNSEEN_EVIDENCE
from judge._records.fields import FieldMap
from judge._records.hints import offer
from judge._records.names import ALIASES, EVIDENCE, PLAINLY, snake_case


def refuse_unseen(field_maps: Sequence[FieldMap], shown: Collection[str], read: Collection[str] = ()) -> None:
    """Raises InputError for a turn that is nobody's, or for a column that looks like evidence and is no field.

    Args:
        field_maps: Those of a file and of the files joined to it.
        shown: The fields that a model would see, if the records had them.
        read: The fields and columns that are known to serve another purpose.
    """
    without = f"To ask without it, add {arg('allow', UNSEEN_EVIDENCE)}."
    for field_map in field_maps if shown else ():
        if field_map.unknown_speaker is not None:
            raise InputError(
                f"{field_map.name}: a turn has the role `{field_map.unknown_speaker:.30}`, and would not be shown to "
                f"the model. Rename it to system, user, assistant or tool. {without}"
            )
    for field in sorted(EVIDENCE.keys() & shown):
        for field_map, path in _look_alikes(field, field_maps):
            if fold(path) not in map(fold, read):
                raise InputError(
                    f"{field_map.name}: `{path}` would not be shown to the model. {offer(field, [path])} {without}"
                )


def _look_alikes(field: str, field_maps: Sequence[FieldMap]) -> Iterator[tuple[FieldMap, str]]:
    """Where some column serves as the field, only a second context counts: a second reference adds nothing."""
    is_found = any(field in field_map.bindings for field_map in field_maps)
    if is_found and (field != "context" or any(field in map(fold, each.mapped) for each in field_maps)):
        return
    for field_map in field_maps:
        for path, is_text in field_map.unused.items():
            name = snake_case(path.rpartition(".")[2])
            is_plain = name in ALIASES[field] or (field in PLAINLY and PLAINLY[field].fullmatch(name))
            is_like = is_plain or (not is_found and re.fullmatch(EVIDENCE[field], name))
            if is_like and (is_text or field == "reference"):
                yield field_map, path
