"""Faces, chests to wear a badge on, and whole figures that can be posed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from judge._tone.drawing import colours as c
from judge._tone.drawing.colours import shade
from judge._tone.drawing.pen import Pen, arc

STANDING = ((-22, 72, -30, 146), (22, 72, 26, 146))
STRIDING = ((-30, 72, -66, 142), (46, 64, 52, 146))
SEATED = ((66, 2, 62, 78), (78, 6, 84, 82))


def head(pen: Pen, rng: Random, skin: str, gaze: float = 0) -> None:
    """About 30 in radius. `gaze` moves the features to the right."""
    x: float
    hair, style = rng.choice(c.HAIR), rng.choice(("short", "short", "long", "bun"))
    if style == "long":
        pen.box(-gaze / 2, -4, 66, 60, hair, 28)
        for x in (-22, 22):
            pen.box(x - gaze / 2, 14, 22, 50, hair, 9)
    if style == "bun":
        pen.disc(-2 * gaze, -34, 13, hair)
    pen.box(0, 32, 19, 22, shade(skin, 0.9), 6)
    pen.oval(0, 0, 27, 31, skin, 1.2)
    pen.shape([*arc(0, -4, 30, 31, -100, 88), (19, -15), (gaze, -19), (-16, -13)], hair)
    for x in (gaze - 10, gaze + 10):
        pen.oval(x, -1, 4.8, 3.8, c.WHITE)
        pen.disc(x + gaze / 6, -1, 2.7, c.BLACK)
        pen.line((x - 4, -8, x + 4, -8), shade(hair, 0.7), 1.5)
    pen.line((gaze, 3, gaze + 3, 10, gaze - 1, 11), shade(skin, 0.7), 1.3)
    pen.curve((gaze - 8, 17, gaze, 23, gaze + 8, 17), "#8a3530", 2)


def chest(pen: Pen, rng: Random, cloth: str, collar: bool, middle: float) -> None:
    """Chin to waist, filling the picture, with the neck above `middle`."""
    body, skin, seam = pen.at(middle, 0), rng.choice(c.SKIN), shade(cloth, 0.75)
    body.poly((-75, 30, -240, 85, -300, 160, -350, 600, 350, 600, 300, 160, 240, 85, 75, 30), cloth, 2)
    if not collar:
        body.oval(0, 45, 84, 62, seam)
    body.box(0, 10, 124, 160, shade(skin, 0.9), 60)
    body.oval(0, -62, 92, 100, skin, 1.5)
    if collar:
        body.box(0, 350, 34, 520, shade(cloth, 1.08), edge=1.2)
        for y in range(150, 600, 85):
            body.disc(0, y, 8, "#e9e4d6", 1.2)
    for side in (body, body.at(0, 0, flip=True)):
        side.curve((235, 88, 215, 260, 250, 600), seam, 2.5)
        side.curve((205, 400, 170, 440 + rng.uniform(0, 30), 120, 520), shade(cloth, 0.88), 3)
        if collar:
            side.poly((0, 92, 64, 18, 98, 42, 66, 138), shade(cloth, 1.2), 2)


@dataclass(frozen=True, slots=True)
class Figure:
    """Faces right, with the hips at the pen's origin. Limbs are x, y of the joint, then x, y of the end."""

    pen: Pen
    skin: str
    shirt: str
    lean: float

    @classmethod
    def draw(
        cls, pen: Pen, rng: Random, far_arm: Sequence[float], legs: Sequence[Sequence[float]], lean: float = 0
    ) -> Figure:
        """All but the near arm, which `reach` adds once any tool is in place."""
        figure, trousers = cls(pen, rng.choice(c.SKIN), rng.choice(c.CLOTH), lean), rng.choice(c.DARK)
        shoes = rng.choice((c.WHITE, "#5a3822", c.RED))
        if legs is not SEATED:
            pen.oval(4, 160, 90, 10, c.SHADOW)
        for hip, leg in zip((-12, 12), legs, strict=True):
            pen.line((hip, 0, *leg), shade(trousers, 1.12), 27, 1.2)
            pen.box(leg[2] + 9, leg[3] + 8, 46, 18, shoes, 8, 1.2)
        figure._arm(24, far_arm)
        torso = (-27, 2, 27, 2, lean + 32, -98, lean + 16, -114, lean - 16, -114, lean - 32, -98)
        pen.poly(torso, figure.shirt, 1.2)
        head(pen.at(lean * 1.25, -148, turn=lean / 2), rng, figure.skin, 7)
        figure.fist(*far_arm[2:])
        return figure

    def reach(self, *arm: float) -> None:
        self._arm(-22, arm)
        self.fist(*arm[2:])

    def fist(self, x: float, y: float) -> None:
        self.pen.box(x, y, 22, 21, self.skin, 8, 1.2)
        for dy in (-4.5, 0, 4.5):
            self.pen.line((x + 2, y + dy, x + 10, y + dy), shade(self.skin, 0.65), 1)

    def _arm(self, shoulder: float, arm: Sequence[float]) -> None:
        self.pen.line(arm, self.skin, 15, 1.2)
        self.pen.line((self.lean + shoulder, -99, *arm[:2]), self.shirt, 21, 1.2)


def swish(pen: Pen, x: float, y: float, radius: float, start: float, end: float) -> None:
    """The lines by which a drawing shows a swing."""
    for step in (0, 9, 18):
        pen.stroke(arc(x, y, radius + step, radius + step, start + step / 2, end - step / 2), "#62676e", 1.6)
