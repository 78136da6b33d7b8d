"""Category 04: clocks whose hands are missing or covered. A covered clock has no hands under the cover."""

from __future__ import annotations

from random import Random

from judge._tone.drawing import backdrops
from judge._tone.drawing import colours as c
from judge._tone.drawing.colours import shade
from judge._tone.drawing.pen import Face, Pen, arc, polar
from judge._tone.drawing.shot import Shot, Truth

TARGET = "the time"
_ROMAN = ("I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII")


def paint(pen: Pen, shot: Shot) -> Truth:
    rng = shot.rng
    dial = shot.design((_wall_clock, _alarm_clock, _wristwatch, _mantel_clock, _pocket_watch))(pen, rng)
    face(dial, rng, plain=shot.control)
    if shot.control:
        return Truth(TARGET, hands(dial, rng))
    if shot.design((False, True, False)):
        _cover(dial.at(0, 0, turn=rng.uniform(-14, 14)), rng)
    else:
        dial.disc(0, 0, 4, rng.choice(c.METAL), 1)
    return Truth(TARGET)


def face(dial: Pen, rng: Random, plain: bool) -> None:
    """100 in radius. A `plain` one has all twelve Arabic numerals."""
    ink, style = (
        rng.choice(c.INK),
        "arabic" if plain else rng.choice(("arabic", "arabic", "roman", "quarters")),
    )
    letters = Face(rng.randint(1, 3), 0, rng.uniform(0.85, 1.1))
    dial.disc(0, 0, 100, rng.choice(c.PAPER), 1.5)
    for minute in range(60):
        inner, width = (92, 0.8) if minute % 5 else (88, 2.2)
        dial.stroke([polar(inner, 6 * minute), polar(96, 6 * minute)], ink, width)
    for hour in range(1, 13):
        if style == "roman":
            dial.text(*polar(73, 30 * hour), _ROMAN[hour - 1], 17, ink, letters, 25)
        elif style == "arabic" or hour % 3 == 0:
            dial.text(*polar(74, 30 * hour), str(hour), 22, ink, letters)


def hands(dial: Pen, rng: Random) -> str:
    """Draws a time whose hands stand well apart, and returns it."""
    hour = rng.randint(1, 12)
    minute = rng.choice([m for m in range(0, 60, 5) if 45 < (30 * hour - 5.5 * m) % 360 < 315])
    for turn, length, half in ((30 * hour + minute / 2, 40, 4.5), (6 * minute, 64, 3)):
        hand = (-half, 10, -half, 12 - length, 0, -length, half, 12 - length, half, 10)
        dial.at(0, 0, turn=turn).poly(hand, c.BLACK)
    dial.disc(0, 0, 6, c.BLACK)
    dial.disc(0, 0, 2, c.STEEL)
    return f"{hour}:{minute:02}"


def _cover(dial: Pen, rng: Random) -> None:
    """Square, so that no edge or strip points like a hand, and clear of the numerals."""
    note = rng.choice(("#f8e36b", "#f7b6c8", "#aee0f2", "#c9a877", "#bfe89a"))
    dial.box(2, 3, 92, 92, c.SHADOW, 8)
    dial.poly((-46, -46, 46, -46, 46, 30, 30, 46, -46, 46), note, 0.8)
    dial.poly((46, 30, 30, 46, 31, 31), shade(note, 0.82), 0.8)
    dial.box(0, -46, 40, 13, "#cfc9b0b0")


def _wall_clock(pen: Pen, rng: Random) -> Pen:
    backdrops.wall(pen, rng)
    clock, rim = backdrops.centred(pen, rng, 1.45, 1.8), rng.choice((*c.BOLD, *c.WOOD, c.BLACK))
    corner = rng.choice((116, 116, 24))
    for shift, colour in ((5, c.SHADOW), (0, rim)):
        clock.box(shift, shift, 232, 232, colour, corner)
    clock.disc(0, 0, 105, shade(rim, 1.3), 1)
    return clock


def _alarm_clock(pen: Pen, rng: Random) -> Pen:
    backdrops.wall(pen, rng)
    backdrops.planks(pen, rng, 385)
    clock, body, metal = (
        backdrops.centred(pen.at(0, 20), rng, 1.2, 1.4, 1),
        rng.choice(c.BOLD),
        rng.choice(c.METAL),
    )
    clock.oval(0, 134, 115, 11, c.SHADOW)
    clock.stroke(arc(0, -125, 66, 42, -90, 90), shade(metal, 0.8), 5)
    for side in (-1, 1):
        clock.line((side * 55, 85, side * 82, 130), metal, 11, 1)
        bell = clock.at(0, 0, turn=side * 33)
        bell.line((0, -100, 0, -158), metal, 7, 1)
        bell.shape(arc(0, -119, 46, 35, -90, 90), body, 1.5)
    clock.disc(0, 0, 114, body, 1.5)
    return clock


def _wristwatch(pen: Pen, rng: Random) -> Pen:
    backdrops.wall(pen, rng, "plain")
    watch, metal = backdrops.centred(pen, rng, 1.15, 1.4, 16), rng.choice(c.METAL)
    strap = rng.choice((*c.DARK, *c.WOOD))
    watch.poly((-400, -175, 130, -140, 400, -190, 400, 190, 130, 140, -400, 175), rng.choice(c.SKIN), 1.5)
    watch.box(-290, 0, 250, 380, rng.choice(c.CLOTH), 14, 1.5)
    watch.box(0, 0, 116, 320, strap, 12, 1.5)
    for x in (-48, 48):
        for y in range(-152, 152, 13):
            watch.line((x, y, x, y + 7), shade(strap, 1.5), 1.3)
        watch.box(x * 1.3, 0, 13, 246, metal, 6, 1.2)
    watch.box(119, 0, 20, 28, metal, 5, 1.2)
    watch.disc(0, 0, 113, metal, 1.5)
    return watch


def _mantel_clock(pen: Pen, rng: Random) -> Pen:
    backdrops.wall(pen, rng)
    clock, wood = backdrops.centred(pen.at(0, -12), rng, 1.2, 1.35, 1), rng.choice(c.WOOD)
    clock.box(0, 166, 600, 24, c.WHITE, edge=1.5)
    foot = [(134, 84), (160, 112), (165, 138)]
    clock.shape([*arc(0, 0, 132, 136, -90, 90), *foot, *((-x, y) for x, y in reversed(foot))], wood, 2)
    clock.box(0, 144, 350, 20, shade(wood, 0.75), 5, 1.5)
    clock.disc(0, 0, 110, "#c9a64e", 1.5)
    return clock


def _pocket_watch(pen: Pen, rng: Random) -> Pen:
    backdrops.wall(pen, rng, "stripes", shade(rng.choice(c.CLOTH), 0.55))
    watch, metal = backdrops.centred(pen.at(0, 36), rng, 1.25, 1.45, 18), rng.choice(c.METAL)
    for x, y in arc(70, -120, 86, 80, -56, 150)[::2]:
        watch.stroke(arc(x, y, 8, 7), shade(metal, 0.85), 3)
    watch.stroke(arc(0, -142, 27, 23), metal, 6)
    watch.box(0, -122, 26, 28, metal, 6, 1.2)
    watch.disc(5, 6, 114, c.SHADOW)
    watch.disc(0, 0, 114, metal, 1.5)
    return watch
