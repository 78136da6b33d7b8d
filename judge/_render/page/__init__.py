"""The pages for people, each one file that works offline: the `report`, the blind `labelling` page, and `diff`'s.

Figures and tables are written by the Jinja templates in `templates/`. Charts and records travel as JSON, and
the scripts beside this file draw them. Users' text reaches a page only escaped, or through `textContent`.
"""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from judge._core import Measure
from judge._core.measure import question_key
from judge._core.text import STUB_LABEL
from judge._json import Json, dumps
from judge._render.charts.data import NOT_COMPARABLE, leading, short

_HERE = Path(__file__).parent
_SHARED_SCRIPTS = ("dom", "list", "marks", "judgments", "record")
"""Every page shows a record with these."""
_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
    optimized=False,  # a run compiles each template to use it once
)
_ENVIRONMENT.filters.update(short=short, commas="{:,}".format)
_ENVIRONMENT.globals.update(STUB_LABEL=STUB_LABEL, NOT_COMPARABLE=NOT_COMPARABLE)


def embedded(value: Any) -> bytes:
    """JSON that is safe inside a script element."""
    return dumps(value).replace(b"<", rb"\u003c")


def listed(items: Iterable[bytes]) -> bytes:
    """A JSON list of items that are JSON already."""
    return b"[%b]" % b",\n".join(items)


def described(measures: Sequence[Measure]) -> list[Json]:
    """The measures, as the scripts take them."""
    leaders = leading(measures)
    return [
        {
            "name": measure.name,
            "brief": short(measure.brief),
            "rubric": measure.rubric,
            "asks": question_key(measure.rubric),
            "judge": measure.judge,
            "digits": measure.digits,
            "question": short(measure.question, 2_000),
            "flag_means": short(measure.flag_means, 200),
            "rule": measure.flag_rule and asdict(measure.flag_rule),
            "wrong": measure.wrong and asdict(measure.wrong),
            "words": measure.words,
            "outcomes": measure.outcomes,
            "of_pairs": measure.role == "preference",
            "leads": measure in leaders,
            "caution": STUB_LABEL if measure.is_stub else None,
        }
        for measure in measures
    ]


def fill(template: str, **values: Any) -> Markup:
    """The HTML of the template with that file name."""
    return Markup(_ENVIRONMENT.get_template(template).render(values))


def document(name: str, helpers: Sequence[str], data: Mapping[str, bytes], **values: Any) -> str:
    """A whole page.

    Args:
        name: That of its template, which extends `base.html`, and of the script that starts it.
        helpers: The other scripts that only this page needs, in the order in which they run.
        data: For each name that the scripts read, JSON that `embedded` has made safe.
        values: For the template.
    """
    script = '"use strict";\n' + "".join(_read(f"{each}.js") for each in (*_SHARED_SCRIPTS, *helpers, name))
    # Browsers undo no escapes within <style> and <script>.
    html = fill(
        f"{name}.html",
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=Markup(_read("page.css")),
        script=Markup(script),
        data={key: Markup(text.decode()) for key, text in data.items()},
        **values,
    )
    return str(html)


def _read(name: str) -> str:
    return (_HERE / name).read_text(encoding="utf-8")
