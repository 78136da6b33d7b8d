"""Draws a chart for a paper: one column wide, in vectors, with fonts that publishers accept."""

from __future__ import annotations

import math
import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from judge._core import log
from judge._core.text import ARROWS
from judge._json import Json
from judge._render.charts.data import COLOURS, short

_WIDTH = 3.4
"""Inches: one column of a two-column paper."""
_MARKERS = "os^Dv<"
_STYLE = {
    "text.parse_math": False,  # `$` in a name is a dollar sign
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": "#e4e6e9",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "judge",  # the same bytes each time
}


def save(chart: Json, paths: Sequence[Path]) -> None:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure = {"curve": _curve, "dots": _dots, "bars": _bars}[chart["kind"]](chart)
        if notes := [note for note in (chart["caution"], *chart["notes"]) if note]:
            figure.suptitle("\n".join(textwrap.fill(note, 64) for note in notes), fontsize=6.5)
        for path in paths:
            undated = {"Date" if path.suffix == ".svg" else "CreationDate": None}
            figure.savefig(path, metadata=undated, bbox_inches="tight", pad_inches=0.03)
    if any("missing from font" in str(warning.message) for warning in caught):
        log.warning("%s: the font lacks some characters of the labels. The SVG has them all.", paths[-1])


def _quantity(chart: Json) -> str:
    arrow = ARROWS[chart["better"]]
    return textwrap.fill(f"{chart['name']}: {chart['metric']}{arrow} (95% CI)", 38)


def _look(index: int) -> dict[str, Any]:
    lap, place = divmod(index, len(COLOURS))
    return {"color": COLOURS[place], "marker": _MARKERS[place], "markerfacecolor": "white" if lap else None}


def _along(series: Json, key: str, count: int) -> list[float]:
    """NaN where there is no figure, which breaks the line there."""
    known = {point["at"]: point[key] for point in series["points"] if point[key] is not None}
    return [known.get(place, math.nan) for place in range(count)]


def _figure(chart: Json, height: float) -> tuple[Figure, Any, int]:
    """With room for a legend, and the number of its columns."""
    names = [short(series["name"], 45) for series in chart["series"] if series["name"]]
    across = max(1, min(len(names), 54 // (max(map(len, names), default=0) + 6)))
    figure = Figure((_WIDTH, height + 0.17 * math.ceil(len(names) / across)), layout="constrained")
    return figure, figure.subplots(), across


def _legend(figure: Figure, chart: Json, handles: list[Any], across: int) -> None:
    if chart["series"][0]["name"]:
        names = [short(series["name"], 45) for series in chart["series"]]
        legend = figure.legend(
            handles, ["x"] * len(names), loc="outside lower center", ncols=across, frameon=False, fontsize=7
        )
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set_text(name)  # given at once, a name that starts with `_` may be dropped


def _curve(chart: Json) -> Figure:
    figure, axes, across = _figure(chart, 2.3)
    places, handles = range(len(chart["places"])), []
    for index, series in enumerate(chart["series"]):
        low, value, high = (_along(series, key, len(places)) for key in ("low", "value", "high"))
        look = _look(index)
        axes.fill_between(places, low, high, color=look["color"], alpha=0.13, linewidth=0)
        axes.vlines(places, low, high, color=look["color"], alpha=0.35, linewidth=0.6)
        dashes = "--" if index >= len(COLOURS) else "-"
        handles += axes.plot(places, value, linestyle=dashes, clip_on=False, zorder=3, **look)
    names = [short(name, 15) for name in chart["places"]]
    every = math.ceil(len(names) * (max(map(len, names)) + 1) / 40)
    axes.set_xticks(places[::every], names[::every])
    axes.set(xlabel=chart["along"], ylabel=_quantity(chart), yticks=chart["ticks"])
    axes.set_ylim(chart["ticks"][0], chart["ticks"][-1])
    axes.grid(axis="y")
    _legend(figure, chart, handles, across)
    return figure


def _dots(chart: Json) -> Figure:
    count, lanes = len(chart["places"]), len(chart["series"])
    figure, axes, across = _figure(chart, 0.7 + count * (0.12 + 0.09 * lanes))
    handles = []
    for index, series in enumerate(chart["series"]):
        low, value, high = (_along(series, key, count) for key in ("low", "value", "high"))
        heights = [place + 0.7 * ((index + 0.5) / lanes - 0.5) for place in range(count)]
        look = _look(index)
        axes.hlines(heights, low, high, color=look["color"], linewidth=1)
        handles += axes.plot(value, heights, linestyle="", clip_on=False, zorder=3, **look)
    axes.set_yticks(range(count), [short(name, 24) for name in chart["places"]])
    axes.set(xlabel=_quantity(chart), ylabel=chart["along"], xticks=chart["ticks"], ylim=(count - 0.5, -0.5))
    axes.set_xlim(chart["ticks"][0], chart["ticks"][-1])
    axes.grid(axis="x")
    for place in range(1, count) if lanes > 1 else ():
        axes.axhline(place - 0.5, color="#c9cdd2", linewidth=0.5)
    _legend(figure, chart, handles, across)
    return figure


def _bars(chart: Json) -> Figure:
    figure = Figure((_WIDTH, 0.8 + 0.5 * len(chart["series"])), layout="constrained")
    panels = figure.subplots(len(chart["series"]), sharex=True, sharey=True, squeeze=False)[:, 0]
    places = range(len(chart["places"]))
    narrow = len(places) > 7  # a bar is then no wider than its label
    for index, (axes, series) in enumerate(zip(panels, chart["series"], strict=True)):
        total = sum(series["counts"])
        shares = [count / total for count in series["counts"]]
        bars = axes.bar(places, shares, width=0.85, color=COLOURS[0] if index else COLOURS[-1])
        axes.bar_label(
            bars, [_percent(share) for share in shares], fontsize=6, padding=1, rotation=90 if narrow else 0
        )
        axes.set_ylabel(f"{short(series['name'], 21)}\nn = {total:,}", rotation=0, ha="right", va="center")
        axes.set_yticks([])
        axes.margins(y=0.9 if narrow else 0.3)
        axes.spines["left"].set_visible(False)
    crowded = sum(len(name) + 1 for name in chart["places"]) > 34
    panels[-1].set_xticks(places, chart["places"], rotation=90 if crowded else 0)
    panels[-1].set_xlabel(textwrap.fill(f"{chart['name']}: share of records at each score", 44))
    return figure


def _percent(share: float) -> str:
    return "" if not share else "<1%" if share < 0.005 else f"{share:.0%}"
