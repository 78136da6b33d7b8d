"""Reads a text as Markdown: its blocks, without their markup, and where each character stands in the source."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise, zip_longest
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.common.html_blocks import block_names
from markdown_it.rules_block import StateBlock, paragraph
from markdown_it.rules_block.table import escapedSplit
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

Kind = Literal["prose", "heading", "code", "row"]

_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_BULLET = re.compile(r"(?<![^\r\n])([ \t]*+)[•◦▪‣·–](?=[ \t])")
_LABEL = r"(?:[^\W\d]{1,12}[ :.#-]{0,2})?\^?[0-9]{1,3}"
_CITATION = re.compile(
    rf"""[ ]?(?:
        \[{{1,2}}{_LABEL}(?:[,;–-][ ]?{_LABEL}){{0,20}}\]{{1,2}} (?:\([^\s()]{{1,500}}\))?  # [1], [doc2](url)
        | \[\^[^\s\[\]]{{1,40}}\]                                                 # [^note]
        | \(\[[^\[\]\n]{{1,100}}\]\([^\s()]{{1,500}}\)\)                          # ([source](url))
        | 【[^【】\n]{{0,40}}[0-9†][^【】\n]{{0,60}}】
    )""",
    re.VERBOSE,
)
_HIDDEN = "⁂"
"""Stands for each character of a citation. Markdown takes it for punctuation, as it does a bracket."""
_DEEPEST = 20
_BETWEEN_DIGITS = re.compile(r"(?<=[0-9])\*[0-9]")
_ELEMENT = re.compile(r"</?(\w+)")
_INLINE_ELEMENTS = frozenset("a b code del em font i img mark small span strong sub sup u".split())
_BREAKING_ELEMENTS = frozenset(["br", *block_names])


@dataclass(slots=True)
class Block:
    """A paragraph, a heading, a fence's code or a table's row."""

    kind: Kind
    start: int
    end: int
    depth: int = 0
    """How many lists it is in."""
    text: str = ""
    """What a reader sees. A row has each cell after its column's header."""
    offsets: list[int] = field(default_factory=list)
    """For each character of `text`, its offset in the source. A row has none."""


def blocks(source: str, *, with_urls: bool = False) -> Iterator[Block]:
    """In the order of the source. Every line with a word is in one, except a table's header and a fence's marks.

    Args:
        source: Any text. A plain one is its paragraphs.
        with_urls: Whether a link's address follows its text.
    """
    lines = list(_LINE.finditer(_BULLET.sub(r"\1-", source).replace("\ufeff", " ")))
    tokens = _block_tokens([line[1] for line in lines])
    header: list[str] = []
    depth, has_body = 0, False
    for before, token in pairwise([Token("", "", 0), *tokens]):
        own = lines[slice(*token.map)] if token.map else []
        if token.tag == "li":
            depth += token.nesting
        elif token.type == "fence":
            yield _block("code", own[1:], token.content, depth, with_urls)
        elif token.type == "inline" and before.tag not in ("th", "td"):
            kind: Kind = "prose" if before.tag == "p" else "heading"
            yield _block(kind, own, token.content, depth, with_urls)
        elif token.type == "table_open":  # a header with no row under it is a row itself
            header, has_body = [], len(own) > 2
        elif token.type == "tr_open" and before.type == "thead_open" and has_body:
            header = _cells(own[0][1])
        elif token.type == "tr_open":
            row = zip_longest(header, _cells(own[0][1]), fillvalue="")
            text = "; ".join(f"{name}: {cell}" if name else cell for name, cell in row if cell)
            yield Block("row", own[0].end(1) - len(own[0][1].lstrip()), own[0].end(1), depth, text)


@cache
def _parser() -> MarkdownIt:
    """Without the rules that would take an ordinary line for something else, or hide it."""
    parser = MarkdownIt("commonmark", {"maxNesting": 2 * _DEEPEST}).enable(["table", "strikethrough"])
    parser.disable(["code", "html_block", "lheading", "reference", "fragments_join"])
    parser.inline.ruler.before("text", "place", _note_place)
    parser.block.ruler.before("table", "deepest", _as_paragraph)
    return parser


