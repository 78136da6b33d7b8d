"""The arguments that the `judge tone` commands share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from judge._commands.arguments import InputOptions, only, selection_of
from judge._commands.checking import Count, Pathlike, listed
from judge._core import InputError, arg
from judge._tone.items import ImageSet

Items = Pathlike | Sequence[Pathlike]
PerCategory = Annotated[Count, Field(le=10_000)]


class ItemOptions(InputOptions, total=False):
    category: str | None
    target: str | None


def image_set(items: Items, options: Mapping[str, Any]) -> ImageSet:
    paths = [str(path) for path in listed(items)]
    return ImageSet(
        paths, selection_of(only(options, InputOptions)), options.get("category"), options.get("target")
    )


def output_folder(options: Mapping[str, Any], example: str) -> Path:
    if not options.get("output"):
        raise InputError(f"Name the folder to write, as in {arg('output', example)}.")
    return Path(options["output"]).expanduser()
