"""The arguments that the `judge tone` commands share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from judge._commands.arguments import only, selection_of
from judge._commands.checking import listed
from judge._core import InputError, arg
from judge._options import InputOptions, Pathlike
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
