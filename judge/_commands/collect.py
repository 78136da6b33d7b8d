"""`judge collect`: asks the model under test, and writes records that are ready for `judge run`."""

import hashlib
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Unpack, overload

from judge._commands.arguments import config_of, judges_of, selection_of
from judge._commands.checking import checked
from judge._commands.collect_benchmark import Benchmark, protocol_named
from judge._commands.recorder import Failures
from judge._commands.waiting import wait_for
from judge._core import (
    Deferred,
    InputError,
    Message,
    Prompt,
    Record,
    RecordError,
    Reply,
    arg,
    as_list,
    as_text,
    fold,
    is_blank,
    log,
)
from judge._core.text import counted
from judge._core.thinking import split_thinking
from judge._engine.config import ClientConfig
from judge._engine.dry_run import Plan
from judge._engine.engine import Engine
from judge._engine.progress import Progress
from judge._json import Json, dumps
from judge._models.config import TEMPERATURE, Sampler
from judge._models.layers.cache import Cache
from judge._models.openai.faults import may_pass
from judge._options import CollectOptions, DryRun
from judge._records import Dataset, read
from judge._records.chat.messages import is_message, turn_of
from judge._records.join import UNJOINED
from judge._records.moving import moved
from judge._records.paths import unpacked
from judge._rubric import RubricFiles
from judge._rubric.parsers.base import whole_text
from judge._runs import Staged, check_lines_output
from judge._scorers.base import required
from judge._scorers.context import Answer, Asker, together
from judge._scorers.rules.degenerate import diagnose


def _digest(file: Path) -> str | None:
    if not file.is_file():
        return None
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


class Job:
    """The filling of one output file. Until it is done, the cache holds its name, and the same command resumes it.

    Args:
        output: The file. Once the job has written it, deleting or changing it ends the job.
        config: Says where the cache is.
    """

    def __init__(self, output: Path, config: ClientConfig) -> None:
        self._output, self._cache = output, config.cache
        self._note = "job/" + hashlib.sha256(bytes(output.resolve())).hexdigest()[:32]
        earlier: Json = {}
        if self._cache is not False:
            with self._open() as cache:
                earlier = cache.recall(self._note) or {}
        self._written = earlier.get("written")
        self.owns_output = self._written is not None and self._written == _digest(output)
        self._resumes = bool(earlier) and (self._written is None or self.owns_output)
        self.name: str = earlier["name"] if self._resumes else secrets.token_hex(6)

    def _open(self) -> closing[Cache]:
        return closing(Cache(self._cache if isinstance(self._cache, Path) else None))

    def _keep(self, state: Json | None) -> None:
        if self._cache is not False:
            with self._open() as cache:
                cache.note(self._note, state)

    def begin(self) -> None:
        """Before the first request."""
        if not self._resumes:
            self._keep({"name": self.name})
            return
        log.info(
            f"Resuming the unfinished {self._output.name}, with the answers that it has. If the model has changed "
            f"since, name another {arg('output')}."
        )

    def wrote(self) -> None:
        """The file is there, and is the job's to replace."""
        self._keep({"name": self.name, "written": _digest(self._output)})

    def end(self) -> None:
        """The same command now asks anew."""
        self._keep(None)


MAX_TOKENS = 1024
_WRITTEN = ("response", "system", "samples", "error", "thinking", "cut_off")
_MARKS = {"id", "system", "response"}
"""What every line that it writes has."""
_SPEAKERS = {"user": "question", "assistant": "response"}


@dataclass
class Collected:
    """What `collect` wrote.

    Attributes:
        output: The file.
        records: How many records it has.
        failed: How many of them have an `error`.
        cut_off: How many answers reached the token limit.
        cost: What was `paid` and `saved`: dollars, replies and tokens.
    """

    output: Path
    records: int
    failed: int
    cut_off: int
    cost: dict[str, Any]


