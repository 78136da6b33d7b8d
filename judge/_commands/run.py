"""`judge run`: checks everything that can be checked, then scores each record."""

import contextlib
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Unpack, cast, overload

from judge._commands.arguments import config_of, grouping_of, judges_of, selection_of
from judge._commands.checking import checked, listed, several
from judge._commands.finished_run import Destination, Run
from judge._commands.model import no_model
from judge._commands.recorder import RunRecorder
from judge._commands.rubrics import proposal
from judge._commands.saved import SavedMeasures, with_saved
from judge._commands.waiting import wait_for
from judge._core import InputError, Record, Stopped, arg, log, suggest
from judge._core.values import PERIODS
from judge._engine.config import ClientConfig
from judge._engine.dry_run import Plan
from judge._engine.engine import Engine
from judge._engine.progress import Progress
from judge._json import Json
from judge._models.config import JudgeConfig
from judge._models.spec import kind_of
from judge._options import DryRun, Rubrics, RunOptions
from judge._records import Dataset, Selection, read
from judge._records.join import tables_in
from judge._records.moving import relative
from judge._records.readers.python_objects import is_frame
from judge._records.turns import CONVERSATION
from judge._rubric import RubricFiles
from judge._runs import RunWriter, result_of
from judge._runs.spec import Grouping, RunSpec
from judge._runs.writer import FILES
from judge._scorers.base import Setup
from judge._scorers.context import Asker
from judge._scorers.registry import build, build_all
from judge._scorers.rules.control import is_control
from judge._scorers.suite import Scored, Suite
from judge._scores.columns import FLAG, field_of, measure_called
from judge._scores.gates import Gate
from judge._scores.scores import named_fields
from judge._scores.summary import with_levels


@overload
def run(
    records: Any = None,
    rubrics: Rubrics = None,
    *,
    dry_run: Literal[False] = False,
    **options: Unpack[RunOptions],
) -> Run: ...
@overload
def run(
    records: Any = None, rubrics: Rubrics = None, *, dry_run: Literal[True], **options: Unpack[RunOptions]
) -> Plan: ...
@overload
def run(
    records: Any = None, rubrics: Rubrics = None, *, dry_run: bool, **options: Unpack[RunOptions]
) -> Run | Plan: ...
@checked
def run(
    records: Any = None, rubrics: Rubrics = None, *, dry_run: DryRun = False, **options: Unpack[RunOptions]
) -> Run | Plan:
    """Scores each record by each measure, and gives the run. It also works inside a running event loop.

    A failed judgment is counted, not raised.

    Args:
        records: A path, several paths, an iterable of dicts, or a DataFrame. A pattern such as
            `answers/{system}.jsonl` reads every file that it matches, and gives the records that field, which `set`,
            `join` and `image_folder` may then name. None takes a benchmark's own records, as `llmbar` has.

    Raises:
        InputError: For bad arguments, rubrics or input, before any request.
        Stopped: When the run cannot go on. The same call resumes it.
        GateMissed: When the run is complete, and a gate does not hold.
    """
    return wait_for(arun(records, rubrics, dry_run=dry_run, **options))


@overload
async def arun(
    records: Any = None,
    rubrics: Rubrics = None,
    *,
    dry_run: Literal[False] = False,
    **options: Unpack[RunOptions],
) -> Run: ...
@overload
async def arun(
    records: Any = None, rubrics: Rubrics = None, *, dry_run: Literal[True], **options: Unpack[RunOptions]
) -> Plan: ...
@overload
async def arun(
    records: Any = None, rubrics: Rubrics = None, *, dry_run: bool, **options: Unpack[RunOptions]
) -> Run | Plan: ...
@checked
async def arun(
    records: Any = None, rubrics: Rubrics = None, *, dry_run: DryRun = False, **options: Unpack[RunOptions]
) -> Run | Plan:
    """`run`, for code that is already async.

    Args:
        records: As for `run`.
    """
    given = with_saved({"records": records, "rubrics": rubrics, "dry_run": dry_run or None, **options})
    records, rubrics, dry_run = (given.pop(name, None) for name in ("records", "rubrics", "dry_run"))
    options = cast(RunOptions, given)
    if dry_run:
        return await _plan(records, rubrics, options)
    destination = Destination(options.get("output"))
    with destination.writing() as folder:
        rows = await _write(records, rubrics, options, folder)
    finished = destination.run()
    if rows:
        finished._source = records.iloc[rows].copy()
    return finished.check(*several(options.get("gate")), allow=several(options.get("allow")))


