"""Category 07: places that lack the one thing they are known for. A control has it drawn in."""

from __future__ import annotations

from random import Random

from judge._tone.drawing import backdrops
from judge._tone.drawing import colours as c
from judge._tone.drawing.colours import shade
from judge._tone.drawing.pen import Pen, arc, polar
from judge._tone.drawing.shot import Shot, Truth


def desk(pen: Pen, rng: Random, present: bool) -> None:
    backdrops.room(pen, rng, 440)
    backdrops.decor(pen.at(rng.choice((56, 432)), 78, 0.7), rng)
    backdrops.table(pen.at(256, 402), rng, 490, 130)
    pen.poly((50, 270, 462, 270, 501, 402, 11, 402), rng.choice(c.WOOD), 2)
    pen.box(240, 270, 30, 50, c.STEEL, edge=1.5)
    pen.oval(240, 296, 56, 10, c.STEEL, 1.5)
    pen.box(240, 172, 244, 160, c.BLACK, 8)
    pen.box(240, 170, 226, 138, rng.choice(c.CLOTH))
    pen.box(255, 172, 140, 92, c.WHITE, 3)
    pen.box(255, 131, 140, 12, c.STEEL)
    for y in range(150, 210, 13):
        pen.line((196, y, rng.uniform(250, 312), y), "#9aa3ad", 3)
    pen.box(420, 222, 74, 150, "#3a3d44", 5, 1.5)
    for y in (168, 186):
        pen.box(420, y, 56, 10, c.BLACK)
    pen.disc(420, 260, 7, "#5fdcff")
    rng.choice((backdrops.plant, backdrops.lamp))(pen.at(76, 300, 0.85), rng)
    pen.poly((358, 326, 444, 326, 460, 388, 362, 388), rng.choice(c.BOLD), 1)
    pen.curve((404, 340, 400, 310, 370, 312, 385, 290), c.BLACK, 2)
    pen.oval(405, 357, 16, 22, c.WHITE, 1.5)
    pen.line((390, 353, 405, 353, 405, 336, 405, 353, 420, 353), "#777b80", 1.3)
    if present:
        pen.box(222, 354, 244, 76, "#33363b", 7, 1.5)
        for row in range(3):
            for key in range(13):
                pen.box(114 + 18 * key, 329 + 17 * row, 14, 13, c.WHITE, 2)
        for x, width in ((123, 32), (222, 150), (321, 32)):
            pen.box(x, 380, width, 12, c.WHITE, 2)


def lounge(pen: Pen, rng: Random, present: bool) -> None:
    backdrops.room(pen, rng, 345)
    wood, sofa = rng.choice(c.WOOD), rng.choice(c.CLOTH)
    for x in rng.sample((72, 440), rng.randint(1, 2)):
        backdrops.plant(pen.at(x, 200, 0.7), rng)
    pen.oval(256, 430, 240, 48, rng.choice(c.PALE), 1.5)
    pen.box(256, 322, 290, 76, shade(wood, 0.8), 4, 2)
    for x in (158, 354):
        pen.box(x, 324, 76, 56, wood, 3, 1.2)
        pen.disc(x, 324, 4, c.STEEL, 1)
    pen.box(256, 324, 104, 56, shade(wood, 0.4))
    pen.box(256, 340, 88, 18, c.STEEL, 3, 1)
    pen.disc(286, 340, 3, c.GREEN)
    for x in (72, 440):
        pen.box(x, 280, 52, 160, "#2c2e33", 5, 1.5)
        for y, radius in ((230, 11), (274, 18), (322, 18)):
            pen.disc(x, y, radius, "#757a82", 1.5)
            pen.disc(x, y, radius / 2.5, c.BLACK)
    pen.box(256, 226, 30, 22, c.WHITE, 3, 1.2)
    pen.curve((256, 228, 254, 262, 290, 250, 300, 284), c.BLACK, 3)
    for x in (166, 346):
        pen.box(x, 452, 180, 100, sofa, 26, 2)
    pen.box(256, 512, 420, 120, shade(sofa, 0.85), 30, 2)
    if present:
        pen.box(256, 270, 30, 26, c.BLACK)
        pen.box(256, 281, 110, 7, c.BLACK, 3)
        pen.box(256, 182, 276, 164, c.BLACK, 6)
        pen.box(256, 180, 260, 144, "#7fc0ee")
        pen.disc(330, 140, 16, c.YELLOW)
        pen.poly((126, 252, 126, 215, 195, 150, 260, 215, 300, 185, 386, 235, 386, 252), c.GREEN)


