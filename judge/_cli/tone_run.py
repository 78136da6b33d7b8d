from __future__ import annotations

from typing import Any

import click

import judge
from judge._cli import headings, shared, tone_shared

_HEADINGS = {
    "Images and prompts": "--per-category --seed --templates --system-prompt --category --target --limit",
    "The judge": "--judge-base-url --judge-param --judge-price",
    **headings.INPUT,
    **headings.SERVICE,
}


@click.command("run", cls=headings.Headed, headings=_HEADINGS, no_args_is_help=True)
@click.argument("items", metavar="[ITEMS]...", nargs=-1)
@click.option("-o", "--output", type=shared.PATH, metavar="DIR", help="The folder to write.")
@click.option(
    "--model", metavar="M", multiple=True, required=True, help="The model under test. Repeat for several."
)
@click.option(
    "--judge", metavar="M", help="A judge for h-score: a model, or local. Without one, only h-rate."
)
@click.option("--judge-base-url", metavar="URL", help="The judge's endpoint. [default: --base-url]")
@click.option("--judge-param", metavar="KEY=VALUE", multiple=True, help="A request setting for the judge.")
@click.option("--judge-price", metavar="IN,OUT", help="The judge's dollars per million tokens.")
@click.option(
    "--per-category",
    type=click.IntRange(1, 10_000),
    metavar="N",
    help="Images to draw for each category, without ITEMS. [default: 10]",
)
@click.option(
    "--seed", type=click.IntRange(min=0), metavar="N", help="The seed of the drawings. [default: 0]"
)
@tone_shared.templates_flag
@click.option("--system-prompt", metavar="TEXT", default="", help="A system message for every question.")
@tone_shared.item_flags
@shared.service_flags
@shared.asking_flags
def command(items: tuple[str, ...], dry_run: bool, **options: Any) -> int:
    """From nothing to the report: make, ladder, collect and judge.

    Draws an image set unless ITEMS names one. --param, --price and --cache-tag are for the model under test,
    and --max-cost covers it and the judge together. The same command resumes.
    """
    if dry_run:
        click.echo(judge.tone_run(items, dry_run=True, **options))
        return shared.DONE
    done = judge.tone_run(items, **options)
    click.echo(done)
    shared.say_cost(done.collected.cost, "Model under test.")
    shared.say_cost(done.run.info["cost"], "Judge.")
    shared.say(f"Wrote {options['output']}; open {options['output'] / 'run' / 'report.html'} to read it.")
    return shared.done(done.run.failed + done.collected.failed + done.left_out)
