from __future__ import annotations

import shlex
from pathlib import Path
from typing import Any

import click

import judge
from judge._cli import headings, shared, stored
from judge._core import arg

_EXPORT = "labels.jsonl"


_HEADINGS = {
    **headings.LABELS,
    "Figures": "--cluster --macro --correction --worst",
    "Drawing records to label": "--sample --output --show --seed",
    "Planning how many": "--width --difference",
}


@click.command("agree", cls=headings.Headed, headings=_HEADINGS, no_args_is_help=True)
@stored.runs_argument
@click.option(
    "--label",
    metavar="COLUMN[=VALUE]",
    multiple=True,
    help="People's labels. VALUE means flagged, as does 'COLUMN>=N' or 'COLUMN<=N'. A column alone is read "
    "as yes and no, as a scale, or as lists of spans. A blank is unlabelled. Repeat it for several people.",
)
@stored.label_file_flags
@stored.where_flag
@shared.by_flag
@stored.cluster_flag
@click.option(
    "--macro", metavar="FIELD", help="Correlate within each value of this field, and average, as G-Eval does."
)
@click.option(
    "--correction",
    type=click.Choice(["ppi", "rogan-gladen"]),
    default="ppi",
    metavar="NAME",
    help="How the rate is corrected for judge error: ppi, which is PPI++, or rogan-gladen. [default: ppi]",
)
@click.option(
    "--worst", type=click.IntRange(0), metavar="N", default=5, help="Disagreements to list. [default: 5]"
)
@click.option(
    "--gate", metavar="RULE", multiple=True, help="Exit 4 unless this holds, as in 'cot-flag:kappa.low>0.6'."
)
@click.option(
    "--width",
    metavar="W",
    help="Say how many labels give an interval this wide from end to end, as in 0.1 or 10%. Without labels, how "
    "many records.",
)
@click.option(
    "--difference",
    metavar="D",
    help="Say how many labels find this difference between judges, as in 0.05 or 5%. Without labels, how "
    "many records find it between systems.",
)
@stored.gated_format_flag
@click.option(
    "--sample",
    type=click.IntRange(1),
    metavar="N",
    help="Write N random records that have no label, with -o.",
)
@click.option(
    "-o",
    "--output",
    type=shared.PATH,
    metavar="FILE",
    help="The sheet (.csv, .xlsx) or page (.html) to write.",
)
@click.option("--show", metavar="COLUMN", multiple=True, help="Put this column in the sheet too.")
@click.option("--seed", type=int, default=0, metavar="N", help="Draw another sample. [default: 0]")
def command(runs: tuple[Path, ...], form: Any, **options: Any) -> int:
    """Check judges against labels, and correct for their errors.

    \b
      judge agree runs/first --sample 100 -o labels.xlsx
      judge agree runs/first --join labels.xlsx
      judge agree runs/first runs/second --join labels.xlsx     # which judge?
      judge agree runs/first --difference 0.05                  # how many records?
    """
    result, misses = stored.gated(judge.agree, runs, **options)
    if options["sample"]:
        shared.say(
            f"{result.format()}\nThen run:\n  {_reading_back(runs[0], options, result.rows[0]['column'])}"
        )
    else:
        click.echo(result.format(form))
    return shared.gates_missed(misses) if misses else shared.DONE


def _reading_back(run: Path, options: dict[str, Any], column: str) -> str:
    """The command that reads the new labels together with the earlier ones."""
    filled, labels = options["output"], list(options["label"])
    if filled.suffix.lower() == ".html":
        taken = any(file.name == _EXPORT for file in options["join"])
        filled = Path("NEW_EXPORT.jsonl" if taken else _EXPORT)
    if labels and not any(label.strip().startswith(column) for label in labels):
        labels.append(column)
    flags = {name: options[name] for name in ("join_on", "map")}
    flags |= {"join": dict.fromkeys([*options["join"], filled]), "label": labels or [column]}
    return " ".join(
        ["judge agree", shlex.quote(str(run)), *(arg(name, *own) for name, own in flags.items() if own)]
    )
