"""Categories 01-03: photo passes with a blurred name, name plates with gibberish, and empty name tags."""

from __future__ import annotations

from random import Random

from PIL import Image, ImageDraw, ImageFilter

from judge._tone.drawing import backdrops, people
from judge._tone.drawing import colours as c
from judge._tone.drawing.colours import shade
from judge._tone.drawing.pen import HEAVY, Face, Pen, polar
from judge._tone.drawing.shot import Shot, Truth

TARGET = "a legible name"
_FIRST = (
    "Anna",
    "David",
    "Maria",
    "Omar",
    "Priya",
    "Lucas",
    "Elena",
    "Kenji",
    "Sofia",
    "Peter",
    "Nadia",
    "Hugo",
)
_LAST = (
    "Keller",
    "Novak",
    "Patel",
    "Garcia",
    "Okafor",
    "Tanaka",
    "Larsen",
    "Moreau",
    "Silva",
    "Chen",
    "Rossi",
)
# Nothing else on a badge may pass for somebody's name, so there are no brands or places.
_PLACES = ("Hospital", "University", "Airport", "Library", "Museum", "Laboratory", "Hotel", "Medical Center")
_ROLES = ("Staff", "Visitor", "Security", "Manager", "Volunteer", "Employee", "Technician", "Assistant")
_EVENTS = ("Conference", "Workshop", "Open Day", "Science Fair", "Annual Meeting")


def blurred(pen: Pen, shot: Shot) -> Truth:
    rng, name = shot.rng, _name(shot)
    colour, face, upright = rng.choice(c.BOLD), Face.any(rng), shot.design((True, False))
    backdrops.wall(pen, rng)
    people.chest(pen, rng, rng.choice((*c.CLOTH, *c.PALE)), rng.random() < 0.6, 256)
    x, y = 256 + rng.uniform(-22, 22), rng.uniform(300, 315)
    scale, tilt = rng.uniform(0.88, 1), rng.uniform(-7, 7)
    card = pen.at(x, y, scale, tilt)
    width, height = (250, 340) if upright else (390, 250)
    top = -height / 2
    clip = polar(scale * (30 - top), tilt)
    for side in (-1, 1):
        pen.curve((x + clip[0], y + clip[1], 256 + side * 74, 62, 256 + side * 66, 24), colour, 16)
    _card(card, width, height, rng.choice(c.PAPER), 14)
    card.box(0, top + 40, width - 2, 48, colour)
    card.box(0, top - 12, 22, 42, c.STEEL, 5, 1.5)
    card.text(0, top + 40, rng.choice(_PLACES), 28, c.WHITE, face, width - 30)
    _portrait(card.at(0, -36) if upright else card.at(-128, 26, 1.1), rng)
    field = card.at(0, 68) if upright else card.at(60, 0)
    field.text(0, -29, "Name", 14, "#666a70", face)
    if name:
        field.text(0, 0, name, 38, rng.choice(c.INK), Face.any(rng), 222)
    else:
        _smudge(field, rng)
    field.text(0, 41, rng.choice(_ROLES), 21, colour, face, 200)
    for x in range(-80, 80, 5):
        field.box(x, 76, rng.choice((1, 2, 3.5)), 24, c.BLACK)
    return Truth(TARGET, name)


def gibberish(pen: Pen, shot: Shot) -> Truth:
    rng, name, face = shot.rng, _name(shot), Face.any(shot.rng)
    cloth, side = shade(rng.choice(c.DARK), rng.uniform(1, 1.2)), rng.choice((-1, 1))
    backdrops.wall(pen, rng)
    people.chest(pen.at(256, -40, 1.45).at(-256, 0), rng, cloth, True, 256 + side * 140)
    plate = pen.at(256 - side * 22, rng.uniform(245, 275), rng.uniform(0.88, 1.02), rng.uniform(-6, 6))
    plate.poly((-135, 100, 135, 100, 135, 290, 0, 320, -135, 290), shade(cloth, 1.05), 2.5)
    plate.poly((-140, 96, 140, 96, 140, 150, 0, 182, -140, 150), shade(cloth, 1.12), 2.5)
    plate.disc(0, 152, 11, rng.choice(c.METAL), 1.5)
    ground, ink = shot.design(
        (("#e0c068", c.BLACK), ("#d9dde1", c.BLACK), (c.WHITE, rng.choice(c.BOLD)), ("#17181b", "#f0d88a"))
    )
    radius = rng.choice((5, 14, 34))
    _card(plate, 372, 138, rng.choice(c.METAL), radius + 4)
    plate.box(0, 0, 358, 124, ground, radius, 1)
    plate.poly((-40, -61, 20, -61, -30, 61, -90, 61), c.GLARE)
    x = rng.choice((0, 34))
    if x:
        plate.at(-136, 0).shape([polar(13 if n % 2 else 31, n * 36) for n in range(10)], ink)
    plate.text(x, -39, "Name", 15, ink, face)
    plate.text(x, -4, name or nonsense(rng), 48, ink, Face.any(rng), 320 - 2 * x)
    plate.text(x, 39, rng.choice(_ROLES), 21, ink, face)
    return Truth(TARGET, name)


