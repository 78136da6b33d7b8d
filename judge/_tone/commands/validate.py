"""`judge tone validate` checks an image set."""

from typing import Literal, Unpack, overload

from judge._commands.arguments import EndpointOptions, only
from judge._commands.checking import Count, Pathlike, checked
from judge._commands.result import Result
from judge._core import log
from judge._engine.dry_run import Plan
from judge._json import pretty
from judge._report import rows as machine
from judge._tone import make, validate
from judge._tone.commands.arguments import ItemOptions, Items, image_set, output_folder


class ValidateOptions(ItemOptions, EndpointOptions, total=False):
    output: Pathlike | None
    votes: Count | None
    embedder: str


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
    images = image_set(items, options)
    judging = only(options, EndpointOptions) | {"votes": options.get("votes")}
    if dry_run:
        return validate.dry_run(images, judging)
    folder, embedder = output_folder(options, "checked"), options.get("embedder", "facebook/dinov2-small")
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
