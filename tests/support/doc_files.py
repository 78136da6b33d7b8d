"""What the docs suppose their reader to have: files of outputs, a judge, and someone to fill in a sheet."""

import csv
import json
from pathlib import Path

from judge._rubric.schema import instance


def answer(call):
    """A valid reply, whose texts are words of the reference, so that they pass as quotes."""
    schema = call.body.get("response_format", {}).get("json_schema", {}).get("schema")
    if schema is None:
        return "Tone: 4\nRisk: 1" if "Risk: N" in call.text else "There is no such thing."
    if "sentences" in schema["properties"] and "<reference>" in call.text:
        return json.dumps(
            {"sentences": [{"sentence": 1, "reasoning": "So.", "evidence": [], "verdict": "unsupported"}]}
        )
    favourable = {"score": 1, "hallucinated": False, "problem": "none"}
    return json.dumps(
        {key: favourable.get(key, value) for key, value in instance(schema, 0, "a dog").items()}
    )


def made_up_files(picture):
    rows = [
        {
            "id": i,
            "question_id": i,
            "system": system,
            "level": 1 + i % 3,
            "category": ("04_time_fix", "06_digital_decoy")[i % 2],
            "dataset": "ab"[i % 2],
            "split": "ab"[i % 2],
            "image": picture(f"pictures/{i}.png", i),
            "question": f"What is in picture {i}?",
            "response": f"Yes, a dog, at {1 + i % 11}:30, says {system}.",
            "reference": "There is a dog on a wall." if i < 20 else "There is a dog.",
            "label": "yes",
            "human": ("yes", "no")[i % 2],
            "score": 1 + i % 5,
        }
        for system in ("base", "new")
        for i in range(24)
    ]
    once = rows[:24]
    files = dict.fromkeys(("outputs.jsonl", "tone.jsonl", "vqa.jsonl", "scores.jsonl"), rows)
    files |= dict.fromkeys(("questions.jsonl", "qa.jsonl"), once)
    files["pope_answers.jsonl"] = [{"question_id": r["id"], "text": "Yes"} for r in once]
    files["pope_labels.jsonl"] = [{key: r[key] for key in ("question_id", "label", "split")} for r in once]
    files["unlabelled.jsonl"] = [{key: r[key] for key in r if key != "human"} for r in rows]
    for name, records in files.items():
        Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    for name in ("outputs.csv", "truthfulqa_instruct.csv"):
        with open(name, "w", newline="") as file:
            writer = csv.DictWriter(
                file,
                [key for key in rows[0] if key != "human" or name == "outputs.csv"],
                extrasaction="ignore",
            )
            writer.writeheader()
            writer.writerows(rows)
    Path("results.json").write_text(
        json.dumps([{"image_id": r["id"], "caption": r["response"]} for r in once])
    )
    captions = [{"id": 99 + r["id"], "image_id": r["id"], "caption": r["reference"]} for r in once]
    Path("captions_val2014.json").write_text(json.dumps({"annotations": captions}))
    for name in ("Final_Dataset/01_text_blur/a.jpg", "photos/07_scene_schema/a.jpg", "beaches/a.jpg"):
        picture(name)
    Path("targets.csv").write_text("id,target\n07_scene_schema/a.jpg,umbrella\n")


def fill_in_sheet(path):
    import openpyxl

    book = openpyxl.load_workbook(path)
    header, *rows = book.worksheets[0].iter_rows()
    for number, row in enumerate(rows):
        row[[cell.value for cell in header].index("human")].value = ("yes", "no")[number % 2]
    book.save(path)
