"""`judge run`: checks everything that can be checked, then scores each record."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Unpack, overload

from pydantic import SkipValidation

from judge._analysis.gates import Gate
from judge._analysis.stored import named_fields
from judge._analysis.summary import with_levels
from judge._commands.arguments import RunOptions, config_of, judges_of, selection_of
from judge._commands.checking import checked, listed, several
from judge._commands.finished_run import Destination, Run
from judge._commands.model import no_model
from judge._commands.recorder import RunRecorder
from judge._commands.waiting import wait_for
from judge._core import InputError, arg, log
from judge._engine.config import ClientConfig
from judge._engine.dry_run import Plan
from judge._engine.engine import Engine
from judge._json import Json
from judge._models.config import JudgeConfig
from judge._records import Dataset, Selection, read
from judge._records.join import tables_in
from judge._records.moving import relative
from judge._records.readers.python_objects import is_frame
from judge._records.turns import CONVERSATION
from judge._report.progress import Progress
from judge._rubric import RubricFiles
from judge._runs import RunWriter
from judge._runs.spec import RunSpec
from judge._runs.writer import FILES
from judge._scorers.base import Setup
from judge._scorers.registry import Named, build, build_all
from judge._scorers.rules.control import is_control
from judge._scorers.suite import Suite
from judge._stats.table import Grouping

Rubrics = SkipValidation[Named | Sequence[Named]]


@overload
def run(
    records: Any, rubrics: Rubrics, *, dry_run: Literal[False] = False, **options: Unpack[RunOptions]
) -> Run: ...
@overload
def run(records: Any, rubrics: Rubrics, *, dry_run: Literal[True], **options: Unpack[RunOptions]) -> Plan: ...
@overload
def run(records: Any, rubrics: Rubrics, *, dry_run: bool, **options: Unpack[RunOptions]) -> Run | Plan: ...
@checked
def run(
    records: Any, rubrics: Rubrics, *, dry_run: bool = False, **options: Unpack[RunOptions]
) -> Run | Plan:
    """Scores each record by each rubric, and gives the run. It also works inside a running event loop.

    A failed judgment is counted, not raised.

    Args:
        records: A path, several paths, an iterable of dicts, or a DataFrame. A pattern such as
            `answers/{system}.jsonl` reads every file that it matches, and gives the records that field, which `set`,
            `join` and `image_folder` may then name. None takes a benchmark's own records, as `llmbar` has.
        rubrics: One or several of: a built-in name, a `.jinja` file, a question that is answered yes or no,
            `FILE.py:NAME`, or a function (see `judge.scorer`). Options follow a name after commas.
        dry_run: Gives a `Plan` of the calls, the cost and the prompts, and sends nothing.
        output: The run folder to write. Without it, the run lives in a temporary folder until the `Run` is
            dropped, and its replies stay in the cache.
        model: The judge: a name at the endpoint, `local[:HUB_ID]`, `stub`, a `Model`, a `Stub` or a function.
            Several make a panel. The default is `$JUDGE_MODEL`.
        base_url: The endpoint. The default is `$OPENAI_BASE_URL`.
        api_key: Its key. The default is `$OPENAI_API_KEY`.
        votes: Votes from each judge. The default is the rubric's, which is mostly 1.
        param: Request settings, such as `{"max_tokens": 4000}`. They outrank the rubric's.
        fallback_model: Answers the votes on which a judge has failed for good.
        fallback_base_url: Its endpoint, if another. Its key is `$JUDGE_FALLBACK_API_KEY`.
        early_stop: Ends voting once the flag is settled. This biases means.
        by: Gives figures for each value of these fields.
        cluster: Records that share this field are not independent. The default is `image`, where images repeat.
        bootstrap: Percentile bootstrap intervals, not Student's t and Wilson.
        levels: The order of the levels, from first to last, where they are words.
        gate: What must hold of the figures, such as `"h-score:mean<=2"`.
        map: For each field, the column or nested path to take it from.
        set: For each field, the value that every record has. A text may name parts of the file's path: `{stem}`,
            `{name}`, `{folder}`, `{parent}` and `{path}`.
        join: A file, a DataFrame or dicts, whose columns are added by id; or a list of those.
        join_on: The fields to match by, in place of the id: `FIELD`, or `FIELD=COLUMN`.
        image_folder: What relative image paths start from. The default is the folder of the file that names them.
        sheet: The sheet of a workbook, by title or by number from 1; or the list in a JSON file, by its path.
        no_header: A table's first row is a record, and its columns are `column_1`, `column_2` and so on.
        limit: Takes only the first so many records.
        sample: Takes only so many records, drawn at random and kept in input order.
        seed: That of the sample (0).
        each_turn: Judges every assistant turn of a conversation, clustered by conversation, and not only the last.
        encoding: That of the text files, if they are not UTF-8.
        cache: The reply cache's folder, or False for none. The default is `$JUDGE_CACHE`, else the user's own.
        cache_tag: Keeps these replies apart from others of the same model name.
        offline: Uses cached replies only. A miss is a counted failure.
        concurrency: The most requests in flight (64).
        rpm: The most requests a minute. Limits are also found unaided.
        tpm: The most tokens a minute.
        timeout: Seconds for a whole request (180).
        outage_wait: Seconds to wait for an endpoint that stops answering (1800).
        max_cost: Stops before more dollars than this could be spent.
        price: Dollars per million tokens, in and out. The default is the list price.
        batch: Uses the provider's Batch API: half the price, within 24 hours.
        ray: Spreads the work over this Ray cluster. `local` starts one.
        ray_actors: The most Ray actors. The default is one a CPU.
        ray_gpus: GPUs for each Ray actor. The default is 1 for a local model, if the cluster has any, and else 0.

    Raises:
        InputError: For bad arguments, rubrics or input, before any request.
        Stopped: When the run cannot go on. The same call resumes it.
        GateMissed: When the run is complete, and a gate does not hold.
    """
    return wait_for(arun(records, rubrics, dry_run=dry_run, **options))


@overload
async def arun(
    records: Any, rubrics: Rubrics, *, dry_run: Literal[False] = False, **options: Unpack[RunOptions]
) -> Run: ...
@overload
async def arun(
    records: Any, rubrics: Rubrics, *, dry_run: Literal[True], **options: Unpack[RunOptions]
) -> Plan: ...
@overload
async def arun(
    records: Any, rubrics: Rubrics, *, dry_run: bool, **options: Unpack[RunOptions]
) -> Run | Plan: ...
@checked
async def arun(
    records: Any, rubrics: Rubrics, *, dry_run: bool = False, **options: Unpack[RunOptions]
) -> Run | Plan:
    """`run`, for code that is already async.

    Args:
        records: As for `run`.
        rubrics: As for `run`.
        dry_run: As for `run`.
        options: As for `run`.
    """
    if dry_run:
        return await _plan(records, rubrics, options)
    destination = Destination(options.get("output"))
    with destination.writing() as folder:
        rows = await _write(records, rubrics, options, folder)
    finished = destination.run()
    if rows:
        finished._source = records.iloc[rows].copy()
    return finished.check(*several(options.get("gate")))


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
            await engine.score_all(job.dataset, job.suite, recorder, Progress("Judging", len(job.dataset)))
        facts = _about_input(job, folder) | engine.models.to_json()
        # A resumed run may ask a model nothing, and so learn nothing of its dialect.
        labels = [model.label for model in job.spec.judges.everyone]
        earlier = {
            label: known for label, known in writer.earlier.get("dialects", {}).items() if label in labels
        }
        recorder.finish(facts | {"dialects": earlier | facts["dialects"]})
        reshaped = job.selection.each_turn or any(info.makes_pairs for info in job.suite.infos)
        return job.dataset.positions() if is_frame(records) and not reshaped else []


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


def suite_of(rubrics: Any, setup: Setup) -> Suite:
    """Raises InputError for a rubric that is bad, or that lacks its judge."""
    named = [each if callable(each) else str(each) for each in listed(rubrics)]
    if not named:
        raise InputError(f"Name a rubric, as in {arg('rubrics', 'h-score')}. `judge rubrics` lists them.")
    suite = Suite(build_all([each for n, each in enumerate(named) if each not in named[:n]], setup))
    for info in suite.infos:
        if info.asks_judge and not setup.judges.models:
            raise no_model(info.name)
    return suite


@contextlib.contextmanager
def _job(records: Any, rubrics: Any, options: RunOptions, config: ClientConfig) -> Iterator[_Job]:
    grouping = Grouping(several(options.get("by")), options.get("cluster"), options.get("bootstrap", False))
    grouping = with_levels(grouping, several(options.get("levels")))
    selection = selection_of(options, name_files="file" in (*grouping.by, grouping.cluster))
    setup = Setup(judges_of(options), RubricFiles(downloads=config.downloads), dry_run=config.dry_run)
    suite = suite_of(rubrics, setup)
    selection = replace(selection, columns=next((info.columns for info in suite.infos if info.columns), ()))
    prepare = partial(suite.prepare, named=named_fields(grouping))
    with read(suite.own_records() if records is None else records, selection, prepare) as dataset:
        if _needs_controls_scored(suite, dataset):
            scorers = sorted([*suite.scorers, build("control", setup)], key=lambda scorer: scorer.info.after)
            suite = Suite(scorers)
        grouping = _with_defaults(grouping, suite, dataset, selection)
        _require_fields(dataset, suite, grouping)
        warnings = suite.fit(dataset)
        shown = (name for info in suite.infos if info.asks_judge and not info.columns for name in info.uses)
        warnings += dataset.cautions(shown, several(options.get("by")))
        spec = RunSpec(suite.infos, setup.judges, grouping, setup.files)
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


def _with_defaults(grouping: Grouping, suite: Suite, dataset: Dataset, selection: Selection) -> Grouping:
    """Where the user names none, a scorer's own groups and clusters apply. `by` of "none" gives only the whole."""
    by = next((own for info in suite.infos if (own := tuple(filter(dataset.has, info.by)))), ())
    cluster = next((info.cluster for info in suite.infos if info.cluster and dataset.has(info.cluster)), None)
    if selection.each_turn:
        cluster = CONVERSATION
    if grouping.by == ("none",) and not dataset.has("none"):
        return replace(grouping, by=(), cluster=grouping.cluster or cluster)
    return replace(grouping, by=grouping.by or by, cluster=grouping.cluster or cluster)


