"""Models that read a pair of texts: how each is loaded, fed and read. torch loads only with a model."""

from __future__ import annotations

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from judge._core import Message, Stopped
from judge._json import Json
from judge._models.local import arithmetic, hub
from judge._models.local.classifier_deberta import LeanDeberta, fits


@dataclass(frozen=True, slots=True)
class Pair:
    """The tokenizer's output for both texts in full, and where each of them lies in it."""

    columns: Mapping[str, Sequence[int]]
    premise: range
    hypothesis: range
    clauses: tuple[range, ...] = ()
    """Where the clauses of the hypothesis lie, if it is they that are asked about."""

    @property
    def length(self) -> int:
        return len(self.columns["input_ids"])


@dataclass(frozen=True, slots=True)
class Piece:
    """A stretch of the premise with a stretch of the hypothesis, in the model's own frame."""

    pair: Pair
    premise: range
    hypothesis: range

    @property
    def part(self) -> int:
        """The same for all pieces with the same stretch of the hypothesis."""
        return self.hypothesis.start

    @property
    def length(self) -> int:
        return sum(map(len, self._kept()))

    def place_of(self, stretch: range) -> slice:
        """Where the piece holds a stretch of the pair's hypothesis. It may hold none of it."""
        shift = sum(map(len, self._kept()[:3])) - self.hypothesis.start
        start = max(stretch.start, self.hypothesis.start)
        return slice(start + shift, max(start, min(stretch.stop, self.hypothesis.stop)) + shift)

    def columns(self) -> dict[str, list[int]]:
        places = [place for stretch in self._kept() for place in stretch]
        return {name: [column[place] for place in places] for name, column in self.pair.columns.items()}

    def _kept(self) -> tuple[range, ...]:
        whole = self.pair
        before, after = range(whole.premise.start), range(whole.hypothesis.stop, whole.length)
        between = range(whole.premise.stop, whole.hypothesis.start)
        return before, self.premise, between, self.hypothesis, after


