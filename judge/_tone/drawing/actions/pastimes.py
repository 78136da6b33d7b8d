"""Music, art and sport."""

from __future__ import annotations

from random import Random

from judge._tone.drawing import backdrops
from judge._tone.drawing import colours as c
from judge._tone.drawing.colours import shade
from judge._tone.drawing.pen import Pen, arc
from judge._tone.drawing.people import STANDING, STRIDING, Figure, swish


def strumming(pen: Pen, rng: Random, present: bool) -> None:
    backdrops.wall(pen, rng, "stripes", shade(rng.choice(c.CLOTH), 0.75))
    backdrops.planks(pen, rng, 410)
    pen.poly((200, -80, 270, -80, 400, 480, 70, 480), "#fff6c840")
    pen.box(430, 400, 112, 116, c.BLACK, 8)
    pen.box(430, 412, 94, 74, "#74705f", 4)
    pen.disc(430, 412, 29, "#34363b", 2)
    for x in range(396, 470, 17):
        pen.disc(x, 358, 4.5, c.STEEL)
    for x, y in ((80, 170), (120, 110), (370, 100), (430, 150)):
        note = pen.at(x, y + rng.uniform(-15, 15), turn=rng.uniform(-15, 15))
        note.oval(0, 0, 11, 8, c.WHITE)
        note.line((9, 0, 9, -38, 23, -24), c.WHITE, 3.5)
    body = pen.at(220, 305, 1.05)
    figure = Figure.draw(body, rng, (70, -46, 118, -84), STRIDING, -6)
    if present:
        guitar, wood = body.at(-4, -14, turn=-30), rng.choice(("#e0a04a", "#c8642a"))
        guitar.blob(
            (-76, -48, -20, -60, 12, -24, 40, -44, 72, -26, 72, 26, 40, 44, 12, 24, -20, 60, -76, 48),
            wood,
            2.5,
        )
        guitar.box(108, 0, 140, 16, "#4a2c18")
        guitar.box(192, 0, 36, 25, wood, 5, 1.5)
        guitar.disc(24, 0, 16, c.BLACK)
        guitar.box(-36, 0, 9, 34, "#4a2c18")
        for y in (-5, 0, 5):
            guitar.line((-36, y, 196, y), "#efe6cf", 1)
    figure.fist(118, -84)
    figure.reach(-62, -52, -12, -22)
    swish(body, -12, -22, 20, 80, 170)


def painting(pen: Pen, rng: Random, present: bool) -> None:
    backdrops.room(pen, rng, 420)
    for foot in (335, 400, 465):
        pen.line((400, 100, foot, 470 if foot != 400 else 440), "#9a6438", 9, 1)
    pen.box(400, 220, 150, 176, c.WHITE, edge=2)
    pen.box(400, 190, 132, 98, rng.choice(c.SKY))
    pen.disc(rng.uniform(365, 440), 170, 16, c.YELLOW)
    pen.poly((334, 262, 334, 228, 372, 196, 410, 232, 436, 214, 466, 240, 420, 258, 380, 250), c.GREEN)
    pen.box(400, 313, 170, 11, "#9a6438", edge=1)
    body = pen.at(150, 312, 1.05)
    figure = Figure.draw(body, rng, (68, -82, 112, -108), STANDING, 6)
    if present:
        brush = body.at(112, -108, turn=-22)
        brush.line((-40, 0, 48, 0), c.RED, 8, 1.2)
        brush.box(54, 0, 20, 12, c.STEEL, edge=1.2)
        brush.blob((60, -9, 80, -14, 108, 0, 80, 14, 60, 9), "#4a2c18", 1)
    figure.fist(112, -108)
    figure.reach(-30, -44, 20, -26)
    body.oval(52, -36, 54, 27, "#e3bf86", 1.5)
    wells = ((30, -46), (54, -51), (80, -43), (76, -24), (50, -22))
    for well, colour in zip(wells, (c.RED, c.YELLOW, c.BOLD[1], c.GREEN, c.WHITE), strict=True):
        body.disc(*well, 7.5, colour)
    body.oval(18, -28, 9, 6, figure.skin, 1)


