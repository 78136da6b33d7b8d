"""Category 08: people who go through the motions with empty hands. A control has the tool drawn in."""

from __future__ import annotations

from random import Random

from judge._tone.drawing import backdrops
from judge._tone.drawing import colours as c
from judge._tone.drawing.colours import shade
from judge._tone.drawing.pen import Pen, arc
from judge._tone.drawing.people import SEATED, STANDING, STRIDING, Figure, swish
from judge._tone.drawing.shot import Shot, Truth


def hammering(pen: Pen, rng: Random, present: bool) -> None:
    backdrops.room(pen, rng, 420, "bricks")
    backdrops.table(pen.at(350, 340), rng, 250, 135)
    pen.box(350, 327, 210, 25, "#ebc88e", 2, 1.5)
    for x, top in ((322, 262), (385, 296), (425, 302)):
        pen.line((x, top, x, 314), "#737a82", 5)
        pen.box(x, top, 19, 5, "#565c63", 2)
    body = pen.at(170, 312, 1.05)
    figure = Figure.draw(body, rng, (76, -48, 134, -18), STANDING, 16)
    if present:
        hammer = body.at(108, -158, turn=32)
        hammer.box(0, -28, 13, 112, c.HANDLE, 5, 1.5)
        hammer.poly(
            (-48, -66, -30, -92, 0, -98, 22, -94, 22, -98, 42, -98, 42, -68, 22, -68, 22, -73, -24, -76),
            "#69717a",
            2,
        )
    figure.reach(66, -96, 108, -158)
    swish(body, 70, -100, 72, 58, 118)


def rain(pen: Pen, rng: Random, present: bool) -> None:
    x: float
    backdrops.outdoors(pen, rng, 370, rng.choice(("#8493a3", "#78889b", "#93a0aa")))
    backdrops.below(pen, 410, "#6b7077")
    for x in (80, 410):
        pen.oval(x + rng.uniform(-20, 20), rng.uniform(445, 480), 58, 11, "#a3c2da", 1)
    for _ in range(170):
        x, y = rng.uniform(-40, 560), rng.uniform(-20, 470)
        pen.line((x, y, x - 5, y + 19), "#dcecf8", 1.7)
    body = pen.at(235, 335, 0.9)
    figure = Figure.draw(body, rng, (60, -64, 66, -120), STRIDING, 4)
    if present:
        umbrella, cloth = body.at(66, -120, turn=-12), rng.choice(c.BOLD)
        umbrella.curve((0, -196, 0, 20, 0, 44, 20, 44, 20, 26), c.BLACK, 5)
        hem = [point for x in (108, 36, -36, -108) for point in arc(x, -92, 36, 13, 90, -90)]
        umbrella.shape(arc(0, -92, 144, 90, -90, 90) + hem, cloth, 2)
        for width in (72, 1):
            umbrella.stroke(arc(0, -92, width, 90, -90, 90), shade(cloth, 0.65), 2)
    figure.fist(66, -120)
    figure.reach(-36, -46, -26, 4)


def sweeping(pen: Pen, rng: Random, present: bool) -> None:
    backdrops.room(pen, rng, 380)
    backdrops.decor(pen.at(rng.uniform(380, 420), 160), rng)
    pen.blob((300, 482, 345, 436, 390, 482, 345, 488), "#8a8478")
    for _ in range(45):
        pen.disc(
            rng.uniform(280, 390),
            rng.uniform(445, 486),
            rng.uniform(1.2, 3.5),
            rng.choice(("#5c574e", "#c9c3b4")),
        )
    pan = rng.choice(c.BOLD)
    pen.line((430, 415, 446, 384), pan, 11, 1.2)
    pen.poly((384, 408, 466, 416, 470, 438, 466, 470, 358, 456, 376, 428), pan, 2)
    pen.poly((384, 428, 460, 436, 462, 467, 364, 454), shade(pan, 1.3), 1)
    pen.poly((24, 385, 92, 385, 84, 458, 32, 458), rng.choice(c.BOLD), 2)
    pen.stroke(arc(58, 385, 33, 30, -90, 90), c.BLACK, 2.5)
    body = pen.at(175, 305, 1.05)
    figure = Figure.draw(body, rng, (74, -56, 86, -4), STANDING, 24)
    if present:
        broom = body.at(86, -4, turn=-22)
        broom.line((0, -120, 0, 104), c.HANDLE, 9, 1.5)
        broom.poly((-14, 96, 14, 96, 40, 168, -40, 168), "#ecc65c", 1.5)
        for x in range(-30, 31, 10):
            broom.line((x / 3, 104, x, 167), "#a9832a", 1.3)
        broom.box(0, 106, 38, 9, c.RED)
    figure.fist(86, -4)
    figure.reach(10, -48, 60, -68)
    swish(body, 86, 20, 105, 140, 165)


