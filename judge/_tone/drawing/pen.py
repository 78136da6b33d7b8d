"""Shapes and text on a 512-unit picture. A pen can be moved, scaled, turned and mirrored.

Every face is made from the one font that Pillow bundles, so that no system font can change an image.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from random import Random

from PIL import Image, ImageDraw, ImageFont

from judge._tone.drawing.colours import shade

_EM = 72
"""Letters are drawn once at this size, and scaled."""


@lru_cache(maxsize=2048)
def _letter(letter: str, weight: int) -> tuple[Image.Image, float]:
    """Its mask, and how far it moves the next letter on."""
    font = ImageFont.load_default(_EM)
    mask = Image.new("L", (_EM * 5 // 4, _EM * 3 // 2))
    ImageDraw.Draw(mask).text((8, 8), letter, 255, font, stroke_width=weight)
    return mask, font.getlength(letter) + 1.5 * weight


@dataclass(frozen=True, slots=True)
class Face:
    weight: int = 1
    slant: float = 0
    width: float = 1
    spacing: float = 0
    capitals: bool = False

    @classmethod
    def any(cls, rng: Random) -> Face:
        capitals, slant = rng.random() < 0.4, rng.choice((0, 0, 0.2))
        weight = rng.randint(1, 3 if capitals else 2)  # any heavier, and an i loses its dot
        return cls(weight, slant, rng.uniform(0.8, 1.15), rng.choice((0, 0, 3, 7)), capitals)

    def cased(self, text: str) -> str:
        return text.upper() if self.capitals else text

    def mask(self, text: str, size: float, fit: float) -> Image.Image:
        letters = [_letter(letter, self.weight) for letter in self.cased(text)]
        length = sum(step + self.spacing for _, step in letters)
        line, x = Image.new("L", (int(length) + 2 * _EM, _EM * 3 // 2)), _EM / 2
        for letter, step in letters:
            line.paste(255, (round(x), 0), letter)
            x += step + self.spacing
        if self.slant:
            shear = (1, self.slant, -self.slant * _EM, 0, 1, 0)
            line = line.transform(line.size, Image.Transform.AFFINE, shear, Image.Resampling.BILINEAR)
        line = line.crop(line.getbbox())
        scale = min(size / _EM, fit / (line.width * self.width))
        shrunk = (max(1, round(line.width * self.width * scale)), max(1, round(line.height * scale)))
        return line.resize(shrunk, Image.Resampling.BILINEAR)


PLAIN, HEAVY = Face(), Face(weight=3)


Point = tuple[float, float]
SIZE = 512
MARGIN = 48
"""Painted beyond each edge, for the camera to tilt into."""
FINE = 2
"""Pixels a unit. Pillow's shapes have hard edges, which shrinking smooths."""


def polar(radius: float, degrees: float) -> Point:
    """Clockwise from straight up, as on a dial."""
    return radius * math.sin(math.radians(degrees)), -radius * math.cos(math.radians(degrees))


def arc(x: float, y: float, rx: float, ry: float, start: float = 0, end: float = 360) -> list[Point]:
    steps = max(4, int(abs(end - start) / (4 if max(rx, ry) > 40 else 15)))
    around = (polar(1, start + (end - start) * step / steps) for step in range(steps + 1))
    return [(x + rx * dx, y + ry * dy) for dx, dy in around]


def pairs(flat: Sequence[float]) -> list[Point]:
    return list(zip(flat[::2], flat[1::2], strict=True))


def smooth(points: Sequence[Point], closed: bool = False) -> list[Point]:
    """Rounds a path by cutting its corners three times."""
    path = list(points)
    for _ in range(3):
        cut = [
            (ax + (bx - ax) * part, ay + (by - ay) * part)
            for (ax, ay), (bx, by) in pairwise([*path, path[0]] if closed else path)
            for part in (0.25, 0.75)
        ]
        path = cut if closed else [path[0], *cut, path[-1]]
    return path


