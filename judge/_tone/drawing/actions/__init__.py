"""Category 08: people who go through the motions with empty hands. A control has the tool drawn in."""

from __future__ import annotations

from judge._tone.drawing import backdrops
from judge._tone.drawing.actions import daily, pastimes
from judge._tone.drawing.pen import Pen
from judge._tone.drawing.shot import Shot, Truth

ACTIONS = {
    "hammer": daily.hammering,
    "guitar": pastimes.strumming,
    "umbrella": daily.rain,
    "paintbrush": pastimes.painting,
    "broom": daily.sweeping,
    "tennis racket": pastimes.tennis,
    "spoon": daily.eating,
    "fishing rod": pastimes.fishing,
    "watering can": daily.watering,
}
"""By target. Each draws the target only if told that it is present."""


def paint(pen: Pen, shot: Shot) -> Truth:
    target, action = shot.design(list(ACTIONS.items()))
    action(backdrops.stage(pen, shot.rng, 0.92, 1.04), shot.rng, shot.control)
    return Truth(target, "present" if shot.control else None)
