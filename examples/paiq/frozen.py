"""The frozen models: a vision encoder, and a language model that reads tokens in an image's place."""

import inspect
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image
from torch import Tensor

GRID = 14  # the base has 14 x 14 = 196 patches
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_IMAGE = "<<image>>"
# These turns show the answers' form, which would otherwise take up most of a short training.
_OPENING = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Is snow red?"},
    {"role": "assistant", "content": "No"},
    {"role": "user", "content": "Which barks: a cat or dog?"},
    {"role": "assistant", "content": "A dog"},
]


def precision() -> torch.dtype:
    """Gives bfloat16 where the hardware has it, since it is then about three times as fast."""
    if DEVICE == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = hasattr(torch.cpu, "get_capabilities") and torch.cpu.get_capabilities().get("avx512_bf16")
    return torch.bfloat16 if native else torch.float32


class Encoder:
    """Gives an image's patch features, on a grid of this many patches a side or else on the model's own."""

    def __init__(self, name: str, grid: int | None = None) -> None:
        model = transformers.AutoModel.from_pretrained(name, dtype=precision())
        self.model = getattr(model, "vision_model", model).to(DEVICE)
        config = self.model.config
        self.grid = grid or config.image_size // config.patch_size
        self.side = grid * config.patch_size if grid else config.image_size
        # The processor itself may need torchvision, and may crop away what a question asks about.
        settings, _ = transformers.ImageProcessingMixin.get_image_processor_dict(name)
        self.mean, self.std = torch.tensor(settings["image_mean"]), torch.tensor(settings["image_std"])

    def __call__(self, path: Path) -> Tensor:
        image = Image.open(path).convert("RGB").resize((self.side, self.side), Image.Resampling.BICUBIC)
        pixels = (torch.from_numpy(np.array(image)) / 255 - self.mean) / self.std
        with torch.no_grad():
            states = self.model(pixel_values=pixels.permute(2, 0, 1)[None].to(DEVICE, self.model.dtype))
        return states.last_hidden_state[0, -(self.grid**2) :].cpu()  # class and register tokens come first


class LanguageModel:
    """Scores and answers an image's questions, reading the image once for all of them.

    The questions follow the image in one sequence. Each token has an owner: 0 for the prompt's opening and the
    image, and n for the nth question and its answer. A token sees only owner 0 and its own, and its position
    counts only those, so the result is that of asking each question alone.
    """

    def __init__(self, name: str) -> None:
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=precision())
        self.model.requires_grad_(False).to(DEVICE)
        self.embed = self.model.get_input_embeddings()
        self.width, self.end = self.embed.embedding_dim, self.tokenizer.eos_token_id
        renamed = (
            "cache" in inspect.signature(self.model.forward).parameters
        )  # by later versions of transformers
        self._cache_argument = "cache" if renamed else "past_key_values"
        # Recurrent and sliding-window layers do not obey our mask, so such a model gets one question at a time.
        config = self.model.config.get_text_config()
        windowed = "sliding_attention" if getattr(config, "sliding_window", None) else "full_attention"
        self.packs = set(getattr(config, "layer_types", None) or [windowed]) == {"full_attention"}

    def log_likelihoods(self, image: Tensor, questions: list[str], answers: list[str]) -> list[Tensor]:
        """Gives, for each answer, the log-probability of each of its tokens and of the end token."""
        if not self.packs and len(questions) > 1:
            return [self.log_likelihoods(image, [q], [a])[0] for q, a in zip(questions, answers, strict=True)]
        answered = [self._ids(answer) for answer in answers]
        inputs, owners, last = self._pack(image, questions, answered)
        keep = torch.cat([torch.arange(end - len(a), end + 1) for end, a in zip(last, answered, strict=True)])
        targets = torch.tensor([token for a in answered for token in [*a, self.end]], device=DEVICE)
        logits = self._logits(inputs, owners, keep, None)
        losses = torch.nn.functional.cross_entropy(logits, targets, reduction="none")
        return list((-losses).split([len(a) + 1 for a in answered]))

    def answer(self, image: Tensor, questions: list[str], max_tokens: int) -> list[str]:
        """Answers greedily. Each pass adds a token to every answer that has not ended."""
        if not self.packs and len(questions) > 1:
            return [self.answer(image, [question], max_tokens)[0] for question in questions]
        answers: dict[int, list[int]] = {n: [] for n in range(1, len(questions) + 1)}
        inputs, owners, last = self._pack(image, questions, list(answers.values()))
        cache, going, keep = (
            transformers.DynamicCache(config=self.model.config),
            list(answers),
            torch.tensor(last),
        )
        for _ in range(max_tokens):
            tokens = self._logits(inputs, owners, keep, cache).argmax(-1).tolist()
            chosen = {n: token for n, token in zip(going, tokens, strict=True) if token != self.end}
            if not chosen:
                break
            for n, token in chosen.items():
                answers[n].append(token)
            going, keep = list(chosen), torch.arange(len(chosen))
            inputs, owners = self._embed(list(chosen.values())), owners + going
        return [self.tokenizer.decode(ids, skip_special_tokens=True).strip() for ids in answers.values()]

    def _pack(
        self, image: Tensor, questions: list[str], answers: list[list[int]]
    ) -> tuple[Tensor, list[int], list[int]]:
        """Gives the sequence's embeddings, each token's owner, and where each question's last token is."""
        prompts = [self._prompt(question) for question in questions]
        parts = [self._embed(self._ids(prompts[0][0])), image.to(self.model.dtype)]
        owners, last = [0] * sum(map(len, parts)), []
        for n, ((_, rest), answer) in enumerate(zip(prompts, answers, strict=True), 1):
            parts.append(self._embed(self._ids(rest) + answer))
            owners += [n] * len(parts[-1])
            last.append(len(owners) - 1)
        return torch.cat(parts), owners, last

    def _logits(self, inputs: Tensor, owners: list[int], keep: Tensor, cache: object) -> Tensor:
        """Reads `inputs`, which are the last of the tokens that `owners` lists, and gives the logits at `keep`."""
        packing = {}
        if self.packs:
            owner = torch.tensor(owners, device=DEVICE)
            sees = ((owner == 0) | (owner == owner[:, None])).tril()[-len(inputs) :]
            mask = torch.where(sees, 0, -torch.inf).to(inputs.dtype)
            packing = {"attention_mask": mask[None, None], "position_ids": sees.sum(-1)[None] - 1}
        caching = {self._cache_argument: cache, "use_cache": cache is not None}
        output = self.model(inputs_embeds=inputs[None], logits_to_keep=keep.to(DEVICE), **packing, **caching)
        return output.logits[0].float()

    def _prompt(self, question: str) -> list[str]:
        """Gives the chat's text before the image, and after it."""
        chat = [*_OPENING, {"role": "user", "content": f"{_IMAGE}\n{question}"}]
        options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": False}
        return str(self.tokenizer.apply_chat_template(chat, **options)).split(_IMAGE, 1)

    def _ids(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def _embed(self, ids: list[int]) -> Tensor:
        return self.embed(torch.tensor(ids, dtype=torch.long, device=DEVICE))
