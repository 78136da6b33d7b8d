"""Many faces from the one font that Pillow bundles, so that no system font can change an image."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from random import Random

from PIL import Image, ImageDraw, ImageFont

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
