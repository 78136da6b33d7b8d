"""Fills the templates in `templates/`. Every value is escaped unless it is `Markup`."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from judge._core.text import STUB_LABEL
from judge._render.charts.data import short

_HERE = Path(__file__).parent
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
_ENVIRONMENT.globals["STUB_LABEL"] = STUB_LABEL


def fill(template: str, **values: Any) -> Markup:
    """The HTML of the template with that file name."""
    return Markup(_ENVIRONMENT.get_template(template).render(values))


def document(template: str, scripts: Sequence[str], data: Mapping[str, bytes], **values: Any) -> str:
    """A whole page.

    Args:
        template: One that extends `base.html`.
        scripts: The names of the scripts beside this file, in the order in which they run.
        data: For each name that the scripts read, JSON that `embedded` has made safe.
        values: For the template.
    """
    script = '"use strict";\n' + "".join(_read(f"{name}.js") for name in scripts)
    # Browsers undo no escapes within <style> and <script>.
    html = fill(
        template,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=Markup(_read("page.css")),
        script=Markup(script),
        data={name: Markup(text.decode()) for name, text in data.items()},
        **values,
    )
    return str(html)


def _read(name: str) -> str:
    return (_HERE / name).read_text(encoding="utf-8")