@dataclass(frozen=True)
class _Job:
    """Checked input, with all that is needed to score it."""

    spec: RunSpec
    suite: Suite
    dataset: Dataset
    selection: Selection
    warnings: list[str]


async def _write(records: Any, rubrics: Any, options: RunOptions, folder: Path) -> list[int]:
    """For a DataFrame whose rows are the records, gives the position of each result's row."""
    config, writer = config_of(options), RunWriter(folder)
    with writer.writing(), _job(records, rubrics, options, config) as job:
        job.dataset.protect(folder / name for name in FILES)
        recorder = RunRecorder(job.spec, writer, job.warnings)
        async with Engine(job.spec.judges, config) as engine:
            uses: set[str] = {kind_of(info.model) for info in job.suite.infos if info.model}
            uses.update(model.kind for model in job.spec.judges.everyone)
            progress = Progress("Judging", len(job.dataset))
            await engine.spread(lambda: job.dataset, partial(_score, job.suite), recorder, progress, uses)
        if writer.count != len(job.dataset):
            raise Stopped(
                f"Only {writer.count:,} of {len(job.dataset):,} records came back, so nothing is written."
            )
        facts = _about_input(job, writer.folder) | engine.models.to_json()
        # A resumed run may ask a model nothing, and so learn nothing of its dialect.
        labels = [model.label for model in job.spec.judges.everyone]
        earlier = {
            label: known for label, known in writer.earlier.get("dialects", {}).items() if label in labels
        }
        recorder.finish(facts | {"dialects": earlier | facts["dialects"]})
        reshaped = job.selection.each_turn or any(info.makes_pairs for info in job.suite.infos)
        return job.dataset.positions() if is_frame(records) and not reshaped else []


async def _score(suite: Suite, record: Record, asker: Asker) -> Scored:
    scored = await suite.score(record, asker)
    record.drop_images()
    return scored


async def _plan(records: Any, rubrics: Any, options: RunOptions) -> Plan:
    config = config_of(options, dry_run=True)
    with _job(records, rubrics, {**options, "early_stop": False}, config) as job:
        async with Engine(job.spec.judges, config) as engine:
            noted = engine.dry_run
            await engine.map(
                lambda: job.dataset,
                lambda record: engine.score(record, job.suite),
                lambda record, scored: noted.count(scored.scores.values()),
                Progress("Counting", len(job.dataset)),
            )
            plan = noted.plan()
    if plan.cost is not None and config.max_cost is not None and plan.cost > config.max_cost:
        log.warning(
            "%s", f"The estimate is above {arg('max_cost', config.max_cost)}, so the run may stop early."
        )
    return plan


def suite_of(rubrics: Any, setup: Setup, allowed: Collection[str]) -> Suite:
    """Raises InputError for a rubric that is bad, or that lacks its judge."""
    named = [each if callable(each) else str(each) for each in listed(rubrics)]
    if not named:
        raise InputError(f"Name a measure, as in {arg('rubrics', 'cot-flag')}. `judge rubrics` lists them.")
    suite = Suite(build_all([each for n, each in enumerate(named) if each not in named[:n]], setup), allowed)
    for info in suite.infos:
        if info.asks_judge and not setup.judges.models:
            raise no_model(info.name)
    return suite


@contextlib.contextmanager
def _job(records: Any, rubrics: Any, options: RunOptions, config: ClientConfig) -> Iterator[_Job]:
    grouping = with_levels(grouping_of(options), several(options.get("levels")))
    selection = selection_of(options, name_files="file" in (*grouping.by, grouping.cluster))
    if not listed(rubrics) and records is not None:
        with read(records, selection) as dataset:
            raise InputError(*proposal(dataset))
    start = rubrics.start if isinstance(rubrics, SavedMeasures) else None
    setup = Setup(
        judges_of(options), RubricFiles(downloads=config.downloads, start=start), dry_run=config.dry_run
    )
    suite = suite_of(rubrics, setup, selection.allowed)
    selection = replace(selection, columns=next((info.columns for info in suite.infos if info.columns), ()))
    prepare = partial(suite.prepare, named=named_fields(grouping))
    with read(suite.own_records() if records is None else records, selection, prepare) as dataset:
        if _needs_controls_scored(suite, dataset):
            scorers = sorted([*suite.scorers, build("control", setup)], key=lambda scorer: scorer.info.after)
            suite = Suite(scorers, suite.allowed)
        grouping = _with_defaults(grouping, suite, dataset, options)
        _require_fields(dataset, suite, grouping)
        dataset.require_evidence(suite.shown, read={*suite.read, *named_fields(grouping)})
        warnings = [*suite.fit(dataset), *dataset.cautions(several(options.get("by")))]
        spec = RunSpec(suite.infos, setup.judges, grouping, setup.files, suite.allowed)
        if not spec.asks_judge:
            spec = replace(spec, judges=JudgeConfig(cache_tag=setup.judges.cache_tag))
        for gate in several(options.get("gate")):
            Gate.parse(gate, spec.measures, grouping.by)
        for text in warnings:
            log.warning("%s", text)
        yield _Job(spec, suite, dataset, selection, warnings)


