"""Category 05: round instruments that look like clocks. One needle, an open scale and a unit tell them apart."""

from __future__ import annotations

from random import Random

from judge._tone.drawing import backdrops, clocks
from judge._tone.drawing import colours as c
from judge._tone.drawing.colours import shade
from judge._tone.drawing.pen import Face, Pen, arc, polar
from judge._tone.drawing.shot import Shot, Truth


def paint(pen: Pen, shot: Shot) -> Truth:
    rng = shot.rng
    # No scale counts in ones or ends at 12, 24 or 60, as hours and minutes do.
    mount, label, unit, scale = shot.design(
        (
            (_pipe, "PRESSURE", "psi", range(0, rng.choice((101, 161)), 20)),
            (_dashboard, "SPEED", rng.choice(("km/h", "mph")), range(0, 161, 20)),
            (_panel, "VOLTAGE", "volts", range(0, 301, 50)),
            (_plaque, "HUMIDITY", "%", range(0, 101, 20)),
            (_pipe, "TEMPERATURE", rng.choice(("°C", "°F")), range(0, 121, 20)),
            (_scales, "WEIGHT", "grams", range(0, 501, 100)),
        )
    )
    if shot.control:  # only where a clock might really be mounted
        dial = shot.design((_dashboard, _panel, _plaque))(pen, rng)
        clocks.face(dial, rng, plain=True)
        return Truth(clocks.TARGET, clocks.hands(dial, rng))
    dial = mount(pen, rng)
    dark = mount is _dashboard or rng.random() < 0.2
    ground, ink = ("#16181c", c.WHITE) if dark else (rng.choice(c.PAPER), c.BLACK)
    letters, sweep, ticks = (
        Face(rng.randint(1, 2), 0, rng.uniform(0.85, 1.1)),
        rng.choice((110, 125)),
        5 * (len(scale) - 1),
    )
    dial.disc(0, 0, 100, ground, 1.5)
    for start, end, colour in ((-1, 0.2, c.GREEN), (0.2, 0.6, c.YELLOW), (0.6, 1, c.RED))[
        rng.choice((0, 0, 2)) :
    ]:
        dial.shape(
            arc(0, 0, 95, 95, start * sweep, end * sweep) + arc(0, 0, 86, 86, end * sweep, start * sweep),
            colour,
        )
    for tick in range(ticks + 1):
        turn = sweep * (2 * tick / ticks - 1)
        inner, width = (87, 1) if tick % 5 else (81, 2.2)
        dial.stroke([polar(inner, turn), polar(95, turn)], ink, width)
        if tick % 5 == 0:
            dial.text(*polar(66, turn), str(scale[tick // 5]), 15, ink, letters)
    dial.text(0, 40, unit, 21, ink, letters, 48)
    dial.text(0, 66, label, 15, ink, letters, 104)
    # The needle stops between two numerals, so that it hides neither.
    turn = sweep * (2 * (rng.randrange(len(scale) - 1) + rng.uniform(0.35, 0.65)) / (len(scale) - 1) - 1)
    dial.at(0, 0, turn=turn).poly((-4, 8, 0, -86, 4, 8), rng.choice((c.RED, "#ef6a1e")))
    dial.disc(0, 0, 10, "#4a4e55", 1)
    return Truth(clocks.TARGET)


def _bezel(dial: Pen, metal: str) -> Pen:
    dial.disc(4, 5, 114, c.SHADOW)
    dial.disc(0, 0, 114, metal, 1.5)
    dial.disc(0, 0, 106, shade(metal, 1.4), 1)
    return dial


def _screw(pen: Pen, x: float, y: float) -> None:
    pen.disc(x, y, 7, c.STEEL, 1)
    pen.line((x - 4, y - 3, x + 4, y + 3), c.BLACK, 1.5)


def _pipe(pen: Pen, rng: Random) -> Pen:
    backdrops.wall(pen, rng, rng.choice(("bricks", "tiles")), shade(rng.choice(c.PALE), 0.75))
    dial, pipe = backdrops.centred(pen.at(0, -48), rng, 1.2, 1.4, 3), rng.choice((*c.METAL, *c.BOLD[:3]))
    dial.box(0, 135, 26, 70, "#c9a64e", edge=1.2)
    dial.box(0, 133, 46, 20, "#c9a64e", 3, 1.2)
    dial.box(0, 178, 700, 46, pipe, edge=1.5)
    dial.box(0, 167, 700, 8, shade(pipe, 1.4))
    for x in (-52, 52):
        dial.box(x, 178, 16, 62, shade(pipe, 0.85), 3, 1.5)
    x = rng.choice((-140, 140))
    dial.box(x, 142, 12, 30, c.STEEL, edge=1)
    dial.box(x, 124, 66, 13, c.RED, 6, 1.2)
    return _bezel(dial, rng.choice(c.METAL))


def _dashboard(pen: Pen, rng: Random) -> Pen:
    backdrops.outdoors(pen, rng, 90)
    dial, trim = backdrops.centred(pen, rng, 1.25, 1.45, 3), rng.choice(c.DARK)
    dial.box(0, 140, 760, 500, trim, 90)
    dial.oval(0, 10, 205, 152, shade(trim, 0.5), 2)
    for side in (dial, dial.at(0, 0, flip=True)):
        side.poly((128, -8, 144, -8, 144, -17, 163, 0, 144, 17, 144, 8, 128, 8), c.GREEN)
    dial.stroke(arc(0, 400, 290, 250, -70, 70), "#101113", 36)
    return _bezel(dial, c.STEEL)


def _panel(pen: Pen, rng: Random) -> Pen:
    backdrops.wall(pen, rng, "plain", shade(rng.choice(c.CLOTH), 0.7))
    dial = backdrops.centred(pen.at(0, -36), rng, 1.2, 1.4)
    dial.box(0, 26, 290, 320, shade(rng.choice(c.PALE), 0.85), 10, 2)
    for x in (-128, 128):
        _screw(dial, x, -116)
        _screw(dial, x, 168)
    for x, colour in zip((-70, 0, 70), rng.sample((c.RED, c.GREEN, c.YELLOW), 3), strict=True):
        dial.disc(x, 150, 20, c.STEEL, 1)
        dial.disc(x, 150, 14, colour, 1)
    return _bezel(dial, "#33363b")


def _plaque(pen: Pen, rng: Random) -> Pen:
    backdrops.planks(pen, rng)
    dial, metal = backdrops.centred(pen, rng, 1.35, 1.6), rng.choice(c.METAL)
    dial.disc(0, 0, 138, shade(metal, 0.85), 2)
    for turn in range(30, 360, 60):
        _screw(dial, *polar(126, turn))
    return _bezel(dial, metal)


def _scales(pen: Pen, rng: Random) -> Pen:
    backdrops.wall(pen, rng, "tiles")
    backdrops.planks(pen, rng, 420)
    dial = backdrops.centred(pen.at(0, 56), rng, 1.1, 1.2, 1)
    for x in (-66, 0, 66):
        dial.disc(x, -196, 34, rng.choice((c.RED, "#f09a2a", "#8cbf3f")), 1.5)
    dial.box(0, -136, 40, 40, c.STEEL, edge=1.5)
    dial.shape(arc(0, -192, 150, 48, 90, 270), c.STEEL, 1.5)
    dial.poly((-112, -126, 112, -126, 146, 134, -146, 134), rng.choice(c.CLOTH), 2)
    return _bezel(dial, c.STEEL)
