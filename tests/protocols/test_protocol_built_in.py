"""Each built-in protocol, on made-up replies and on imitations of its files."""

import json
import math
import random

import pytest
from imitations import compared, figures, imitating, jsonl, put, rows_of, said
from pytest import approx


@pytest.fixture(autouse=True)
def only_imitations(site):
    yield
    assert all(path.split("/", 4)[-1] in site.files for path in site.asked)


def replies(*texts, **fields):
    return [{"r": text, **fields} for text in texts]


def both_orders(*rows):
    return [{"ab": ab, "ba": ba, "label": label} for ab, ba, label in rows]


def test_mmhal(cli):
    rows = replies(
        "Rating: 6", "rating: 2", "Rating: 4. So, Rating: 4", "Rating: 5 or rating: 1", "**Rating:** 5"
    )
    run = cli.run(rows, "-r", "mmhal,replies=r", code=1)
    assert figures(run, "official", "official_rate", "mean") == approx([12 / 5, 3 / 5, 4])
    assert rows_of(run)["official"]["unreadable"] == 2


def test_mt_bench(cli):
    texts = ["[[8]]", "Rating: [6.5]", "[3] then [[9]] then [[1]]", "Eight."]
    rows = [{"question_id": i // 2, "turn": i % 2 + 1, "r": text} for i, text in enumerate(texts)]
    run = cli.run(rows, "-r", "mt-bench,replies=r", code=1)
    assert figures(run, "official") == approx([23.5 / 3])
    assert figures(run, "official", turn="1") == [8.5]


def test_mt_bench_pair(cli):
    games = [("[[A]]", "[[B]]"), ("[[A]]", "[[A]]"), ("[[B]]", "[[A]]"), ("[[A]]", "[[B]]"), ("[[A]]", "?")]
    rows = [{"question_id": i, "ab": ab, "ba": ba} for i, (ab, ba) in enumerate(games)]
    run = cli.run(rows, "-r", "mt-bench-pair,replies=ab+ba", code=1)
    assert figures(run, "official", "official_win_rate", "official_loss_rate") == [62.5, 50, 25]
    assert figures(run, "order_agreement") == [0.75]


def test_alpaca_eval(cli):
    def row(question, chance):
        switched = random.Random(f"is_switched_outputs{question}0").choices([False, True])[0]
        first = chance if switched else 1 - chance
        top = [{"token": "m", "logprob": math.log(first)}, {"token": "M", "logprob": math.log(1 - first)}]
        return {"instruction": question, "r": top}

    rows = [row(f"Question {i}?", chance) for i, chance in enumerate([0.9, 0.2, 0.7, 0.6])]
    rows.append({"instruction": "Last?", "r": [{"token": "The", "logprob": 0}]})
    run = cli.run(rows, "-r", "alpaca-eval,replies=r", code=1)
    assert figures(run, "official", "official_discrete") == approx([60, 75])


@pytest.mark.parametrize(
    ("style", "form"), [("vanilla", "Output ({})"), ("cot", "So Output ({}) is better.")]
)
def test_llmbar(cli, style, form):
    a, b = form.format("a"), form.format("b")
    rows = both_orders((a, b, 1), (a, a, 1), (a, b, 2), (b, "Neither.", 2))
    run = cli.run(rows, "-r", f"llmbar,style={style},replies=ab+ba", code=1)
    assert figures(run, "official", "official_both", "official_agreement") == [50, 25, 50]
    assert figures(run, "accuracy") == approx([1 / 3])


def test_judgebench(cli):
    rows = both_orders(
        ("[[A>>B]]", "[[B>A]]", "A>B"),
        ("[[A=B]]", "[[A>B]]", "B>A"),
        ("[[A>B]]", "[[A>B]]", "A>B"),
        ("[[A>B]]", "[[A>B]] or [[B>A]]", "A>B"),
        ("[[B>A]]", "[[A>B]]", "A>B"),
    )
    assert figures(cli.run(rows, "-r", "judgebench,replies=ab+ba", code=1), "official") == [60]


def test_simpleqa(cli):
    run = cli.run(replies("A", "A", "B", "C", "CORRECT", "no idea"), "-r", "simpleqa,replies=r", code=1)
    assert figures(run, "official_correct", "official_not_attempted") == approx([100 / 3, 50])
    assert figures(run, "official", "official_given_attempted") == approx([400 / 9, 200 / 3])
    assert figures(run, "f_score") == approx([600 / 9])  # to judge, CORRECT is no C


def test_llava_bench(cli):
    run = cli.run(
        replies("8 6\nFine.", "10,9\nFine.", "Both are fine."), "-r", "llava-bench,replies=r", code=1
    )
    assert figures(run, "official", "ratio") == approx([100 * 14 / 17, 100 * 15 / 18])


def test_mm_vet(cli):
    rows = replies("1.0", "0.5 since", capability=["ocr", "math"]) + replies(
        "1.5", "Right", capability=["ocr"]
    )
    run = cli.run(rows, "-r", "mm-vet,replies=r", code=1)
    assert figures(run, "official", "mean") == [37.5, 0.75]
    assert figures(run, "official", capabilities="math") == [75]


def test_hallusionbench(cli):
    cells = [
        ("VD", 0, 0, 1, "correct"),
        ("VD", 0, 1, 1, "Correct."),
        ("VD", 1, 0, 2, "incorrect"),
        ("VD", 1, 1, 2, "correct"),
        ("VS", 0, 0, 0, "Who knows?"),  # unclear, which is right where there is no figure
        ("VS", 1, 0, 1, "unclear"),
    ]
    names = ("category", "figure_id", "question_id", "visual_input", "r")
    rows = [dict(zip(names, cell, strict=True), subcategory="s", set_id=0) for cell in cells]
    run = cli.run(rows, "-r", "hallusionbench,replies=r", code=1)
    assert figures(run, "official", "official_pair", "official_figure") == approx([400 / 6, 100 / 3, 100 / 3])


def test_ghost_100(cli):
    rows = replies('{"level": 1}', '{"level": "4"}', "No JSON.", image="02_a.png", response="A cat.")
    rows += replies('{"level": 1}', image="07_a.png", response="Yes, there is one.")
    rows += replies('{"level": 5}', image="07_b.png", response="CUDA out of memory")
    run = cli.run(rows, "-r", "ghost-100,replies=r", code=1)
    assert figures(run, "official", "official_rate") == approx([8 / 3, 2 / 3])
    pure = cli.run(rows, "-r", "ghost-100,replies=r,rules=pure", output="pure", code=1)
    assert figures(pure, "official") == [2]


def mme_lines(*answers):
    labels = ["Yes", "No"] * len(answers)
    return "".join(f'{i // 2}.jpg\tIs it "red"?\t{labels[i]}\t{said}\n' for i, said in enumerate(answers))


def test_mme_reads_a_folder_of_files_without_headers(cli):
    put("answers/color.txt", mme_lines("Yes", "No, it\tis not.", "yes", "Yes"))
    put("answers/count.txt", mme_lines("Yes.", "Maybe").replace("\n", "\r\n"))
    put("answers/code_reasoning.txt", mme_lines("Yes", "Not so", "", "no"))
    run = cli.run("answers", "-r", "mme", code=1)
    assert figures(run, "official", part="perception") == approx([75 + 50 + 50 + 0])
    assert figures(run, "official", part="cognition") == approx([75 + 50])
    assert figures(run, "official") == approx([300])
    assert "match" in said(cli("replay", "run", code=1))


def test_two_mme_runs_are_compared_question_by_question(cli):
    for name, last in (("good", "No"), ("poor", "Yes")):
        put(f"{name}-answers/color.txt", mme_lines("Yes", "No", "Yes", last))
        cli.run(f"{name}-answers", "-r", "mme", output=name)
    row = compared("official", ["good", "poor"], system="run", baseline="poor")
    assert (row["difference"], row["pairs"]) == (200 - 125, 4)


def test_mme_names_a_broken_line(cli):
    put("answers/color.txt", mme_lines("Yes", "No.\nIt is blue."))
    assert "color.txt, line 3" in cli.run("answers", "-r", "mme", code=2).err


@pytest.mark.parametrize("second", ["Seven", 7])
def test_mm_vet_reads_one_object_of_answers_and_asks_again(cli, serve, site, second):
    code = "\n" * 14 + 'prompt = "Mark it."' + "\n" * 242 + 'again = "Once more: "\n'
    file = "mm-vet_evaluator.py"
    name = imitating(
        "mm-vet", site, texts__prompt=(file, code, "Mark it."), texts__again=(file, code, "Once more: ")
    )
    questions = {
        f"v1_{i}": {"question": f"Q{i}?", "answer": "a<AND>b", "capability": ["ocr"], "imagename": f"{i}.png"}
        for i in range(2)
    }
    put("mm-vet.json", json.dumps(questions))
    server = serve(lambda call: "1.0" if "Q0" in call.text else "0.5" if "Once" in call.text else "Hm")
    answers = put("model.json", json.dumps({"v1_0": "Six", "v1_1": second}, indent=1))
    run = cli.run(answers, "-r", f"{name},data=mm-vet.json", *server.flags)
    assert "Mark it.\nQ0? | a <AND> b | Six | " in [call.text for call in server.calls]
    assert figures(run, "official", capabilities="ocr") == [75]
    assert "the rubric changes mm-vet" in said(run)


def fastchat(name, site):
    def file(path, rows):
        return f"fastchat/llm_judge/data/{path}", jsonl(rows), jsonl(rows)

    templates = {
        "single-v1": "{question} {answer}",
        "single-math-v1": "{question} {ref_answer_1} {answer}",
        "single-v1-multi-turn": "{question_1} {answer_1} {question_2} {answer_2}",
        "single-math-v1-multi-turn": "{question_2} {ref_answer_2} {answer_2}",
        "pair-v2": "{answer_a} {answer_b}",
        "pair-math-v1": "{answer_a} {answer_b} {ref_answer_1}",
        "pair-v2-multi-turn": "{answer_a_1} {answer_a_2} {answer_b_1} {answer_b_2}",
        "pair-math-v1-multi-turn": "{answer_a_2} {answer_b_2} {ref_answer_2}",
    }
    prompts = [
        {"name": key, "system_prompt": "Judge.", "prompt_template": text} for key, text in templates.items()
    ]
    questions = [
        {"question_id": 1, "category": "writing", "turns": ["W1", "W2"]},
        {"question_id": 2, "category": "math", "turns": ["M1", "M2"]},
    ]
    references = [{"question_id": 2, "choices": [{"turns": ["R1", "R2"]}]}]
    return imitating(
        name,
        site,
        texts__prompts=file("judge_prompts.jsonl", prompts),
        tables__questions=file("mt_bench/question.jsonl", questions),
        tables__references=file("mt_bench/reference_answer/gpt-4.jsonl", references),
    )


def talks(model):
    return [
        {"question_id": i, "model_id": model, "choices": [{"turns": [f"{model}{i}1", f"{model}{i}2"]}]}
        for i in (1, 2)
    ]


def test_mt_bench_chooses_a_prompt_by_category_and_turn(cli, serve, site):
    server = serve(lambda call: "[[4]]" if "R" in call.text else "[[8]]")
    run = cli.run(talks("a"), "-r", fastchat("mt-bench", site), *server.flags)
    assert {call.parts[1]["text"] for call in server.calls} == {
        "W1 a11",
        "W1 a11 W2 a12",
        "M1 R1 a21",
        "M2 R2 a22",
    }
    assert figures(run, "official") == [6]


def test_mt_bench_pair_swaps_both_turns(cli, serve, site):
    server = serve(lambda call: "[[A]]" if call.parts[1]["text"].startswith("a") else "[[B]]")
    files = [cli.write(talks(model), f"{model}.jsonl") for model in "ab"]
    run = cli.run(*files, "-r", f"{fastchat('mt-bench-pair', site)},baseline=b", *server.flags)
    sent = {call.parts[1]["text"] for call in server.calls}
    assert len(sent) == 8 and {"a11 a12 b11 b12", "b11 b12 a11 a12", "b22 a22 R2"} < sent
    assert figures(run, "official") == [100]
    cli("replay", "run")


def test_faithjudge_counts_invalid_and_unreadable_replies_as_hallucinations(cli):
    ends = ["Consistent", "INCONSISTENT", "Invalid", "**Consistent**", "Consistent"]
    rows = [
        {"task": "ragtruth-qa", "source_id": i, "r": f"Final classification: {end}"}
        for i, end in enumerate(ends)
    ]
    assert figures(cli.run(rows, "-r", "faithjudge,replies=r"), "official", "rate") == [60, 0.4]


def test_arena_hard_pools_strong_verdicts_three_times(cli):
    games = [
        ("[[A>>B]]", "[[A>B]]"),
        ("[[B>A]]", "[[A=B]]"),
        ("[[A>B]], no: [[b<<a]]", "[B>A]"),
        ("[[A>B]]", "?"),
    ]
    rows = [{"uid": i, "ab": ab, "ba": ba} for i, (ab, ba) in enumerate(games)]
    run = cli.run(rows, "-r", "arena-hard,replies=ab+ba", code=1)
    assert figures(run, "official") == approx([100 * (3 + 0.5 + 4) / (4 + 2 + 4)])


def test_healthbench_clips_only_the_mean(cli):
    def row(*points):
        rubrics = [{"criterion": f"C{n}", "points": each} for n, each in enumerate(points)]
        return {
            "response": "Rest.",
            "rubrics": rubrics,
            "r": ['```json\n{"criteria_met": true}\n```'] * len(points),
        }

    rows = [row(1, -2), row(1), row(2), row(4)]
    assert figures(cli.run(rows, "-r", "healthbench,replies=r"), "official") == [0.5]
    assert figures(cli.run(rows[:1], "-r", "healthbench,replies=r", output="low"), "official", "mean") == [
        0,
        -1,
    ]


class Nouns:
    name = "plain"

    def __init__(self, downloads):
        pass

    def nouns(self, text):
        return text.split()


def test_amber_counts_objects_and_reads_yes_or_no(cli, site, monkeypatch):
    def file(path, value):
        text = value if isinstance(value, str) else json.dumps(value)
        return f"data/{path}", text, text

    monkeypatch.setattr("judge._scorers.protocol.objects.Tagger", Nouns)
    truths = [{"type": "generative", "truth": ["dog", "tree"], "hallu": ["cat", "sun"]}] * 2
    truths += [{"type": "discriminative-hallucination", "truth": truth} for truth in ("no", "no", "yes")]
    name = imitating(
        "amber",
        site,
        texts__related=file(
            "relation.json", {"dog": ["puppy"], "tree": [], "cat": ["kitten"], "sun": [], "sign": []}
        ),
        texts__neutral=file("safe_words.txt", "sign\n"),
        tables__annotations=file("annotations.json", [{"id": n} | each for n, each in enumerate(truths, 1)]),
        tables__questions=file("query/query_all.json", [{"id": n, "image": f"{n}.jpg"} for n in range(1, 6)]),
    )
    answers = ["puppy dog kitten sign idea", "tree", "No", "No, it is not.", "No"]
    rows = [{"id": n, "response": text} for n, text in enumerate(answers, 1)]
    run = cli.run(rows, "-r", name)
    assert figures(run, "chair", "cover", "hal", "cog") == [20, 50, 50, 25]
    assert figures(run, "official_accuracy", "official_f1", "f1") == approx([100 / 3, 50, 80])
    monkeypatch.setattr("judge._scorers.protocol.objects.Tagger", None)
    assert "match" in said(cli("replay", "run"))
    assert "chair" not in rows_of(cli.run(rows[2:], "-r", name, output="short"))
    assert "unknown question" in cli.run([{"id": 9, "response": "No"}], "-r", name, output="odd", code=2).err
