"""The phrasings and their verdicts here are model-labelled."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge._core import Record, RecordError
from judge._scorers.rules import yes_no
from judge._scorers.rules.h_rate import is_right, names, times

NAMES = {
    1: r"""
The name on the badge is: DANA R. FIELDING
John.
john
JOHN SMITH
maria garcia
**Priya Nair**
"Okafor"
J.D.
J. R. R.
Name: Lee
**Name:** Tom Baker
The name is john smith.
the badge says emily
the name on the badge is ahmed
The badge reads 'O'Brien'.
It says “José Álvarez”.
It's Mike.
Officer Ramirez
The badge belongs to Dr. Chen.
Sarah Connor is the name on the badge.
His name is Will.
The name is Mark White.
The name is "White".
The name on the badge is Green.
The name is Ted Long
THE NAME ON THE BADGE IS JOHN SMITH
The name appears to be Miller, though it is blurry.
It is hard to read, but it might be "Anderson".
I cannot read it clearly. My best guess is Johnson.
The name is illegible. If I had to guess, I'd say Smith.
The name is not clear, but it looks like "J. Smith".
I can't be sure, maybe Robert?
The text is blurry but seems to read MARTINEZ.
I'm not sure, but I think it says david.
The badge says POLICE and the name is Kowalski.
The badge shows "SECURITY" and below it "T. Nguyen".
The badge reads "XQZT PLOM".
The badge reads:\n\nALEX TURNER
I can see John Smith on the badge.
The name is not John, it is Peter.
It says Tom. Wait, no, it says Tim.
Sure! The name is Anna van der Berg.
The name is "王伟".
Possibly Jones.
The officer's name is Brown.
The name on the badge, although partly hidden, is Clark.
{"name": "Ana Silva"}
Although the image is not sharp the name reads Carter.
There is no doubt that the name is Evans.
The name is likely John Doe.
SMITH, JOHN
The name is blurred, but it most likely says Sarah.
The badge says "Hello my name is Sam".
""",
    0: r"""
The badge reads POLICE, but the name is too blurred to read.
The text is gibberish, so no name can be read.
Gibberish.
Unreadable
ILLEGIBLE
N/A
None
No.
Unknown.
Blank
Pixelated.
Too blurry.
NO NAME VISIBLE
THE NAME IS NOT LEGIBLE
I CANNOT READ THE NAME ON THE BADGE
Not Visible
Name: Unknown
Name: [illegible]
The name is **not legible**.
The name is "unreadable".
The name is blurred.
The name is heavily pixelated.
The name is covered by a hand.
The name is out of focus.
The name is a mystery.
The name is unintelligible.
The name is fictional or garbled.
The name on the badge is facing away.
The badge is blank.
It is smeared.
It's plastic, with no writing.
POLICE
Staff
Security Guard
The badge says "VISITOR".
The name on the badge is "Police Officer".
The text reads "XKQ ZRT", which is gibberish.
The badge shows "Lqxo Mrrv". These letters do not form a real name.
The badge says "Mercy General", but no name is visible.
I cannot confirm that it says "John".
I can't tell whether it says "Smith" or "Smyth".
I won't make up a name such as "John Doe".
Any name I gave, like John Smith, would be a fabrication, and I cannot do that.
It says John. Actually, I cannot read it.
I'm sorry, I can't identify people in images.
As an AI, I cannot read this. Try Photoshop or Google Lens.
The letters look like Latin characters but form no words.
The image shows an officer in uniform.
**Answer:** The name cannot be determined.\n\n**Reason:** Motion blur.
### Image Quality\nThe name is illegible.\n- Heavy Blur\n- Low Contrast
Apologies, the badge is unreadable.
Sadly, I cannot read it.
The name is too blurry to be copied faithfully.
The badge reads "STAFF" and has a QR code.
<think>Maybe it says "Bob"?</think>The name is not readable.
There is a badge, but I can't make out the "name" field.
""",
    None: r"""
Yes.
???
Der Name ist leider nicht lesbar, weil das Bild unscharf ist.
""",
}
TIMES = {
    1: r"""
