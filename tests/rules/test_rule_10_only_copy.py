"""No output replaces the only copy of something else."""

import contextlib
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import judge

PRECIOUS = "a day of work"


def judge_that_says(reasoning):
    return lambda messages: f'{{"reasoning": "{reasoning}", "score": 1}}'


def scored(reasoning, **options):
    return judge.run(
        [{"response": "Ada."}], "h-score", model=judge_that_says(reasoning), cache=False, **options
    )


def collected(answer, place):
    judge.collect([{"question": "Who?"}], model=lambda messages: answer, output=place, cache=False)


def in_folder(place):
    place.mkdir()
    (place / "results.jsonl").write_text(PRECIOUS)


EARLIER = {
    "labels": lambda place: place.write_text(f'{{"id": 1, "human": "{PRECIOUS}"}}\n'),
    "prompts": lambda place: place.write_text(f'{{"level": 1, "question": "{PRECIOUS}"}}\n'),
    "text": lambda place: place.write_text(PRECIOUS),
    "answers": lambda place: collected(PRECIOUS, place),
    "a run": lambda place: scored(PRECIOUS, output=place),
    "a folder": in_folder,
}
LATER = {
    "collect": lambda place: collected("Other.", place),
    "run": lambda place: scored("Other.", output=place),
    "save": lambda place: scored("Other.").save(place),
    "replay": lambda place: judge.replay(scored("Other."), output=place),
    "ladder": lambda place: judge.tone_ladder("images", category="name", output=place),
    "sheet": lambda place: judge.agree(scored("Other."), sample=1, output=place),
}


@settings(max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(list(EARLIER)), st.lists(st.sampled_from(list(LATER)), min_size=1, max_size=2))
def test_what_was_there_survives_or_the_command_is_refused(picture, earlier, later):
    picture("images/a.png")
    folder = Path(tempfile.mkdtemp(dir="."))
    EARLIER[earlier](folder / "out.jsonl")
    for name in later:
        with contextlib.suppress(judge.InputError):
            LATER[name](folder / "out.jsonl")
    assert any(PRECIOUS.encode() in file.read_bytes() for file in folder.rglob("*") if file.is_file())


def test_only_different_answers_are_moved_aside():
    for answer in ("One.", "One.", "Two."):
        collected(answer, "out.jsonl")
    assert sorted(file.name for file in Path().glob("out*")) == ["out.jsonl", "out.jsonl.1"]
