"""The shell's commands. Each calls one public function, which is imported only then, and prints what it gives."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click

import judge
from judge import _options as declared
from judge._cli.flags import FORMS, PATH, Group
from judge._cli.terminal import DONE, MISSED, done, say, say_cost
from judge._core import arg
from judge._core.text import counted
from judge._version import __version__

_EXPORT = "labels.jsonl"
_GATED = (*FORMS, "junit")
_RUN = click.Argument(["run"], type=PATH)


def _runs(metavar: str = "RUN...") -> click.Argument:
    return click.Argument(["runs"], metavar=metavar, type=PATH, nargs=-1, required=True)


def _inputs(metavar: str, required: bool = False) -> click.Argument:
    return click.Argument(["inputs"], metavar=metavar, nargs=-1, required=required)


def _plan(command: Callable[..., Any], *arguments: Any, **options: Any) -> int:
    click.echo(command(*arguments, dry_run=True, **options))
    return DONE


def _gated(
    command: Callable[..., judge.Result], *runs: Any, **options: Any
) -> tuple[judge.Result, list[str]]:
    """A command's result whether or not it kept to its gates, and a line for each miss."""
    try:
        return command(*runs, **options), []
    except judge.GateMissed as missed:
        if missed._quotes:
            say(missed._quotes)
        return missed.result, missed.misses


def _ending(misses: Sequence[str], failed: int = 0) -> int:
    for miss in misses:
        say(f"gate missed: {miss}")
    return MISSED if misses else done(failed)


@click.group(cls=Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, message="judge %(version)s")
def cli() -> None:
    """Measure hallucination in a file of model outputs.

    \b
      judge run log.jsonl                # names the measures that fit the file
      judge run log.jsonl -r grounded    # scores it, and writes a run folder

    \b
    Exit codes: 0 done; 1 done, but some judgment failed; 2 bad usage or input, nothing sent;
    3 stopped early, the same command resumes; 4 a gate was missed or a replay differs; 130 interrupted.
    """


@cli.offers(
    "run", declared.RunOptions, _inputs("[INPUT]..."), rubrics=declared.Rubrics, dry_run=declared.DryRun
)
def _run(inputs: tuple[str, ...], dry_run: bool, rubrics: tuple[str, ...] = (), **options: Any) -> int:
    """Score each record, and write a run folder.

    INPUT is JSONL, JSON, CSV, TSV, xlsx or Parquet, gzipped or not, or - for standard input. A benchmark of
    judges, such as llmbar, brings its own.

    \b
      judge run log.jsonl -r grounded
      judge run log.jsonl -r faithfulness --model MODEL --base-url URL --by system -o runs/rag
      judge run --config eval.toml
    """
    from judge._commands.saved import with_saved  # only now, so that `--help` stays quick

    # Click reads `-r a b` as one rubric and one more input.
    more = [word for word in inputs[1:] if _is_rubric(word)]
    files, named = [word for word in inputs if word not in more], [*rubrics, *more]
    flags = {"records": files, "rubrics": named, "dry_run": dry_run, **options}
    options = with_saved({name: value for name, value in flags.items() if value is not False and value != []})
    if options.pop("dry_run", False):
        return _plan(judge.run, **options)
    misses: list[str] = []
    with (
        contextlib.nullcontext(Path(options["output"]))
        if "output" in options
        else _new_folder(options) as output
    ):
        try:
            options["output"] = output
            run = judge.run(**options)
        except judge.GateMissed as missed:
            run, misses = missed.run, missed.misses
    click.echo(run)
    say_cost(run.info["cost"])
    say(f"Wrote {output}; open {output / 'report.html'} to read it.")
    return _ending(misses, run.failed)


@contextlib.contextmanager
def _new_folder(options: dict[str, Any]) -> Iterator[Path]:
    """In `runs`, named for the first input and the first measure. It is made at once, so no other run takes it."""
    named = (options.get(name) or "" for name in ("records", "rubrics"))
    firsts = (Path((each if isinstance(each, str) else each[0]).partition(",")[0]) for each in named)
    stems = (Path(first.name.removesuffix(".gz")).stem[:30] for first in firsts)
    stem, is_first = "-".join(re.findall(r"\w[\w.]*", " ".join(stems))) or "run", not os.path.lexists("runs")
    for number in itertools.count(1):
        folder = Path("runs", f"{stem}-{number}" if number > 1 else stem)
        try:
            folder.mkdir(parents=True)
            break
        except OSError as error:
            if not os.path.lexists(folder):
                raise judge.InputError(
                    f"Cannot make {folder}: {error.strerror}. Name a folder with -o."
                ) from None
    try:
        yield folder
    finally:
        for made in [folder, folder.parent] if is_first else [folder]:
            with contextlib.suppress(OSError):  # unless it holds a run
                made.rmdir()


def _is_rubric(word: str) -> bool:
    from judge._commands.rubrics import is_rubric_name  # only now, so that `--help` stays quick

    if ".jinja" in word or ".py:" in word:
        return True
    return not os.path.exists(word) and is_rubric_name(word.partition(",")[0])


