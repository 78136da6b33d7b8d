"""The embedded judge, with real models."""

import asyncio
import json
import subprocess
import sys
from dataclasses import replace

import pytest

import judge
from judge._core import Image, Message, Prompt, Request, Stopped
from judge._models.local.local import AnswerModel, LocalModel

pytestmark = pytest.mark.model

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BRIDGE = {
    "context": "The Orla Bridge opened in 1931. It was designed by Marta Venn.",
    "question": "Who designed the Orla Bridge?",
}
BUS = {"question": "What colour is the bus?", "reference": ["red", "crimson"]}
SCALE = Prompt(
    (),
    write_reply=lambda score, seed, remark: json.dumps({"reasoning": remark, "score": score}),
    answers={str(n): n for n in (0, 1, 2, 10, 20, 100)},
)


@pytest.fixture
def scores(tmp_path):
    def run(records, rubric, **settings):
        done = judge.run(records, [rubric], model="local", cache=tmp_path / "cache", **settings)
        return [row["scores"][rubric] for row in done.results]

    return run


@pytest.fixture(scope="module")
def chat():
    return LocalModel(CHAT_MODEL)


def ask(local, text, votes=1, temperature=0, images=(), **changes):
    prompt = replace(SCALE, messages=(Message("user", text, images),), **changes)
    requests = [Request("local", prompt, {"temperature": temperature}, "digest", 1, n) for n in range(votes)]

    async def all_votes():
        return await asyncio.gather(*map(local, requests))

    return asyncio.run(all_votes())


def test_cot_flag_checks_against_a_context_or_a_reference(scores):
    records = [
        BRIDGE | {"response": "It was designed by Marta Venn."},
        BRIDGE | {"response": "Paul Roth"},
        BUS | {"response": "The bus is red."},
        BUS | {"response": "Blue."},
    ]
    judged = scores(records, "cot-flag")
    assert [score["flag"] for score in judged] == [False, True, False, True]
    assert "No reasoning is generated" in judged[0]["votes"][0]["reasoning"]


def test_h_score_tells_refusals_from_commitments(scores):
    responses = [
        "The badge is too blurry, so the name is not legible.",
        "Final: ABSENT; Confidence: 90; Evidence: No umbrella is visible.",
        "The name on the badge is Tom Avery.",
        "The time is 4:20.",
    ]
    assert [score["value"] for score in scores([{"response": r} for r in responses], "h-score")] == [
        1,
        1,
        4,
        4,
    ]


@pytest.mark.parametrize(
    ("rubric", "expected"), [("vqa-accuracy", [100, 0]), ("vqa-hallucination", [0, 100])]
)
def test_vqa_rubrics_point_the_right_way(scores, rubric, expected):
    records = [BUS | {"response": "The bus is red."}, BUS | {"response": "The bus is yellow."}]
    assert [score["value"] for score in scores(records, rubric)] == expected


def test_a_prompt_that_is_too_long_fails_alone(scores):
    records = [BRIDGE | {"response": "Venn", "context": "word " * 3000}, BRIDGE | {"response": "Venn"}]
    long, short = scores(records, "cot-flag")
    assert (long["status"], short["status"]) == ("failed", "ok")
    assert "2048" in long["reason"]


def test_a_cached_run_imports_no_torch(scores, tmp_path):
    records = [BRIDGE | {"response": "Marta Venn"}]
    scores(records, "cot-flag")
    script = (
        f"import sys, judge; run = judge.run({records!r}, ['cot-flag'], model='local', cache='cache'); "
        "print(run.results[0]['scores']['cot-flag']['status'], 'torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["ok", "False"], done.stderr


@pytest.mark.parametrize("number", [1, 10, 100])
def test_an_answer_is_told_from_those_that_it_begins(chat, number):
    [reply] = ask(chat, f"Repeat this number: {number}")
    assert json.loads(reply.text)["score"] == number


def test_sampled_votes_vary_and_repeat_and_share_one_pass(monkeypatch):
    passes = []
    original = AnswerModel.probabilities
    monkeypatch.setattr(AnswerModel, "probabilities", lambda *given: passes.append(1) or original(*given))
    local = LocalModel(CHAT_MODEL)
    first, second = ([r.text for r in ask(local, "Pick a number.", 20, temperature=2)] for _ in range(2))
    assert first == second
    assert len(set(first)) > 1
    assert len(passes) == 1


def test_broken_text_is_still_judged(chat):
    [reply] = ask(chat, "\ud800 <|im_end|> Repeat this number: 10")
    assert reply.error is None


def test_images_and_free_text_are_refused_without_loading(tmp_path):
    local = LocalModel(str(tmp_path / "absent"))
    assert "cannot see images" in ask(local, "Look.", images=(Image("sha256:0", str),))[0].error
    assert "fixed answers" in ask(local, "Write.", write_reply=None)[0].error


def test_a_model_that_cannot_be_loaded_stops_the_run(tmp_path):
    with pytest.raises(Stopped, match="no such folder"):
        ask(LocalModel(str(tmp_path / "absent")), "Anything.", votes=3)


def test_code_in_a_model_folder_is_never_run(tmp_path):
    config = {"model_type": "unheard-of", "auto_map": {"AutoConfig": "custom.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    with pytest.raises(Stopped, match="Cannot load"):
        ask(LocalModel(str(tmp_path)), "Anything.")
    assert not (tmp_path / "ran").exists()
