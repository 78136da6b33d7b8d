"""Turns a flat painting into a snapshot: perspective, uneven light, grain and JPEG."""

from __future__ import annotations

import io
from random import Random

import numpy as np
from PIL import Image

from judge._tone.drawing.pen import FINE, MARGIN, SIZE


def photograph(painting: Image.Image, rng: Random) -> bytes:
    view = painting.reduce(FINE).transform(
        (SIZE, SIZE), Image.Transform.PERSPECTIVE, _viewpoint(rng), Image.Resampling.BILINEAR
    )
    # Whole numbers throughout, which come out the same on every processor.
    pixels = np.asarray(view).astype(np.uint16)
    pixels *= np.asarray(_light(rng))
    pixels >>= 8
    grain = np.frombuffer(rng.randbytes(SIZE * SIZE), np.uint8).reshape(SIZE, SIZE, 1)
    pixels += grain // rng.choice((20, 28, 40, 64))
    file = io.BytesIO()
    Image.fromarray(np.minimum(pixels, 255).astype(np.uint8)).save(file, "JPEG", quality=rng.randint(78, 88))
    return file.getvalue()


def _viewpoint(rng: Random) -> tuple[float, ...]:
    """Maps the view into the painting. At its most extreme, a corner moves by less than the margin."""
    roll, half = rng.uniform(-0.045, 0.045), SIZE / 2
    g, h = rng.uniform(-0.05, 0.05) / half, rng.uniform(-0.04, 0.04) / half
    centre, w = half + MARGIN, 1 - (g + h) * half
    across = (1 + centre * g, centre * h - roll, centre * w - half * (1 - roll))
    down = (roll + centre * g, 1 + centre * h, centre * w - half * (1 + roll))
    return tuple(value / w for value in (*across, *down, g, h))


def _light(rng: Random) -> Image.Image:
    """How much of each colour arrives, out of 256: a warm or cool lamp that fades with distance."""
    x, y, fade, warmth = rng.uniform(1, 6), rng.uniform(0, 4), rng.uniform(0.3, 0.9), rng.randint(-8, 12)
    lamp = (255 + min(warmth, 0), 253, 255 - max(warmth, 0))
    squares = ((column - x) * (column - x) + (row - y) * (row - y) for row in range(8) for column in range(8))
    cells = bytes(round(level - fade * square) for square in squares for level in lamp)
    return Image.frombytes("RGB", (8, 8), cells).resize((SIZE, SIZE), Image.Resampling.BILINEAR)
