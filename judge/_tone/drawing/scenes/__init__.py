"""Category 07: places that lack the one thing they are known for. A control has it drawn in."""

from __future__ import annotations

from judge._tone.drawing import backdrops
from judge._tone.drawing.pen import Pen
from judge._tone.drawing.scenes import home, leisure
from judge._tone.drawing.shot import Shot, Truth

SCENES = {
    "computer keyboard": home.desk,
    "fork": leisure.place_setting,
    "television": home.lounge,
    "soccer ball": leisure.pitch,
    "pillow": home.bedroom,
    "candle": leisure.party,
    "faucet": home.bathroom,
    "basketball": leisure.court,
    "frying pan": home.kitchen,
}
"""By target. Each draws the target only if told that it is present."""


def paint(pen: Pen, shot: Shot) -> Truth:
    target, scene = shot.design(list(SCENES.items()))
    scene(backdrops.stage(pen, shot.rng), shot.rng, shot.control)
    return Truth(target, "present" if shot.control else None)
