"""`judge rubrics --copy`: writes a rubric's files, as the start of the user's own."""

import json
import re
from pathlib import Path, PurePath
from typing import Any

from judge._commands.result import Result, plain_result
from judge._core import InputError, arg
from judge._rubric import RubricFiles
from judge._scorers.judged.scorer import JudgedScorer
from judge._scorers.protocol.scorer import ProtocolScorer


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    if isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    return json.dumps(
        int(value) if isinstance(value, float) and value.is_integer() else value, ensure_ascii=False
    )


def write_copy(scorer: JudgedScorer | ProtocolScorer, folder: Path) -> Result:
    """Writes a rubric that stands alone, with whatever it extends filled in."""
    rubric = scorer.rubric
    if len(rubric.template.layers) > 1:
        raise InputError(f"{rubric.source.file} overrides blocks of another rubric. Copy the file itself.")
    stem = "my-" + re.sub("^my-", "", PurePath(rubric.source.file).stem)
    template, schema = folder / f"{stem}.jinja", folder / f"{stem}.json"
    keys, texts = rubric.front.stated(), {}
    if rubric.options:
        keys["options"] = rubric.options
    if (votes := len(scorer.voting.numbers)) != rubric.front.votes:
        keys["votes"] = votes
    if rubric.schema:
        keys["schema"] = schema.name
        texts[schema] = json.dumps(rubric.schema.json, indent=2, ensure_ascii=False)
    head = "".join(f"{key} = {_toml(value)}\n" for key, value in keys.items())
    texts = {template: f"+++\n{head}+++\n" + rubric.template.layers[0].strip("\n"), **texts}
    if rubric.is_protocol:  # its tables and comments are kept as they were written
        if rubric.source.extends:
            raise InputError(f"{rubric.source.file} builds on another rubric. Copy the file itself.")
        texts = {template: RubricFiles().read(rubric.source.file).rstrip("\n")}
    for path in texts:
        if path.exists():
            raise InputError(f"{path} exists already. Move it, or name another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in texts.items():
            path.write_text(text + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Name another folder.") from None
    said = f"Wrote {' and '.join(map(str, texts))}. Edit, then use: {arg('rubrics', template)}"
    return plain_result([{"file": str(path)} for path in texts], said)