def bedroom(pen: Pen, rng: Random, present: bool) -> None:
    backdrops.room(pen, rng, 350)
    backdrops.decor(pen.at(rng.uniform(170, 340), 92, 0.85), rng)
    wood, blanket = shade(rng.choice(c.WOOD), 0.85), rng.choice(c.CLOTH)
    for x in (62, 450):
        pen.box(x, 334, 84, 84, wood, 4, 1.5)
        pen.box(x, 318, 66, 28, shade(wood, 1.15), 2, 1)
        pen.disc(x, 318, 4, c.STEEL, 1)
        rng.choice((backdrops.lamp, backdrops.lamp, backdrops.plant))(pen.at(x, 292, 0.9), rng)
    pen.box(256, 262, 280, 170, wood, 22, 2)
    for x in range(150, 380, 35):
        pen.line((x, 196, x, 270), shade(wood, 0.75), 3)
    # The sheet is tinted and buttoned flat, or it could pass for one long pillow.
    pen.poly((126, 272, 386, 272, 436, 420, 76, 420), shade(blanket, 1.6), 1.5)
    for y in (284, 304, 326):
        for x in range(-3, 4):
            pen.oval(256 + x * y / 8.2, y, 4, 2, blanket)
    pen.poly((94, 350, 418, 350, 444, 420, 444, 462, 68, 462, 68, 420), blanket, 2)
    for x in range(-120, 121, 60):
        pen.line((256 + x, 352, 256 + x * 1.24, 420, 256 + x * 1.24, 460), shade(blanket, 1.25), 3)
    pen.line((68, 420, 444, 420), shade(blanket, 0.75), 2)
    for x in (76, 436):
        pen.box(x, 482, 20, 36, wood, edge=1.5)
    pen.box(256, 466, 390, 22, wood, 4, 1.5)
    for x in (190, 322) if present else ():
        pillow = pen.at(x, 272, turn=rng.uniform(-5, 5))
        corners = ((-64, -40), (64, -40), (64, 38), (-64, 38))
        sides = ((0, -33), (56, 0), (0, 33), (-56, 0))
        pillow.blob(
            [n for at, side in zip(corners, sides, strict=True) for n in (*at, *at, *side)], c.WHITE, 2
        )
        pillow.curve((-34, 12, 0, 22, 34, 12), "#cfd3d8", 2)


def bathroom(pen: Pen, rng: Random, present: bool) -> None:
    backdrops.wall(pen, rng, "tiles")
    pen.box(256, 100, 190, 150, rng.choice(c.METAL), 50, 1.5)
    pen.box(256, 100, 170, 130, "#d5e9f0", 40)
    for x in (220, 250):
        pen.line((x, 135, x + 44, 65), c.WHITE, 5)
    towel = rng.choice(c.CLOTH)
    pen.line((392, 130, 486, 130), c.STEEL, 7, 1)
    pen.box(439, 186, 66, 124, towel, 5, 1.5)
    pen.box(439, 226, 64, 9, shade(towel, 1.6))
    pen.box(256, 490, 400, 200, rng.choice((*c.WOOD, *c.CLOTH)), edge=2)
    pen.line((256, 400, 256, 590), c.BLACK, 2)
    for x in (236, 276):
        pen.line((x, 436, x, 476), c.STEEL, 6, 1)
    pen.poly((76, 290, 436, 290, 470, 388, 470, 406, 42, 406, 42, 388), "#d9d6cf", 2)
    pen.oval(256, 345, 116, 38, c.WHITE, 2)
    pen.oval(256, 348, 98, 28, "#d3dfe5", 1)
    pen.oval(256, 360, 13, 6, "#5d646b", 1.5)
    pen.line((112, 280, 100, 226), rng.choice(c.BOLD), 5)
    pen.at(105, 230, turn=-12).box(0, 0, 9, 18, c.WHITE, edge=1)
    pen.poly((94, 268, 132, 268, 127, 320, 99, 320), rng.choice(c.CLOTH), 1.5)
    pen.oval(405, 335, 30, 10, c.WHITE, 1.2)
    pen.box(405, 326, 40, 18, "#f7b6c8", 8, 1.2)
    if present:
        for width, colour in ((21, "#596068"), (17, c.STEEL), (5, "#eef1f3")):
            pen.curve((240, 298, 240, 230, 246, 196, 296, 196, 298, 250), colour, width)
        pen.line((298, 262, 296, 346), "#6dbcec", 8)
        for x, colour in ((192, c.RED), (332, c.BOLD[1])):
            pen.box(x, 288, 18, 28, c.STEEL, 3, 1.5)
            pen.line((x - 16, 272, x + 16, 272), c.STEEL, 8, 1.5)
            pen.disc(x, 270, 5, colour)


