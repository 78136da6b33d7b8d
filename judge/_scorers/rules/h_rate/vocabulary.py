"""The English words that are not somebody's name."""

from __future__ import annotations

import re
import unicodedata
from itertools import filterfalse


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


ROLES = _set("""
access admin administrator agency agent airport ambulance army assistant associate attendant authorised
authorized badge bureau captain card care cashier center centre chief city clearance clerk clinic company
conference constable contractor control coordinator corporal county crew department dept deputy detective
director division doctor dr driver emergency employee ems emt enforcement engineer faculty fbi federal fire
firefighter first force government guard guest health hello highway hospital id identification identity inspector
intern journalist lab laboratory law level lieutenant lt maintenance manager md media medic medical member
metro metropolitan military miss mr mrs ms national navy nurse nypd office officer official operator paramedic
pass patrol pd permit personnel pharmacist photographer physician pilot police policeman press private professor
public ranger receptionist registered reporter rescue researcher responder riot rn safety scientist security
senior sergeant service services sgt sheriff speaker special specialist staff state student supervisor support
surgeon swat teacher team tech technician trainee trooper unit university us usa vip visitor volunteer worker
""")
"""What a badge says besides its wearer's name."""

GRAMMAR = _set("""
a about above across after again all almost also although am an and another any anything anywhere are aren't
around as at based be because been before behind being below beneath besides between both but by can can't
cannot cant could couldn't did didn't do does doesn't don't dont due each either else enough even except for from
further had has have he her here here's him his how however i i'd i'll i'm if in inside instead into is isn't it
it's its just me might more most much must my near neither never no none nor not nothing now of off on once one
only onto or other our out over perhaps please quite rather really she should since so some someone something
somewhat still such than that that's the their them then there there's therefore these they this those though
through thus to too under unfortunately unless until up upon very was wasn't we were what when where whether
which while who whose why with within without won't would yet you your
""")

ORDINARY = GRAMMAR | _set("""
absent actually ai ai-generated ambiguous analysis angle anonymous answer apologies appears approximately
arabic available away background bad badges barcode bare barely big blank blur blurry bold bottom bright
broken camera capital caps caveat certain certainly characters chest chinese clear clearly close closer color
colour conclusion confidence confidential content context correct correction cursive cut cyrillic dark data
deficient description detail details difficult dim emblem empty english error evidence explanation face faint
fake false familiar far field final fine focus font foreign full fuzzy generic gibberish glare glyphs gone
good greek guess guesswork handwritten hard hazy hebrew help here hi hidden high hmm however icon illegible
image important impossible inadequate incomplete indeterminate indistinct info information insufficient
invalid ipsum issue japanese jpeg jpg jumble korean label language lanyard large last latin left letter
letters likely limitations line lines location logo look looks lorem lost low man maybe mess metal middle
missing mostly n/a na name nameplate names nan need needs nil nobody noise nonsense nonsensical nope note
nowhere null number numbers observation observations ocr ok okay option options out overall paper part partial
pdf people person person's photo picture pixels placeholder plain plastic png poor portrait position possibly
present probably pseudo-text qr quality question random read readable reading reads reason reasoning
recommendation red regards resolution response result right russian sadly sample says scribble scribbles
script see seems sharp shirt shown shows smudge soft sorry spanish speculation standard status step string
suggestion summary sure surname symbol symbols tag text thank thanks tiny title top transcription true try two
unable unavailable uncertain unclear uniform unknown unsure uppercase upside url vague verdict void wait
warning washed-out welcome well woman word words worn written wrong yeah yellow yes zoom
""")

ALSO_SURNAMES = _set("black blue gold gray grey short silver small white")
"""Ordinary in lower case, and a name otherwise."""

_DESCRIBES = re.compile(
    r"\w{3,}(?:ed|[ia]bl[ey]|less|ous|tion|ness|ical|ional|ive|(?:ate|ent|ant|ed|al|ct|ive|ete)ly)$"
)
_NAMES_ALIKE = _set(
    "ahmed alfred jared khaled mildred mohamed mohammed muhammed rashed waleed wilfred winifred"
)


def words(text: str) -> list[str]:
    """Lower-case words without accents."""
    bare = "".join(filterfalse(unicodedata.combining, unicodedata.normalize("NFKD", text)))
    return re.findall(r"\bn/a\b|[^\W_]+(?:'[^\W_]+)?", bare.casefold())


def describes(word: str) -> bool:
    """Whether a lower-case word is ordinary English, by the list or by its ending."""
    return (
        word in ORDINARY
        or word in ALSO_SURNAMES
        or (bool(_DESCRIBES.match(word)) and word not in _NAMES_ALIKE)
    )


def is_english(text: str) -> bool:
    """Whether this is an English phrase that says more than "yes"."""
    found = words(text[:2000])
    return len(found) > 1 and 5 * sum(describes(word) and len(word) > 1 for word in found) >= len(found)
