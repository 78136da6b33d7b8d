"""Words the errors about a missing column, with the `--map` that would mend them."""

import difflib
import re
import shlex
from collections.abc import Sequence

from judge._core import InputError, fold
from judge._records.layout import Layout
from judge._records.names import ALIASES, AMBIGUOUS
from judge._records.paths import nested_paths

_LISTED = 30


def missing_field(names: Sequence[str], needed_by: str, layouts: Sequence[Layout]) -> InputError:
    """`layouts` are those of the file and of any file joined to it."""
    wanted = " or ".join(f"`{name}`" for name in names)
    maps = [
        f"--map {shlex.quote(f'{name}={path}')}"
        for name in names
        for path in _candidates([name, *ALIASES.get(fold(name), ())], AMBIGUOUS.get(fold(name), ()), layouts)
    ]
    advice = f"If it means that, add: {' or '.join(maps[:3])}" if maps else ""
    if needed_by == "--by" and "," in names[0]:
        advice = "For several fields, repeat the flag: " + " ".join(
            f"--by {name}" for name in names[0].split(",")
        )
    advice = advice or f"Name the column that holds it with: --map {names[0]}=COLUMN"
    return InputError(
        f"{layouts[0].name} has no {wanted}, which {needed_by} needs. {_columns(layouts)} {advice}"
    )


def missing_column(field: str, path: str, layouts: Sequence[Layout]) -> InputError:
    close = _candidates([re.split(r"[.\[]", path)[-1].rstrip("]"), path], (), layouts)
    advice = f" Did you mean: --map {shlex.quote(f'{field}={close[0]}')}" if close else ""
    return InputError(f"--map {field}={path}: {layouts[0].name} has no `{path}`. {_columns(layouts)}{advice}")


def _columns(layouts: Sequence[Layout]) -> str:
    sentences = []
    for layout in layouts:
        names = [f"{name:.40}" for name in layout.examples]
        more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
        whose = "Its columns" if layout is layouts[0] else f"Those of {layout.name}"
        sentences.append(f"{whose} are: {', '.join(names[:_LISTED]) or 'none'}{more}.")
    return " ".join(sentences)


def _candidates(names: Sequence[str], ambiguous: Sequence[str], layouts: Sequence[Layout]) -> list[str]:
    """Columns and nested paths that resemble one of the names, likeliest first."""
    last_names = {}
    for layout in layouts:
        for column, example in layout.examples.items():
            if not isinstance(example, dict):
                last_names[column] = column
            for path in nested_paths(example, column):
                if not (last := path.rpartition(".")[2]).isdigit():
                    last_names[path] = last
    scores = {path: _likeness(_letters(last), names, ambiguous) for path, last in last_names.items()}
    return sorted((path for path in scores if scores[path] >= 0.75), key=lambda path: -scores[path])


def _likeness(column: str, names: Sequence[str], ambiguous: Sequence[str]) -> float:
    if column in map(_letters, ambiguous):
        return 0.95
    spelling = max(difflib.SequenceMatcher(None, column[:100], _letters(name)).ratio() for name in names)
    own = _letters(names[0])
    return max(spelling, 0.75 if len(own) > 3 and own in column else 0)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