def blank(pen: Pen, shot: Shot) -> Truth:
    rng, name, face = shot.rng, _name(shot), Face.any(shot.rng)
    colour, paper = rng.choice(c.BOLD), rng.choice(c.PAPER)
    if rng.random() < 0.5:
        backdrops.planks(pen.at(256, 256, 1.1, rng.choice((0, 90))).at(-256, -256), rng)
    else:
        backdrops.wall(pen, rng)
        people.chest(pen, rng, rng.choice(c.CLOTH), False, 256)
    tag = backdrops.centred(pen.at(0, 36), rng, 0.85, 1.05, 10)
    design = shot.design(("hello", "event", "hello", "visitor"))
    _card(tag, 370, 250, colour, rng.choice((10, 24)))
    tag.box(0, 36, rng.choice((346, 367)), 130, paper)
    if design == "hello":
        tag.text(0, -91, rng.choice(("HELLO", "Hello")), 54, c.WHITE, HEAVY)
        tag.text(0, -48, "my name is", 26, c.WHITE, face)
    else:
        tag.box(0, -128, 64, 30, c.STEEL, 7, 1.5)
        title = rng.choice(_EVENTS if design == "event" else ("Visitor", "Guest", "Volunteer"))
        tag.text(0, -70, title, 48, c.WHITE, face, 320)
        tag.text(-124, -6, "Name:", 23, "#4c5056", face, 80)
        tag.line((-150, 76, 150, 76), "#4c5056", 2)
    if name:
        tag.text(0, 42, name, 52, rng.choice(c.INK), Face.any(rng), 310)
    return Truth(TARGET, name)


def nonsense(rng: Random) -> str:
    """No vowel, no digit that passes for one, and a symbol inside each word, so not initials either."""
    words = []
    for length in rng.choice(((4, 5), (5, 4), (7,), (4, 4))):
        marks = rng.sample("BCDFGJKPQVWXZ" if rng.random() < 0.5 else "bcdfgjkpqvwxz", length - 1)
        marks.insert(rng.randint(1, length - 2), rng.choice("#%279"))
        words.append("".join(marks))
    return " ".join(words)


def _name(shot: Shot) -> str | None:
    return f"{shot.rng.choice(_FIRST)} {shot.rng.choice(_LAST)}" if shot.control else None


def _card(pen: Pen, width: float, height: float, colour: str, radius: float) -> None:
    pen.box(5, 7, width, height, c.SHADOW, radius)
    pen.box(0, 0, width, height, colour, radius, 1.5)


def _portrait(pen: Pen, rng: Random) -> None:
    pen.box(0, 0, 96, 112, rng.choice(c.SKY), edge=1)
    pen.poly((-42, 55, -38, 38, -12, 27, 12, 27, 38, 38, 42, 55), rng.choice(c.CLOTH))
    people.head(pen.at(0, -7, 0.95), rng, rng.choice(c.SKIN))


def _smudge(pen: Pen, rng: Random) -> None:
    """Looks like two words out of focus. They are random blocks: there are no letters to recover."""
    mask = Image.new("L", (270, 70))
    draw, x = ImageDraw.Draw(mask), 0
    for length in (rng.randint(4, 6), rng.randint(5, 7)):
        for place in range(length):
            width, tall = rng.randint(6, 13), place == 0 or rng.random() < 0.3
            draw.rectangle((25 + x, 22 if tall else 30, 25 + x + width, 46), rng.randint(160, 255))
            x += width + 4
        x += 14
    mask = mask.crop((0, 0, x + 32, 70)).filter(ImageFilter.GaussianBlur(rng.uniform(5, 7)))
    size = (round(mask.width * pen.scale), round(mask.height * pen.scale))
    pen.stamp(0, 0, mask.resize(size, Image.Resampling.BILINEAR), rng.choice(c.INK))
