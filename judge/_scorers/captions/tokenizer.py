"""Turns a caption into the lower-case tokens that the official COCO scorer compares.

The rules are worked out from the official tokenizer's output on probes.

The rules run on a copy of the text in which one stand-in takes the place of each kind, so they stay short.

At each place the rule that matches the most text wins, and of equals the first. Where a rule has a group,
only that is the token: the rest is context, which counts towards the length and is then read again.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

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


class Rule(NamedTuple):
    pattern: re.Pattern[str]
    spell: Callable[[str], str]


def _rule(pattern: str, spell: Callable[[str], str] = str) -> Rule:
    return Rule(re.compile(pattern, re.ASCII | re.DOTALL), spell)


def _any_of(words: str) -> str:
    """One of these words, in any case. A capital must be a capital."""
    longest_first = sorted(words.split(), key=len, reverse=True)
    spelt = (re.sub("[A-Z]", r"(?-i:\g<0>)", word.replace(".", r"\.")) for word in longest_first)
    return f"(?i:{'|'.join(spelt)})"


def _respell(changes: dict[str, str]) -> Callable[[str], str]:
    pattern = re.compile("|".join(map(re.escape, changes)), re.IGNORECASE)
    return lambda token: pattern.sub(lambda found: changes[found[0].lower()], token)


_PARENTHESES = {"(": "-lrb-", ")": "-rrb-"}
_BRACKETS = {**_PARENTHESES, "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_SIGNS = {"¢": "cents", "£": "#", "¼": "1/4", "½": "1/2", "¾": "3/4", "⅓": "1/3", "⅔": "2/3"}
_SIGNS |= dict.fromkeys("\x80¤₠€", "$")
_entities = _respell({"&amp;": "&", "&lt;": "<", "&gt;": ">"})
_joined = _respell({" ": "\xa0"})
_joined_with_brackets = _respell({" ": "\xa0", **_PARENTHESES})
_plain_quotes = _respell(
    dict.fromkeys("‘‛‹\x91", "`")
    | dict.fromkeys(["’", "›", "\x92", "&apos;"], "'")
    | dict.fromkeys("“«\x93", "``")
    | dict.fromkeys(["”", "»", "\x94", '"', "&quot;"], "''")
)


def _unbroken(token: str) -> str:
    return token.replace("\xad", "") or "-"


def _dropped(token: str) -> str:
    return ""


_SPACE = r"[ \t\n\xa0\u2000-\u200a\u3000]"
_L, _D, _LD = f"[A-Za-z{LETTER}]", f"[0-9{DIGIT}]", f"[A-Za-z0-9{LETTER}{DIGIT}]"
_WORD_LETTER = rf"(?:[A-Za-z{LETTER}{MARK}\xad]|&(?i:[aeiou](?:acute|grave|uml));)"
_WORD_PART = f"{_WORD_LETTER}(?:{_WORD_LETTER}|{_D})*"
_WORD = f"{_WORD_PART}(?:[.!?]{_WORD_PART})*"
_APOSTROPHE = r"(?:['’\x92]|(?i:&apos;))"
_TICK = r"(?:['’\x92`‘‛\x91]|(?i:&apos;))"
"""Anything that people type for an apostrophe."""
_CLITIC = f"{_APOSTROPHE}(?i:[smd]|re|ve|ll)"
_NOT = f"[nN]{_TICK}[tT]"
_INITIALS = r"[A-Za-z](?:\.[A-Za-z])+"
_ELIDED_PART = f"(?:[dolDOL]{_TICK}{_LD})?{_LD}+"
_COMPOUND = rf"{_ELIDED_PART}(?:[-_\u058a\u2010\u2011]{_ELIDED_PART})*"
_DOTTED_COMPOUND = rf"[A-Za-z0-9][A-Za-z0-9.,\xad]*(?:-(?:{_INITIALS}\.|[A-Za-z0-9\xad]+))+"
_SLASHED_PART = "[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}"
_FIRM = "[A-Z]+(?:(?:(?i:&amp;)|[+&])[A-Z]+)+"
_PAUSE = "[,;:、]"
_NAME = r"[A-Za-z][\w:.-]*"
_TAG = (
    rf"<(?:[!?][A-Za-z-][^>\n]*|/{_NAME} *|"
    rf"""{_NAME}(?: +{_NAME}(?: *= *(?:"[^"]*"|'[^']*'))?)* *(?:/ *)?)>"""
)
_URL_TAIL = r'[^ \t\n"<>|()]+[^ \t\n"<>|(){}.,!?-]'
_MAILBOX = r'[^ \t\n\xa0"<>|(){}]'
_MAIL_HOST = r'[^ \t\n\xa0"<>|(){}.]+'
_WWW = r'(?i:www)\.(?:[^ \t\n"<>|(){}.,!?]+\.)+[A-Za-z]{2,4}'
_DOMAIN = rf"(?:[a-z#%&*+~\x00-\x08\x0e-\x1f\x7f-\uffff]+\.)+{_any_of('com net org edu')}"
_EYE = r"[-^x=~<>']"

_TITLES = _any_of(
    "a.k.a adj adm adv alex assoc asst atty attys ave brig capt cf cie cmdr col comdr cpl dept det dr drs "
    "elec ens ft gen gov govs hon insp invt jos lieut lt maj messrs mlle mme mr mrs ms msgr mt natl pfc ph "
    "pres prof profs pvt rep reps rev sen sens sfc sgt spc st ste supt supts treas vs wm"
)
_ENDINGS = _any_of(
    "al ala apr ariz assn aug bancorp bhd bldg blvd bros calif co colo conn corp cos ct dak dec ed.d esq est "
    "etc ext feb fla fri ga inc ind intl jan jr jul jun kan kans ky ltd mar md mich minn mo mon mont neb nev "
    "nov oct okla penn ph.d plc rd rt sep sept seq sq sr sys tel tenn thu thurs tue tues univ va vt wed wis "
    "wisc wyo Ark Az Del Ill La Mass Miss Ore Pa Tex Wash"
)
"""Abbreviations that may end a sentence."""
_BEFORE_NUMBERS = _any_of("art ca fig figs no nos op pp prop")
_OPENERS = _any_of(
    "A About According Additionally After An As At But Earlier He Her Here However If In It Last Many More "
    "Mr. Ms. Now Once One Other She Since So Some Such That The Their Then There These They This We What "
    "When While Yet You"
)
"""After one of these, the period of an initial is taken for the end of a sentence."""
_EXTENSIONS = _any_of(
    "bat bmp c cgi class cpp dll doc docx exe gif gz h htm html jar java jpeg jpg mov mp3 pdf php pl png "
    "ppt ps py sql tar txt wav x xml zip "
)
TWO_WORDS = "(?i:cannot|gimme|gonna|gotta|lemme|wanna)"

RULES = (
    # Contractions
    _rule(f"(?={TWO_WORDS})(...)(?i:not|me|na|ta)"),
    _rule("('[tT])(?i:is|was)"),
    _rule(f"({_WORD}){_CLITIC}", _unbroken),
    _rule(rf"([A-Za-z\xad]*[A-MO-Za-mo-z]\xad*){_NOT}", _unbroken),
    _rule(_WORD, _unbroken),
    # Words that keep an apostrophe
    _rule(f"{_APOSTROPHE}(?i:n{_APOSTROPHE}|em|till?|cause|[2-9]0s)"),
    _rule(f"(?i:[ldj]|ol|dunkin|somethin){_APOSTROPHE}"),
    _rule(f"[A-HJ-XZn]{_TICK}{_L}{{2,}}"),
    _rule(f"{_L}+[aeiouyAEIOUY]{_TICK}[aeiouA-Z]{_L}*"),
    _rule(_any_of("c'est c'mon cont'd. e'er ev'ry li'l nat'l nor'easter s'mores")),
    _rule(f"[oO]{_TICK}[oO]"),
    _rule(f"([yY]{_APOSTROPHE}){_L}"),
    _rule(f"({_APOSTROPHE}[0-9][0-9]){_SPACE}"),
    # The web
    _rule(_TAG, _joined),
    _rule(r'(?i:https?)://[^ \t\n"<>|(){}]+[^ \t\n"<>|(){}.,!?-]'),
    _rule(f"{_WWW}/{_URL_TAIL}"),
    _rule(_WWW),
    _rule(f"{_DOMAIN}(?:/{_URL_TAIL})?"),
    _rule(rf"(?:<|(?i:&lt;))?[A-Za-z0-9]{_MAILBOX}*@(?:{_MAIL_HOST}\.)*{_MAIL_HOST}>?"),
    _rule(rf"@[A-Za-z_]\w*|#{_WORD_LETTER}+"),
    _rule("&(?i:amp|lt|gt);", _entities),
    _rule("&(?i:nbsp|mdash|ndash|md);", _dropped),
    _rule("&(?i:ht|tl|ur|lr|qc|ql|qr|odq|cdq|#[0-9]+);"),
    # The second halves of contractions
    _rule(f"({_CLITIC}|{_NOT})[^A-Za-z]", _plain_quotes),
    _rule("(')[A-Za-z][^ \t\n\xa0]", _dropped),
    _rule(f"{_CLITIC}|{_NOT}", _plain_quotes),
    _rule(f"{_APOSTROPHE}[nN]"),
    # Numbers
    _rule(f"{_D}{{1,2}}[-/]{_D}{{1,2}}[-/]{_D}{{2,4}}"),
    _rule(rf"[-+]?(?:{_D}*(?:[.,:\xad\u066b\u066c]{_D}+)+|{_D}+)", _unbroken),
    _rule("[⁺⁻₊₋]?(?:[⁰¹²³⁴-⁹]+|[₀-₉]+)"),
    _rule(rf"(?:{_D}{{1,4}}[- \xa0])?{_D}{{1,4}}(?:\\?/|⁄){_D}{{1,4}}", _joined),
    _rule(
        r"(?:\([0-9]{2,3}\)[ \xa0]?|\+{0,2}(?:[0-9]{2,4}[- \xa0])?[0-9]{2,4}[- \xa0])"
        r"[0-9]{3,4}[- \xa0]?[0-9]{3,5}",
        _joined_with_brackets,
    ),
    _rule(r"(?:\+{0,2}[0-9]{2,4}\.)?[0-9]{2,4}\.[0-9]{3,4}\.[0-9]{3,5}"),
    _rule(r"[A-Z]*\$"),
    _rule(f"[{''.join(_SIGNS)}]", _SIGNS.__getitem__),
    # Words that keep a period
    _rule(rf"([A-Za-z])\.{_SPACE}+(?:{_OPENERS}|{_TAG}){_SPACE}"),
    _rule(rf"(?:{_TITLES}|[Mm][ft][Gg])\."),
    _rule(r"(?:[A-Za-z]\.)+"),
    _rule(rf"({_BEFORE_NUMBERS}\.){_SPACE}?{_D}"),
    _rule(rf"({_WORD}\.){_PAUSE}", _unbroken),
    _rule(rf"({_COMPOUND}\.){_PAUSE}"),
    _rule(rf"({_DOTTED_COMPOUND}\.){_PAUSE}", _unbroken),
    _rule(rf"({_FIRM}\.){_PAUSE}", _entities),
    _rule(rf"((?:(?:{_WORD_LETTER}|{_D})+\.)+{_EXTENSIONS})(?:{_SPACE}|[.,!?])"),
    _rule(rf"((?:{_ENDINGS}|[Pp]{{1,2}}[Tt][ey][Ss]?)\.).{{0,2}}"),
    # Compounds
    _rule(_DOTTED_COMPOUND, _unbroken),
    _rule(_COMPOUND),
    _rule(rf"{_SLASHED_PART}(?:\\?/{_SLASHED_PART}){{1,2}}"),
    _rule(_FIRM, _entities),
    _rule(r"(?i:-[lr][rsc]b-|anti-|pro-|c\+\+|[cf]#|s&p-500|s&ls)"),
    _rule("(?i:s&amp;(?:p-500|ls))", _entities),
    # Faces
    _rule(r"([<>]?[:;=][-o*']?[][(){\\|@DdPpO])[^A-Za-z0-9]", _joined_with_brackets),
    _rule(rf"{_EYE}_{_EYE}|\({_EYE}[_.]?{_EYE}\)|\([\^x=~<>']-[\^x=~<>'`]\)", _joined_with_brackets),
    # Punctuation
    _rule("-{5,}"),
    _rule(r"-{1,4}|[–—―\x96\x97…]|\.{3,5}|(?:\.[ \xa0]){2,4}\.", _dropped),
    _rule("''|[`‘’‚‛“”„‟‹›«»\x91-\x94]{1,2}|['\"]|(?i:&quot;|&apos;)", _plain_quotes),
    _rule("[][(){}]", _BRACKETS.__getitem__),
    _rule(r"[?!]+|\*+|(?:\\\*){1,3}|#+|@+|_+|<<|>>"),
    _rule(f"[!-~{SYMBOL}⁄、⁺⁻₊₋]"),
)


_PUNCTUATION = frozenset({"", "'", "''", "`", "``", ".", "?", "!", ",", ":", ";", "-", "--", "..."})
_LINE_BREAK = re.compile("[\n\v\f\r\x85\u2028\u2029]")
_PLAIN_WORDS = re.compile(rf"(?:[ \t]+|(?!{TWO_WORDS})[A-Za-z]+,?[ \n]|[.,]\n)+")
"""Most of any caption, and no rule can make anything else of it."""
_SPACES = re.compile(r"[ \t\n\xa0\u2000-\u200a\u3000]+")
_ENDING = 20
_SIGHT = 500
"""How far a rule looks ahead at first, so that a long loop with no spaces does not take quadratic time."""


@lru_cache(maxsize=1 << 15)
def tokenize(caption: str) -> str:
    """Tokens with single spaces between them. A token may hold no-break spaces."""
    text = _LINE_BREAK.sub(" ", caption) + "\n"
    return " ".join(_tokens(text)).rstrip()


def _tokens(text: str) -> list[str]:
    shape, at = outline(text), 0
    tokens: list[str] = []
    while at < len(text):
        if plain := _PLAIN_WORDS.match(shape, at):
            tokens += plain[0].replace(",", "").lower().replace(".", "").split()
            at = plain.end()
        elif at and len(text) - at <= _ENDING:
            return tokens + _ending(text[at:])
        else:
            token, at = _next_token(text, shape, at, _SIGHT)
            tokens += [token.lower()] if token.lower() not in _PUNCTUATION else []
    return tokens


_ending = lru_cache(maxsize=1 << 14)(_tokens)
"""No rule looks back, and captions end alike."""


def _next_token(text: str, shape: str, at: int, sight: int) -> tuple[str, int]:
    """The token that starts here and where it ends. A character that no rule knows gives an empty one."""
    spaces = _SPACES.match(shape, at)
    token, end = "", spaces.end() if spaces else at + 1
    reach = spaces.end() if spaces else at
    for pattern, spell in RULES:
        found = pattern.match(shape, at, at + sight)
        if found and found.end() > reach:
            reach, end = found.end(), found.end(pattern.groups)
            token = spell(text[at:end])
    return _next_token(text, shape, at, sight * 4) if reach > at + sight // 2 else (token, end)
