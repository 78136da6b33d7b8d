"""Reads the code blocks of a Markdown page, and compares the output that it shows with the real one."""

import difflib
import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GAP = "..."
TOLERANCE = 0.15
"""By how much a real model's figure may differ from the shown one, since processors differ in their arithmetic."""
_FIGURE = re.compile(r"[-+]?\d+\.\d+")
_BLOCK = re.compile(r"(?:`([\w./-]+\.\w+)`:\n\n)?^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


@dataclass
class Step:
    """A block, or one command of a `console` block. `span` is where its shown output stands in the page."""

    language: str
    code: str
    line: int
    file: str | None = None
    shown: str | None = None
    span: tuple[int, int] | None = None


def steps_of(page):
    text, steps, end = page.read_text(encoding="utf-8"), [], 0
    for block in _BLOCK.finditer(text):
        file, language, code = block.groups()
        if language == "python" and file and not file.endswith(".py"):  # a name such as `judge.Model`
            file = None
        line = text.count("\n", 0, block.start(3))
        if language == "console":
            for found in _COMMAND.finditer(text, *block.span(3)):
                line = text.count("\n", 0, found.start()) + 1
                steps.append(
                    Step(language, found[1].replace("\\\n", " "), line, None, found[2], found.span(2))
                )
        elif language == "text" and steps and steps[-1].language == "python" and block.start() == end + 2:
            steps[-1].shown, steps[-1].span = code, block.span(3)
        else:
            steps.append(Step(language, code, line, None if language == "sh" else file))
        end = block.end()
    return steps


def _lines(text):
    return [line.rstrip() for line in text.rstrip().splitlines()]


def matches(shown, printed, loosely=False):
    """A line `...` stands for any lines, and `...` at a line's end for the rest of that line."""
    shown, printed = _lines(shown), _lines(printed)
    if loosely:
        shown = [part for line in shown for part in (GAP, line)] + [GAP]
    same, reached = _alike if loosely else _same, {0}
    for line in shown:
        if line.strip() == GAP:
            reached = set(range(min(reached), len(printed) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(printed) and same(line, printed[at])}
        if not reached:
            return False
    return len(printed) in reached


def _same(shown, printed):
    return printed.startswith(shown.removesuffix(GAP)) if shown.endswith(GAP) else shown == printed


def _alike(shown, printed):
    """The same words and whole numbers, and decimals that are near each other."""
    pairs = zip(_FIGURE.findall(shown), _FIGURE.findall(printed), strict=False)
    near = all(abs(float(ours) - float(theirs)) <= TOLERANCE for ours, theirs in pairs)
    return near and _same(_words(shown), _words(printed))


def _words(line):
    """Without what depends on the processor: decimals, the widths of columns, and the signature's arithmetic."""
    line = _FIGURE.sub("#", line).replace("+int8", "")
    return " ".join(re.sub("─+", "─", line).split())


def refreshed(shown, printed):
    """The real output, with the gaps of the shown one: each stretch becomes the real lines most like it."""
    real, stretches = _lines(printed), [[]]
    for line in _lines(shown):
        if line.strip() == GAP:
            stretches.append([])
        else:
            stretches[-1].append(line)
    kept, at = [], 0
    for number, stretch in enumerate(stretches):
        last = number == len(stretches) - 1
        if stretch or len(stretches) == 1:
            likest = _likest(stretch, real, at)
            start, at = likest if number else 0, len(real) if last else likest + len(stretch)
            cut = [line for line in stretch if line.endswith(GAP)]
            kept += [next((short for short in cut if _same(short, line)), line) for line in real[start:at]]
        kept += [] if last else [GAP]
    return "".join(line + "\n" for line in kept)


def _likest(stretch, real, first):
    def likeness(start):
        pairs = zip(stretch, real[start:], strict=False)
        return sum(difflib.SequenceMatcher(None, ours, theirs).ratio() for ours, theirs in pairs)

    return max(range(first, len(real)), key=likeness, default=first)
