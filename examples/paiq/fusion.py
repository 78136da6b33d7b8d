"""PAIQ's fusion layer (arXiv 2609.37685). This file needs only torch."""

import torch
from torch import Tensor, nn

ROUNDS = 5
CLIP = 30.0
STABILISER = 1e-8


class Fusion(nn.Module):
    """Moves each base token x to x + λ Q (a - x), where a is a mix of the source tokens that resemble it.

    Tensors are (tokens, width), with or without batch dimensions in front.

    Args:
        base_dim: The width of the self-supervised encoder's features.
        source_dim: The width of the language-aligned encoder's features.
        dim: The language model's width.
        rotate: Learns Q. False fixes Q = I, which is the paper's ablation.
        strength: λ, between 0 and 1.
        temperature: Divides the cosine similarities. A lower one gives sharper matches.
    """

    def __init__(
        self,
        base_dim: int,
        source_dim: int,
        dim: int,
        rotate: bool = True,
        *,
        strength: float = 0.5,
        temperature: float = 0.1,
    ) -> None:
        super().__init__()
        if not 0 < strength < 1:
            raise ValueError(f"strength must lie between 0 and 1, not {strength}")
        if not temperature > 0:
            raise ValueError(f"temperature must be above 0, not {temperature}")
        self.strength, self.temperature = strength, temperature
        self.project_base = nn.Linear(base_dim, dim)
        self.project_source = nn.Linear(source_dim, dim)
        self.generator = nn.Parameter(torch.zeros(dim, dim)) if rotate else None  # so Q starts as I

    def forward(self, base: Tensor, source: Tensor) -> Tensor:
        """Gives one token for each base token."""
        x, s = self.project_base(base), self.project_source(source)
        return self.update(x, self.match(x, s) @ s)

    def match(self, x: Tensor, s: Tensor) -> Tensor:
        """Gives each projected base token its weights over the projected source tokens. Rows sum to 1."""
        cosine = nn.functional.normalize(x, dim=-1) @ nn.functional.normalize(s, dim=-1).mT
        # The first normalisation cancels this shift, which keeps exp finite at any temperature.
        logits = (cosine - cosine.amax(-1, keepdim=True)) / self.temperature
        plan = logits.clamp(min=-CLIP).exp()
        for _ in range(ROUNDS):
            plan = plan / (plan.sum(-1, keepdim=True) + STABILISER)
            plan = plan / (plan.sum(-2, keepdim=True) + STABILISER)
        return plan / plan.sum(-1, keepdim=True)

    def update(self, x: Tensor, aggregate: Tensor) -> Tensor:
        """Gives x + λ Q (a - x) for each projected base token and its aggregate."""
        return x + self.strength * (aggregate - x) @ self.rotation().mT

    def rotation(self) -> Tensor:
        """Gives Q, the Cayley transform (I + A)⁻¹ (I - A) of a skew-symmetric A."""
        bias = self.project_base.bias
        identity = torch.eye(len(bias), dtype=bias.dtype, device=bias.device)
        if self.generator is None:
            return identity
        # Adam moves every entry at once. Unscaled, one step at the projections' rate turns Q by about a radian.
        skew = (self.generator - self.generator.mT) / len(bias) ** 0.5
        return torch.linalg.solve(identity + skew, identity - skew)