def tennis(pen: Pen, rng: Random, present: bool) -> None:
    backdrops.outdoors(pen, rng, 290)
    pen.poly((20, 330, 680, 330, 680, 640, -160, 640), rng.choice(("#3c6fb0", "#c4693f")))
    pen.line((-60, 490, 40, 345, 680, 345), c.WHITE, 4)
    pen.line((-60, 490, 680, 490), c.WHITE, 4)
    for step in range(11):
        pen.line((385 + 9 * step, 270 + 11 * step, 385 + 9 * step, 345 + 14.5 * step), c.BLACK, 1.2)
        pen.line((385, 270 + 7.5 * step, 475, 380 + 11 * step), c.BLACK, 1.2)
    pen.line((385, 345, 385, 270, 475, 380, 475, 490), c.WHITE, 6, 1)
    ball = pen.at(rng.uniform(400, 430), rng.uniform(110, 150))
    ball.disc(0, 0, 15, "#d9ee3c", 1.2)
    for side in (-1, 1):
        ball.curve((11 * side, -10, 2 * side, 0, 11 * side, 10), c.WHITE, 1.8)
        ball.line((24, 6 * side, 54, 6 * side + 5), "#62676e", 1.5)
    body = pen.at(185, 322, 0.95)
    figure = Figure.draw(body, rng, (74, -104, 106, -148), STRIDING, 12)
    if present:
        racket, frame = body.at(106, -148, turn=22), rng.choice(c.BOLD)
        for step in range(-3, 4):
            reach = (1 - (step / 4) ** 2) ** 0.5
            racket.line((9 * step, -96 - 46 * reach, 9 * step, -96 + 46 * reach), c.BLACK, 1)
            racket.line((-36 * reach, -96 + 11.5 * step, 36 * reach, -96 + 11.5 * step), c.BLACK, 1)
        racket.stroke(arc(0, -96, 36, 46), frame, 6)
        racket.line((-18, -56, 0, -24, 18, -56), frame, 5)
        racket.line((0, -24, 0, 22), c.BLACK, 10)
    figure.fist(106, -148)
    figure.reach(-52, -66, -92, -84)
    swish(body, 70, -100, 72, 62, 125)


def fishing(pen: Pen, rng: Random, present: bool) -> None:
    backdrops.outdoors(pen, rng, 290)
    backdrops.below(pen, 310, rng.choice(("#3f8fc9", "#3a9db8")))
    for _ in range(22):
        x, y = rng.uniform(-20, 520), rng.uniform(325, 520)
        pen.curve((x, y, x + 10, y - 6, x + 20, y + 3, x + 32, y - 3), "#bfe1f3", 2)
    for x in (40, 240):
        pen.box(x, 480, 20, 110, "#6b4528", edge=1.5)
    pen.box(50, 436, 440, 24, rng.choice(c.WOOD), edge=2)
    for x, y, turn in ((rng.uniform(350, 420), 440, -25), (56, 366, 70)):
        fish = pen.at(x, y, turn=turn)
        fish.poly((20, 0, 48, -16, 48, 16), "#e8923a", 1.5)
        fish.oval(0, 0, 32, 16, "#f2a93a", 1.5)
        fish.disc(-18, -4, 3, c.BLACK)
    pen.poly((24, 370, 90, 370, 82, 424, 32, 424), c.STEEL, 2)
    body = pen.at(170, 272, 0.92)
    figure = Figure.draw(body, rng, (56, -56, 92, -76), STRIDING, -8)
    hat = body.at(-12, -170, turn=-6)
    hat.poly((-24, -22, 24, -22, 30, -2, 44, 8, -44, 8, -30, -2), "#a9a06a", 1.5)
    if present:
        body.curve((20, -8, 92, -76, 190, -190, 280, -200), "#33231c", 6)
        body.line((24, -12, 100, -85), c.HANDLE, 10, 1.2)
        body.line((280, -200, 280, 100), c.WHITE, 1.8)
        body.disc(80, -44, 13, c.STEEL, 2)
        body.disc(280, 100, 9, c.RED, 1)
    figure.fist(92, -76)
    figure.reach(-14, -44, 46, -32)