def _require_fields(dataset: Dataset, suite: Suite, grouping: Grouping) -> None:
    named = [(name, "by") for name in grouping.by]
    if grouping.cluster and grouping.cluster_field:
        named.append((grouping.cluster, "cluster"))
    needs = [(names, f"rubric {info.name}") for info in suite.infos for names in info.needs]
    dataset.require_all([*(([name], arg(argument)) for name, argument in named if name != "id"), *needs])


def _about_input(job: _Job, folder: Path) -> Json:
    chosen = job.selection
    joins = [
        str(each) if isinstance(each, os.PathLike) else "(from Python)" for each in tables_in(chosen.join)
    ]
    selection = {
        "map": dict(chosen.map),
        "join": joins[0] if len(joins) == 1 else joins or None,
        "limit": chosen.limit,
    }
    if chosen.sample:
        selection |= {"sample": chosen.sample, "seed": chosen.seed}
    rare = ("encoding", "join_on", "constants", "image_folder", "sheet", "no_header", "each_turn")
    return {
        "inputs": [
            {"name": s.name, "records": s.count, "numbered": s.numbered, "folder": relative(s.folder, folder)}
            | ({"sampled_from": s.sampled_from} if s.sampled_from else {})
            for s in job.dataset.sources
        ],
        "selection": selection | {name: value for name in rare if (value := getattr(chosen, name))},
    }
