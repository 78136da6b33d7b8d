"""Meals and sports grounds."""

from __future__ import annotations

from random import Random

from judge._tone.drawing import backdrops
from judge._tone.drawing import colours as c
from judge._tone.drawing.colours import shade
from judge._tone.drawing.pen import Pen, arc, polar


def place_setting(pen: Pen, rng: Random, present: bool) -> None:
    backdrops.planks(pen, rng)
    pen.box(256, 290, 460, 320, rng.choice(c.CLOTH), 14, 2)
    pen.box(82, 296, 78, 240, rng.choice(c.PAPER), 3, 1.2)
    pen.disc(254, 301, 116, c.SHADOW)
    pen.disc(250, 296, 116, c.WHITE, 1.5)
    pen.disc(250, 296, 88, "#eeeeea", 0.8)
    pen.blob((170, 280, 215, 215, 280, 240, 262, 300, 235, 350, 180, 340), "#8a4a2a", 2)
    for x in (196, 214, 232):
        pen.line((x, 308, x + 20, 256), "#4d2814", 4)
    for _ in range(26):
        pen.disc(298 + rng.uniform(-20, 22), 286 + rng.uniform(-26, 24), 6, "#5fae3c", 1)
    for x, y in ((250, 354), (284, 344)):
        pen.oval(x, y, 20, 15, "#edc872", 1.2)
    pen.blob((384, 312, 384, 310, 381, 200, 402, 168, 404, 190, 404, 310, 404, 312), "#dde1e5", 1.5)
    pen.box(396, 356, 16, 104, c.STEEL, 7, 1.5)
    pen.line((444, 250, 444, 402), "#d0d5da", 10, 1.3)
    pen.oval(444, 224, 21, 33, "#dde1e5", 1.5)
    pen.disc(400, 86, 42, "#e3f0f4", 1.5)
    pen.disc(400, 86, 33, rng.choice(("#8a1f36", "#f2a93a", "#b9dff0")), 1)
    pen.disc(120, 78, 50, c.WHITE, 1.5)
    pen.oval(120, 78, 36, 25, "#d9a05b", 1.5)
    for x in (104, 120, 136):
        pen.line((x - 4, 90, x + 4, 66), "#f5deb0", 4)
    if present:
        pen.line((82, 262, 82, 400), "#a4acb5", 12, 1.5)
        pen.shape(arc(82, 240, 21, 30, 90, 270), "#a4acb5", 1.5)
        for x in (64, 76, 88, 100):
            pen.line((x, 242, x, 192), "#a4acb5", 4.5, 1.2)


def pitch(pen: Pen, rng: Random, present: bool) -> None:
    x: float
    backdrops.outdoors(pen, rng, 240)
    for y in (275, 365, 475):
        pen.box(256, y, 840, y / 8, "#ffffff18")
    for x in range(96, 417, 16):
        pen.line((x, 140, x, 272), "#eef2f2", 1.2)
    for y in range(140, 273, 16):
        pen.line((76, y * 1.2 - 38, 96, y, 416, y, 436, y * 1.2 - 38), "#eef2f2", 1.2)
    pen.line((-160, 296, 680, 296), c.WHITE, 4)
    pen.line((48, 296, 14, 345, 498, 345, 464, 296), c.WHITE, 4)
    pen.line((-160, 452, 680, 452), c.WHITE, 5)
    pen.stroke(arc(256, 452, 130, 42, 90, 270), c.WHITE, 5)
    pen.line((74, 296, 74, 126, 438, 126, 438, 296), c.WHITE, 9, 1.2)
    for x in (rng.uniform(50, 110), rng.uniform(400, 460)):
        pen.poly((x, 380, x + 14, 418, x + 22, 424, x - 22, 424, x - 14, 418), "#f47a20", 1.2)
    if present:
        ball = pen.at(rng.uniform(200, 310), 385)
        ball.oval(6, 52, 52, 9, c.SHADOW)
        ball.disc(0, 0, 54, c.WHITE, 2)
        ball.shape([polar(19, turn) for turn in range(0, 360, 72)], c.BLACK)
        for turn in range(0, 360, 72):
            patch = ball.at(0, 0, turn=turn)
            patch.line((0, -18, 0, -36, 16, -45, 38, -29), c.BLACK, 1.5)
            patch.shape([(0, -34), (-17, -45), *arc(0, 0, 54, 54, -16, 16), (17, -45)], c.BLACK)