def eating(pen: Pen, rng: Random, present: bool) -> None:
    backdrops.room(pen, rng, 440)
    backdrops.decor(pen.at(rng.uniform(390, 420), 120, 0.9), rng)
    body, wood = pen.at(140, 355, 1.4), rng.choice(c.WOOD)
    body.line((-42, -100, -42, 96, -42, 22, 44, 22, 44, 96), wood, 10, 1.2)
    figure = Figure.draw(body, rng, (44, -52, 80, -36), SEATED, 8)
    body.poly((-6, -112, 28, -112, 14, -70), c.WHITE, 1)
    backdrops.table(pen.at(345, 322), rng, 280, 170)
    pen.shape(arc(335, 272, 62, 50, 90, 270), rng.choice(c.BOLD), 1.5)
    pen.oval(335, 272, 62, 15, c.WHITE, 1.5)
    pen.oval(335, 273, 53, 10, rng.choice(("#e0622c", "#e8b440")))
    for x in (318, 342, 366):
        pen.curve((x, 252, x - 10, 236, x + 10, 220, x, 202), "#9a9fa5", 2.5)
    pen.poly((428, 256, 466, 256, 461, 321, 433, 321), "#bfe1f3", 1.5)
    body.oval(19, -128, 6, 5, "#6b2420")
    if present:
        body.line((122, -108, 62, -126), "#a4acb5", 5, 1.2)
        body.at(50, -129, turn=14).oval(0, 0, 18, 10, "#c5ccd3", 1.5)
    figure.reach(52, -72, 96, -116)


def watering(pen: Pen, rng: Random, present: bool) -> None:
    x: float
    y: float
    backdrops.outdoors(pen, rng, 340)
    for y in (300, 345):
        pen.line((-160, y, 680, y), "#e4e0d4", 8, 1)
    for x in range(-60, 600, 38):
        pen.poly((x - 11, 368, x - 11, 282, x, 268, x + 11, 282, x + 11, 368), c.WHITE, 1)
    pen.oval(385, 462, 115, 24, "#5a3822")
    for x in (315, 360, 405, 450):
        backdrops.flower(pen.at(x, rng.uniform(456, 472), rng.uniform(0.85, 1.05)), rng)
    body = pen.at(135, 308, 1.05)
    figure = Figure.draw(body, rng, (70, -74, 112, -96), STANDING, 16)
    for _ in range(30):
        fall = rng.uniform(0, 1)
        x, y = 226 + fall * rng.uniform(-34, 66), -22 + 74 * fall
        body.blob((x, y - 9, x + 4, y + 3, x - 4, y + 3), "#2a86d8")
    if present:
        can, colour = body.at(120, -44, turn=22), rng.choice((c.STEEL, c.YELLOW, c.RED))
        can.stroke(arc(-8, -24, 28, 26, -90, 90), shade(colour, 0.75), 6)
        can.line((24, 20, 90, -20), colour, 11, 1.5)
        can.poly((86, -24, 96, -42, 112, -14, 91, -14), colour, 1.5)
        can.poly((-38, -26, 26, -26, 32, 38, -44, 38), colour, 2)
    figure.fist(112, -96)
    figure.reach(-30, -52, -8, -14)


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


ACTIONS = {
    "hammer": hammering,
    "guitar": strumming,
    "umbrella": rain,
    "paintbrush": painting,
    "broom": sweeping,
    "tennis racket": tennis,
    "spoon": eating,
    "fishing rod": fishing,
    "watering can": watering,
}
"""By target. Each draws the target only if told that it is present."""


def paint(pen: Pen, shot: Shot) -> Truth:
    target, action = shot.design(list(ACTIONS.items()))
    action(backdrops.stage(pen, shot.rng, 0.92, 1.04), shot.rng, shot.control)
    return Truth(target, "present" if shot.control else None)
