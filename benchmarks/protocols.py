"""The protocols' published figures, from the judges' published replies. Exits 1 on a miss.

Usage: python benchmarks/protocols.py DATA [FASTCHAT] [--all]

It prints one figure of each run, or with --all every figure.

DATA holds `expected.json` and the files of records and replies that it names. No model is asked, and nothing is
downloaded. FASTCHAT is a checkout of lm-sys/FastChat: with it, MT-Bench's messages are built from answer files
and compared with the hashes of those that the official code sent. G-Eval and CHAIR have their own scripts.

The results are in docs/validation.md#protocols.
"""

import gzip
import hashlib
import json
import logging
import sys
from math import log, sqrt
from pathlib import Path
from random import Random
from statistics import pstdev, stdev

from harness import print_table

import judge

PATHS = [Path(word) for word in sys.argv[1:] if word != "--all"]
DATA = Path(*PATHS[:1])
TWO = {"response": "response_1", "baseline": "response_2"}
BOTH_ORDERS = "replies=reply_1_first+reply_2_first"


def read(path):
    """The records, without the official scorer's results."""
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    rows = (json.loads(line) for line in data.decode().split("\n") if line)
    if path.name == "alpaca_lc.jsonl":  # it has no replies but these
        rows = (row | {"chance": row["official"]} for row in rows)
    return [{k: v for k, v in row.items() if not k.startswith(("official", "shown_first"))} for row in rows]


def split(records, column):
    for value in sorted({record[column] for record in records}):
        yield value, [record for record in records if record[column] == value]


def figures(run, metric="official", by=None):
    """The metric overall; or, with `by`, for each value of that field."""
    rows = [row for row in run.summary["rows"] if row["metric"] == metric]
    if by is None:
        return next(row["value"] for row in rows if not row["group"])
    return {row["group"][by]: row["value"] for row in rows if list(row["group"]) == [by]}


def mt_bench(records):
    for model, own in split(records, "model"):
        run = judge.run(own, "mt-bench,replies=reply")
        yield f"{model}/score", figures(run)
        yield from ((f"{model}/turn_{turn}", value) for turn, value in figures(run, by="turn").items())


def mt_bench_pair(records):
    run = judge.run(records, "mt-bench-pair,replies=reply_response_first+reply_baseline_first", by="model")
    names = {
        "adjusted_win_rate": "official",
        "win_rate": "official_win_rate",
        "loss_rate": "official_loss_rate",
    }
    for name, metric in names.items():
        yield from ((f"{model}/{name}", value) for model, value in figures(run, metric, "model").items())


def llava_bench(records):
    yield "all/mean_of_runs", figures(judge.run(records, "llava-bench,replies=replies"))


def mm_vet(records):
    """The figure of one run is that of its replies alone."""
    run = judge.run(records, "mm-vet,replies=replies")
    yield "total", figures(run)
    yield from figures(run, by="capabilities").items()
    runs = [
        figures(judge.run([r | {"reply": r["replies"][n]} for r in records], "mm-vet,replies=reply"))
        for n in range(len(records[0]["replies"]))
    ]
    yield from ((f"run_{number}", value) for number, value in enumerate(runs, 1))
    yield "std_of_runs", pstdev(runs)


def mmhal(records):
    run = judge.run(records, "mmhal,replies=reply")
    yield "score", figures(run)
    yield "hallucination_rate", figures(run, "official_rate")
    yield from figures(run, by="question_type").items()


def alpaca_eval(records):
    """The standard error and the counts are no metrics: they follow from the records' values."""
    run = judge.run(records, "alpaca-eval,replies=top_logprobs")
    values = [score["value"] for row in run.results for score in row["scores"].values()]
    yield "win_rate", figures(run)
    yield "discrete_win_rate", figures(run, "official_discrete")
    yield "standard_error", 100 * stdev(values) / sqrt(len(values))
    yield "n_wins", sum(value > 0.5 for value in values)
    yield "n_wins_base", sum(value < 0.5 for value in values)
    yield "n_draws", values.count(0.5)


def llmbar(records):
    names = {"accuracy": "official", "agreement": "official_agreement", "both_correct": "official_both"}
    for evaluator, own in split(records, "evaluator"):
        run = judge.run(own, f"llmbar,style={evaluator.split('/')[1].lower()},{BOTH_ORDERS}", map=TWO)
        for name, metric in names.items():
            for subset, value in figures(run, metric, "subset").items():
                yield f"{evaluator}/{subset}/{name}", value


def judgebench(records):
    run = judge.run(records, f"judgebench,{BOTH_ORDERS}", map=TWO)
    yield "overall", figures(run)
    yield from figures(run, by="category").items()


def mme(records):
    for field in ("part", "task"):
        yield from figures(judge.run(records, "mme", by=field), by=field).items()


def faithjudge(records):
    run = judge.run(records, "faithjudge,replies=reply")
    yield "all", figures(run)
    yield from figures(run, by="task").items()


def alpaca_lc(records):
    """Only the answers' lengths and the chances of a win are at hand, so texts and logprobs are made of them."""
    for model, own in split(records, "model"):
        rows = [
            {
                "id": row["index"],
                "question": f"{row['index']}",
                "response": "r" * row["response_chars"],
                "baseline": "b" * row["baseline_chars"],
                "reply": [
                    {"token": token, "logprob": log(max(chance, 1e-300))}
                    for token, chance in zip(
                        "mM" if Random(f"is_switched_outputs{row['index']}0").random() >= 0.5 else "Mm",
                        (row["chance"], 1 - row["chance"]),
                        strict=True,
                    )
                ],
            }
            for row in own
        ]
        run = judge.run(rows, f"alpaca-eval,replies=reply,table={DATA / 'alpaca_lc_standin.csv'}")
        yield f"{model}/raw", figures(run)
        yield f"{model}/length_controlled", figures(run, "length_controlled")


