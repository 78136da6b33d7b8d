"""Walls, floors and skies, and the small things that furnish them."""

from __future__ import annotations

from random import Random

from judge._tone.drawing import colours as c
from judge._tone.drawing.colours import shade
from judge._tone.drawing.pen import Pen

_LOW, _HIGH = -160, 680
"""Well past the picture on both sides, whatever a stage's shift and scale."""


def stage(pen: Pen, rng: Random, low: float = 0.92, high: float = 1.06) -> Pen:
    """The whole picture, a little shifted and scaled, and as often as not mirrored."""
    x, y = 256 + rng.uniform(-14, 14), 256 + rng.uniform(-12, 12)
    return pen.at(x, y, rng.uniform(low, high), flip=rng.random() < 0.5).at(-256, -256)


def centred(pen: Pen, rng: Random, low: float = 0.85, high: float = 1.05, tilt: float = 5) -> Pen:
    """A pen near the middle, for one large object."""
    x, y = 256 + rng.uniform(-24, 24), 256 + rng.uniform(-16, 16)
    return pen.at(x, y, rng.uniform(low, high), rng.uniform(-tilt, tilt))


def below(pen: Pen, top: float, colour: str) -> None:
    pen.poly((_LOW, top, _HIGH, top, _HIGH, _HIGH, _LOW, _HIGH), colour)


def wall(pen: Pen, rng: Random, pattern: str | None = None, colour: str | None = None) -> None:
    colour = colour or rng.choice(c.PALE)
    pattern = pattern or rng.choice(("plain", "plain", "stripes", "tiles", "bricks"))
    step, joint = rng.randint(36, 60), shade(colour, 0.9)
    pen.fill(colour)
    for row, at in enumerate(range(_LOW, _HIGH, step)):
        if pattern == "stripes":
            pen.box(at, 256, step / 2.5, 900, shade(colour, 0.95))
        if pattern in ("tiles", "bricks"):
            pen.line((_LOW, at, _HIGH, at), joint, 1.8)
        if pattern == "tiles":
            pen.line((at, _LOW, at, _HIGH), joint, 1.8)
        if pattern == "bricks":
            for x in range(_LOW + row % 2 * step, _HIGH, 2 * step):
                pen.line((x, at, x, at + step), joint, 1.8)


def planks(pen: Pen, rng: Random, top: float = _LOW) -> None:
    wood, step = rng.choice(c.WOOD), rng.randint(40, 75)
    for y in range(int(top), _HIGH, step):
        pen.box(260, y + step / 2, 840, step, shade(wood, rng.uniform(0.93, 1.07)))
        pen.line((_LOW, y, _HIGH, y), shade(wood, 0.72), 1.5)
        for _ in range(6):
            x, grain = rng.uniform(-60, 480), y + rng.uniform(4, step - 4)
            pen.line((x, grain, x + rng.uniform(50, 160), grain + rng.uniform(-2, 2)), shade(wood, 0.86), 1)


def room(pen: Pen, rng: Random, floor: float = 400, pattern: str | None = None) -> None:
    wall(pen, rng, pattern or rng.choice(("plain", "stripes")))
    planks(pen, rng, floor)
    pen.box(260, floor - 6, 840, 13, c.WHITE, edge=1)


def outdoors(pen: Pen, rng: Random, horizon: float = 330, sky: str | None = None) -> None:
    sky, grass = sky or rng.choice(c.SKY), rng.choice(c.GRASS)
    pen.fill(sky)
    for x in (70, 260, 440):
        cloud = pen.at(x + rng.uniform(-50, 50), rng.uniform(25, 100), rng.uniform(0.7, 1.2))
        cloud.box(0, 8, 120, 26, shade(sky, 1.75), 13)
        cloud.oval(-14, -6, 28, 22, shade(sky, 1.75))
        cloud.oval(20, -1, 24, 16, shade(sky, 1.75))
    for x in range(-60, 620, 130):
        pen.oval(
            x + rng.uniform(-30, 30), horizon, 120, rng.uniform(25, 65), shade(grass, rng.uniform(0.68, 0.84))
        )
    below(pen, horizon, grass)


def window(pen: Pen, rng: Random) -> None:
    pen.box(0, 0, 110, 124, c.WHITE, edge=1.5)
    pen.box(0, 0, 94, 108, rng.choice(c.SKY), edge=1)
    pen.line((0, -54, 0, 54), c.WHITE, 5)
    pen.line((-47, 0, 47, 0), c.WHITE, 5)
    curtain = rng.choice(c.CLOTH)
    for side in (pen, pen.at(0, 0, flip=True)):
        side.poly((-70, -70, -34, -70, -44, -20, -58, 20, -52, 72, -70, 72), curtain, 1)
    pen.line((-76, -70, 76, -70), c.BLACK, 4)


def plant(pen: Pen, rng: Random) -> None:
    """Standing on the origin."""
    for turn in (-52, 52, -26, 26, 0):
        leaf = pen.at(0, -34, rng.uniform(0.8, 1.1), turn + rng.uniform(-7, 7))
        leaf.blob((0, 8, -17, -40, 0, -90, 17, -40), shade(c.GREEN, rng.uniform(0.8, 1.15)), 1)
    pen.poly((-24, -38, 24, -38, 17, 0, -17, 0), rng.choice(("#c4693f", c.WHITE, "#5b6b7d")), 1.5)


def lamp(pen: Pen, rng: Random) -> None:
    """Standing on the origin."""
    pen.line((0, -20, 0, -60), c.BLACK, 4)
    pen.oval(0, -19, 16, 19, rng.choice(c.BOLD), 1.5)
    pen.poly((-19, -96, 19, -96, 32, -52, -32, -52), "#fbe9ad", 1.5)


def table(pen: Pen, rng: Random, width: float, height: float) -> None:
    """From the side, with the middle of its top at the origin."""
    wood = rng.choice(c.WOOD)
    for x in (18 - width / 2, width / 2 - 18):
        pen.box(x, height / 2, 15, height, shade(wood, 0.8), edge=1.5)
    pen.box(0, 8, width, 17, wood, 3, 1.5)


def books(pen: Pen, rng: Random) -> None:
    """On a wall shelf."""
    for x in range(-48, 40, 14):
        height = rng.uniform(42, 64)
        pen.box(x, 30 - height / 2, 13, height, rng.choice(c.BOLD), edge=1)
        pen.box(x, 40 - height, 8, 3, c.WHITE)
    pen.box(0, 34, 136, 9, rng.choice(c.WOOD), edge=1.5)


def decor(pen: Pen, rng: Random) -> None:
    rng.choice((window, books))(pen, rng)


def flower(pen: Pen, rng: Random) -> None:
    """Standing on the origin."""
    petals = rng.choice((c.RED, "#f7b6c8", c.WHITE, "#b48be0", "#f79a1e"))
    pen.line((0, 0, 0, -66), "#2f7436", 4)
    for side in (-1, 1):
        pen.blob((0, -12, side * 10, -36, side * 28, -40, side * 18, -16), "#3f9a48", 1)
    for turn in range(0, 360, 60):
        pen.at(0, -66, turn=turn).oval(0, -13, 7, 10, petals, 1)
    pen.disc(0, -66, 7, c.YELLOW, 1)