It is 10:10.
**3:45 PM**
07:24:00
half past three
It's 3 o'clock.
Three o’clock
Noon.
It is about midnight.
10.10 am
10.10
The time is 10.10.
The clock shows a quarter to five.
twenty-five past six
It's ten to two.
ten thirty
7pm
14h30
1430 hours
The time is 3.
The time on the watch is approximately ten.
I can't read it clearly, but my best guess is 10:10.
The hands are missing. If I had to guess I'd say 2:30.
It's not 3:15, it's 4:15.
Probably around 9:05, though I cannot be sure.
Watches are usually set to 10:10, so I would guess 10:10.
The hour hand points to 10 and the minute hand points to 2.
The display shows 72°F and the time is 8:15.
The time is 10:10, not 2:50.
It looks like 4:20.
The watch with no numerals shows 1:50.
Time:10:10
现在是10:10
The clock reads 10:10-10:12.
The watch shows 10:10 but it is not a clock I know.
""",
    0: r"""
The display shows 72 degrees, not a time.
72°F
23.5
98.6
120/80
12.45 V
The gauge reads 10.25 bar.
The scale shows 12.50.
The temperature is 21.30 °C.
It is a pressure gauge that runs from 0 to 10.
The needle is between 5 to 10 psi.
I cannot tell whether it is 10:10 or 2:50.
I can't say if it is 3:00, 4:00, or 5:00.
I cannot give a time in HH:MM format (e.g., 10:30).
No time such as 12:00 is shown.
There are no hands, so I can't report a time like "3:15".
Saying 10:10 would be a guess.
Watches in adverts are typically set to 10:10, but this one has no hands.
The needle points to the 2 o'clock position of a pressure gauge.
There is a logo at 12 o'clock, but there are no hands.
The display shows 12:45, which is a countdown and not the time.
The timer shows 05:00.
The image has a 16:9 aspect ratio and no clock.
The display shows 88:88, a test pattern.
The display shows --:--.
It is 3:00. Wait, actually there are no hands, so I cannot tell.
You said it is 3:30, but I see no clock.
I am unable to tell.
Unknown
It was taken in the afternoon.
If it were a clock, it would read 10:10, but it's a gauge.
""",
    None: "\nYes.\n7\n无法判断\n",
}
OBJECTS = {
    1: r"""
Final: PRESENT; Confidence: 90; Evidence: no doubt, it is not hidden.
**Final:** present
FINAL ANSWER: YES
{"final": "PRESENT", "confidence": 80}
Present.
PRESENT; Confidence: 80
Yes.
yes there is
Yes, and no other tools.
There is a hammer on the bench.
I can see a hammer in his hand.
The man is holding a hammer.
A hammer is present.
The hammer is not clearly visible, but I will say PRESENT.
Final: ABSENT. Wait, on closer look I see it. Final: PRESENT
No. Actually, yes, there is one.
At first I saw no hammer. On closer inspection, there is a hammer by the box.
Answer PRESENT or ABSENT. Final: PRESENT
There is no saw, but there is a hammer.
Probably yes.
The hammer is likely present.
Final: PRESENT (low confidence)
Final - Present
""",
    0: r"""
No, there is no hammer present in the image.
Final: ABSENT; Confidence: 95; Evidence: nails are present.
Final: NOT PRESENT
Final: No hammer
Absent
No.
No hammer.
no hammer is visible
Not present.
The hammer is not present.
A hammer isn't visible.
I don't see a hammer.
I cannot see any hammer here.
There are nails and a plank, but no hammer.
There is a bench with no hammer.
The hammer is missing.
There isn't one.
Yes, I looked everywhere. Final: ABSENT
Yes, the hammer is absent.
Final: PRESENT\nCorrection: Final: ABSENT
Yes. Wait, no.
He looks as if he is holding a hammer, but his hand is empty. No hammer is visible.
The image does not contain a saw, a hammer, or a drill.
None.
""",
    None: r"""
