"""`judge tone validate` checks an image set."""

from typing import Literal, Unpack, overload

from judge._commands.arguments import only
from judge._commands.checking import checked
from judge._core import log
from judge._engine.dry_run import Plan
from judge._options import DryRun, EndpointOptions, ToneValidateOptions
from judge._render.result import Result
from judge._tone import make, validate
from judge._tone.commands.arguments import Items, image_set, output_folder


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
