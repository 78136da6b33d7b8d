from __future__ import annotations

import os
from typing import Any

import click

import judge
from judge._cli import headings, shared

_HEADINGS = {
    "Which records": "--limit --sample --seed --each-turn",
    **headings.INPUT,
    "Figures and gates": "--gate --cluster --bootstrap --levels",
    "Judges": "--votes --early-stop --fallback-model --fallback-base-url",
    **headings.SERVICE,
    **headings.SCALE,
}


@click.command("run", cls=headings.Headed, headings=_HEADINGS, no_args_is_help=True)
@click.argument("inputs", metavar="[INPUT]...", nargs=-1)
@click.option(
    "-r",
    "--rubric",
    "rubrics",
    metavar="RUBRIC",
    multiple=True,
    help="A name from `judge rubrics`, a .jinja file, FILE.py:NAME or a question, with options after commas. "
    "Repeat for several.",
)
@click.option("-o", "--output", type=shared.PATH, metavar="RUN", help="The run folder to write.")
@click.option(
    "--model",
    metavar="M",
    multiple=True,
    help="The judge: a model at the endpoint, local[:HUB_ID] or stub. Repeat for a panel. After commas may follow "
    "its own base_url=, key_env=, price=, param.KEY= and label=. [default: $JUDGE_MODEL]",
)
@click.option(
    "--votes", type=int, metavar="N", help="Votes from each judge. [default: the rubric's, mostly 1]"
)
@shared.service_flags
@shared.by_flag
@shared.single_flag(
    "--cluster",
    metavar="FIELD",
    help="Records that share this field are not independent. [default: image, where images repeat; or none]",
)
@shared.bootstrap_flag
@shared.levels_flag
@shared.gate_flag
@shared.input_flags
@shared.choosing_flags
@shared.asking_flags
@shared.scale_flags
@click.option(
    "--fallback-model", metavar="M", help="Answers the votes on which the judge has failed for good."
)
@click.option(
    "--fallback-base-url", metavar="URL", help="Its endpoint, if another. The key is $JUDGE_FALLBACK_API_KEY."
)
@click.option("--early-stop", is_flag=True, help="End voting once the flag is settled. This biases means.")
def command(inputs: tuple[str, ...], rubrics: tuple[str, ...], dry_run: bool, **options: Any) -> int:
    """Score each record, and write a run folder.

    INPUT is JSONL, JSON, CSV, TSV, xlsx or Parquet, gzipped or not, or - for standard input. A benchmark of
    judges, such as llmbar, brings its own.

    \b
      judge run outputs.csv -r h-score --model local -o runs/first
      judge run log.jsonl -r faithfulness --model MODEL --base-url URL --by system -o runs/rag
    """
    # Click reads `-r a b` as one rubric and one more input.
    more = [word for word in inputs[1:] if _is_rubric(word)]
    files, named = [word for word in inputs if word not in more] or None, [*rubrics, *more]
    if dry_run:
        click.echo(judge.run(files, named, dry_run=True, **options))
        return shared.DONE
    if not options["output"]:
        raise click.UsageError("Name the run folder with -o, such as -o runs/first.")
    misses: list[str] = []
    try:
        run = judge.run(files, named, **options)
    except judge.GateMissed as missed:
        run, misses = missed.run, missed.misses
    click.echo(run)
    shared.say_cost(run.info["cost"])
    shared.say(f"Wrote {options['output']}; open {options['output'] / 'report.html'} to read it.")
    return shared.gates_missed(misses) if misses else shared.done(run.failed)


def _is_rubric(word: str) -> bool:
    from judge._commands.rubrics import is_rubric_name  # only now, so that `--help` stays quick

    if ".jinja" in word or ".py:" in word:
        return True
    return not os.path.exists(word) and is_rubric_name(word.partition(",")[0])