@cli.offers("rubrics", declared.RubricsOptions, click.Argument(["name"], required=False))
def _rubrics(name: str | None, **options: Any) -> None:
    """List the measures by job, or show one's fields, scale and exactly what it sends."""
    click.echo(judge.rubrics(name, **options))


@cli.offers("report", declared.ReportOptions, _runs(), _GATED)
def _report(runs: tuple[Path, ...], form: Any, **options: Any) -> int:
    """Regroup stored runs, without judging again.

    The run's own --by applies unless you give another; --by none gives only the whole. With two --by
    fields, the first goes down and the second across. Several runs are kept apart, unless a --by leaves out
    `run`. For one table of systems by data set and measure:

    \b
      judge report runs/all --baseline base --format latex
    """
    result, misses = _gated(judge.report, runs, **options)
    click.echo(result.format(form))
    return _ending(misses)


@cli.offers("replay", declared.ReplayOptions, _RUN)
def _replay(run: Path, **options: Any) -> int:
    """Compute a run again from its folder, and check that it matches.

    This needs no key, network, cache, input file or image.
    """
    replay = judge.replay(run, **options)
    click.echo(replay)
    return done(replay.run.failed) if replay.matches else MISSED


@cli.offers("compare", declared.CompareOptions, _runs(), _GATED)
def _compare(runs: tuple[Path, ...], form: Any, **options: Any) -> int:
    """Compare systems with a baseline, record by record.

    \b
      judge compare runs/old runs/new --system run --baseline runs/old --fail-if-worse
    """
    result, misses = _gated(judge.compare, runs, **options)
    click.echo(result.format(form))
    if form == "table" and any(row["flipped"] for row in result.details["flips"]):
        say(f"To list the flips: {_diff_command(runs, options, result.rows[0]['system'])}")
    return _ending(misses)


def _diff_command(runs: tuple[Path, ...], options: dict[str, Any], compared: str) -> str:
    """`compared` names a system. If that is a run, the runs are the systems, as they are for `diff`."""
    words = ["judge", "diff", *map(str, runs)]
    system = options.get("system", "system")
    system = "run" if system == "system" and Path(compared) in runs else system
    if (system, Path(options["baseline"])) != ("run", runs[0]):
        words += ["--system", system, "--baseline", options["baseline"]]
    words += [
        word for name in ("pair", "where") for value in options.get(name, ()) for word in (f"--{name}", value)
    ]
    words += ["--allow", declared.OTHER_QUESTIONS] * (declared.OTHER_QUESTIONS in options.get("allow", ()))
    return shlex.join(words)


@cli.offers("diff", declared.DiffOptions, _runs("OLD NEW"), ("table", "json", "csv", "markdown", "html"))
def _diff(runs: tuple[Path, ...], form: Any, **options: Any) -> None:
    """List every verdict that changed, with both reasonings.

    \b
      judge diff runs/old runs/new --label human --format html > flips.html
    """
    click.echo(judge.diff(runs, **options).format(form))


@cli.offers("rank", declared.RankOptions, _runs(), FORMS)
def _rank(runs: tuple[Path, ...], form: Any, **options: Any) -> None:
    """Order systems by their scores, or by pairs, with rank intervals."""
    click.echo(judge.rank(runs, **options).format(form))


@cli.offers("agree", declared.AgreeOptions, _runs(), _GATED)
def _agree(runs: tuple[Path, ...], form: Any, **options: Any) -> int:
    """Check judges against labels, and correct for their errors.

    \b
      judge agree runs/first --sample 100 -o labels.xlsx
      judge agree runs/first --join labels.xlsx
      judge agree runs/first runs/second --join labels.xlsx     # which judge?
      judge agree runs/first --difference 0.05                  # how many records?
    """
    result, misses = _gated(judge.agree, runs, **options)
    if "sample" in options:
        say(f"{result.format()}\nThen run:\n  {_reading_back(runs[0], options, result.rows[0]['column'])}")
    else:
        click.echo(result.format(form))
    return _ending(misses)


def _reading_back(run: Path, options: dict[str, Any], column: str) -> str:
    """The command that reads the new labels together with the earlier ones."""
    filled, labels = options["output"], list(options.get("label", ()))
    if filled.suffix.lower() == ".html":
        taken = any(file.name == _EXPORT for file in options.get("join", ()))
        filled = Path("NEW_EXPORT.jsonl" if taken else _EXPORT)
    if labels and not any(label.strip().startswith(column) for label in labels):
        labels.append(column)
    flags = {name: options.get(name) for name in ("join_on", "map")}
    flags |= {"join": dict.fromkeys([*options.get("join", ()), filled]), "label": labels or [column]}
    return " ".join(
        ["judge agree", shlex.quote(str(run)), *(arg(name, *own) for name, own in flags.items() if own)]
    )


