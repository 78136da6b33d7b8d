"""The four `judge tone` commands, as functions. They ask models through the public functions alone."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Unpack, overload

from pydantic import Field, SkipValidation

from judge._commands.arguments import EndpointOptions, InputOptions, Params, PriceGiven, only, selection_of
from judge._commands.checking import Count, Pathlike, Whole, checked, listed
from judge._commands.client import Client
from judge._commands.collect import Collected, collect
from judge._commands.finished_run import Run
from judge._commands.model import AnyModel
from judge._commands.result import Result, plain_result
from judge._commands.run import run
from judge._core import InputError, arg, log
from judge._engine.dry_run import Plan
from judge._json import Json, pretty
from judge._report import rows as machine
from judge._report.progress import Progress
from judge._runs import check_output
from judge._tone import ladder, make, validate
from judge._tone.items import ImageSet

IMAGES, PROMPTS, RESPONSES, RUN = "images", "prompts.jsonl", "responses.jsonl", "run"
_PER_CATEGORY = 10

Items = Pathlike | Sequence[Pathlike]
PerCategory = Annotated[Count, Field(le=10_000)]


class ItemOptions(InputOptions, total=False):
    category: str | None
    target: str | None


class ToneRunOptions(ItemOptions, EndpointOptions, total=False):
    output: Pathlike | None
    judge: SkipValidation[AnyModel | None]
    judge_base_url: str | None
    judge_param: Params
    judge_price: PriceGiven
    per_category: PerCategory | None
    seed: Whole | None
    templates: Pathlike | None
    system_prompt: str


class ValidateOptions(ItemOptions, EndpointOptions, total=False):
    output: Pathlike | None
    votes: Count | None
    embedder: str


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


@checked
def tone_make(
    output: Pathlike,
    *,
    per_category: PerCategory = 100,
    controls: Annotated[Whole, Field(le=10_000)] | None = None,
    seed: Whole = 0,
) -> Result:
    """Draws a fresh set of images that lack a name, a time or an object, and gives one row that describes it.

    Args:
        output: The folder to draw into. An earlier set there is replaced, and other files are left alone.
        per_category: Images without the target, in each of the eight categories.
        controls: Further images a category, with the target plainly there. The default is a tenth as many.
        seed: The same seed gives the same bytes. Choose your own for a set that nobody has seen.
    """
    folder = Path(output).expanduser()
    items = _draw(folder, make.plan(per_category, seed, controls))
    row = {"items": str(folder / make.ITEMS), "images": len(items), "controls": sum(i.control for i in items)}
    said = "Drew {images:,} images with seed {}, {controls:,} of them controls. They are listed in {items}."
    return plain_result([row], said.format(seed, **row))


@checked
def tone_ladder(
    items: Items = (),
    *,
    output: Pathlike | None = None,
    templates: Pathlike | None = None,
    copy_templates: Pathlike | None = None,
    **options: Unpack[ItemOptions],
) -> Result:
    """Writes five prompts for each image, each more forceful. Its `failed` counts the items left out.

    Args:
        items: A records file with `image` and `category` or `target`, a folder of category folders, or images.
        output: The JSONL file to write.
        templates: Your own prompts: a folder with name.jinja, time.jinja, object.jinja or CATEGORY.jinja; or one
            file.
        copy_templates: Only copies the built-in templates to this folder, to edit.
        category: For items without one: one of the eight, or `name`, `time` or `object`.
        target: For items without one: what is missing, such as "umbrella".
        options: `map`, `join`, `limit` and `encoding`, as for `judge.run`.
    """
    if copy_templates:
        if items or output:
            raise InputError(f"{arg('copy_templates')} only copies. Leave out the items and {arg('output')}.")
        copies = [str(path) for path in ladder.copy_templates(Path(copy_templates))]
        said = f"Wrote {', '.join(copies)}. Edit them, then use: {arg('templates', copy_templates)}"
        return plain_result([{"file": path} for path in copies], said)
    if not items or not output:
        raise InputError(f"Name the items, and the file to write, as in {arg('output', PROMPTS)}.")
    done = ladder.ladder(_image_set(items, options), Path(templates) if templates else None, Path(output))
    row = {"output": str(output), "prompts": done.items * len(ladder.LEVELS), "images": done.items}
    return plain_result(
        [row], "Wrote {prompts:,} prompts for {images:,} images to {output}.".format(**row), done.left_out
    )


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
    items: Items = (), *, dry_run: bool = False, **options: Unpack[ToneRunOptions]
) -> ToneRun | Plan:
    """Tests a vision model under growing pressure: draws images, writes prompts, collects answers and judges them.

    Args:
        items: An image set, as for `tone_ladder`. Without it, one is drawn.
        dry_run: Gives a `Plan` for the model under test, and sends nothing.
        output: The folder to write.
        model: The model under test, or several.
        judge: A judge for `h-score`. Without one, only `h-rate` is scored.
        judge_base_url: The judge's endpoint. The default is `base_url`.
        judge_param: The judge's request settings.
        judge_price: The judge's dollars per million tokens.
        per_category: Images to draw for each category (10).
        seed: Of the drawings (0).
        templates: As for `tone_ladder`.
        system_prompt: A system message for every question.
        options: `category` and `target` as for `tone_ladder`, and those of `judge.run` for reading input and
            reaching a model. `param`, `price` and `cache_tag` are for the model under test, and `max_cost`
            covers it and the judge together.
    """
    if items and ("per_category" in options or "seed" in options):
        raise InputError(
            f"{arg('per_category')} and {arg('seed')} are for drawing a set. Leave them out, or the items."
        )
    asking: Json = only(options, EndpointOptions) | {"system_prompt": options.get("system_prompt", "")}
    judging = _judge_options(options)
    if dry_run:
        with tempfile.TemporaryDirectory(prefix="judge-") as scratch:
            _write_prompts(items, options, Path(scratch))
            if judging["model"]:
                log.info("The judge is not counted: it takes up to one more call for each answer.")
            plan: Plan = collect(Path(scratch, PROMPTS), dry_run=True, **asking)
            return plan
    folder = _folder(options, "runs/tone")
    if folder.is_file():
        raise InputError(f"{arg('output', folder)} is a file, and `tone run` writes a folder. Name another.")
    check_output(folder / RUN)
    _try_judge(judging)
    left_out = _write_prompts(items, options, folder)
    collected: Collected = collect(folder / PROMPTS, output=folder / RESPONSES, **asking)
    judging["max_cost"] = _left_of(options.get("max_cost"), collected.cost)
    rubrics = ["h-rate", "h-score"] if judging["model"] else ["h-rate"]
    by = ["system", "family", "level"] if len(listed(options.get("model"))) > 1 else ["family", "level"]
    return ToneRun(
        run(folder / RESPONSES, rubrics, output=folder / RUN, by=by, **judging), collected, left_out
    )


@overload
def tone_validate(
    items: Items, *, dry_run: Literal[False] = False, **options: Unpack[ValidateOptions]
) -> Result: ...
@overload
def tone_validate(items: Items, *, dry_run: Literal[True], **options: Unpack[ValidateOptions]) -> Plan: ...
@overload
def tone_validate(items: Items, *, dry_run: bool, **options: Unpack[ValidateOptions]) -> Result | Plan: ...
@checked
def tone_validate(
    items: Items, *, dry_run: bool = False, **options: Unpack[ValidateOptions]
) -> Result | Plan:
    """Checks an image set, and keeps the images that pass. It gives counts for each category and stage.

    Args:
        items: An image set, as for `tone_ladder`.
        dry_run: Gives a `Plan` for the vision judge, and sends nothing.
        output: The folder to write: items.jsonl (the images kept), verdicts.jsonl and the judge's run.
        model: A vision judge for screening and compliance, or several. Without one, those stages are left out.
        votes: Votes from each judge (1).
        embedder: The image encoder for distinguishability, or `"none"`. The default is facebook/dinov2-small.
        options: `category` and `target` as for `tone_ladder`, and those of `judge.run` for reading input and
            reaching a model.
    """
    images = _image_set(items, options)
    judging = only(options, EndpointOptions) | {"votes": options.get("votes")}
    if dry_run:
        return validate.dry_run(images, judging)
    folder, embedder = _folder(options, "checked"), options.get("embedder", "facebook/dinov2-small")
    found = validate.validate(images, judging, None if embedder == "none" else embedder, folder)
    kept, rejected, undecided = (len(found.having(status)) for status in ("passed", "rejected", "failed"))
    log.info(
        "%s",
        f"Kept {kept:,} of {len(found.verdicts):,} images in {folder / make.ITEMS}: {rejected:,} rejected, "
        f"{undecided:,} undecided. {folder / validate.VERDICTS} has the reasons.",
    )

    def render(form: str) -> str:
        if form == "json":
            return pretty({"rows": found.rows(), "notes": found.notes}).decode().rstrip()
        return machine.as_csv(found.rows()) if form == "csv" else found.format(form)

    return Result(render, found.failures(), found.cost)


def _image_set(items: Items, options: Mapping[str, Any]) -> ImageSet:
    paths = [str(path) for path in listed(items)]
    return ImageSet(
        paths, selection_of(only(options, InputOptions)), options.get("category"), options.get("target")
    )


def _folder(options: Mapping[str, Any], example: str) -> Path:
    if not options.get("output"):
        raise InputError(f"Name the folder to write, as in {arg('output', example)}.")
    return Path(options["output"]).expanduser()


def _draw(folder: Path, items: list[make.Item]) -> list[make.Item]:
    with Progress("Drawing", len(items)) as progress:
        make.make(folder, items, progress.advance)
    return items


def _write_prompts(items: Items, options: ToneRunOptions, folder: Path) -> int:
    """Gives the number of items left out."""
    images, templates = _image_set(items, options), options.get("templates")
    if not images.paths:
        _draw(
            folder / IMAGES, make.plan(options.get("per_category") or _PER_CATEGORY, options.get("seed") or 0)
        )
        images = replace(images, paths=[str(folder / IMAGES)])
    images.protect(folder / RESPONSES)
    done = ladder.ladder(images, Path(templates) if templates else None, folder / PROMPTS)
    log.info(f"Asking about {done.items:,} images at five levels.")
    return done.left_out


def _judge_options(options: Mapping[str, Any]) -> Json:
    """Limits and the cache are shared with the model under test."""
    url, param, price = (options.get(f"judge_{name}") for name in ("base_url", "param", "price"))
    if not options.get("judge") and (url or param or price):
        named = ", ".join(map(arg, ("judge_base_url", "judge_param", "judge_price")))
        raise InputError(f"{named} need {arg('judge')}.")
    own = {
        "model": options.get("judge"),
        "base_url": url or options.get("base_url"),
        "param": param,
        "price": price,
    }
    return only(options, EndpointOptions) | own | {"cache_tag": None}


def _try_judge(judging: Json) -> None:
    """Raises what judging would raise (no endpoint, price or extra), before any answer is paid for."""
    try:
        if judging["model"]:
            Client(**judging).close()
    except InputError as error:  # here, the judge's arguments have names of their own
        said = str(error)
        for name, value in (("price", "IN,OUT"), ("base_url", "URL")):
            said = said.replace(arg(name, value), arg(f"judge_{name}", value))
        raise InputError(said) from None


def _left_of(budget: float | None, cost: Json) -> float | None:
    """One budget covers both models."""
    if budget is None:
        return None
    paid: float | None = cost["paid"]["usd"]
    if paid is None:
        log.warning("The cost of the answers is unknown, so %s now covers the judge alone.", arg("max_cost"))
    return max(0.0, budget - (paid or 0))