@overload
def collect(
    records: Any, *, dry_run: Literal[False] = False, **options: Unpack[CollectOptions]
) -> Collected: ...
@overload
def collect(records: Any, *, dry_run: Literal[True], **options: Unpack[CollectOptions]) -> Plan: ...
@overload
def collect(records: Any, *, dry_run: bool, **options: Unpack[CollectOptions]) -> Collected | Plan: ...
@checked
def collect(records: Any, *, dry_run: DryRun = False, **options: Unpack[CollectOptions]) -> Collected | Plan:
    """Asks the model under test, and writes records for `judge.run`.

    Each record's `question` is sent, with its earlier turns, `image`, `context` and `choices` if it has them. A
    list of `turns` is asked in order, and gives a record for each.

    A failed request gives `"response": null` and an `error`. After an interruption or a server's fault, the same call
    asks for what is missing. Otherwise it asks anew, since the model may have changed, unless it has a `cache_tag`.

    Args:
        records: A path, several paths, an iterable of dicts, or a DataFrame. Or a protocol's name, such as
            `mt-bench`: its questions are then asked, and the answers written, as its own code does.
    """
    if not (dry_run or options.get("output")):
        raise InputError(f"Name the file to write, as in {arg('output', 'responses.jsonl')}.")
    collector = Collector(options, dry_run)
    if dry_run:
        return wait_for(collector.plan(records))
    collected = wait_for(collector.write(records))
    collector.end_job()
    return collected


def _read(reply: Reply, may_go_on: bool) -> Json:
    """A refusal, an empty text, a loop and a text that the user's limit has cut are all what the model answered."""
    text, inline = split_thinking(reply.refusal or reply.text or "")
    thinking = reply.thinking if inline is None else inline
    if reply.finish == "length" and may_go_on and diagnose(text) != "loop":
        whole_text(reply)
    if reply.finish == "length" and not text.strip():  # asking again with the same limit would not help
        return {"error": "the token limit was reached before any answer; raise it with --param max_tokens=N"}
    if reply.finish != "length" and not reply.refusal:
        whole_text(reply)
    return {"response": text, "thinking": thinking, "cut_off": reply.finish == "length"}


def _questions(record: Record) -> list[str]:
    """What the user says, turn by turn. Raises RecordError."""
    if record.get("question") is not None or is_blank(turns := unpacked(record.get("turns"))):
        return [as_text(required(record, "question"))]
    if not isinstance(turns, list) or not all(isinstance(turn, str) and turn.strip() for turn in turns):
        raise RecordError("`turns` must be a list of the user's texts")
    return turns


def _opening(record: Record, instructions: str, question: str) -> tuple[Message, ...]:
    parts = [*map(as_text, as_list(record.get("context"))), question]
    question = "\n".join(["\n\n".join(parts), *map(as_text, as_list(record.get("choices")))])
    turns = [Message("system", instructions), *_earlier_turns(record.get("history"))]
    system = "\n\n".join(turn.text for turn in turns if turn.role == "system" and turn.text)
    before = [Message("system", system)] * bool(system) + [turn for turn in turns if turn.role != "system"]
    return *before, Message("user", question, record.images())


def _earlier_turns(history: Any) -> Iterator[Message]:
    """A pair is a user's turn and its answer. Whatever is nobody's turn joins the system message."""
    for item in as_list(history):
        if is_message(item):
            turn = turn_of(item)
            yield Message(
                turn.role if turn.role in ("user", "assistant") else "system", turn.text or as_text(item)
            )
        elif isinstance(item, list) and len(item) == 2:
            yield from map(Message, ("user", "assistant"), map(as_text, item))
        else:
            yield Message("system", as_text(item))


_Item = tuple[Record, int]
"""A record, and the place of the model that answers it."""


@dataclass(frozen=True)
class _Answered:
    turns: list[Json]
    """What one model's answers add to a record, for each of its turns."""
    may_yet_answer: bool = False
    """True if it failed by a fault that may pass."""

    @property
    def failed(self) -> bool:
        return any("error" in turn for turn in self.turns)


class _Part(list[_Answered]):
    """The answers of a block of items, on their way back from another machine."""

    def __init__(self, before: int) -> None:
        super().__init__()

    def add(self, item: _Item, outcome: _Answered) -> None:
        self.append(outcome)


class _Recorder:
    """Gives `emit` each item with its answers."""

    new_part = _Part

    def __init__(self, items: Iterator[_Item], emit: Callable[[_Item, _Answered], None]) -> None:
        self._items, self._emit = items, emit

    def add(self, item: _Item, outcome: _Answered) -> None:
        self._emit(item, outcome)

    def extend(self, part: _Part) -> None:
        for answered in part:
            self._emit(next(self._items), answered)


