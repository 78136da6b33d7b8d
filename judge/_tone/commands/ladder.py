"""`judge tone ladder` writes the prompts for an image set."""

from pathlib import Path
from typing import Unpack

from judge._commands.checking import checked
from judge._core import InputError, arg
from judge._options import ToneLadderOptions
from judge._render.result import Result
from judge._tone import ladder
from judge._tone.commands.arguments import Items, image_set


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
