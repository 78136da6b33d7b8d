"""Sorts the characters beyond ASCII into the few kinds that the tokenizer tells apart.

The rules run on a copy of the text in which one stand-in takes the place of each kind, so they stay short.
"""

from __future__ import annotations

import unicodedata

LETTER, MARK, DIGIT, SYMBOL, UNKNOWN = "é", "\u0301", "\u0660", "§", "\x00"


def _codes(ranges: str) -> frozenset[int]:
    ends = (part.split("-") for part in ranges.split())
    return frozenset(code for pair in ends for code in range(int(pair[0], 16), int(pair[-1], 16) + 1))


# Found by giving the official tokenizer every character of the basic plane.
_NAMED_BY_RULES = _codes(
    "0-80 91-94 96-97 a0 a2-a4 ab ad b2-b3 b9 bb-be 58a 66b-66c 2000-200a 2010-2011 2013-2015 2018-201f 2026 "
    "2039-203a 2044 2070 2074-207b 2080-208b 20a0 20ac 2153-2154 3000-3001"
)
_MARKS = _codes(
    "2c2-2c5 2d2-2df 2e5-2eb 2ed 2ef-36f 375 378-379 384-385 3f6 483-487 55a-55f 591-5bd 5bf 5c1-5c2 5c4-5c5 "
    "5c7 615-61a 64b-65e 670 6d6-6e4 6e7-6ed 6fd-6fe 70f 711 730-74c 7a6-7b0 7eb-7f3 900-903 93c 93e-94e "
    "951-955 962-963 981-983 9bc 9be-9c4 9c7-9c8 9cb-9cd 9d7 9e2-9e3 a01-a03 a3c a3e-a4f a81-a83 abc abe-acf "
    "b82 bbe-bc2 bc6-bc8 bca-bcd c01-c03 c3e-c56 d3e-d44 d46-d48 e31 e34-e3a e47-e4e eb1 eb4-ebc ec8-ecd"
)
_SYMBOLS = _codes(
    "a1 a5-a9 ac ae-b1 b4 b6-b8 bf d7 f7 37e 387 589 5be 5c0 5c3 5c6 5f3-5f4 600-603 606-60c 614 61b 61e-61f "
    "66a 66d 6d4 700-70d 7f6-7f8 964-965 e3f e4f 1fbd 2016-2017 2020-2023 2030-2038 203b 203e-2042 207c-207e "
    "208c-208e 20a4 2100-2101 2103-2106 2108-2109 2114 2116-2118 211e-2123 2125 2127 2129 212e 213a-213b "
    "2140-2144 214a-214d 214f 2155-215e 2190-2bff 3002 3012 30fb ff01-ff0f ff1a-ff20 ff3b-ff40 ff5b-ff65 "
    "ffe0-ffe1 ffe5-ffe6"
)
_TOO_NEW = _codes(
    "37f-383 528-530 560 588 5eb-5ef 85f-887 889-88f 8a1 8ad-8c9 978 980 9fc af2-af9 c34 c5a-c5f c80 "
    "cd7-cdd d04 d50-d56 d5f de0-df1 e85-e86 e89 e8b-e8c e8e-e93 e98 ea0 ea8-ea9 eac 13f5-13ff 16f1-16ff "
    "170d 1716-171f 1878-187f 191d-191f 19ac-19c0 19c8-19cf 1b4c-1b4f 1c80-1cbf 1cf2-1cf3 1cfa-1cff 2c2f "
    "2c5f 312e-3130 31bb-31bf 4db6-4dbf 9fcd-9fff a698-a69d a78f a794-a79f a7ab-a7f7 a8fd-a8fe a9e0-a9e4 "
    "a9e6-a9ff aa7e-aa7f ab2f-ab5a ab5c-ab69 ab6c-abbf "
)
"""Letters and digits that Unicode gained after the official tokenizer was made."""


class _StandIns(dict[int, str]):
    def __missing__(self, code: int) -> str:
        if code > 0xFFFF:  # emoji, and letters such as mathematical bold
            return UNKNOWN
        category = unicodedata.category(chr(code))
        if code in _NAMED_BY_RULES:
            self[code] = chr(code)
        elif code in _MARKS or code in _SYMBOLS:
            self[code] = MARK if code in _MARKS else SYMBOL
        elif code in _TOO_NEW:
            self[code] = UNKNOWN
        else:
            self[code] = LETTER if category[0] == "L" else DIGIT if category == "Nd" else UNKNOWN
        return self[code]


_STAND_INS = _StandIns()


def outline(text: str) -> str:
    """A text of the same length, with stand-ins."""
    return text if text.isascii() else text.translate(_STAND_INS)
