"""The embedded judge: a small model in this process, read for its probabilities over the allowed answers."""

from __future__ import annotations

import asyncio
import copy
import inspect
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import Any

from judge._core import RecordError, Reply, Request, Stopped, arg, as_text
from judge._json import dumps
from judge._models.local import hub

Tokens = tuple[int, ...]


class AnswerModel:
    """A seq2seq model, or a causal one with a chat template. Use it from one thread at a time.

    Prompts are read one by one, so a verdict never depends on the padding that its neighbours would add.
    """

    def __init__(self, hub_id: str) -> None:
        loaded = hub.load(hub_id, _architecture)
        self._hub_id = hub_id
        self._model, self._tokenizer, self._window = loaded.model, loaded.tokenizer, loaded.window
        self._seq2seq = bool(self._model.config.is_encoder_decoder)
        self.name = f"{hub_id}@{loaded.revision[:12]}" if loaded.revision else hub_id
        if not self._seq2seq and not self._tokenizer.chat_template:
            raise Stopped(
                f"{hub_id} has no chat template, so it cannot judge. Name an instruction-tuned model."
            )

    def probabilities(self, text: str, answers: Sequence[str]) -> list[float]:
        """One for each answer, summing to 1. Raises RecordError for a prompt that the model cannot take."""
        import torch

        spellings = self._spellings(answers)
        prompt = self._encode(text)
        length = len(prompt) + (0 if self._seq2seq else max(map(len, spellings)))
        if length > self._window:
            raise RecordError(
                f"the prompt has {length} tokens and {self._hub_id} takes {self._window}; "
                "use a model with a longer window"
            )
        try:
            with torch.inference_mode():
                begins = self._begins_with(prompt, list(spellings))
        except (RuntimeError, MemoryError) as error:
            cause = str(error).partition("\n")[0]
            raise Stopped(
                f"{self._hub_id} failed to run: {cause}. If memory ran out, name a smaller model."
            ) from error
        weights = [0.0] * len(answers)
        for tokens, weight in _exclusive(begins).items():
            weights[spellings[tokens]] += weight
        total = sum(weights)
        if not total > 0:  # also true of NaN
            raise RecordError(f"{self._hub_id} gave no probability to any allowed answer")
        return [weight / total for weight in weights]

    def _spellings(self, answers: Sequence[str]) -> dict[Tokens, int]:
        """The ways to write each answer (as given, and capitalised), with that answer's position."""
        found: dict[Tokens, int] = {}
        for index, answer in enumerate(answers):
            tokens = self._tokens(answer)
            if not tokens or tokens in found or self._tokenizer.unk_token_id in tokens:
                raise RecordError(f"{self._hub_id} has no tokens of its own for the answer {answer!r}")
            found[tokens] = index
        for index, answer in enumerate(answers):
            found.setdefault(self._tokens(answer[0].upper() + answer[1:]), index)
        return found

    def _tokens(self, text: str) -> Tokens:
        return tuple(self._tokenizer(text, add_special_tokens=False).input_ids)

    def _encode(self, text: str) -> Tokens:
        text = hub.plain(text, self._tokenizer)
        if self._seq2seq:
            return tuple(self._tokenizer(text).input_ids)
        chat = self._tokenizer.apply_chat_template(
            [{"role": "user", "content": text}],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
        return self._tokens(chat)

    def _begins_with(self, prompt: Tokens, candidates: list[Tokens]) -> dict[Tokens, float]:
        """For each candidate, the probability that the reply starts with it."""
        stems = {tokens[:-1] for tokens in candidates}
        longest = sorted(stems - {stem[:n] for stem in stems for n in range(len(stem))})
        read = self._read_seq2seq if self._seq2seq else self._read_causal
        after: dict[Tokens, Any] = {}
        for stem, logits in zip(longest, read(prompt, longest), strict=True):
            for n, row in enumerate(logits.cpu().double().log_softmax(-1)):
                after.setdefault(stem[:n], row)
        return {
            tokens: math.exp(sum(float(after[tokens[:n]][token]) for n, token in enumerate(tokens)))
            for tokens in candidates
        }

    def _read_seq2seq(self, prompt: Tokens, stems: list[Tokens]) -> Iterator[Any]:
        """For each stem, the logits before it and after each of its tokens. The prompt is read once."""
        encoded = self._model.get_encoder()(input_ids=self._tensor(prompt))
        start = self._model.generation_config.decoder_start_token_id
        for stem in stems:
            written = self._tensor((start, *stem))
            yield self._model(encoder_outputs=encoded, decoder_input_ids=written, use_cache=False).logits[0]

    def _read_causal(self, prompt: Tokens, stems: list[Tokens]) -> Iterator[Any]:
        """As `_read_seq2seq`."""
        import torch

        first = self._model(input_ids=self._tensor(prompt), use_cache=any(stems), logits_to_keep=1)
        # transformers is renaming `past_key_values`.
        keyword = (
            "cache" if "cache" in inspect.signature(self._model.forward).parameters else "past_key_values"
        )
        for stem in stems:
            rows = [first.logits[0, -1:]]
            if stem:
                state = {keyword: copy.deepcopy(getattr(first, keyword))}  # the model appends to it
                rows.append(self._model(input_ids=self._tensor(stem), **state).logits[0])
            yield torch.cat(rows)

    def _tensor(self, tokens: Tokens) -> Any:
        import torch

        return torch.tensor([tokens], device=self._model.device)


def _architecture(config: Any) -> str:
    return "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"


def _exclusive(begins: dict[Tokens, float]) -> dict[Tokens, float]:
    """A reply that starts with "10" also starts with "1": counts it for the longer candidate alone."""
    own = dict(begins)
    for tokens, probability in begins.items():
        shorter = next((tokens[:n] for n in range(len(tokens) - 1, 0, -1) if tokens[:n] in begins), None)
        if shorter:
            own[shorter] = max(own[shorter] - probability, 0.0)
    return own


_REMEMBERED = 1024
"""Prompts whose probabilities are kept for their other votes: far more than are ever in flight."""
_SHOWN = 5
"""Verdicts listed in the reasoning."""

Odds = list[tuple[Any, float]]
"""Each verdict with its probability, likeliest first."""


class LocalModel:
    """Answers with a Hugging Face model or a folder that holds one. The first request loads it."""

    def __init__(self, hub_id: str) -> None:
        self.hub_id = hub_id
        self._loading: Future[AnswerModel] | None = None
        self._worker = ThreadPoolExecutor(1, "judge-local")  # torch already spreads one prompt over the cores
        self._probabilities = lru_cache(_REMEMBERED)(AnswerModel.probabilities)
        hub.require(arg("model", "local"))

    async def load(self) -> AnswerModel:
        """Once, however many wait for it."""
        self._loading = self._loading or hub.in_daemon(lambda: AnswerModel(self.hub_id))
        return await asyncio.wrap_future(self._loading)

    async def __call__(self, request: Request) -> Reply:
        prompt = request.prompt
        reply = Reply(key=request.key, model=request.model)
        if prompt.images:
            reply.error = "the embedded judge cannot see images; use a vision model through an endpoint"
            return reply
        if prompt.write_reply is None or not prompt.answers:
            reply.error = (
                "the embedded judge only chooses among fixed answers; use a model through an endpoint"
            )
            return reply
        model = await self.load()
        try:
            probabilities = await asyncio.wrap_future(
                self._worker.submit(self._probabilities, model, prompt.text, tuple(prompt.answers))
            )
        except RecordError as error:
            reply.error = str(error)
            return reply
        odds = _by_verdict(prompt.answers, probabilities)
        write, remark = prompt.write_reply, _reasoning(odds)
        reply.text, reply.served_by = write(_choose(odds, request), 0, remark), model.name
        if request.params.get("logprobs"):  # the whole reply stands for one token
            top = [(write(verdict, 0, remark), math.log(share)) for verdict, share in odds if share]
            reply.logprobs = [(reply.text, top)]
        return reply


def _by_verdict(answers: Mapping[str, Any], probabilities: list[float]) -> Odds:
    """Adds up the answers that stand for the same verdict."""
    totals: dict[bytes, tuple[Any, float]] = {}
    for value, probability in zip(answers.values(), probabilities, strict=True):
        key = dumps(value)
        totals[key] = (value, totals.get(key, (value, 0.0))[1] + probability)
    return sorted(totals.values(), key=lambda pair: -pair[1])


def _choose(odds: Odds, request: Request) -> Any:
    temperature = request.params.get("temperature")
    if temperature is None:  # as at an endpoint
        temperature = 1
    if temperature <= 0:
        return odds[0][0]
    weights = [(probability / odds[0][1]) ** (1 / temperature) for _, probability in odds]
    return random.Random(f"{request.digest}/{request.vote}").choices(odds, weights)[0][0]


def _reasoning(odds: Odds) -> str:
    shown = ", ".join(f"{as_text(value)}: {probability:.2f}" for value, probability in odds[:_SHOWN])
    return f"No reasoning is generated by the embedded judge. Probabilities: {shown}."