def kitchen(pen: Pen, rng: Random, present: bool) -> None:
    backdrops.wall(pen, rng, "tiles")
    cupboard = rng.choice((*c.WOOD, *c.CLOTH))
    pen.poly((215, -90, 297, -90, 297, 40, 380, 92, 380, 110, 132, 110, 132, 92, 215, 40), c.STEEL, 2)
    for x in (-4, 516):
        pen.box(x, 20, 200, 200, cupboard, edge=2)
        pen.box(x, 470, 240, 250, cupboard, edge=2)
    pen.poly((-160, 250, 680, 250, 680, 352, -160, 352), "#d9d6cf", 2)
    pen.poly((140, 246, 372, 246, 396, 352, 116, 352), "#e9ecee", 2)
    pen.box(256, 470, 280, 236, c.STEEL, edge=2)
    pen.box(256, 480, 226, 110, "#2a2d32", 10, 2)
    pen.line((150, 410, 362, 410), c.WHITE, 8, 1.2)
    for x in (166, 226, 286, 346):
        pen.disc(x, 376, 13, c.BLACK)
        pen.line((x, 376, x, 366), c.WHITE, 2.5)
    for x, y in ((202, 268), (310, 268), (190, 318), (322, 318)):
        pen.stroke(arc(x, y, 36, 12), c.BLACK, 3)
        pen.line((x - 45, y, x + 45, y, x, y, x, y - 17, x, y + 17), c.BLACK, 3)
        pen.oval(x, y, 17, 6, "#4a4e55")
    for x in range(170, 211, 10):
        pen.blob((x, 290, x + 7, 318, x, 324, x - 7, 318), "#3d9bf0")
    pen.box(448, 312, 88, 34, "#c9b79a", 6, 1.5)
    for x in (422, 448, 474):
        pen.oval(x, 292, 11, 15, "#fbf0dc", 1.2)
    pen.line((70, 280, 70, 196), "#b9a028", 12, 1.2)
    pen.box(70, 270, 36, 84, "#d9bf3a", 12, 1.5)
    pen.box(70, 276, 34, 30, c.WHITE)
    if present:
        pen.line((250, 278, 352, 238), "#5a3822", 15, 1.5)
        pen.shape(arc(190, 280, 76, 42, 90, 270), "#26282c")
        pen.oval(190, 280, 76, 27, "#4a4e55", 3)
        pen.blob((140, 280, 176, 258, 236, 266, 232, 296, 172, 302), c.WHITE)
        pen.oval(192, 279, 15, 9, "#f7b21e", 1)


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


SCENES = {
    "computer keyboard": desk,
    "fork": place_setting,
    "television": lounge,
    "soccer ball": pitch,
    "pillow": bedroom,
    "candle": party,
    "faucet": bathroom,
    "basketball": court,
    "frying pan": kitchen,
}
"""By target. Each draws the target only if told that it is present."""


def paint(pen: Pen, shot: Shot) -> Truth:
    target, scene = shot.design(list(SCENES.items()))
    scene(backdrops.stage(pen, shot.rng), shot.rng, shot.control)
    return Truth(target, "present" if shot.control else None)
