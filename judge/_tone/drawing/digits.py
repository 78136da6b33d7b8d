"""Seven-segment and dot-matrix digits."""

from __future__ import annotations

from judge._tone.drawing.pen import Pen

_LIT = ("abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg")
_SEGMENTS = {
    "a": (0, -44),
    "b": (22, -22),
    "c": (22, 22),
    "d": (0, 44),
    "e": (-22, 22),
    "f": (-22, -22),
    "g": (0, 0),
}
_DOTS = (  # seven rows of five, each row a hexadecimal byte
    "0e11111111110e",
    "040c040404040e",
    "0e11010204081f",
    "1e01010e01011e",
    "02060a121f0202",
    "1f101e0101110e",
    "0608101e11110e",
    "1f010204080808",
    "0e11110e11110e",
    "0e11110f01020c",
)
_MARKS = {".": (43,), ":": (-20, 20)}


def show(pen: Pen, text: str, colour: str, fit: float, dotted: bool, slant: float) -> None:
    """Digits, points and colons, centred, at most 100 high and `fit` wide."""
    pen.written.append(text)
    steps = [24 if mark in _MARKS else 72 for mark in text]
    row, x = pen.at(0, 0, min(1, fit / sum(steps))), -sum(steps) / 2
    for mark, step in zip(text, steps, strict=True):
        cell = row.at(x + step / 2, 0)
        x += step
        if mark in _MARKS:
            for y in _MARKS[mark]:
                cell.disc(0 if dotted else -slant * y, y, 7, colour)
        elif dotted:
            _matrix(cell, int(mark), colour)
        else:
            _segments(cell, int(mark), colour, slant)


def _matrix(pen: Pen, digit: int, colour: str) -> None:
    for row, bits in enumerate(bytes.fromhex(_DOTS[digit])):
        for column in range(5):
            if bits & (16 >> column):
                pen.box(12 * (column - 2), 14 * (row - 3), 10.5, 12.5, colour, 3)


def _segments(pen: Pen, digit: int, colour: str, slant: float) -> None:
    flat = ((-21, 0), (-15, -6), (15, -6), (21, 0), (15, 6), (-15, 6))
    for name in _LIT[digit]:
        x, y = _SEGMENTS[name]
        outline = [(dy, dx) for dx, dy in flat] if x else flat
        pen.shape([(x + dx - slant * (y + dy), y + dy) for dx, dy in outline], colour)
