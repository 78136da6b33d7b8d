"""Quicker ways to multiply on a CPU. Each replaces the `forward` of a model's linear layers."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

_LEVELS = 127
_IN_CACHE = 2**18
"""How many products are scaled at a time, so that each step finds them in the processor's cache."""


def use_onednn(model: Any) -> None:
    """On an AMD processor with AVX-512, oneDNN multiplies float32 about twice as fast as torch's default does."""
    import torch

    def linear(layer: Any, states: Any) -> Any:
        return torch.nn.functional.linear(states.to_mkldnn(), layer.weight, layer.bias).to_dense()

    if torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512":
        for layer in _linear_layers(model):
            layer.forward = partial(linear, layer)


def has_int8() -> bool:
    """Whether the processor multiplies 8-bit integers itself. torch emulates that on any other, very slowly."""
    import torch

    return bool(torch.backends.mkldnn.is_available() and torch.cpu._is_vnni_supported())


def has_bfloat16() -> bool:
    import torch

    return bool(torch.cpu._is_avx512_bf16_supported())


def use_int8(model: Any) -> None:
    """Each row of weights and each token has a scale of its own, so no text affects another in its batch."""
    import torch

    def linear(weights: Any, scales: Any, bias: Any, states: Any) -> Any:
        tokens, own_scales = _rounded(states.flatten(0, -2))
        products = torch._int_mm(tokens, weights)
        result = torch.empty_like(products, dtype=states.dtype)
        step = max(1, _IN_CACHE // products.shape[1])
        for start in range(0, len(products), step):
            rows = slice(start, start + step)
            scaled = products[rows].float().mul_(own_scales[rows])
            result[rows] = torch.addcmul(bias, scaled, scales, out=scaled)
        return result.unflatten(0, states.shape[:-1])

    for layer in _linear_layers(model):
        weights, scales = _rounded(layer.weight)
        bias = torch.zeros(()) if layer.bias is None else layer.bias.float()
        layer.forward = partial(linear, weights.T.contiguous(), scales.T, bias)


def _rounded(rows: Any) -> tuple[Any, Any]:
    """The rows as 8-bit integers, and the scale of each."""
    import torch

    rows = rows.detach().to(torch.float32, copy=True)
    largest = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
    scales = largest.clamp_(min=1e-8) / _LEVELS
    return rows.div_(scales).round_().to(torch.int8), scales


def _linear_layers(model: Any) -> Iterator[Any]:
    import torch

    return (layer for layer in model.modules() if type(layer) is torch.nn.Linear)
