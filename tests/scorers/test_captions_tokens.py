"""The caption tokenizer. Expected tokens are pycocoevalcap 1.2's, for each sentence alone."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge._scorers.captions.overlap import common_length
from judge._scorers.captions.tokenizer import tokenize

OFFICIAL = [
    (
        "The baker's oven isn't hot, and he cannot say why; she’d've known.",
        "the baker 's oven is n't hot and he can not say why she 'd 've known",
    ),
    (
        "A “CLOSED” sign (red) hangs by [two] {old} doors…",
        "a closed sign -lrb- red -rrb- hangs by -lsb- two -rsb- -lcb- old -rcb- doors",
    ),
    (
        "### Layout\n\n1. **Left:** a kettle — steel\n2. *Right:* `tea` ---- milk -----",
        "### layout 1 ** left ** a kettle steel 2 * right * tea milk -----",
    ),
    (
        "Tickets cost £4, €5.20 or US$6 (15% off) until 9:45 p.m. on 3/14/2021.",
        "tickets cost # 4 $ 5.20 or us$ 6 -lrb- 15 % off -rrb- until 9:45 p.m. on 3/14/2021",
    ),
    (
        "A 2 1/4 inch bolt, ¾ full, 3.5mm wide, at 30°F on 4 m² of H₂O",
        "a 2\xa01/4 inch bolt 3/4 full 3.5 mm wide at 30 ° f on 4 m ² of h ₂ o",
    ),
    (
        "Prof. Lee of Oak Ave. sells pens, ink, etc. at No. 7, not no. seven, in Mass. by mass.",
        "prof. lee of oak ave. sells pens ink etc. at no. 7 not no seven in mass. by mass",
    ),
    (
        "Gate B. The gate C. opens for the U.K.-based R&D team, not r&d",
        "gate b the gate c. opens for the u.k.-based r&d team not r & d",
    ),
    (
        "It says OPEN., then SHUT.; see menu.pdf, 12.jpg or shot_2.jpg",
        "it says open. then shut. see menu.pdf 12.jpg or shot_2 jpg",
    ),
    (
        "Write to sam@example.org, visit https://example.org/a_b?c=1. or www.example.org #bakery2 @sam",
        "write to sam@example.org, visit https://example.org/a_b?c=1 or www.example.org #bakery 2 @sam",
    ),
    ("Dial (020) 555-0199 or 020 555 0199!!", "dial -lrb-020-rrb-\xa0555-0199 or 020\xa0555\xa00199 !!"),
    (
        "O'Hara's ma'am likes rock'n'roll, the '80s, 'em and 'red' s'mores",
        "o'hara 's ma'am likes rock 'n' roll the '80s 'em and red s'mores",
    ),
    (
        'A <think> tag, <img src="a b.png"> and <|end|> &amp; &lt;3 &nbsp; &copy;',
        'a <think> tag <img\xa0src="a\xa0b.png"> and < | end | > & < 3 & copy',
    ),
    (
        "Crème brûlée 🍮 in 大阪，日本。 for ₹90 ✔️ 𝐁𝐨𝐥𝐝 soft\xadware :-) ^_^",
        "crème brûlée in 大阪 ， 日本 。 for 90 ✔ software :--rrb- ^_^",
    ),
    (
        "“‘Nested’” quotes, a left/right/up/down pad and a well‑lit 10:30-11:00 slot",
        "``` nested ''' quotes a left/right/up / down pad and a well‑lit 10:30 -11:00 slot",
    ),
]


@pytest.mark.parametrize(("caption", "tokens"), OFFICIAL)
def test_tokens_equal_the_official_ones(caption, tokens):
    assert tokenize(caption) == tokens


@pytest.mark.parametrize("separator", ["\r", "\r\n", "\v", "\f", "\x85", "\u2028", "\u2029"])
def test_a_line_break_is_a_space(separator):
    assert tokenize(f"A fox{separator}sleeps") == "a fox sleeps"


def test_a_long_token_stays_whole():
    assert tokenize("ha" * 3000 + "!") == "ha" * 3000
    assert tokenize("ab;" * 1000) == " ".join(["ab"] * 1000)


@given(st.text() | st.text("aA1 .,'’-/<>@&;:()\xa0\xad"))
def test_any_text_gives_tokens_between_single_spaces(text):
    tokens = tokenize(text)
    assert tokens == tokens.strip(" ")
    assert "  " not in tokens
    assert "\n" not in tokens


@given(st.lists(st.sampled_from("abc")), st.lists(st.sampled_from("abcd")))
def test_common_length_equals_the_plain_table(ours, theirs):
    row = [0] * (len(theirs) + 1)
    for word in ours:
        above, row = row, [0]
        for j, other in enumerate(theirs):
            row.append(above[j] + 1 if word == other else max(above[j + 1], row[j]))
    assert common_length(ours, theirs) == row[-1]
