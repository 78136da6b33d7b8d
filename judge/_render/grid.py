"""A table of text cells, and its forms for the terminal, markdown, LaTeX and HTML."""

from __future__ import annotations

import html
import io
import itertools
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from judge._core import arg
from judge._core.errors import printable

_TERMINAL_ROWS = 500
_LATEX = {c: "\\" + c for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "–": "--",
}
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi"
_SYMBOLS = f"{_GREEK} psi omega Gamma Delta Theta Lambda Sigma Phi Omega uparrow downarrow leq geq"
_LATEX |= {  # pdfLaTeX stops at these, and systems' names often hold one
    symbol: rf"$\{name}$"
    for symbol, name in zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΣΦΩ↑↓≤≥", _SYMBOLS.split(), strict=True)
}


def markdown(text: str) -> str:
    """Text that Markdown shows as it is, in a table's cell too."""
    return re.sub(r"[\\`*_|<>&~$!]|\](?=[(\[:])", r"\\\g<0>", printable(text))


def _paragraph(text: str) -> str:
    """At the start of a line, more signs have a meaning."""
    return re.sub(r"^(?:\d+(?=[.)] )|(?=[-+#]))", r"\g<0>\\", markdown(text).lstrip())


def latex(text: str) -> str:
    """Text that LaTeX typesets as it is."""
    escaped = "".join(_LATEX.get(character, character) for character in printable(text))
    return "{}" + escaped if escaped.startswith(("[", "*")) else escaped  # `\\` would take either as its own


@dataclass
class Grid:
    """A table whose cells are plain text, not yet escaped for any form."""

    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1
    """How many leading columns are names. The rest are figures, and align right."""
    notes: list[str] = field(default_factory=list)
    above: list[str] = field(default_factory=list)
    """For each column, a heading over its own. Equal neighbours share one."""
    bold: set[tuple[int, int]] = field(default_factory=set)
    """The best cell of each column, by row and column."""
    minor: set[int] = field(default_factory=set)
    """The rows that belong to the one before, and are set smaller."""

    def cells(
        self, escape: Callable[[str], str], stress: str = "{}", joint: str | None = None
    ) -> list[list[str]]:
        """The header and then the rows, with `escape` applied to each cell.

        Args:
            escape: Makes a text harmless in the form.
            stress: A format that makes an escaped cell bold.
            joint: Joins the headings above to the header's, for a form that has one line for both.
        """
        header, *rows = ([escape(cell) for cell in row] for row in (self.header, *self.rows))
        for row, place in self.bold:
            rows[row][place] = stress.format(rows[row][place])
        for place, upper in enumerate(self.above if joint else ()):
            header[place] = f"{escape(upper)}{joint}{header[place]}" if upper else header[place]
        return [header, *rows]

    def side(self, place: int) -> Literal["left", "right"]:
        """Where the column at that place aligns."""
        return "left" if place < self.labels else "right"


def _terminal(grid: Grid) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    bold = {cell for cell in grid.bold if cell[0] < _TERMINAL_ROWS}
    header, *rows = replace(grid, rows=grid.rows[:_TERMINAL_ROWS], bold=bold).cells(printable, "*{}", "\n")
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, name in enumerate(header):
        widest = 60 if place < grid.labels else None
        table.add_column(Text(name), justify=grid.side(place), overflow="fold", max_width=widest)
    for row in rows:
        table.add_row(*map(Text, row))
    out = io.StringIO()
    Console(
        file=out, width=max(400, shutil.get_terminal_size().columns), color_system=None, force_jupyter=False
    ).print(table)
    lines = [printable(grid.title), *(line.rstrip() for line in out.getvalue().splitlines())]
    if len(grid.rows) > _TERMINAL_ROWS:
        lines.append(
            f"... and {len(grid.rows) - _TERMINAL_ROWS:,} more rows; {arg('format', 'csv')} gives them all."
        )
    return "\n".join([*lines, *map(printable, grid.notes)])


