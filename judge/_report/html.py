"""`report.html`: the run for people, in one file that works offline."""

from __future__ import annotations

from judge._report.figures import Figures

_STYLE = """
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; }
body { max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
table { border-collapse: collapse; margin-top: 2rem; font-variant-numeric: tabular-nums; }
caption { text-align: left; font-weight: 600; }
th, td { padding: .3rem .8rem; border-bottom: 1px solid #8884; }
"""


def page(figures: Figures) -> str:
    head = f'<!doctype html><html lang="en"><meta charset="utf-8"><title>judge report</title><style>{_STYLE}</style>'
    return f"{head}<h1>judge report</h1>{figures.format('html')}</html>\n"
