"""The worked study, with tiny random checkpoints, and two steps of it with the real ones."""

import json
import re
import sys
from pathlib import Path

import arms
import frozen
import pytest
import questions
import study
import torch
import transformers
from tiny_models import tokenizer_for

import judge

SIZE = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 2}
CHAT = "{% for turn in messages %}<s> {{ turn.content }} </s> {% endfor %}<s>"


def tiny_lm(kind="llama", **options):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=128, num_key_value_heads=1, initializer_range=0.4, **SIZE, **options
    )
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained("lm")
    tokenizer_for("$A", chat_template=CHAT).save_pretrained("lm")
    return "lm"


def tiny_encoder(kind):
    config = transformers.AutoConfig.for_model(kind, image_size=8, patch_size=2, **SIZE)
    transformers.AutoModel.from_config(config).save_pretrained(kind)
    Path(kind, "preprocessor_config.json").write_text(
        json.dumps({"image_mean": [0.5] * 3, "image_std": [0.5] * 3})
    )
    return kind


@pytest.fixture
def run_study(monkeypatch):
    def run(*flags):
        monkeypatch.setattr(sys, "argv", ["study.py", *map(str, flags)])
        return study.study(study.parse())

    return run


@pytest.mark.parametrize(("kind", "options"), [("llama", {}), ("mistral", {"sliding_window": 12})])
def test_questions_asked_together_are_answered_as_transformers_answers_each(monkeypatch, kind, options):
    monkeypatch.setattr(frozen, "precision", lambda: torch.float32)
    lm = frozen.LanguageModel(tiny_lm(kind, **options))
    asked, answers, image = ["w1", "w2 w3 w4", "w5 w6"], ["w7 w8", "w9", "w10"], "w20 w21 w22 w23"
    tokens = lm.embed(torch.tensor(lm.tokenizer.encode(image)))
    said, scored = lm.answer(tokens, asked, 5), lm.log_likelihoods(tokens, asked, answers)
    assert len(set(said)) == 3
    for question, answer, text, score in zip(asked, answers, said, scored, strict=True):
        prompt, target = (
            lm.tokenizer.encode(image.join(lm._prompt(question))),
            lm.tokenizer.encode(f"{answer} </s>"),
        )
        labels = torch.tensor([[-100] * len(prompt) + target])
        torch.testing.assert_close(
            -score.mean(), lm.model(torch.tensor([prompt + target]), labels=labels).loss
        )
        alone = lm.model.generate(torch.tensor([prompt]), max_new_tokens=5, eos_token_id=lm.end)[
            0, len(prompt) :
        ]
        assert text == lm.tokenizer.decode(alone, skip_special_tokens=True)


def test_a_study_of_ones_own_file_resumes_to_the_same_table(cli, run_study, serve, picture, monkeypatch):
    rows = [
        {"image": picture(f"{n}.png", 30 * n), "dataset": name, "question": f"w{k}", "reference": f"w{n % 3}"}
        for n in range(8)
        for k, name in enumerate("ab")
    ]
    server = serve(lambda call: sum(call.text.encode()) % 101)
    flags = ["--data", cli.write(rows), "--lm", tiny_lm(), "--max-tokens", 2, *server.flags]
    flags += ["--base", tiny_encoder("dinov3_vit"), "--source", tiny_encoder("siglip_vision_model")]
    whole = run_study(*flags, "-o", "whole", "--steps", 3)
    assert all(
        name in whole for name in ["PAIQ", "Q = I", "No image", "Best of the two", "macro", "update / base"]
    )
    assert all(call.images for call in server.calls if not call.is_probe)

    run = judge.load("whole/run")
    assert {Path(result["record"]["image"]).name for result in run.results} == {"3.png", "7.png"}
    singles = judge.compare(run, baseline="base", where={"system": ["base", "source"]}, only="mean")
    table = judge.report(run, system="system", by="none", only="mean").rows
    ours = {row["rubric"]: row["value"] for row in table if row["group"]["system"] == "best"}
    assert {row["rubric"]: row["value"] for row in singles.details["best_of_two"]} == pytest.approx(ours)

    run_study(*flags, "-o", "resumed", "--steps", 1)
    monkeypatch.setattr(arms, "Encoder", None)  # the features are on disk by now
    assert run_study(*flags, "-o", "resumed", "--steps", 3) == whole
    with pytest.raises(judge.InputError, match="strength"):
        run_study(*flags, "-o", "resumed", "--strength", 0.2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reference": 3}, "`reference`"),
        ({"image": "gone.png"}, "gone.png"),
        ({"split": "test"}, "another `split`"),
    ],
)
def test_a_bad_line_is_named(cli, picture, change, message):
    row = {"image": picture("a.png"), "question": "What?", "reference": "A dog", "split": "train"}
    with pytest.raises(judge.InputError, match=f"line 2: .*{re.escape(message)}"):
        questions.read(Path(cli.write([row, row | change])))


@pytest.mark.model
def test_a_step_with_the_real_models_and_the_embedded_judge(cli, run_study):
    train, test = questions.read(questions.draw(Path("drawn"), 1, 1))
    assert len(train) == len(test) == 16
    rows = [
        row | {"image": str(picture.path), "split": picture.split}
        for picture in [*train[:2], test[0]]
        for row in picture.rows
    ]
    assert "PAIQ" in run_study("--data", cli.write(rows), "--steps", 1, "--max-tokens", 3)
    run = judge.load("runs/paiq/run")
    assert run.failed == 0 and len(run.results) == 6 * 4
    assert "\\toprule" in Path("runs/paiq/table.tex").read_text(encoding="utf-8")