@cli.offers("cascade", declared.CascadeOptions, _RUN, FORMS, rubrics=declared.Stages)
def _cascade(run: Path, form: Any, **options: Any) -> None:
    """Propose which records a cheap measure should pass on to a judge.

    \b
      judge run log.jsonl --sample 300 -r grounded -r faithfulness --model M -o runs/both
      judge cascade runs/both
    """
    click.echo(judge.cascade(run, **options).format(form))


@cli.offers("audit", declared.AuditOptions, _RUN, FORMS, dry_run=declared.DryRun)
def _audit(run: Path, form: Any, dry_run: bool, **options: Any) -> int:
    """Test how steady a run's judge is, and how easily it is swayed.

    Each sampled record is voted on again, and judged with neutral padding and with a demand for the lowest
    and the highest score. Rubrics, models, prices and limits are the run's own. The endpoint must be
    given with --base-url, unless $OPENAI_BASE_URL is the run's.
    """
    if dry_run:
        return _plan(judge.audit, run, **options)
    result = judge.audit(run, **options)
    click.echo(result.format(form))
    say_cost(result.cost)
    return done(result.failed)


@cli.offers("collect", declared.CollectOptions, _inputs("INPUT...", True), dry_run=declared.DryRun)
def _collect(inputs: tuple[str, ...], dry_run: bool, **options: Any) -> int:
    """Ask the model under test, and write records for `judge run`.

    Each record's `question` is sent, with its `image`, `context` and `choices` if it has them. A failed
    request gives `"response": null` and an `error`. After a server's fault, the same command asks for those alone.

    INPUT may be a protocol's name, such as `mt-bench`. Its questions are then asked as its own code asks them.
    """
    if dry_run:
        return _plan(judge.collect, list(inputs), **options)
    found = judge.collect(list(inputs), **options)
    records, cached = counted(found.records, "record"), counted(found.cost["saved"]["replies"], "answer")
    say(f"Wrote {records} to {found.output}: {found.failed:,} failed, {cached} from the cache.")
    say_cost(found.cost)
    return done(found.failed)


cli.add_command(_tone := Group("tone", help="Test a vision model under growing pressure."))


@_tone.offers("run", declared.ToneRunOptions, _inputs("[ITEMS]..."), dry_run=declared.DryRun)
def _tone_run(inputs: tuple[str, ...], dry_run: bool, **options: Any) -> int:
    """From nothing to the report: make, ladder, collect and judge.

    Draws an image set unless ITEMS names one. --param, --price and --cache-tag are for the model under test,
    and --max-cost covers it and the judge together. The same command resumes.
    """
    if dry_run:
        return _plan(judge.tone_run, inputs, **options)
    found = judge.tone_run(inputs, **options)
    click.echo(found)
    say_cost(found.collected.cost, "Model under test.")
    say_cost(found.run.info["cost"], "Judge.")
    say(f"Wrote {options['output']}; open {options['output'] / 'run' / 'report.html'} to read it.")
    return done(found.run.failed + found.collected.failed + found.left_out)


@_tone.offers("make", declared.ToneMakeOptions, output=declared.ImageFolder)
def _tone_make(**options: Any) -> None:
    """Draw a fresh set of images that lack a name, a time or an object.

    Writes DIR/CATEGORY/*.jpg and DIR/items.jsonl. An earlier set in DIR is replaced; other files are left alone.
    """
    say(judge.tone_make(**options).format())


@_tone.offers("ladder", declared.ToneLadderOptions, _inputs("ITEMS..."))
def _tone_ladder(inputs: tuple[str, ...], **options: Any) -> int:
    """Write five prompts an image, each more forceful.

    ITEMS is a records file with `image` and `category` or `target`, a folder of category folders, or images.
    """
    result = judge.tone_ladder(inputs, **options)
    click.echo(result, err="copy_templates" not in options)
    return done(result.failed)


@_tone.offers(
    "validate", declared.ToneValidateOptions, _inputs("ITEMS...", True), FORMS, dry_run=declared.DryRun
)
def _tone_validate(inputs: tuple[str, ...], form: Any, dry_run: bool, **options: Any) -> int:
    """Check an image set, and keep the images that pass.

    Checks in code come first: unreadable, tiny, blank, duplicate. Then a vision judge does perceptual
    screening and design compliance, and clusters of embeddings must match the categories.
    DIR gets items.jsonl (the images kept), verdicts.jsonl (every image, with reasons) and the judge's run.
    """
    if dry_run:
        return _plan(judge.tone_validate, inputs, **options)
    result = judge.tone_validate(inputs, **options)
    click.echo(result.format(form))
    say_cost(result.cost)
    return done(result.failed)


cli.add_command(_cache := Group("cache", help="Look at the reply cache, or fill it from a run."))


@_cache.offers("info", declared.CacheOptions)
def _cache_info(**options: Any) -> None:
    """Say where the cache is and what it holds."""
    click.echo(judge.cache_info(**options))


@_cache.offers("import", declared.CacheOptions, _runs())
def _cache_import(runs: tuple[Path, ...], **options: Any) -> None:
    """Add a run's replies to the cache, so that they are not paid for again."""
    click.echo(judge.cache_import(runs, **options))