def arena_hard(records):
    orders = ("response_first", "baseline_first")
    rows = [row | {order: f"[[{row[f'verdict_{order}']}]]" for order in orders} for row in records]
    yield "score", figures(judge.run(rows, "arena-hard,replies=response_first+baseline_first"))


def healthbench(records):
    rows = [row | {"replies": [json.dumps(each["reply"]) for each in row["criteria"]]} for row in records]
    run = judge.run(rows, "healthbench,replies=replies", by="tags")
    yield "overall_score", figures(run)
    yield from figures(run, by="tags").items()
    for tag in sorted({tag for row in rows for each in row["criteria"] for tag in each["tags"]}):
        yield tag, figures(judge.run(rows, f"healthbench,replies=replies,tag={tag}"))


def amber(records):
    rows = [{"id": row["id"], "response": row["response"]} for row in records]
    run = judge.run(rows, f"amber,source={DATA / 'amber_source'}")
    yield from ((metric, figures(run, metric)) for metric in ("chair", "cover", "hal", "cog"))


PROTOCOLS = {
    "mt_bench_single": ("mt-bench", mt_bench, "GPT-4 on Mamba (Wang et al. 2024)", "mamba_0_5_dpo_ep3/score"),
    "mt_bench_pair": (
        "mt-bench-pair",
        mt_bench_pair,
        "GPT-4 on Swallow-70B (Kyoto University)",
        "tokyotech-llm--Swallow-70b-instruct-hf/adjusted_win_rate",
    ),
    "alpaca_eval": ("alpaca-eval", alpaca_eval, "GPT-4 Turbo on Claude 2.1", "win_rate"),
    "alpaca_lc": ("alpaca-eval", alpaca_lc, "The same, length-controlled", "claude-2.1/length_controlled"),
    "faithjudge": ("faithjudge", faithjudge, "o3-mini on GPT-4o", "all"),
    "faithjudge_small": ("faithjudge", faithjudge, "o3-mini on Qwen 0.5B", "all"),
    "arena_hard": ("arena-hard", arena_hard, "GPT-4 Turbo on gpt-4-0613", "score"),
    "healthbench": ("healthbench", healthbench, "Llama 3.1 70B, 100 records", "overall_score"),
    "amber": ("amber", amber, "LLaVA, CHAIR", "chair"),
    "llmbar": ("llmbar", llmbar, "GPT-4, CoT, Natural", "GPT-4/CoT/Natural/accuracy"),
    "judgebench": ("judgebench", judgebench, "o1-mini", "overall"),
    "llava_bench": ("llava-bench", llava_bench, "GPT-4 on LLaVA-1.5-13B", "all/mean_of_runs"),
    "mm_vet": ("mm-vet", mm_vet, "GPT-4 on LLaVA-1.5-13B", "total"),
    "mmhal": ("mmhal", mmhal, "GPT-4o on BLIP-2", "score"),
    "mme": ("mme", mme, "LLaVA-1.5-13B, perception", "perception"),
}
"""By their names in `expected.json`: the protocol, its figures, and one to show, in words and by name."""


def matching_prompts(records, checkout):
    """How many records' user messages are built again, from rows in the form of FastChat's answer files."""
    answers = [
        {
            "question_id": record["question_id"],
            "model_id": record["model"],
            "choices": [{"index": 0, "turns": [record["response_1"], record["response_2"]]}],
        }
        for record in records
        if record["turn"] == 2
    ]
    stub = judge.Stub(5)
    judge.run(answers, f"mt-bench,source={checkout}", model=stub)
    sent = {hashlib.sha256(prompt.encode()).hexdigest()[:16] for prompt in stub.prompts}
    return sum(record["prompt_sha256"] in sent for record in records)


def main(data, fastchat=None):
    logging.getLogger("judge").setLevel(logging.ERROR)
    expected = json.loads((data / "expected.json").read_text())
    met, rows = [], []
    for key, (protocol, compute, run, shown) in PROTOCOLS.items():
        entry = expected[key]
        ours = dict(compute(read(next(data.glob(f"{key}.jsonl*")))))
        published = {
            name: known["published"] for name, known in entry["figures"].items() if "published" in known
        }
        own = {name: abs(ours[name] - value) <= entry["tolerance"] for name, value in published.items()}
        met += own.values()
        for name, value in published.items():
            cells = [f"{round(each, 4):.10g}" for each in (value, ours[name])]
            if name == shown:
                rows.append([f"`{protocol}`", run, *cells, f"{sum(own.values())}/{len(own)}"])
            elif "--all" in sys.argv or not own[name]:
                rows.append([f"`{protocol}`", name, *cells, "met" if own[name] else "MISSED"])
    print_table(["Protocol", "Figure shown", "Published", "Ours", "Figures met"], rows)
    print(f"{sum(met)} of {len(met)} published figures are met.")
    if fastchat:
        records = read(data / expected["mt_bench_single"]["file"])
        matching = matching_prompts(records, fastchat)
        print(f"{matching} of {len(records)} MT-Bench user messages have the official hash.")
        met.append(matching == len(records))
    return 0 if all(met) else 1


if __name__ == "__main__":
    if len(PATHS) not in (1, 2):
        sys.exit(__doc__)
    sys.exit(main(*PATHS))