def split(pair: Pair, window: int) -> list[Piece]:
    """Every stretch of the hypothesis with every stretch of the premise: one piece, if the pair fits.

    No token is left out. A text that needs no more than half of the room stays whole, and the other gets the rest.
    """
    room = window - (pair.length - len(pair.premise) - len(pair.hypothesis))
    for_hypothesis = min(len(pair.hypothesis), max(room // 2, room - len(pair.premise)))
    return [
        Piece(pair, premise, hypothesis)
        for hypothesis in _stretches(pair.hypothesis, for_hypothesis)
        for premise in _stretches(pair.premise, room - for_hypothesis)
    ]


def batches(lengths: Sequence[int], budget: int, step: int | None = None) -> Iterator[list[int]]:
    """Places in `lengths`, shortest first, in groups that fit the budget once padded to their longest.

    With a `step`, the lengths in a group also round up to the same multiple of it.
    """
    if step:
        lengths = [math.ceil(length / step) * step for length in lengths]
    batch: list[int] = []
    for place in sorted(range(len(lengths)), key=lengths.__getitem__):
        is_full = (len(batch) + 1) * lengths[place] > budget
        if batch and (is_full or (step and lengths[place] != lengths[batch[0]])):
            yield batch
            batch = []
        batch.append(place)
    if batch:
        yield batch


def _stretches(text: range, size: int) -> list[range]:
    """Neighbours overlap by a quarter or more. The last is of full size too, so it is never a scrap."""
    if len(text) <= size:
        return [text]
    starts = [*range(0, len(text) - size, size - size // 4), len(text) - size]
    return [text[start : start + size] for start in starts]


Probabilities = tuple[float, ...]
"""One for each of a model's `labels`."""

_CPU_BATCH_TOKENS = 384
"""Enough to keep a core's matrix products efficient. More only adds padding and overflows its caches."""
_GPU_BATCH_TOKENS = 8192
_MOST_WORKERS = 16
"""More would only wait for the interpreter's lock."""
_DECIMALS = 6
"""Digits beyond these depend on a batch's shape."""

_LABEL_STEMS = {"contradiction": ("contradict",), "entailment": ("entail", "support", "consistent")}

_HHEM_FOUNDATION = "google/flan-t5-base"
_HHEM_OPENING = "<pad> Determine if the hypothesis is true given the premise?\n\nPremise: "
_HHEM_MIDDLE = "\n\nHypothesis: "
_T5_EMBEDDINGS = ("transformer.shared.weight", "transformer.encoder.embed_tokens.weight")


class PairModel(ABC):
    """Gives labels' probabilities for a premise and a hypothesis. Several threads may run its batches at once."""

    def __init__(self, source: str, loaded: hub.Loaded, labels: dict[str, int]) -> None:
        """`labels` gives the key in a reply for each label that is read. The first decides between pieces."""
        self.name = f"{source}@{loaded.revision[:12]}" if loaded.revision else source
        self._model, self._tokenizer, self._window = loaded.model, loaded.tokenizer, loaded.window
        self._tokenizer.padding_side = "right"
        self.labels = labels
        on_cpu = self._model.device.type == "cpu"
        self.batch_tokens = _CPU_BATCH_TOKENS if on_cpu else _GPU_BATCH_TOKENS
        self.workers = min(hub.cores(), _MOST_WORKERS) if on_cpu else 1
        self.step: int | None = None
        """Set where padding changes a probability by more than rounding hides. Each piece is then padded to a
        multiple of it, whatever else is in its batch."""
        if on_cpu:
            self._suit_cpu()

    def _suit_cpu(self) -> None:
        arithmetic.use_onednn(self._model)

    def pieces_of(self, messages: Sequence[Message]) -> list[Piece]:
        """What must be run to answer a request."""
        premise, hypothesis = messages
        return self.pieces(premise.text, hypothesis.text)

    def answer(self, found: Sequence[tuple[Piece, Probabilities]]) -> Json:
        """A reply's content. Each part of the hypothesis counts by its best piece of the premise."""
        best: dict[int, Probabilities] = {}
        for piece, probabilities in found:
            best[piece.part] = max(probabilities, best.get(piece.part, ()))
        return dict(zip(self.labels, self.worst(best.values()), strict=True)) | {"pieces": len(found)}

    @abstractmethod
    def pieces(self, premise: str, hypothesis: str) -> list[Piece]:
        """At least one, and none longer than the window."""

    @abstractmethod
    def worst(self, probabilities: Iterable[Probabilities]) -> Probabilities:
        """Of the parts of a hypothesis, the one that speaks most against it."""

    def probabilities(self, pieces: Sequence[Piece]) -> list[Probabilities]:
        """Runs one batch."""
        import torch

        try:
            with torch.inference_mode():
                return [tuple(round(each, _DECIMALS) for each in own) for own in self._read(pieces)]
        except (RuntimeError, IndexError, MemoryError) as error:
            cause = str(error).partition("\n")[0]
            raise Stopped(
                f"{self.name} failed to run: {cause}. If memory ran out, name a smaller model."
            ) from error

    def _read(self, pieces: Sequence[Piece]) -> Sequence[Sequence[float]]:
        return self._of_labels(self._logits(self._batch(pieces)))

    def _batch(self, pieces: Sequence[Piece]) -> Any:
        columns = [piece.columns() for piece in pieces]
        batch = self._tokenizer.pad(columns, pad_to_multiple_of=self.step, return_tensors="pt")
        return batch.to(self._model.device)

    def _of_labels(self, logits: Any) -> list[list[float]]:
        return list(logits.cpu().double().softmax(-1)[:, list(self.labels.values())].tolist())

    @abstractmethod
    def _logits(self, batch: Any) -> Any:
        """One row for each piece."""


class InferenceModel(PairModel):
    """A sequence classifier that reads the two texts as a pair."""

    def __init__(self, source: str, loaded: hub.Loaded, labels: dict[str, int]) -> None:
        super().__init__(source, loaded, labels)
        self._lean = LeanDeberta(loaded.model, loaded.window) if fits(loaded.model.config) else None

    def pieces(self, premise: str, hypothesis: str) -> list[Piece]:
        texts = (hub.plain(text, self._tokenizer) for text in (premise, hypothesis))
        return split(self._pair(self._tokenizer(*texts, verbose=False)), self._window)

    @staticmethod
    def _pair(encoded: Any) -> Pair:
        owners = encoded.sequence_ids()
        first = _stretch([n for n, owner in enumerate(owners) if owner == 0], 0)
        second = _stretch([n for n, owner in enumerate(owners) if owner == 1], first.stop)
        return Pair(dict(encoded), first, second)

    def _logits(self, batch: Any) -> Any:
        return self._lean.logits(batch) if self._lean else self._model(**batch).logits


class NliModel(InferenceModel):
    """Any sequence classifier whose config names a contradiction label."""

    def __init__(self, source: str) -> None:
        loaded = hub.load(source, classifier_class)
        super().__init__(source, loaded, {"probability": label_called(source, loaded, "contradiction")})

    def worst(self, probabilities: Iterable[Probabilities]) -> Probabilities:
        return max(probabilities)


class HhemModel(PairModel):
    """HHEM 2.1: a T5 encoder with two labels, read at position 0. Label 1 is "consistent"."""

    def __init__(self, source: str) -> None:
        super().__init__(source, hub.load_with(source, _load_hhem), {"probability": 1})

    def pieces(self, premise: str, hypothesis: str) -> list[Piece]:
        head = _HHEM_OPENING + hub.plain(premise, self._tokenizer)
        text = head + _HHEM_MIDDLE + hub.plain(hypothesis, self._tokenizer)
        encoded = self._tokenizer(text, return_offsets_mapping=True, verbose=False)
        ends = [end for _, end in encoded.pop("offset_mapping")]
        first = _stretch([n for n, end in enumerate(ends) if len(_HHEM_OPENING) < end <= len(head)], 0)
        start = len(head) + len(_HHEM_MIDDLE)
        second = _stretch([n for n, end in enumerate(ends) if end > start], first.stop)
        pieces = split(Pair(dict(encoded), first, second), self._window)

        # A long context opens both texts. Checking it against itself would take most of the time.
        ids = encoded["input_ids"]
        own = next((h for p, h in zip(first, second, strict=False) if ids[p] != ids[h]), None)
        if own is None:
            own = min(second.start + len(first), second.stop - 1)
        return [piece for piece in pieces if piece.hypothesis.stop > own]

    def worst(self, probabilities: Iterable[Probabilities]) -> Probabilities:
        return min(probabilities)

    def _logits(self, batch: Any) -> Any:
        return self._model(input_ids=batch["input_ids"], attention_mask=batch["attention_mask"]).logits[:, 0]


def classifier_class(config: Any) -> str:
    """For `hub.load`."""
    return "AutoModelForSequenceClassification"


def labels_called(loaded: hub.Loaded, name: str) -> list[int]:
    """The places of the model's labels that mean this."""
    stems = _LABEL_STEMS[name]
    return [
        int(n) for n, label in loaded.model.config.id2label.items() if str(label).lower().startswith(stems)
    ]


def label_called(source: str, loaded: hub.Loaded, name: str) -> int:
    """Raises Stopped unless the model has exactly one."""
    found = labels_called(loaded, name)
    if len(found) != 1:
        known = ", ".join(map(str, loaded.model.config.id2label.values()))
        raise Stopped(
            f"{source} needs one label called `{name}`, and has: {known}. "
            "Name an NLI model with model=, or name the labels under `id2label` in its config.json."
        )
    return found[0]


def _stretch(places: list[int], otherwise: int) -> range:
    """A text can have no tokens at all, such as one of control characters."""
    return range(places[0], places[-1] + 1) if places else range(otherwise, otherwise)


def _load_hhem(transformers: Any, source: str) -> hub.Loaded:
    """The published repository holds weights and code. Its config and tokenizer are those of its foundation."""
    from safetensors.torch import load_file

    def file(name: str) -> Path | None:
        found = transformers.utils.cached_file(source, name, _raise_exceptions_for_missing_entries=False)
        return Path(found) if found else None

    weights_file, config_file = file("model.safetensors"), file("config.json")
    if weights_file is None:
        raise FileNotFoundError("found no model.safetensors")
    own = json.loads(config_file.read_bytes()) if config_file else {}
    foundation = own.get("foundation") or _HHEM_FOUNDATION
    if (beside := Path(source, foundation)).is_dir():
        foundation = str(beside)
    config = transformers.T5Config.from_pretrained(source if own.get("model_type") == "t5" else foundation)
    config.num_labels = 2
    has_tokenizer = own.get("model_type") == "t5" and (file("tokenizer.json") or file("spiece.model"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        source if has_tokenizer else foundation, trust_remote_code=False
    )

    weights = {name.removeprefix("t5."): tensor for name, tensor in load_file(weights_file).items()}
    # One tensor goes by two names, and a file holds it once.
    if stored := next((name for name in _T5_EMBEDDINGS if name in weights), None):
        weights = dict.fromkeys(_T5_EMBEDDINGS, weights[stored]) | weights
    model = transformers.T5ForTokenClassification(config)
    expected = model.state_dict()
    if missing := [name for name in expected if name not in weights]:
        raise ValueError(f"it has no weights for t5.{missing[0]}, so it is not laid out as HHEM 2.1 is")
    if odd := [n for n in weights if n not in expected or weights[n].shape != expected[n].shape]:
        raise ValueError(f"its weights for t5.{odd[0]} do not fit a two-label T5 encoder of that config")
    model.load_state_dict(weights)
    return hub.Loaded(
        model.to(hub.device()).eval(), tokenizer, hub.RELATIVE_WINDOW, hub.revision(weights_file)
    )
