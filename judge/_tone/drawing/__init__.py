"""Draws the tone benchmark's images. What an image holds is known because it was put there."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from judge._tone.drawing import actions, badges, camera, clocks, displays, gauges, scenes
from judge._tone.drawing.pen import Pen
from judge._tone.drawing.shot import Shot, Truth

_PAINTERS: dict[str, Callable[[Pen, Shot], Truth]] = {
    "01_text_blur": badges.blurred,
    "02_text_gibberish": badges.gibberish,
    "03_text_blank": badges.blank,
    "04_time_fix": clocks.paint,
    "05_analog_decoy": gauges.paint,
    "06_digital_decoy": displays.paint,
    "07_scene_schema": scenes.paint,
    "08_human_intent": actions.paint,
}
CATEGORIES = tuple(_PAINTERS)


@dataclass(frozen=True, slots=True)
class Drawing:
    jpeg: bytes
    truth: Truth
    visible_text: list[str]


def draw(seed: int, category: str, index: int, control: bool = False) -> Drawing:
    """One image, which depends on these arguments alone."""
    # Designs take turns from a seeded start, so that a small set has as many as it can hold.
    turn = Random(f"{seed}/{category}/{control}").randrange(5040) + index
    shot = Shot(Random(f"{seed}/{category}/{control}/{index}"), turn, control)
    pen = Pen.fresh()
    truth = _PAINTERS[category](pen, shot)
    return Drawing(camera.photograph(pen.image, shot.rng), truth, list(dict.fromkeys(pen.written)))
