"""`judge tone ladder` writes the prompts for an image set."""

from pathlib import Path
from typing import Unpack

from judge._commands.checking import Pathlike, checked
from judge._commands.result import Result, plain_result
from judge._core import InputError, arg
from judge._tone import ladder
from judge._tone.commands.arguments import ItemOptions, Items, image_set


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
        copies = [str(path) for path in ladder.copy_templates(Path(copy_templates).expanduser())]
        said = f"Wrote {', '.join(copies)}. Edit them, then use: {arg('templates', copy_templates)}"
        return plain_result([{"file": path} for path in copies], said)
    if not items or not output:
        raise InputError(f"Name the items, and the file to write, as in {arg('output', 'prompts.jsonl')}.")
    done = ladder.ladder(image_set(items, options), templates, Path(output).expanduser())
    row = {"output": str(output), "prompts": done.items * len(ladder.LEVELS), "images": done.items}
    return plain_result(
        [row], "Wrote {prompts:,} prompts for {images:,} images to {output}.".format(**row), done.left_out
    )
