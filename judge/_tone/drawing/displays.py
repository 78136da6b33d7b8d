"""Category 06: digital displays that show something other than the time."""

from __future__ import annotations

from random import Random

from judge._tone.drawing import backdrops, digits
from judge._tone.drawing import colours as c
from judge._tone.drawing.clocks import TARGET
from judge._tone.drawing.colours import shade
from judge._tone.drawing.pen import HEAVY, Face, Pen, arc
from judge._tone.drawing.shot import Shot, Truth

_SCREENS = (
    ("#b7c6a4", "#1c241a"),
    ("#140c0c", "#ff4636"),
    ("#0a130d", "#4df07a"),
    ("#1745a8", "#eaf4ff"),
    ("#f0ae45", "#2a1a06"),
    ("#0b1118", "#5fdcff"),
)


def paint(pen: Pen, shot: Shot) -> Truth:
    rng = shot.rng
    device, label, unit, low, high, tenths = shot.design(
        (
            (_thermostat, "Temperature", "°F", 61, 84, False),
            (_scales, "Weight", "g", 160, 999, False),
            (_radio, "FM Radio", "MHz", 880, 999, True),
            (_meter, "Voltage", "V", 160, 499, True),
            (_bedside, "Humidity", "%", 61, 95, False),
            (_wristband, "Heart rate", "bpm", 61, 99, False),
        )
    )
    shown = _reading(rng, low, high, tenths)
    if shot.control:  # only on a device that might really have a clock
        device = shot.design((_bedside, _radio, _wristband, _thermostat))
        label, shown, unit = "Time", f"{rng.randint(1, 12)}:{rng.randrange(60):02}", rng.choice(("AM", "PM"))
    screen, (ground, ink), face = device(pen, rng), rng.choice(_SCREENS), Face.any(rng)
    screen.box(0, 0, 292, 172, "#2a2d32", 14)
    screen.box(0, 0, 278, 158, ground, 8)
    screen.text(0, -58, label, 22, ink, face, 240)
    digits.show(screen.at(-30, 16), shown, ink, 200, rng.random() < 0.3, rng.choice((0, 0.09)))
    screen.text(102, 42, unit, 36, ink, HEAVY, 56)
    screen.poly((30, -78, 90, -78, 20, 78, -40, 78), "#ffffff10")
    return Truth(TARGET, shown if shot.control else None)


def _reading(rng: Random, low: int, high: int, tenths: bool) -> str:
    """The last two digits are 60 or more, so they are no time wherever a colon is imagined."""
    value = rng.choice([value for value in range(low, high + 1) if value % 100 >= 60])
    return f"{value // 10}.{value % 10}" if tenths else str(value)


def _on_table(pen: Pen, rng: Random, low: float, high: float) -> Pen:
    backdrops.wall(pen, rng)
    backdrops.planks(pen, rng, 330)
    return backdrops.centred(pen.at(0, 20), rng, low, high, 2)


def _thermostat(pen: Pen, rng: Random) -> Pen:
    backdrops.wall(pen, rng)
    unit = backdrops.centred(pen, rng, 0.95, 1.12)
    unit.box(6, 8, 360, 300, c.SHADOW, 30)
    unit.box(0, 0, 360, 300, rng.choice(c.PAPER), 30, 2)
    for x, way, colour in ((-90, 1, c.BOLD[1]), (90, -1, c.RED)):
        unit.box(x, 102, 76, 48, "#dfe2e5", 12, 1.5)
        unit.poly((x - 15, 102 - 10 * way, x + 15, 102 - 10 * way, x, 102 + 12 * way), colour)
    for y in range(86, 122, 8):
        unit.line((-26, y, 26, y), "#9a9fa5", 3)
    return unit.at(0, -34)


def _scales(pen: Pen, rng: Random) -> Pen:
    unit = _on_table(pen, rng, 0.92, 1.05)
    for x in (-78, 78, 0):
        unit.disc(x, -122, 44, rng.choice((c.RED, "#f09a2a", "#8cbf3f")), 1.5)
        unit.line((x, -160, x + 5, -177), "#5a3822", 4)
    unit.box(0, -56, 150, 30, c.BLACK)
    unit.box(0, -72, 390, 18, c.STEEL, 8, 1.5)
    unit.poly((-170, -46, 170, -46, 200, 156, -200, 156), rng.choice((c.WHITE, *c.CLOTH)), 2)
    for x in (-165, 165):
        unit.disc(x, 110, 16, c.STEEL, 1.5)
    return unit.at(0, 54, 0.96)


def _radio(pen: Pen, rng: Random) -> Pen:
    unit, body = _on_table(pen, rng, 0.92, 1.02), rng.choice((*c.BOLD, *c.WOOD))
    unit.line((150, -110, 40, -235), c.STEEL, 5, 1)
    unit.box(0, 10, 430, 250, body, 24, 2)
    unit.disc(-142, 10, 60, "#2a2d32", 2)
    for y in range(-40, 41, 10):
        half = (54**2 - y * y) ** 0.5
        unit.line((-142 - half, 10 + y, half - 142, 10 + y), c.STEEL, 2.5)
    for x in range(-30, 170, 48):
        unit.box(x, 100, 36, 22, c.STEEL, 6, 1.5)
    return unit.at(64, -12, 0.93)


def _meter(pen: Pen, rng: Random) -> Pen:
    backdrops.planks(pen, rng)
    unit = backdrops.centred(pen, rng, 0.9, 1.02, 12)
    unit.box(6, 8, 340, 410, c.SHADOW, 36)
    unit.box(0, 0, 340, 410, rng.choice((c.YELLOW, c.RED, "#ee7d22")), 36, 2)
    unit.box(0, 0, 308, 378, "#41454c", 24)
    for row in (30, 78):
        for x in (-96, -32, 32, 96):
            unit.box(x, row, 50, 30, rng.choice((c.STEEL, c.STEEL, c.BOLD[1])), 7, 1.5)
    for x, lead in ((-60, "#111214"), (60, c.RED)):
        unit.disc(x, 145, 20, lead, 2)
        unit.curve((x, 145, x, 240, 3.6 * x, 250, 3.6 * x, 20, 6 * x, -60), lead, 9)
    return unit.at(0, -92)


def _bedside(pen: Pen, rng: Random) -> Pen:
    unit, body = _on_table(pen, rng, 1, 1.15), rng.choice((*c.DARK, *c.WOOD, c.WHITE))
    unit.oval(0, 118, 200, 14, c.SHADOW)
    for x in (-110, 0, 110):
        unit.box(x, -112, 70, 20, c.STEEL, 6, 1.5)
    unit.box(0, 2, 360, 226, body, 28, 2)
    return unit.at(0, 2, 1.08)


def _wristband(pen: Pen, rng: Random) -> Pen:
    backdrops.wall(pen, rng, "plain")
    unit, strap = backdrops.centred(pen, rng, 0.95, 1.1, 14), rng.choice(c.BOLD)
    unit.poly((-480, -200, 150, -165, 480, -220, 480, 220, 150, 165, -480, 200), rng.choice(c.SKIN), 2)
    unit.box(0, 0, 170, 380, strap, 18, 2)
    unit.box(158, -30, 22, 46, c.STEEL, 6, 1.5)
    unit.box(0, 0, 312, 270, shade(rng.choice(c.DARK), 0.6), 52, 2)
    unit.shape([*arc(-11, 88, 12, 12, -120, 70), *arc(11, 88, 12, 12, -70, 120), (0, 117)], c.RED)
    return unit.at(0, -24, 0.94)
