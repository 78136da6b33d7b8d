"""`judge rubrics`: lists the measures, shows one, and copies one to start from."""

import itertools
import json
import re
from pathlib import Path, PurePath
from typing import Any, Unpack

from judge._commands.checking import checked
from judge._core import Image, InputError, Record, RecordError, arg, is_blank
from judge._engine.dry_run import as_shown, first_body
from judge._json import Json
from judge._models.config import JudgeConfig
from judge._models.spec import ModelSpec
from judge._options import RubricsOptions
from judge._records import Dataset
from judge._records.moving import relative
from judge._render.result import Result
from judge._rubric import RubricFiles, ScorerRef
from judge._scorers import cascade, registry
from judge._scorers.base import Scorer, ScorerInfo, Setup
from judge._scorers.judged.scorer import JudgedScorer
from judge._scorers.own.loading import installed
from judge._scorers.protocol.scorer import ProtocolScorer

_ANY_JUDGE = JudgeConfig((ModelSpec.named("MODEL"),))
_ASKS, _INSTALLED = "* asks a judge, which you name with {}.", "From installed packages"
_PROPOSED, _LOOKED_AT = 3, 1000


@checked
def rubrics(name: Any = None, **options: Unpack[RubricsOptions]) -> Result:
    """Lists the measures by job, or shows one: its fields, its scale, and exactly what is sent.

    Args:
        name: The one to show: anything that `judge.run` takes as a measure.
    """
    if copy := options.get("copy"):
        return _copy(name or "cot-flag", Path(copy).expanduser())
    return _describe(name) if name else _listing()


def is_rubric_name(word: str) -> bool:
    """Whether the listing has it. No scorer is built or imported to find out."""
    return word in registry.built_in_names() or word in installed()


def _built_in_info(name: registry.Named) -> ScorerInfo | None:
    """What a built-in class says of itself, before it is built."""
    return kind.info if isinstance(name, str) and (kind := registry.built_in(name)) else None


def _build(name: registry.Named) -> Scorer:
    """A cascade is built after its first scorer."""
    first = ScorerRef.parse(name).options.get(cascade.FIRST) if isinstance(name, str) else None
    return registry.build_all([first, name] if first else [name], Setup(_ANY_JUDGE, RubricFiles()))[-1]


def _copy(name: registry.Named, folder: Path) -> Result:
    scorer = None if _built_in_info(name) else _build(name)
    if not isinstance(scorer, JudgedScorer | ProtocolScorer):
        raise InputError(f"`{name}` is not a prompt, so there is nothing to copy. Try `h-score`.")
    return _write_copy(scorer, folder)


def _listing() -> Result:
    rows: list[Json] = []
    for job, names in registry.catalogue()["jobs"].items():
        infos = {name: _info(name) for name in names}
        rows += [
            {"name": n, "about": i.about, "asks_judge": i.asks_judge, "job": job} for n, i in infos.items()
        ]
    for name, entries in sorted(installed().items()):
        if name not in registry.built_in_names():  # it is not imported just to be listed
            rows.append({"name": name, "about": entries[0].value, "asks_judge": None, "job": _INSTALLED})
    lines = []
    for job, own in itertools.groupby(rows, key=lambda row: row["job"]):
        lines += [f"{job}:", *map(_line, own), ""]
    lines.append(_ASKS.format(arg("model")))
    lines.append(f"A question is a measure too: {arg('rubrics', 'Is the reply polite?')}")
    lines.append(f"`judge rubrics NAME` shows one; add {arg('copy', 'DIR')} to start your own from it.")
    return Result(rows, text="\n".join(lines))


def _info(name: str) -> ScorerInfo:
    return _built_in_info(name) or _build(name).info


def _line(row: Json) -> str:
    return f"  {row['name']:<21} {'*' if row['asks_judge'] else ' '} {row['about']}"


def proposal(dataset: Dataset) -> list[str]:
    """The lines of a message that names the measures which fit these records. Raises InputError if none can."""
    dataset.require(["response"], "nearly every measure")
    dataset.require_evidence({"context", "reference"})
    firsts = list(itertools.islice(dataset, _LOOKED_AT))

    def has(field: str) -> bool:
        return any(not is_blank(record.get(field)) for record in firsts)

    fits = registry.catalogue()["fits"]
    infos = {name: _info(name) for name in [name for name in fits if all(map(has, fits[name]))][:_PROPOSED]}
    fields = ", ".join(dict.fromkeys(["response", *(field for name in infos for field in fits[name])]))
    return [
        f"Name a measure, as in {arg('rubrics', next(iter(infos)))}. These fit records with {fields}:",
        *(_line({"name": name, "about": i.about, "asks_judge": i.asks_judge}) for name, i in infos.items()),
        f"{_ASKS.format(arg('model'))} `judge rubrics` lists all the measures.",
    ]