def _needs_controls_scored(suite: Suite, dataset: Dataset) -> bool:
    """Controls that a scorer leaves out get a measure of their own."""
    if not any(info.skips_controls for info in suite.infos) or any(i.ref == "control" for i in suite.infos):
        return False
    return dataset.has("control") and dataset.has("reference") and any(map(is_control, dataset))


def _with_defaults(grouping: Grouping, suite: Suite, dataset: Dataset, options: RunOptions) -> Grouping:
    """Where the user names none, a scorer's own groups and clusters apply."""
    by = next((own for info in suite.infos if (own := tuple(filter(dataset.has, info.by)))), ())
    cluster = next((info.cluster for info in suite.infos if info.cluster and dataset.has(info.cluster)), None)
    if options.get("each_turn"):
        cluster = CONVERSATION
    return replace(grouping, by=grouping.by if options.get("by") else by, cluster=grouping.cluster or cluster)


def _require_fields(dataset: Dataset, suite: Suite, grouping: Grouping) -> None:
    named = [(name, "by") for name in grouping.by]
    if grouping.cluster_field:
        named.append((grouping.cluster_field, "cluster"))
    flagging = [measure.rubric for info in suite.infos for measure in info.measures if measure.flag_rule]
    named = [
        (stored, argument) for name, argument in named if (stored := _stored_field(name, dataset, flagging))
    ]
    needs = [(names, f"the measure {info.name}") for info in suite.infos for names in info.needs]
    dataset.require_all([*(([name], arg(argument)) for name, argument in named if name != "id"), *needs])


def _stored_field(name: str, dataset: Dataset, flagging: list[str]) -> str | None:
    """The field that the input must have for records to be grouped by this name. A measure's flag needs none."""
    base, dot, part = name.rpartition(".")
    if not dot or dataset.has(name):
        return name
    if part == FLAG and not dataset.has(base):
        if measure_called(base, list(dict.fromkeys(flagging))) is None:
            raise InputError(
                f"`{name}`: this run has no one measure `{base}` that flags records. {suggest(base, flagging)}"
            )
        return None
    results = (result_of(record, {}) for record in dataset)
    return (
        None
        if any(field_of(result, name) is not None for result in results)
        else base
        if part in PERIODS
        else name
    )


def _about_input(job: _Job, folder: Path) -> Json:
    """It holds no absolute path. Only where there are images to find again does it say where the files are."""
    chosen, has_images = job.selection, job.dataset.has("image")

    def place(path: str | Path) -> str:
        if not os.path.isabs(path):
            return str(path)
        return relative(Path(path), folder) if has_images else Path(path).name

    joins = [place(each) if isinstance(each, Path) else "(from Python)" for each in tables_in(chosen.join)]
    selection = {
        "map": dict(chosen.map),
        "join": joins[0] if len(joins) == 1 else joins or None,
        "limit": chosen.limit,
    }
    if chosen.sample:
        selection |= {"sample": chosen.sample, "seed": chosen.seed}
    if chosen.image_folder:
        selection["image_folder"] = place(chosen.image_folder)
    rare = ("encoding", "join_on", "constants", "sheet", "no_header", "each_turn")
    return {
        "inputs": [
            {"name": s.shown, "records": s.count, "numbered": s.numbered}
            | {"folder": relative(s.folder, folder) if has_images else "."}
            | ({"sampled_from": s.sampled_from} if s.sampled_from else {})
            for s in job.dataset.sources
        ],
        "selection": selection | {name: value for name in rare if (value := getattr(chosen, name))},
    }
