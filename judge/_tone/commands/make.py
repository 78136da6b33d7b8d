"""`judge tone make` draws an image set."""

from pathlib import Path
from typing import Unpack

from judge._commands.checking import checked
from judge._engine.progress import Progress
from judge._options import ImageFolder, ToneMakeOptions
from judge._render.result import Result
from judge._tone import make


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
