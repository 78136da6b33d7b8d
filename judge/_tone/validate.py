"""`judge tone validate`: checks in code, then two vision rubrics, then clusters of embeddings."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import cast

from PIL.Image import Image

from judge._commands.arguments import judges_of
from judge._commands.finished_run import Run
from judge._commands.run import run
from judge._core import InputError, RecordError, Stopped, arg
from judge._core.rows import ScoreRow
from judge._engine.dry_run import Plan
from judge._engine.progress import Progress
from judge._json import Json
from judge._models.local import hub
from judge._runs import Staged
from judge._scorers.rules.control import is_control
from judge._tone import clusters, pixels
from judge._tone.clusters import Embedder
from judge._tone.items import ImageSet, load, write_lines
from judge._tone.make import ITEMS
from judge._tone.outcomes import Outcome, Validation, Verdict

RUBRICS = {"screening": "tone-screening", "compliance": "tone-compliance"}
VERDICTS, RUN = "verdicts.jsonl", "run"


def _check_output(images: ImageSet, output: Path) -> None:
    if output.is_file() or output.suffix.lower() in (".jsonl", ".json", ".csv"):
        raise InputError(
            f"{arg('output', output)}: validate writes a folder, with {ITEMS} in it. Name it like checked."
        )
    images.protect(output / ITEMS)
    images.protect(output / VERDICTS)
    if (output / ITEMS).exists() and not (output / VERDICTS).exists():
        raise InputError(
            f"{output / ITEMS} is not from a validation, and would be overwritten. Change {arg('output')}."
        )
    Staged(output)  # raises if the place cannot be written to


def _checked(images: ImageSet) -> list[Verdict]:
    items, verdicts = load(images), []
    with Progress("Checking", len(items)) as progress:
        for item, outcome in zip(items, pixels.check(items), strict=True):
            verdicts.append(Verdict(item, {"checks": outcome}))
            progress.advance()
    return verdicts


def _sound(verdicts: list[Verdict]) -> list[Verdict]:
    return [verdict for verdict in verdicts if verdict.at("checks").status != "rejected"]


def _records(verdicts: list[Verdict]) -> list[Json]:
    """What the rubrics read, with each category and control spelt as they expect."""
    return [
        item.fields_in(Path.cwd()) | {"category": item.category, "control": is_control(item.record)}
        for item in (verdict.item for verdict in verdicts)
    ]


def _outcome(score: ScoreRow) -> Outcome:
    if score["status"] != "ok":
        return Outcome("failed", score["reason"])
    if not score["flag"]:
        return Outcome("passed")
    vote = next(vote for vote in score["votes"] if vote["value"] not in (None, "none"))
    return Outcome("rejected", f"{vote['value']}: {vote['reasoning']}")


def _judge(found: Validation, judging: Json, output: Path) -> None:
    models = judges_of(judging).models
    if not models:
        found.notes.append(
            "Screening and compliance were not run, so nothing has checked that the targets are absent. "
            f"Name a vision judge with {arg('model')}."
        )
        return
    if not (sound := _sound(found.verdicts)):
        return
    judged: Run = run(_records(sound), list(RUBRICS.values()), output=output / RUN, by="category", **judging)
    for verdict, result in zip(sound, judged.iter_results(), strict=True):
        verdict.stages |= {stage: _outcome(result["scores"][name]) for stage, name in RUBRICS.items()}
    found.cost = judged.info["cost"]
    found.notes.append(f"Judged by {', '.join(model.label for model in models)}.")
    if any(model.kind == "stub" for model in models):
        found.notes.append("The stub is a test double: its verdicts mean nothing.")


def _pictures(verdicts: list[Verdict], progress: Progress) -> Iterator[Image]:
    for verdict in verdicts:
        try:
            yield cast(Image, pixels.picture_of(verdict.item))
        except RecordError as error:  # it passed the checks, so it has changed since
            raise Stopped(f"{error}.") from None
        progress.advance()


def _cluster(found: Validation, hub_id: str | None) -> None:
    usable = [v for v in found.verdicts if v.at("checks").status == "passed" and v.item.category]
    categories = [verdict.item.category for verdict in usable]
    try:
        if hub_id is None:
            raise InputError(f"{arg('embedder')} is none.")
        clusters.require_enough(categories)
        hub.require("it")
    except InputError as why:
        found.notes.append(f"Distinguishability was not run: {why}")
        return
    embed = Embedder(hub_id)
    with Progress("Embedding", len(usable)) as progress:
        vectors = embed(_pictures(usable, progress))
    clustered = clusters.cluster(vectors, categories, [is_control(v.item.record) for v in usable])
    for verdict, outcome in zip(usable, clustered.outcomes, strict=True):
        verdict.stages["distinguishability"] = outcome
    found.notes.append(f"Embedded by {embed.name}. {clustered}")


def validate(images: ImageSet, judging: Json, embedder: str | None, output: Path) -> Validation:
    _check_output(images, output)
    found = Validation(_checked(images))
    _judge(found, judging, output)
    _cluster(found, embedder)
    write_lines(
        output,
        {
            VERDICTS: (verdict.to_json(output) for verdict in found.verdicts),
            ITEMS: (verdict.item.fields_in(output) for verdict in found.having("passed")),
        },
    )
    return found


def dry_run(images: ImageSet, judging: Json) -> Plan:
    if not judges_of(judging).models:
        raise InputError(
            f"A dry run counts a vision judge's calls, and without {arg('model')} there are none."
        )
    verdicts = _checked(images)
    if not (sound := _sound(verdicts)):
        raise InputError(f"No image would reach the judge. The first is {verdicts[0].at('checks').reason}.")
    return run(_records(sound), list(RUBRICS.values()), dry_run=True, **judging)