def _note_place(state: StateInline, silent: bool) -> bool:
    """The parser gives no offsets within a block, so this puts one before each token."""
    if not silent:
        state.push("place", "", 0).meta["offset"] = state.pos
    return False


def _as_paragraph(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    """The parser would drop what is nested too deeply."""
    return state.level >= _DEEPEST and paragraph(state, first, last, silent)


def _block_tokens(lines: list[str]) -> list[Token]:
    """A lone number before a full stop, as in "12. That is all.", is text and opens no list."""
    tokens: list[Token] = []
    _parser().block.parse("\n".join(lines), _parser(), {}, tokens)
    numbered = [place for place, token in enumerate(tokens) if token.type == "list_item_open" and token.info]
    if len(numbered) == 1 and (item := tokens[numbered[0]]).info != "1" and item.map:
        first, opening = item.map[0], tokens[numbered[0] + 1 : numbered[0] + 3]
        if opening[0].type == "paragraph_open" and opening[1].map and opening[1].map[0] == first:
            opening[1].content = "\n".join(lines[slice(*opening[1].map)])
        else:
            own = Token("inline", "", 0, map=[first, first + 1], content=lines[first])
            tokens[numbered[0] : numbered[0]] = [Token("paragraph_open", "p", 1), own]
    return tokens


def _block(kind: Kind, lines: Sequence[re.Match[str]], content: str, depth: int, with_urls: bool) -> Block:
    """`content` is these lines without what opens them, such as a list's marker."""
    parts = [part.strip() for part in content.split("\n")]
    offsets: list[int] = []
    for line, part in zip(lines, parts, strict=False):
        start = line.start() + line[1].rfind(part)
        offsets += range(start, start + len(part) + 1)
    content = "\n".join(parts)[: max(0, len(offsets) - 1)]
    text, places = (content, range(len(content))) if kind == "code" else _inline(content, with_urls)
    start, end = (offsets[0], offsets[-1]) if offsets else (0, 0)
    return Block(kind, start, end, depth, text, [offsets[place] for place in places])


def _cells(line: str) -> list[str]:
    cells = escapedSplit(line.lstrip("> \t").rstrip().removeprefix("|"))
    return [" ".join(_inline(cell, False)[0].split()) for cell in cells]


def _inline(content: str, with_urls: bool) -> tuple[str, list[int]]:
    """The text without markup and citations, and the place in `content` of each of its characters."""
    hidden = _CITATION.sub(lambda found: _HIDDEN * len(found[0]), content)
    tokens: list[Token] = []
    _parser().inline.parse(hidden, _parser(), {}, tokens)
    pieces: list[str] = []
    places: list[int] = []
    place, url = 0, ""
    for token in tokens:
        text = token.content
        if token.type == "place":
            place = token.meta["offset"]
            continue
        if token.type == "code_inline":  # in which a bracket is no citation
            place = max(place, hidden.find(text, place))
            text = content[place : place + len(text)]
        elif token.type in ("softbreak", "hardbreak"):
            text = "\n"
        elif token.type == "html_inline":
            text = _of_tag(text)
        elif token.tag == "em" and _BETWEEN_DIGITS.match(content, place):
            text = token.markup
        elif token.type == "link_open":
            url = f" ({token.attrs['href']})" if with_urls and token.markup != "autolink" else ""
        elif token.type == "link_close":
            text = url
        is_copied = token.type in ("text", "code_inline")
        pieces.append(text)
        places += range(place, place + len(text)) if is_copied else [place] * len(text)
    text = "".join(pieces)
    if _HIDDEN in text:
        places = [place for place, character in zip(places, text, strict=True) if character != _HIDDEN]
    return text.replace(_HIDDEN, ""), places


def _of_tag(tag: str) -> str:
    """What only looks like HTML, such as <your name>, is text."""
    element = _ELEMENT.match(tag)
    name = element[1].lower() if element else ""
    return "\n" if name in _BREAKING_ELEMENTS else "" if name in _INLINE_ELEMENTS else tag
