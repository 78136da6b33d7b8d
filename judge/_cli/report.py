from __future__ import annotations

from pathlib import Path

import click

from judge._cli import shared


@click.command("report", no_args_is_help=True)
@click.argument("run", type=shared.PATH)
@shared.grouping_flags
@shared.format_flag()
def command(run: Path, by: tuple[str, ...], cluster: str | None, bootstrap: bool, form: str) -> int:
    """Regroup a stored run, without judging again.

    The run's own --by applies unless you give another; --by none gives only the whole.
    """
    from judge._pipeline import reporting
    from judge._report.html import page
    from judge._runs import StoredRun

    figures = reporting.figures(StoredRun(run), by, cluster, bootstrap)
    click.echo(page(figures) if form == "html" else figures.format(form))
    return shared.DONE