def _lines(record: Record, turns: list[Json], folder: Path) -> Iterator[Json]:
    """A line for each turn, with those before it as its history."""
    kept = {f"original_{k}" if fold(k) in _WRITTEN else k: v for k, v in moved(record, folder).items()}
    if "question" not in turns[0]:
        yield {"id": record.id} | kept | turns[0]
        return
    history = as_list(record.get("history"))
    for number, turn in enumerate(turns, 1):
        yield {"id": ""} | kept | {"id": f"{record.id}-{number}", "turn": number, "history": history} | turn
        history = [*history, *({"role": role, "content": turn[key]} for role, key in _SPEAKERS.items())]


class Collector:
    """One job of asking, which stays open until `end_job`."""

    def __init__(self, options: CollectOptions, dry_run: bool = False) -> None:
        self._judges, self._config = judges_of(options), config_of(options, dry_run)
        self._selection = selection_of(options)
        self._samples, self._instructions = options.get("samples") or 1, options.get("system_prompt") or ""
        if not self._judges.models:
            raise InputError(
                f"Name the model under test with {arg('model')}, and its endpoint with {arg('base_url')}."
            )
        if any(model.kind == "local" for model in self._judges.models):
            raise InputError(
                f"The embedded judge writes no text. Serve a model, and name it with {arg('base_url')}."
            )
        self._benchmark: Benchmark | None = None
        self._samplers = self._samplers_with({})
        self._output = Path(options.get("output") or "responses.jsonl").expanduser()
        self._job, self._is_unfinished = Job(self._output.absolute(), self._config), False
        self._config = replace(self._config, job=self._job.name)
        if self._samples > 1 and any(sampler.params.get("temperature") == 0 for sampler in self._samplers):
            log.warning("Samples at temperature 0 mostly repeat one another.")

    def _samplers_with(self, settings: Json) -> list[Sampler]:
        """The user's settings outrank a benchmark's, and those the defaults. Only a default limit is ever raised."""
        defaults = {"temperature": TEMPERATURE if self._samples > 1 else 0, "max_tokens": MAX_TOKENS}
        is_set = self._judges.max_tokens or "max_tokens" in settings
        return [
            replace(sampler, may_raise_limit=not (is_set or sampler.model.params.get("max_tokens")))
            for sampler in self._judges.samplers(defaults | settings, keeps_cut_off=True)
        ]

    @contextmanager
    def _reading(self, records: Any) -> Iterator[Dataset]:
        selection = self._selection
        if ref := protocol_named(records):
            if self._samples > 1:
                raise ref.error(f"its answer file has one answer to a question. Leave out {arg('samples')}.")
            self._benchmark = Benchmark(ref, RubricFiles(downloads=self._config.downloads))
            records = self._benchmark.records()
            selection = replace(
                selection, image_folder=selection.image_folder or self._benchmark.image_folder
            )
        with read(records, selection) as dataset:
            dataset.require(["question", "turns"], "collect")
            dataset.require_evidence(
                {"question", "context", "history", "image", "choices"},
                whole=("question", "context"),
                read=["turns"],
            )
            if self._benchmark:
                self._benchmark.require_images(dataset)
            yield dataset

    def end_job(self) -> None:
        """Unless the same command may still get the answers that are missing."""
        if not self._is_unfinished:
            self._job.end()

    async def write(self, records: Any) -> Collected:
        """Asks, and writes the output."""
        output = self._output
        staged, done, failures = Staged(output.parent), Collected(output, 0, 0, 0, {}), Failures()
        with staged.writing(), self._reading(records) as dataset:
            dataset.protect([output])
            benchmark = self._benchmark
            marks = benchmark.columns if benchmark else _MARKS
            check_lines_output(output, "collect", "responses.jsonl", lambda first: first.keys() >= marks)
            file, is_list = staged.file(output.name), bool(benchmark) and output.suffix.lower() == ".json"

            def write_lines(item: _Item, answered: _Answered) -> None:
                (record, place), turns = item, answered.turns
                for line in (
                    [benchmark.line(record, turns)] if benchmark else _lines(record, turns, staged.folder)
                ):
                    file.write((b"," if done.records else b"[") * is_list + dumps(line) + b"\n")
                    done.records += 1
                    done.cut_off += "cut_off" in line
                    if "error" in line:
                        done.failed += 1
                        failures.add(self._samplers[place].model.label, record, line["error"])
                self._is_unfinished |= answered.may_yet_answer

            async with Engine(self._judges, self._config) as engine:
                self._job.begin()
                await self._map(dataset, engine, write_lines)
            file.write(b"]\n" * is_list)
            staged.publish((output.name,), keeps_earlier=not self._job.owns_output)
            self._job.wrote()
        for text in failures.warnings():
            log.warning("%s", text)
        if done.cut_off:
            log.info(f"{counted(done.cut_off, 'answer was', 'answers were')} cut off at the token limit.")
        return replace(done, cost=engine.models.ledger.to_json())

    async def plan(self, records: Any) -> Plan:
        """Counts what `write` would send."""
        with self._reading(records) as dataset:
            async with Engine(self._judges, self._config) as engine:
                await self._map(dataset, engine, lambda item, answered: engine.dry_run.count(()))
                return engine.dry_run.plan()

    async def _map(self, dataset: Dataset, engine: Engine, emit: Callable[[_Item, _Answered], None]) -> None:
        def items() -> Iterator[_Item]:
            return ((record, place) for place in range(len(self._samplers)) for record in dataset)

        progress = Progress("Collecting", len(dataset) * len(self._samplers))
        uses: set[str] = {model.kind for model in self._judges.everyone}
        await engine.spread(items, self._ask, _Recorder(items(), emit), progress, uses)

    async def _ask(self, item: _Item, asker: Asker) -> _Answered:
        record, place = item
        sampler, instructions = self._samplers[place], self._instructions
        if benchmark := self._benchmark:
            settings = {"temperature": benchmark.temperature(record), "max_tokens": benchmark.max_tokens}
            sampler = self._samplers_with(
                {key: value for key, value in settings.items() if value is not None}
            )[place]
            instructions = instructions or benchmark.system_prompt(record)
        added: Json = {"system": sampler.model.label, "response": None}
        if instructions:  # a judge is shown it too
            added["system_prompt"] = instructions
        try:
            if unjoined := record.get(UNJOINED):
                raise RecordError(f"no joined row gives it a `{unjoined[0]}`")
            first, *later = questions = _questions(record)
            opening = _opening(record, instructions, first)
            asked = await together(
                [self._converse(opening, later, sampler, n, asker) for n in range(self._samples)]
            )
        except RecordError as error:
            return _Answered([added | {"error": str(error)}])
        except Deferred:
            return _Answered([added])
        turns = [added | _fields(samples) for samples in zip(*asked, strict=True)]
        if record.get("question") is None:
            turns = [{"question": question} | turn for question, turn in zip(questions, turns, strict=True)]
        failed = (
            each for answers in asked for each in answers if each and each.verdict is None and each.replies
        )
        return _Answered(turns, any(may_pass(fault) for each in failed if (fault := each.replies[-1].error)))

    async def _converse(
        self, messages: tuple[Message, ...], later: list[str], sampler: Sampler, sample: int, asker: Asker
    ) -> list[Answer[Json] | None]:
        """The answer to each turn. None for one that cannot be asked, since the turn before has no answer."""
        answers: list[Answer[Json] | None] = []
        said: Any
        parse, waiting = partial(_read, may_go_on=sampler.may_raise_limit), None
        for following in (*later, ""):
            try:
                answer = await asker.ask(
                    Prompt(messages, name="collect"), parse, sampler=sampler, vote=sample
                )
            except Deferred as deferred:
                if not self._config.dry_run:
                    raise
                said, waiting = "(the model's answer)", deferred  # so that the later turns are counted
            else:
                answers.append(answer)
                if answer.verdict is None or (said := answer.verdict.get("response")) is None:
                    break
            messages += (Message("assistant", said), Message("user", following))
        if waiting:
            raise waiting
        return answers + [None] * (1 + len(later) - len(answers))


def _fields(samples: Iterable[Answer[Json] | None]) -> Json:
    """What the samples of one turn add to its line."""
    unasked = "an earlier turn has no answer"
    first, *others = (
        (each and each.verdict) or {"error": each.reason if each else unasked} for each in samples
    )
    added = {key: value for key, value in first.items() if value or key == "response"}
    if others:
        added["samples"] = [other["response"] for other in others if "response" in other]
        if errors := [other["error"] for other in others if "error" in other]:
            added.setdefault("error", f"{len(errors)} of {len(others)} samples failed: {errors[0]}")
    return added