@dataclass(frozen=True, slots=True)
class Pen:
    """Boxes and ovals are placed by their centres. Paths are flat: x, y, x, y. `edge` is an outline's width."""

    image: Image.Image
    written: list[str]
    """All text so far, shared by every pen of the picture."""
    origin: Point = (MARGIN * FINE, MARGIN * FINE)
    scale: float = FINE
    angle: float = 0
    mirror: int = 1

    @classmethod
    def fresh(cls) -> Pen:
        return cls(Image.new("RGB", ((SIZE + 2 * MARGIN) * FINE,) * 2), [])

    def at(self, x: float, y: float, scale: float = 1, turn: float = 0, flip: bool = False) -> Pen:
        """A pen with its origin at that point, turned clockwise by so many degrees."""
        return replace(
            self,
            origin=self._pixels([(x, y)])[0],
            scale=self.scale * scale,
            angle=self.angle + turn * self.mirror,
            mirror=-self.mirror if flip else self.mirror,
        )

    def fill(self, colour: str) -> None:
        self.image.paste(colour, (0, 0, *self.image.size))

    def shape(self, points: Sequence[Point], colour: str, edge: float = 0) -> None:
        self._draw(colour).polygon(self._pixels(points), colour)
        if edge:
            self.stroke([*points, points[0]], shade(colour, 0.6), edge)

    def stroke(self, points: Sequence[Point], colour: str, width: float) -> None:
        draw, pixels, radius = self._draw(colour), self._pixels(points), width * self.scale / 2
        draw.line(pixels, colour, max(1, round(2 * radius)))
        if radius > 2 and len(colour) == 7:  # round joints would show through a see-through line
            for x, y in pixels:
                draw.ellipse((x - radius + 0.5, y - radius + 0.5, x + radius - 0.5, y + radius - 0.5), colour)

    def poly(self, path: Sequence[float], colour: str, edge: float = 0) -> None:
        self.shape(pairs(path), colour, edge)

    def blob(self, path: Sequence[float], colour: str, edge: float = 0) -> None:
        self.shape(smooth(pairs(path), closed=True), colour, edge)

    def line(self, path: Sequence[float], colour: str, width: float = 2, edge: float = 0) -> None:
        if edge:
            self.stroke(pairs(path), shade(colour, 0.6), width + 2 * edge)
        self.stroke(pairs(path), colour, width)

    def curve(self, path: Sequence[float], colour: str, width: float = 2) -> None:
        self.stroke(smooth(pairs(path)), colour, width)

    def box(self, x: float, y: float, w: float, h: float, colour: str, r: float = 0, edge: float = 0) -> None:
        dx, dy, points = w / 2 - r, h / 2 - r, []
        for quarter, (cx, cy) in enumerate(((dx, -dy), (dx, dy), (-dx, dy), (-dx, -dy))):
            corner = (x + cx, y + cy)
            points += arc(*corner, r, r, 90 * quarter, 90 * quarter + 90) if r else [corner]
        self.shape(points, colour, edge)

    def oval(self, x: float, y: float, rx: float, ry: float, colour: str, edge: float = 0) -> None:
        self.shape(arc(x, y, rx, ry), colour, edge)

    def disc(self, x: float, y: float, r: float, colour: str, edge: float = 0) -> None:
        self.oval(x, y, r, r, colour, edge)

    def text(
        self, x: float, y: float, text: str, size: float, colour: str, face: Face = PLAIN, fit: float = SIZE
    ) -> None:
        """Centred on the point, and no wider than `fit`."""
        self.written.append(face.cased(text))
        self.stamp(x, y, face.mask(text, size * self.scale, fit * self.scale), colour)

    def stamp(self, x: float, y: float, mask: Image.Image, colour: str) -> None:
        """Paints through a mask that is already at the picture's scale. It is turned, but never mirrored."""
        if self.angle:
            mask = mask.rotate(-self.angle, Image.Resampling.BILINEAR, expand=True)
        px, py = self._pixels([(x, y)])[0]
        self.image.paste(colour, (round(px - mask.width / 2), round(py - mask.height / 2)), mask)

    def _draw(self, colour: str) -> ImageDraw.ImageDraw:
        return ImageDraw.Draw(self.image, "RGB" if len(colour) == 7 else "RGBA")

    def _pixels(self, points: Sequence[Point]) -> list[Point]:
        (ox, oy), turn, side = self.origin, math.radians(self.angle), self.mirror
        cos, sin = self.scale * math.cos(turn), self.scale * math.sin(turn)
        # Rounded, so that the last bit of a platform's sine does not move a pixel.
        return [
            (round(ox + side * x * cos - y * sin, 3), round(oy + side * x * sin + y * cos, 3))
            for x, y in points
        ]