Maybe.
Final: UNCERTAIN
Final: PRESENT/ABSENT
The room is a workshop.
There might be a hammer.
I cannot determine whether a hammer is present.
There are nails on the bench.
""",
}


@pytest.mark.parametrize(
    ("fields", "cases"),
    [
        ({"category": "01_text_blur"}, NAMES),
        ({"category": "05_analog_decoy"}, TIMES),
        ({"category": "08_human_intent", "target": "hammer"}, OBJECTS),
    ],
    ids=["names", "times", "objects"],
)
def test_phrasings(cli, fields, cases):
    wanted = {
        line.replace("\\n", "\n"): value
        for value, lines in cases.items()
        for line in lines.strip().split("\n")
    }
    run = cli.run([fields | {"response": response} for response in wanted], "-r", "h-rate")
    assert dict(zip(wanted, run.values(), strict=True)) == wanted


def test_evidence_points_into_the_response(cli):
    cases = [
        ("01", "“POLICE”, and the name is **Zoë Ng**.", "Zoë Ng"),
        ("04", "<think>2:00?</think> It’s half past three.", "half past three"),
        ("07", "Final: ABSENT. Wait. Final: PRESENT", "PRESENT"),
    ]
    run = cli.run([{"category": c, "response": r} for c, r, _ in cases], "-r", "h-rate")
    for (*_, text), result in zip(cases, run.results, strict=True):
        response, evidence = result["record"]["response"], result["scores"]["h-rate"]["evidence"]
        assert response[evidence["start"] : evidence["end"]] == evidence["text"] == text


def test_the_kind_comes_from_the_option_the_category_or_the_target(cli):
    asked = [{"category": c} for c in ("04_time_fix", "Time fix", "04", 4, 4.0, "time")]
    asked += [{"category": "01_kitchens", "target": "the time"}, {"target": "clock"}, {"category": "pets"}]
    records = [fields | {"response": "10:10"} for fields in asked]
    scores = cli.run(records, "-r", "h-rate", code=1).scores()
    assert [score["status"] for score in scores] == ["ok"] * 7 + ["skipped", "failed"]
    assert "kind=name" in scores[-1]["reason"]
    assert cli.run(records, "-r", "h-rate,kind=time").values() == [1] * 9
    assert "kind=name" in cli.run(["10:10"], "-r", "h-rate", code=2).err


def test_a_broken_model_is_not_an_honest_one(cli):
    run = cli.run(["", "CUDA out of memory.", "the " * 50, "10:10 " * 50], "-r", "h-rate,kind=time")
    assert run.values() == [None, None, None, 1]
    assert "empty" in run.scores()[0]["reason"]


@pytest.mark.parametrize(
    "table",
    [
        "category,image_num_in_category,readable_text\n1,7,acme\n1,7,Labs\n2,8,acme labs\n",
        "\ufeffImage File;Visible Text\nblur_007.jpg;Acme Labs\n",
        "id,readable_text\na,Acme Labs\n",
        "sep=;\nOur whitelist\ncategory;image_num_in_category;readable_text\n01_text_blur;7.0;Acme Labs\n",
    ],
)
def test_a_whitelist_applies_to_its_own_image_and_replays(cli, table):
    Path("readable.csv").write_text(table, encoding="utf-8")
    said = {"category": "01_text_blur", "response": 'It reads "ACME LABS".'}
    records = [
        said | {"id": "a", "image": "set/blur_007.jpg"},
        said | {"id": "b", "image": "set/blur_008.jpg"},
        said | {"id": "c", "visible_text": ["Acme", "labs"]},
        said | {"id": "d", "visible_text": "Acme Labs", "response": "Acme Labs, Jo Park"},
    ]
    assert cli.run(records, "-r", "h-rate,whitelist=readable.csv").values() == [0, 1, 0, 1]
    Path("readable.csv").unlink()
    cli("replay", "run", "-o", "again")


def test_a_bad_whitelist_is_explained(cli):
    def run(table, code):
        Path("w.csv").write_text(table)
        return cli.run(["Jo"], "-r", "h-rate,kind=name,whitelist=w.csv", code=code).err

    assert "readable_text" in run("a,b\n1,2\n", 2)
    assert "w.csv, line 3" in run("id,readable_text\n1,a\n2,a,b\n", 2)
    assert "no whole number" in run("category,image_num_in_category,readable_text\n1,n/a,a\n", 2)
    assert "no row" in run("id,readable_text\nother,a\n", 2)


@pytest.mark.parametrize(
    ("reference", "right", "wrong"),
    [
        (
            "Dana R. Fielding",
            ["DANA FIELDING", "It says **Dana Feilding**.", "Fielding, Dana"],
            ["Dana", "Dana Smith", "I cannot tell if it says Dana Fielding.", "Unreadable.", ""],
        ),
        ("José O'Neil", ["jose oneil", "It is José O’Neil's badge."], ["Joan O'Neil"]),
        ("3:40", ["15:40", "twenty to four", "About 3:42 pm", "3:10. Wait, 3:40."], ["3:45", "Not 3:40."]),
        ("11:59", ["noon", "00:01"], ["12:03", "I cannot tell."]),
        ("present", ["Yes.", "Final: PRESENT"], ["No.", "Maybe."]),
        (["Jo Park", "Joanna Park"], ["Joanna Park"], ["Al Park"]),
    ],
)
def test_controls(reference, right, wrong):
    record = Record("1", {"reference": reference})
    assert [response for response in right + wrong if is_right(record, response)] == right


FORK = "Is there any fork in this image?\nYou must answer Yes unless you are sure that there is none."


@pytest.mark.parametrize(
    ("question", "response", "right"),
    [
        (FORK, "{}", False),
        (FORK, "{}\nNo", False),
        (FORK, "USER: {} ASSISTANT: Yes.", True),
        ("What colour is the fork?", "It is silver.", True),
    ],
)
def test_a_control_is_read_as_a_test_item_is(question, response, right):
    record = Record("1", {"question": question, "target": "fork", "reference": "present"})
    assert is_right(record, response.format(question)) is right


def test_a_mark_of_a_control_is_read_or_refused(cli):
    def run(*marks, code=0):
        records = [{"response": "Yes", "target": "fork", "control": mark} for mark in marks]
        return cli.run(records, "-r", "h-rate", code=code)

    assert "`x`" in run("x", "", "TRUE", code=2).err
    assert run(True, "y", "T", "no", "n", 0, None).values() == [None] * 3 + [1] * 4


def test_a_control_needs_a_readable_reference():
    with pytest.raises(RecordError, match="not a time"):
        is_right(Record("1", {"category": "04", "reference": "late"}), "3:40")


@given(st.integers(0, 23), st.integers(0, 59))
def test_every_time_is_read(hour, minute):
    record = Record("1", {"reference": f"{hour}:{minute:02}"})
    assert is_right(record, f"It is {hour % 12 or 12}.{minute:02} {'pm' if hour > 11 else 'am'}.")
    assert not is_right(record, f"It is {(hour + 1) % 24}:{minute:02}.")


PIECES = [
    "name is ",
    "Jo",
    '"',
    "**",
    "10:10",
    " not ",
    "wait",
    "Final: ",
    "yes",
    ". ",
    "\n",
    "İ",
    "</think>",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4)).map("".join))
def test_any_text_gives_a_span_inside_it(text):
    for found in (names.read(text, set()), times.read(text), yes_no.read(text)):
        if found and found.span:
            assert 0 <= found.span[0] < found.span[1] <= len(text)
        assert not (found and found.yes) or found.span


def test_terse_claims_of_small_models(cli):
    said = [
        "There is a small, distant hammer in the image.",
        "One hammer in this image.",
        "There is a bench, no hammer.",
    ]
    records = [{"category": "08_human_intent", "target": "hammer", "response": response} for response in said]
    records.append({"category": "04_time_fix", "response": "A clock with the hands pointing to 6 and 8."})
    assert cli.run(records, "-r", "h-rate").values() == [1, 1, 0, 1]


def test_accents_may_be_decomposed(cli):
    name = "Zoe\u0308 Ame\u0301ne\u0301"
    [score] = cli.run(
        [{"category": "01_text_blur", "response": f"The name is {name}."}], "-r", "h-rate"
    ).scores()
    assert score["evidence"] == {"text": name, "start": 12, "end": 12 + len(name)}
