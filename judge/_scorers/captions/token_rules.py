"""What counts as a token, worked out from the official tokenizer's output on probes.

At each place the rule that matches the most text wins, and of equals the first. Where a rule has a group,
only that is the token: the rest is context, which counts towards the length and is then read again.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from judge._scorers.captions.characters import DIGIT, LETTER, MARK, SYMBOL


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
