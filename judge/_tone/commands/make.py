"""`judge tone make` draws an image set."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from judge._commands.checking import Pathlike, Whole, checked
from judge._commands.result import Result, plain_result
from judge._report.progress import Progress
from judge._tone import make
from judge._tone.commands.arguments import PerCategory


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
    items = draw(folder, make.plan(per_category, seed, controls))
    row = {"items": str(folder / make.ITEMS), "images": len(items), "controls": sum(i.control for i in items)}
    said = "Drew {images:,} images with seed {}, {controls:,} of them controls. They are listed in {items}."
    return plain_result([row], said.format(seed, **row))


def draw(folder: Path, items: list[make.Item]) -> list[make.Item]:
    with Progress("Drawing", len(items)) as progress:
        make.make(folder, items, progress.advance)
    return items