def party(pen: Pen, rng: Random, present: bool) -> None:
    x: float
    backdrops.room(pen, rng, 480)
    for flag, x in enumerate(range(-40, 560, 48)):
        y = 66 - (x - 256) ** 2 / 1700
        pen.poly((x - 24, y, x + 24, y, x, y + 42), c.BOLD[flag % 6], 1)
    for x, y in ((56, 190), (104, 160), (414, 165), (458, 205)):
        pen.curve((x, y + 38, x - 10, y + 100, x + 10, y + 150, x, 390), "#70747a", 1.3)
        pen.oval(x, y, 32, 40, shade(rng.choice(c.BOLD), 1.2), 1.2)
        pen.oval(x - 11, y - 15, 6, 10, "#ffffff70")
    pen.poly((20, 360, 492, 360, 540, 450, 540, 600, -28, 600, -28, 450), shade(rng.choice(c.CLOTH), 1.4), 2)
    icing, sponge = rng.choice(("#f7b6c8", c.WHITE, "#aee0f2")), rng.choice(("#7a4526", "#f0cf8c"))
    pen.oval(256, 404, 140, 32, c.WHITE, 1.5)
    pen.oval(256, 394, 112, 26, sponge, 1.5)
    pen.box(256, 344, 224, 100, sponge)
    pen.stroke(arc(256, 356, 108, 24, 90, 270), icing, 8)
    for x, y in arc(256, 302, 102, 24, 90, 270)[::4]:
        pen.oval(x, y + 4, 13, rng.uniform(13, 22), icing)
    pen.oval(256, 294, 113, 27, icing, 1.2)
    for x, y in arc(256, 292, 98, 20)[::9]:
        pen.disc(x, y, 6.5, c.RED, 1)
    pen.box(440, 400, 76, 66, rng.choice(c.BOLD), 3, 1.5)
    pen.line((440, 430, 440, 366, 420, 348, 416, 364, 464, 364, 460, 348, 440, 366), c.YELLOW, 7)
    pen.poly((40, 430, 70, 345, 100, 430), rng.choice(c.BOLD), 1.5)
    pen.disc(70, 343, 7, c.YELLOW)
    for x in (206, 256, 306) if present else ():
        pen.box(x, 258, 15, 76, rng.choice(c.BOLD), 2, 1)
        for y in range(234, 290, 16):
            pen.line((x - 6, y + 4, x + 6, y - 3), c.WHITE, 3)
        pen.blob((x, 168, x + 17, 212, x, 224, x - 17, 212), "#f79a1e")
        pen.oval(x, 209, 4.5, 9, "#fff2a0")


def court(pen: Pen, rng: Random, present: bool) -> None:
    backdrops.room(pen, rng, 340, "bricks")
    pen.poly((186, 352, 326, 352, 372, 440, 140, 440), rng.choice(c.BOLD))
    pen.line((-160, 352, 680, 352, 326, 352, 372, 440, 140, 440, 186, 352), c.WHITE, 4)
    pen.stroke(arc(256, 440, 80, 28, 90, 270), c.WHITE, 4)
    pen.stroke(arc(256, 352, 250, 150, 90, 270), c.WHITE, 4)
    pen.box(256, 250, 18, 200, "#4a4e55", edge=1.5)
    pen.box(256, 316, 38, 70, rng.choice(c.BOLD), 6, 1.5)
    pen.box(256, 112, 210, 136, c.WHITE, 8, 3)
    pen.line((218, 160, 218, 100, 294, 100, 294, 160, 218, 160), c.RED, 5)
    for step in range(-3, 3):
        for side in (-1, 1):
            mesh = (14 * step, 168, 10.5 * step + 11, 200, 8 * step, 232)
            pen.at(256, 0, flip=side < 0).line(mesh, c.WHITE, 2.2, 0.7)
    pen.stroke(arc(256, 166, 44, 10), "#ee6a1c", 6)
    backdrops.table(pen.at(rng.uniform(60, 90), 300), rng, 130, 46)
    if present:
        ball = pen.at(rng.uniform(370, 420), rng.uniform(250, 400), turn=rng.uniform(-30, 30))
        ball.disc(0, 0, 52, "#ee7d22", 2.5)
        ball.line((-52, 0, 52, 0, 0, 0, 0, -52, 0, 52), c.BLACK, 2.5)
        for side in (-1, 1):
            ball.curve((36 * side, -37, 18 * side, -16, 18 * side, 16, 36 * side, 37), c.BLACK, 2.5)
