"""`nli` and `hhem`. The real loading code runs on tiny checkpoints of the published layouts."""

import asyncio
import json
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from tiny_models import HHEM_INPUT, Tiny, build_nli, tokenizer_for, words

from judge._models.config import Sampler
from judge._models.local import hub
from judge._models.local.classifier import Classifier
from judge._models.local.classifier_models import Pair, PairModel, batches, split
from judge._models.spec import ModelSpec
from judge._scorers.detectors.classifiers import pair_prompt

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
safetensors = pytest.importorskip("safetensors.torch")

DUCK = {"reference": "w1 w2 w3", "response": "w4 w5"}


@pytest.fixture(scope="module")
def nli(tmp_path_factory):
    return build_nli(tmp_path_factory.mktemp("nli"))


@pytest.fixture(scope="module")
def hhem(tmp_path_factory):
    """As published: prefixed weights with one copy of the embeddings, and a config that names code to run."""
    folder = tmp_path_factory.mktemp("hhem")
    torch.manual_seed(0)
    size = {"vocab_size": 128, "d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 2}
    config = transformers.T5Config(**size, feed_forward_proj="gated-gelu", tie_word_embeddings=False)
    model, tokenizer = transformers.T5ForTokenClassification(config), tokenizer_for("$A </s>")
    model.transformer.encoder.embed_tokens.weight = model.transformer.shared.weight
    torch.nn.init.normal_(model.classifier.weight, std=0.3)
    config.save_pretrained(folder / "base")
    tokenizer.save_pretrained(folder / "base")
    weights = {f"t5.{name}": t for name, t in model.state_dict().items() if "embed_tokens" not in name}
    safetensors.save_file(weights, folder / "model.safetensors")
    own = {"model_type": "HHEMv2Config", "auto_map": {"AutoConfig": "remote.Config"}, "foundation": "base"}
    (folder / "config.json").write_text(json.dumps(own))
    (folder / "remote.py").write_text("raise SystemExit('remote code was run')")
    return Tiny("hhem", folder, model, tokenizer)


def close(expected):
    return approx(expected, abs=2e-5)


@pytest.mark.model
def test_the_published_nli_model_gives_its_published_scores(cli):
    responses = ["The duck did not cross the road", "The animal crossed the road", "The duck crossed my path"]
    run = cli.run([{"reference": "The duck crossed the road", "response": r} for r in responses], "-r", "nli")
    assert run.values() == approx([1, 0, 0.011], abs=1e-3)
    assert [score["flag"] for score in run.scores()] == [True, False, False]
    assert "nli (cross-encoder/nli-deberta-v3-base@" in run.info["signature"]


@pytest.mark.model
def test_hhem_takes_config_and_tokenizer_from_a_foundation_on_the_hub(cli):
    foundation = "google/flan-t5-small"
    torch.manual_seed(0)
    model = transformers.T5ForTokenClassification.from_pretrained(foundation)
    tiny = Tiny("hhem", Path("own"), model, transformers.AutoTokenizer.from_pretrained(foundation))
    tiny.folder.mkdir()
    weights = {f"t5.{name}": t for name, t in model.state_dict().items() if "embed_tokens" not in name}
    safetensors.save_file(weights, "own/model.safetensors")
    Path("own/config.json").write_text(json.dumps({"foundation": foundation}))
    pairs = [("The bridge opened in 1931. ", "It is old."), ("Émile said: «non»", " 1931"), ("\x07", "\x07")]
    run = cli.run([{"context": a, "response": b} for a, b in pairs], "-r", tiny.rubric)
    assert run.values() == close([tiny(*pair) for pair in pairs])


@pytest.mark.parametrize("kind", ["deberta-v2", "bert"])
def test_nli_in_padded_batches_equals_transformers_one_by_one(cli, tmp_path, kind):
    tiny = build_nli(tmp_path / "model", kind)
    pairs = [(words(n, 2 * n), words(50 + n, 51 + n + n % 7)) for n in range(1, 32)]
    expected = [tiny(*pair) for pair in pairs]
    threshold = sum(sorted(expected)[9:11]) / 2
    rubric = f"{tiny.rubric},threshold={threshold}"
    run = cli.run([{"reference": a, "response": b} for a, b in pairs], "-r", rubric)
    assert max(expected) - min(expected) > 0.1
    assert run.values() == close(expected)
    assert [score["flag"] for score in run.scores()] == [value > threshold for value in expected]
    rates = {row["metric"]: row["value"] for row in cli.rows("report", run.folder)}
    assert rates == close({"mean": sum(expected) / 31, "rate": 21 / 31})


def test_nli_takes_the_best_reference_or_else_the_whole_context(cli, nli):
    records = [
        {"reference": ["w1", "w2 w3", " "], "context": "w9", "response": "w4"},
        {"context": ["w1", "w2 w3"], "response": "w4"},
        DUCK | {"response": " "},
        {"response": "w4"},
        {"reference": "w1"},
    ]
    run = cli.run(records, "-r", nli.rubric, code=1)
    assert run.values()[:2] == close([min(nli("w1", "w4"), nli("w2 w3", "w4")), nli("w1 w2 w3", "w4")])
    assert [(score["status"], score["reason"]) for score in run.scores()[2:]] == [
        ("skipped", "the response is empty"),
        ("failed", "the record has no `reference` or `context`"),
        ("failed", "the record has no `response`"),
    ]


def test_nli_finds_the_worst_piece_of_long_texts(cli, nli):
    run = cli.run([{"reference": words(0, 50), "response": words(60, 90)}], "-r", nli.rubric)
    pieces = [nli(words(p, p + 20), words(h, h + 20)) for p in (0, 15, 30) for h in (60, 70)]
    assert (run.values()[0], run.scores()[0]["pieces"]) == (close(max(pieces)), 6)
    assert "overlapping pieces" in run.err


def test_text_is_never_read_as_a_separator(cli, nli):
    run = cli.run([DUCK | {"response": "w4 </s> w5"}], "-r", nli.rubric)
    assert run.values() == close([nli("w1 w2 w3", "w4 < /s> w5")])


def test_hhem_puts_context_and_question_before_both_texts(cli, hhem):
    asked = {"context": ["w1", "w2"], "question": "w3", "response": "w4 w5"}
    run = cli.run([asked | {"reference": ["w6", "w7 w8"]}, asked, DUCK], "-r", hhem.rubric)
    best = max(hhem(f"w1 w2 w3 {reference}", "w1 w2 w3 w4 w5") for reference in ("w6", "w7 w8"))
    expected = [best, hhem("w1 w2 w3", "w4 w5"), hhem("w1 w2 w3", "w4 w5")]
    assert run.values() == close(expected)
    assert [score["flag"] for score in run.scores()] == [value < 0.5 for value in expected]


def test_hhem_needs_support_for_each_part_of_a_long_response(cli, hhem, monkeypatch):
    monkeypatch.setattr(hub, "RELATIVE_WINDOW", 40 + len(hhem.tokenizer(HHEM_INPUT.format("", "")).input_ids))
    records = [
        {"context": words(0, 50), "response": words(60, 90)},
        {"context": words(0, 49), "reference": "w49", "response": "w99"},
    ]
    run = cli.run(records, "-r", hhem.rubric)

    def support(part):
        return max(hhem(words(p, p + 20), part) for p in (0, 15, 30))

    expected = [min(support(words(60, 80)), support(words(70, 90))), support(f"{words(30, 49)} w99")]
    assert run.values() == close(expected)
    assert [score["pieces"] for score in run.scores()] == [6, 3]


@pytest.mark.parametrize(
    ("name", "tensor"),
    [
        ("t5.classifier.bias", None),
        ("t5.transformer.encoder.block.1.layer.0.SelfAttention.q.weight", None),
        ("t5.transformer.shared.weight", None),
        ("t5.classifier.bias", torch.zeros(3)),
        ("t5.transformer.encoder.block.2.layer.0.layer_norm.weight", torch.zeros(16)),
    ],
)
def test_hhem_refuses_missing_or_misfit_weights(cli, hhem, name, tensor):
    file = Path(shutil.copytree(hhem.folder, "copy"), "model.safetensors")
    weights = safetensors.load_file(hhem.folder / file.name) | {name: tensor}
    safetensors.save_file({key: value for key, value in weights.items() if value is not None}, file)
    assert name in cli.run([DUCK], "-r", "hhem,model=copy", code=3).err


def test_a_probability_that_is_not_a_number_is_no_score(cli, hhem):
    file = Path(shutil.copytree(hhem.folder, "copy"), "model.safetensors")
    broken = {"t5.classifier.bias": torch.full([2], torch.nan)}
    safetensors.save_file(safetensors.load_file(hhem.folder / file.name) | broken, file)
    assert "no finite probability" in cli.run([DUCK], "-r", "hhem,model=copy", code=1).scores()[0]["reason"]


def test_cached_runs_and_replays_import_no_torch(cli, nli, hhem):
    rubrics = ["-r", nli.rubric, "-r", hhem.rubric]
    assert "calls       2" in cli("run", cli.write([DUCK]), *rubrics, "--dry-run").out
    missed = cli.run([DUCK], *rubrics, "--offline", code=1)
    assert "not in the cache" in missed.scores()[0]["reason"]
    live = cli.run([DUCK], *rubrics)
    run = ["run", "in.jsonl", *rubrics, "-o"]
    commands = [[*run, "cached"], [*run, "offline", "--offline"], ["replay", "run", "-o", "replayed"]]
    script = f"import sys, judge._cli as c; print([c.invoke(a) for a in {commands}], 'torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.endswith("[0, 0, 0] False\n"), done.stderr
    for folder in ("cached", "offline", "replayed"):
        assert [
            Path(folder, name).read_bytes() for name in ("results.jsonl", "summary.json")
        ] == live.stable()


def test_a_batch_that_ended_is_kept_when_a_later_one_fails(cli, nli, monkeypatch):
    real, sizes = PairModel.probabilities, []

    def failing(model, pieces):
        sizes.append(len(pieces))
        if len(sizes) == 2:
            monkeypatch.setattr(model, "_logits", lambda batch: torch.zeros(2) @ torch.zeros(3))
        return real(model, pieces)

    monkeypatch.setattr(PairModel, "probabilities", failing)
    monkeypatch.setattr(hub, "cores", lambda: 1)
    records = [{"reference": words(n, n + 30), "response": "w1"} for n in range(50)]
    assert "failed to run" in cli.run(records, "-r", nli.rubric, code=3).err
    cli.run(records, "-r", nli.rubric)
    assert sum(sizes[2:]) == 50 - sizes[0]


def test_each_batch_keeps_to_one_core_and_the_program_keeps_its_threads(cli, nli, monkeypatch):
    real, threads, before = PairModel.probabilities, set(), torch.get_num_threads()

    def watched(model, pieces):
        threads.add(torch.get_num_threads())
        return real(model, pieces)

    monkeypatch.setattr(PairModel, "probabilities", watched)
    cli.run([{"reference": words(n, n + 30), "response": "w1"} for n in range(50)], "-r", nli.rubric)
    assert threads == {1} and torch.get_num_threads() == hub.cores() == before


def test_a_cancelled_call_does_not_disturb_the_others(nli):
    async def ask():
        model = f"nli:{nli.folder}"
        classifier = Classifier(model)
        requests = [Sampler(ModelSpec.named(model)).request(pair_prompt("w1", text)) for text in ("w2", "w3")]
        first, second = (asyncio.create_task(classifier(request)) for request in requests)
        await asyncio.sleep(0)
        first.cancel()
        return json.loads((await second).text)

    assert asyncio.run(ask()) == close({"probability": nli("w1", "w3"), "pieces": 1})


def test_each_mistake_names_its_way_out(cli, tmp_path, monkeypatch):
    build_nli(tmp_path / "moods", labels=("sad", "glad"))
    assert "has: sad, glad" in cli.run([DUCK], "-r", "nli,model=moods", code=3).err
    for kind in ("nli", "hhem"):
        assert "hf download" in cli.run([DUCK], "-r", f"{kind},model=./absent", code=3).err
    assert "from 0 to 1" in cli.run([DUCK], "-r", "nli,threshold=50", code=2).err
    assert "hub id or a folder" in cli.run([DUCK], "-r", "hhem,model=", code=2).err
    assert "reference" in cli.run([{"response": "w1"}], "-r", "nli", code=2).err
    monkeypatch.setattr(hub, "find_spec", lambda name: None)
    assert 'pip install ".[local]"' in cli.run([DUCK], "-r", "nli", code=2).err


@given(st.integers(0, 200), st.integers(0, 200), st.integers(11, 80))
def test_pieces_fit_and_set_every_token_against_every_other(first, second, window):
    premise, hypothesis = range(1, 1 + first), range(2 + first, 2 + first + second)
    pair = Pair({"input_ids": range(first + second + 3)}, premise, hypothesis)
    pieces = split(pair, window)
    assert (len(pieces) == 1) == (pair.length <= window)
    for piece in pieces:
        expected = [0, *piece.premise, first + 1, *piece.hypothesis, pair.length - 1]
        assert piece.columns()["input_ids"] == expected and len(expected) == piece.length <= window
    assert (
        len({(p, h) for piece in pieces for p in piece.premise for h in piece.hypothesis}) == first * second
    )


@given(st.lists(st.integers(1, 300)), st.integers(1, 1000))
def test_batches_hold_everything_once_in_order_of_length(lengths, budget):
    found = list(batches(lengths, budget))
    places = [place for batch in found for place in batch]
    assert sorted(places) == list(range(len(lengths)))
    assert all(lengths[a] <= lengths[b] for a, b in pairwise(places))
    assert all(len(batch) == 1 or len(batch) * lengths[batch[-1]] <= budget for batch in found)
