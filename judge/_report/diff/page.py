"""Every flip on one page, which works offline and has no script."""

from __future__ import annotations

from importlib.resources import files

import jinja2
from markupsafe import Markup

from judge._report.diff import KINDS, Diff, Flip, record, verdict
from judge._report.page.thumbnails import Thumbnails
from judge._report.text import printable

_IMAGE_BYTES = 6_000_000
_LONGEST = 6_000


def _shown(text: str) -> str:
    cut = f"... ({len(text) - _LONGEST:,} more characters)" if len(text) > _LONGEST else ""
    return printable(text[:_LONGEST].replace("\r\n", "\n"), lines=True) + cut


def page(diff: Diff) -> str:
    thumbnails, room = Thumbnails(*diff.inputs(), _IMAGE_BYTES), _IMAGE_BYTES

    def images(flip: Flip) -> list[str]:
        """Data URLs, for as long as there is room."""
        nonlocal room
        places = thumbnails.of(flip.place, dict(flip.result)) if room > 0 else ()
        found = [thumbnails.found[place] for place in places if isinstance(place, int)]
        room -= sum(map(len, found))
        return found

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["shown"] = _shown
    counts = {kind: sum(tally.counts[kind] for tally in diff.tallies) for kind in KINDS}
    template = files("judge._report.diff").joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        diff=diff,
        kinds={kind: count for kind, count in counts.items() if count},
        record=record,
        verdict=verdict,
        images=images,
        style=Markup(files("judge._report.page").joinpath("page.css").read_text(encoding="utf-8")),
    )