def _markdown(grid: Grid) -> str:
    header, *rows = grid.cells(markdown, "**{}**", ": ")
    rule = ["---" if place < grid.labels else "---:" for place in range(len(header))]
    table = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
    return "\n\n".join([f"**{markdown(grid.title)}**", table, *map(_paragraph, grid.notes)])


def _latex_above(grid: Grid) -> list[str]:
    cells, rules, start = [], [], 1
    for heading, columns in itertools.groupby(grid.above):
        width = len(list(columns))
        cells.append(rf"\multicolumn{{{width}}}{{c}}{{{latex(heading)}}}" if heading or width > 1 else "")
        rules += [rf"\cmidrule(lr){{{start}-{start + width - 1}}}"] if heading else []
        start += width
    return [" & ".join(cells) + r" \\", " ".join(rules)] if rules else []


def _latex(grid: Grid) -> str:
    header, *rows = grid.cells(latex, r"\textbf{{{}}}")
    lines = []
    for number, row in enumerate(rows):
        if grid.above:
            row[grid.labels :] = (re.sub(r"-(?=[0-9])", "$-$", cell) for cell in row[grid.labels :])
        if number in grid.minor:
            row = [rf"{{\scriptsize {cell}}}" for cell in (rf"\quad {row[0]}", *row[1:])]
        lines.append(" & ".join(row) + r" \\")
    columns = "l" * grid.labels + ("c" if grid.above else "r") * (len(grid.header) - grid.labels)
    caption = latex(" ".join([grid.title.rstrip(".") + ".", *grid.notes]))
    body = [
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        *_latex_above(grid),
        " & ".join(header) + r" \\",
        r"\midrule",
        *lines,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    if grid.above:  # such a table is often wider than the page
        shrink = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
        body = ["% Needs \\usepackage{booktabs,graphicx}.", shrink, *body[:-1], body[-1] + "}"]
    return "\n".join([r"\begin{table}[ht]", r"\centering", rf"\caption{{{caption}}}", *body, r"\end{table}"])


def _escaped(text: str) -> str:
    return html.escape(printable(text)).replace("$", "<span>$</span>")  # notebooks typeset $...$


def _html(grid: Grid) -> str:
    def line(row: list[str], tag: str) -> str:
        cells = (
            f'<{tag} style="text-align:{grid.side(place)}">{cell}</{tag}>' for place, cell in enumerate(row)
        )
        return f"<tr>{''.join(cells)}</tr>"

    header, *rows = grid.cells(_escaped, "<b>{}</b>", "<br>")
    body = "".join(line(row, "td") for row in rows)
    caption = f"<caption>{_escaped(grid.title)}</caption>"
    table = f"<table>{caption}<thead>{line(header, 'th')}</thead><tbody>{body}</tbody></table>"
    return table + "".join(f"<p>{_escaped(note)}</p>" for note in grid.notes)


_FORMS: dict[str, tuple[Callable[[Grid], str], Callable[[str], str]]] = {
    "table": (_terminal, printable),
    "markdown": (_markdown, _paragraph),
    "latex": (_latex, lambda note: f"% {printable(note)}"),
    "html": (_html, lambda note: f"<p>{_escaped(note)}</p>"),
}


def render(grids: Sequence[Grid], form: str, footer: Sequence[str] = ()) -> str:
    """The grids as one text.

    Args:
        grids: Drawn in this order.
        form: "table" for the terminal, "markdown", "latex" or "html".
        footer: Remarks to put below them all.
    """
    draw, remark = _FORMS[form]
    remarks = ("\n\n" if form == "markdown" else "\n").join(map(remark, footer))
    best = f"{'*' if form == 'table' else 'Bold'} marks the best in each column."
    drawn = (draw(replace(grid, notes=[best, *grid.notes]) if grid.bold else grid) for grid in grids)
    return "\n\n".join([*drawn, remarks]).rstrip("\n")
