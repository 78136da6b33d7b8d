"""The four arms, their features and their training, and the paper's three diagnostics."""

import random
import sys
from pathlib import Path
from typing import Any

import torch
from frozen import DEVICE, GRID, Encoder, LanguageModel
from fusion import Fusion
from questions import Picture
from torch import Tensor, nn

ARMS = ["base", "source", "identity", "paiq"]
WARM_UP = 10
SAVE_EVERY = 10


def _save(thing: Any, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    torch.save(thing, file.with_suffix(".partial"))
    file.with_suffix(".partial").replace(file)


class Features:
    """One encoder's features, computed once and kept on disk.

    Each channel is standardised on the training images. A projection could learn that itself, in many more steps.
    """

    def __init__(
        self, name: str, grid: int | None, folder: Path, train: list[Picture], test: list[Picture]
    ) -> None:
        self.folder = folder
        if missing := [picture for picture in train + test if not self._file(picture).exists()]:
            print(f"{name}: encoding {len(missing)} images", file=sys.stderr)
            encoder = Encoder(name, grid)
            for picture in missing:
                _save(encoder(picture.path), self._file(picture))
        self.mean = torch.stack([self._raw(picture).mean(0) for picture in train]).mean(0)
        variance = torch.stack([(self._raw(picture) - self.mean).square().mean(0) for picture in train]).mean(
            0
        )
        self.std, self.width = variance.sqrt() + 1e-6, len(self.mean)

    def __getitem__(self, picture: Picture) -> Tensor:
        return (self._raw(picture) - self.mean) / self.std

    def _raw(self, picture: Picture) -> Tensor:
        return torch.load(self._file(picture)).to(DEVICE, torch.float32)

    def _file(self, picture: Picture) -> Path:
        return self.folder / f"{picture.digest}.pt"


class Arm:
    """One way from an image's features to the language model's tokens. Only `layer` is trained."""

    def __init__(
        self, name: str, base: Features, source: Features, lm: LanguageModel, seed: int, **options: float
    ) -> None:
        self.name, self.base, self.source, self.lm, self.seed = name, base, source, lm, seed
        torch.manual_seed(seed)  # every arm starts from the same projections
        fusion = Fusion(base.width, source.width, lm.width, name == "paiq", **options).to(DEVICE)
        alone = {"base": (fusion.project_base, [base]), "source": (fusion.project_source, [source])}
        self.layer, self.reads = alone.get(name, (fusion, [base, source]))

    def tokens(self, picture: Picture) -> Tensor:
        """Gives what the language model reads in the image's place."""
        return self.layer(*(features[picture] for features in self.reads))

    def train(self, pictures: list[Picture], steps: int, rate: float, file: Path) -> list[float]:
        """Trains on one image and its questions a step, going on from `file`. Gives each step's loss."""
        optimiser = torch.optim.Adam(self.layer.parameters(), betas=(0.9, 0.95))
        losses: list[float] = []
        if file.exists():
            saved = torch.load(file, map_location=DEVICE)
            self.layer.load_state_dict(saved["layer"])
            optimiser.load_state_dict(saved["optimiser"])
            losses = saved["losses"]
        if len(losses) > steps:
            sys.exit(
                f"{file} has had {len(losses)} steps. Give at least that many --steps, or another --output."
            )
        for step in range(len(losses) + 1, steps + 1):
            # The order and the rate depend on the step alone, so a finished study can be trained further.
            epoch, place = divmod(step - 1, len(pictures))
            picture = random.Random(f"{self.seed} {epoch}").sample(pictures, len(pictures))[place]
            optimiser.param_groups[0]["lr"] = rate * min(step / WARM_UP, (WARM_UP / step) ** 0.5)
            loss = -torch.cat(self._log_likelihoods(self.tokens(picture), picture)).mean()
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(self.layer.parameters(), 1.0, error_if_nonfinite=True)
            optimiser.step()
            losses.append(loss.item())
            if step % SAVE_EVERY == 0 or step == steps:
                _save(
                    {"layer": self.layer.state_dict(), "optimiser": optimiser.state_dict(), "losses": losses},
                    file,
                )
                recent = torch.tensor(losses[-SAVE_EVERY:]).mean()
                print(f"{self.name}: step {step} of {steps}, loss {recent:.3f}", file=sys.stderr)
        return losses

    def diagnose(self, picture: Picture) -> dict[str, float]:
        """Gives the paper's three diagnostics of a fused arm, for one image."""
        x = self.layer.project_base(self.base[picture])
        weights = self.layer.match(x, self.layer.project_source(self.source[picture]))
        fused = self.tokens(picture)

        def likelihood(tokens: Tensor) -> Tensor:
            return torch.cat(self._log_likelihoods(tokens, picture)).sum() / len(picture.rows)

        half = torch.arange(GRID, device=DEVICE) * 2 // GRID
        quadrant = (2 * half[:, None] + half).reshape(-1, 1)
        restored = torch.stack([likelihood(torch.where(quadrant == n, x, fused)) for n in range(4)])
        return {
            "tokens mixed": torch.special.entr(weights).sum(-1).exp().mean().item(),
            "update / base": ((fused - x).norm(dim=-1) / x.norm(dim=-1)).mean().item(),
            "restored: Δ log p": (restored.mean() - likelihood(fused)).item(),
        }

    def _log_likelihoods(self, tokens: Tensor, picture: Picture) -> list[Tensor]:
        questions, answers = ([row[key] for row in picture.rows] for key in ("question", "reference"))
        return self.lm.log_likelihoods(tokens, questions, answers)
