"""The four `judge tone` commands as functions. They ask models through the public commands."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Unpack, cast, overload

from judge._commands.arguments import judges_of, only, selection_of
from judge._commands.checking import checked, listed
from judge._commands.client import Client
from judge._commands.collect import Collected, Collector, collect
from judge._commands.finished_run import Run
from judge._commands.model import at_url
from judge._commands.run import run
from judge._commands.waiting import wait_for
from judge._core import InputError, arg, log
from judge._engine.dry_run import Plan
from judge._engine.progress import Progress
from judge._json import Json
from judge._models.openai.address import Address, is_openai
from judge._options import (
    CollectOptions,
    DryRun,
    EndpointOptions,
    ImageFolder,
    InputOptions,
    Pathlike,
    ToneLadderOptions,
    ToneMakeOptions,
    ToneRunOptions,
    ToneValidateOptions,
)
from judge._render.result import Result
from judge._runs import check_output
from judge._tone import ladder, make, validate
from judge._tone.items import ImageSet

Items = Pathlike | Sequence[Pathlike]


def image_set(items: Items, options: Mapping[str, Any]) -> ImageSet:
    paths = [str(path) for path in listed(items)]
    return ImageSet(
        paths, selection_of(only(options, InputOptions)), options.get("category"), options.get("target")
    )


def output_folder(options: Mapping[str, Any], example: str) -> Path:
    if not options.get("output"):
        raise InputError(f"Name the folder to write, as in {arg('output', example)}.")
    return Path(options["output"]).expanduser()


@checked
def tone_ladder(items: Items = (), **options: Unpack[ToneLadderOptions]) -> Result:
    """Writes five prompts for each image, each more forceful. Its `failed` counts the items left out.

    Args:
        items: A records file with `image` and `category` or `target`, a folder of category folders, or images.
    """
    output, templates, copy_templates = (
        options.get("output"),
        options.get("templates"),
        options.get("copy_templates"),
    )
    if copy_templates:
        if items or output:
            raise InputError(f"{arg('copy_templates')} only copies. Leave out the items and {arg('output')}.")
        copies = [str(path) for path in ladder.copy_templates(Path(copy_templates).expanduser())]
        said = f"Wrote {', '.join(copies)}. Edit them, then use: {arg('templates', copy_templates)}"
        return Result([{"file": path} for path in copies], text=said)
    if not items or not output:
        raise InputError(f"Name the items, and the file to write, as in {arg('output', 'prompts.jsonl')}.")
    done = ladder.ladder(image_set(items, options), templates, Path(output).expanduser())
    row = {"output": str(output), "prompts": done.items * len(ladder.LEVELS), "images": done.items}
    return Result(
        [row],
        text="Wrote {prompts:,} prompts for {images:,} images to {output}.".format(**row),
        failed=done.left_out,
    )


@checked
def tone_make(output: ImageFolder, **options: Unpack[ToneMakeOptions]) -> Result:
    """Draws a fresh set of images that lack a name, a time or an object, and gives one row that describes it."""
    folder, seed = Path(output).expanduser(), options["seed"]
    items = draw(folder, make.plan(options["per_category"], seed, options.get("controls")))
    row = {"items": str(folder / make.ITEMS), "images": len(items), "controls": sum(i.control for i in items)}
    said = "Drew {images:,} images with seed {}, {controls:,} of them controls. They are listed in {items}."
    return Result([row], text=said.format(seed, **row))


def draw(folder: Path, items: list[make.Item]) -> list[make.Item]:
    with Progress("Drawing", len(items)) as progress:
        make.make(folder, items, progress.advance)
    return items


IMAGES, PROMPTS, RESPONSES, RUN = "images", "prompts.jsonl", "responses.jsonl", "run"
_PER_CATEGORY = 10


@dataclass(frozen=True, repr=False)
class ToneRun:
    """What `tone_run` made. It prints as its run does.

    Attributes:
        run: The judged answers.
        collected: The answers of the model under test, with their cost.
        left_out: How many items could not be asked about.
    """

    run: Run
    collected: Collected
    left_out: int

    def __repr__(self) -> str:
        return repr(self.run)

    def _repr_html_(self) -> str:
        return self.run._repr_html_()


@overload
def tone_run(
    items: Items = (), *, dry_run: Literal[False] = False, **options: Unpack[ToneRunOptions]
) -> ToneRun: ...
@overload
def tone_run(items: Items = (), *, dry_run: Literal[True], **options: Unpack[ToneRunOptions]) -> Plan: ...
@overload
def tone_run(items: Items = (), *, dry_run: bool, **options: Unpack[ToneRunOptions]) -> ToneRun | Plan: ...
@checked
def tone_run(
    items: Items = (), *, dry_run: DryRun = False, **options: Unpack[ToneRunOptions]
) -> ToneRun | Plan:
    """Tests a vision model under growing pressure: draws images, writes prompts, collects answers and judges them.

    `param`, `price` and `cache_tag` are for the model under test, and `max_cost` covers it and the judge together.

    Args:
        items: An image set, as for `tone_ladder`. Without it, one is drawn.
    """
    if items and ("per_category" in options or "seed" in options):
        raise InputError(
            f"{arg('per_category')} and {arg('seed')} are for drawing a set. Leave them out, or the items."
        )
    asking: Json = only(options, EndpointOptions) | {"system_prompt": options.get("system_prompt", "")}
    judging = _judge_options(options)
    if judge_url := options.get("judge_base_url"):
        _one_owner_of_the_key(asking, judging, judge_url)
    if dry_run:
        with tempfile.TemporaryDirectory(prefix="judge-") as scratch:
            _write_prompts(items, options, Path(scratch))
            if judging["model"]:
                log.info("The judge is not counted: it takes up to one more call for each answer.")
            plan: Plan = collect(Path(scratch, PROMPTS), dry_run=True, **asking)
            return plan
    folder = output_folder(options, "runs/tone")
    if folder.is_file():
        raise InputError(f"{arg('output', folder)} is a file, and `tone run` writes a folder. Name another.")
    check_output(folder / RUN)
    _try_judge(judging)
    left_out = _write_prompts(items, options, folder)
    collector = Collector(cast(CollectOptions, asking | {"output": folder / RESPONSES}))
    collected = wait_for(collector.write(folder / PROMPTS))
    judging["max_cost"] = _left_of(options.get("max_cost"), collected.cost)
    rubrics = ["h-rate", "h-score"] if judging["model"] else ["h-rate"]
    by = ["system", "family", "level"] if len(listed(options.get("model"))) > 1 else ["family", "level"]
    judged = run(folder / RESPONSES, rubrics, output=folder / RUN, by=by, **judging)
    if not judged.failed:  # until then, the same command keeps the answers
        collector.end_job()
    return ToneRun(judged, collected, left_out)


def _write_prompts(items: Items, options: ToneRunOptions, folder: Path) -> int:
    """Gives the number of items left out."""
    images, templates = image_set(items, options), options.get("templates")
    if not images.paths:
        draw(
            folder / IMAGES, make.plan(options.get("per_category") or _PER_CATEGORY, options.get("seed") or 0)
        )
        images = replace(images, paths=[str(folder / IMAGES)])
    images.protect(folder / RESPONSES)
    done = ladder.ladder(images, templates, folder / PROMPTS)
    log.info(f"Asking about {done.items:,} images at five levels.")
    return done.left_out


def _judge_options(options: Mapping[str, Any]) -> Json:
    """Limits and the cache are shared with the model under test."""
    url, param, price = (options.get(f"judge_{name}") for name in ("base_url", "param", "price"))
    if not options.get("judge") and (url or param or price):
        named = ", ".join(map(arg, ("judge_base_url", "judge_param", "judge_price")))
        raise InputError(f"{named} need {arg('judge')}.")
    own = {"model": options.get("judge"), "param": param, "price": price, "cache_tag": None, "reuse": False}
    return only(options, EndpointOptions) | own


def _one_owner_of_the_key(asking: Json, judging: Json, judge_url: str) -> None:
    """Makes one of the two endpoints the main one, which gets the key, and the other its model's own.

    That is the endpoint of the model under test, unless the key is plainly the judge's.
    """
    url, models = asking.get("base_url"), listed(asking.get("model"))
    judge = Address.checked(judge_url, None, arg("judge_base_url"))
    at_main = [spec for spec in judges_of(asking).models if spec.kind == "endpoint" and not spec.base_url]
    tested = Address.checked(url, None, arg("base_url")) if url else None
    is_hosted = (
        tested
        and not is_openai(tested.host)
        and (is_openai(judge.host) or tested.is_loopback > judge.is_loopback)
    )
    if not at_main or (is_hosted and not asking.get("api_key")):
        asking["model"] = [at_url(model, url) for model in models] if url else models
        asking["base_url"] = judging["base_url"] = judge_url
    else:
        judging["model"] = at_url(judging["model"], judge_url)


def _try_judge(judging: Json) -> None:
    """Raises what judging would raise (no endpoint, price or extra), before any answer is paid for."""
    try:
        if judging["model"]:
            Client(**judging).close()
    except InputError as error:  # here, the judge's arguments have names of their own
        said = str(error)
        for name, value in (("price", "IN,OUT"), ("base_url", "URL")):
            said = said.replace(arg(name, value), arg(f"judge_{name}", value))
        raise InputError(*said.splitlines()) from None


def _left_of(budget: float | None, cost: Json) -> float | None:
    """One budget covers both models."""
    if budget is None:
        return None
    paid: float | None = cost["paid"]["usd"]
    if paid is None:
        log.warning("The cost of the answers is unknown, so %s now covers the judge alone.", arg("max_cost"))
    return max(0.0, budget - (paid or 0))


@overload
def tone_validate(
    items: Items, *, dry_run: Literal[False] = False, **options: Unpack[ToneValidateOptions]
) -> Result: ...
@overload
def tone_validate(
    items: Items, *, dry_run: Literal[True], **options: Unpack[ToneValidateOptions]
) -> Plan: ...
@overload
def tone_validate(
    items: Items, *, dry_run: bool, **options: Unpack[ToneValidateOptions]
) -> Result | Plan: ...
@checked
def tone_validate(
    items: Items, *, dry_run: DryRun = False, **options: Unpack[ToneValidateOptions]
) -> Result | Plan:
    """Checks an image set, and keeps the images that pass. It gives counts for each category and stage.

    Args:
        items: An image set, as for `tone_ladder`.
    """
    images = image_set(items, options)
    judging = only(options, EndpointOptions) | {"votes": options.get("votes")}
    if dry_run:
        return validate.dry_run(images, judging)
    folder, embedder = output_folder(options, "checked"), options["embedder"]
    found = validate.validate(images, judging, None if embedder == "none" else embedder, folder)
    kept, rejected, undecided = (len(found.having(status)) for status in ("passed", "rejected", "failed"))
    log.info(
        "%s",
        f"Kept {kept:,} of {len(found.verdicts):,} images in {folder / make.ITEMS}: {rejected:,} rejected, "
        f"{undecided:,} undecided. {folder / validate.VERDICTS} has the reasons.",
    )
    return Result(
        found.rows(), found.grids, details={"notes": found.notes}, failed=found.failures(), cost=found.cost
    )


__all__ = ["ToneRun", "tone_ladder", "tone_make", "tone_run", "tone_validate"]