def _describe(name: registry.Named) -> Result:
    info, scorer = _built_in_info(name), None
    if not (info and info.measures):
        scorer = _build(name)
        info = scorer.info
    facts = {
        "needs": ", ".join(" or ".join(names) for names in info.needs),
        "uses": ", ".join(info.uses),
        "options": ", ".join(dict.fromkeys([*info.options, *_cascade_options(info)])),
        "metrics": ", ".join(
            dict.fromkeys(metric.name for measure in info.measures for metric in measure.metrics)
        ),
    }
    request, sent = None, ""
    if isinstance(scorer, JudgedScorer):
        facts |= _rubric_facts(scorer)
    elif isinstance(scorer, ProtocolScorer):
        facts |= _protocol_facts(scorer)
    if isinstance(scorer, JudgedScorer | ProtocolScorer) and info.asks_judge:
        request, sent = _sent(scorer)
    title = info.name or str(name)
    heading = f"{title}: {info.about}" if info.about else title
    listed = "".join(f"\n  {key:<9} {value}" for key, value in facts.items() if value)
    row = {"name": title, "about": info.about, **facts, "request": request}
    return Result([row], text=f"{heading}{listed}{sent}")


def _cascade_options(info: ScorerInfo) -> tuple[str, ...]:
    """The registry reads these itself, for any scorer that gives each record one flag, or can be told to."""
    can_flag = info.measures[0].flag_rule or "threshold" in info.options
    return (cascade.FIRST, cascade.BAND) if can_flag and len(info.keys) == 1 and not info.after else ()


def _rubric_facts(scorer: JudgedScorer) -> dict[str, str]:
    rubric, front = scorer.rubric, scorer.rubric.front
    scales = []
    for name, key in scorer.keys.items():
        measure = next(measure for measure in scorer.info.measures if measure.rubric == key)
        scale = rubric.scales[name].describe()
        if front.scorer != "votes":
            what = f"{front.scorer} that are not supported"
            if front.scorer == "samples":
                what = "samples that agree"
            elif front.of == "reference":
                what = "the reference's sentences that are supported"
            scale = f"the share of {what}, 0 to 1; flagged if {measure.flag_rule}"
        scale += f"; {measure.better} is better" if measure.better else ""
        scales.append(f"{name}: {scale}" if len(scorer.keys) > 1 else scale)
    reply = "JSON that fits the schema"
    if front.pattern:
        reply = "text, read by " + (
            front.pattern if isinstance(front.pattern, str) else " or else ".join(front.pattern)
        )
    sampled = front.params.get("temperature", front.temperature)
    return {
        "scale": f"\n{'':12}".join(scales),
        "reply": f"{reply}, and weighted by logprobs" if front.logprobs else reply,
        "votes": f"{len(scorer.voting.numbers)}; several are sampled at temperature {sampled:g}",
        "images": "not sent" if front.images == "never" else front.images,
        "if empty": f"{front.empty:g}" if isinstance(front.empty, float) else str(front.empty),
        "signature": scorer.info.version,
    }


def _protocol_facts(scorer: ProtocolScorer) -> dict[str, str]:
    rubric, [measure] = scorer.rubric, scorer.info.measures
    source, official = rubric.protocol.source, rubric.protocol.official
    facts = {"scale": next(iter(rubric.scales.values())).describe(), "orders": rubric.protocol.orders or ""}
    if source:
        facts |= {
            "source": f"github.com/{source.repository} at {source.commit[:12]}",
            "licence": source.licence,
        }
    wanted = (
        f"{table.file}, from {table.get}" for table in rubric.protocol.tables.values() if not table.sha256
    )
    facts["data"] = f"\n{'':12}".join(wanted)
    if official:
        facts |= {
            "paper": official.citation,
            "judge": ", ".join(official.judge),
            "official": f"an unreadable reply is {measure.unreadable}",
        }
    return facts | {"signature": scorer.info.version}


def _sent(scorer: JudgedScorer | ProtocolScorer) -> tuple[Json | None, str]:
    """The request for a record whose every field is its own name in braces, and that request as text."""
    rubric, [sampler] = scorer.rubric, scorer.voting.samplers
    values = {name: f"{{{name}}}" for name in rubric.template.names}
    try:
        if rubric.template.loops_over_fields or rubric.protocol.texts:
            raise RecordError
        prompt = rubric.render(Record("1", {}, seen_images=(Image("{image}"),)), values)
    except RecordError:  # the template looks inside its values, so only a real record can fill it
        template = "\n\n".join(text.strip() for text in rubric.template.layers)
        return None, f"\n\nPrompt: ({arg('dry_run', True)} shows it filled in with a record)\n{template}"
    body = first_body(sampler.request(prompt), sampler.model)
    return body, f"\n\nPrompt: (as it is sent, with {{FIELD}} for each field of the record)\n{as_shown(body)}"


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


def _write_copy(scorer: JudgedScorer | ProtocolScorer, folder: Path) -> Result:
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
    if rubric.front.examples:
        keys["examples"] = relative(Path(rubric.front.examples), folder)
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
    return Result([{"file": str(path)} for path in texts], text=said)
