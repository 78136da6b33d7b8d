"""Chores and everyday errands."""

from __future__ import annotations

from random import Random

from judge._tone.drawing import backdrops
from judge._tone.drawing import colours as c
from judge._tone.drawing.colours import shade
from judge._tone.drawing.pen import Pen, arc
from judge._tone.drawing.people import SEATED, STANDING, STRIDING, Figure, swish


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
