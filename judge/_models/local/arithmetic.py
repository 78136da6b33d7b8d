"""Quicker ways to multiply on a CPU. Each replaces the `forward` of a model's linear layers."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

_LEVELS = 127
_ZERO = 128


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

    def linear(packed: Any, scales: Any, zeros: Any, bias: Any, states: Any) -> Any:
        tokens, own_scales = _rounded(states.flatten(0, -2))
        unsigned = tokens.view(torch.uint8).bitwise_xor_(
            _ZERO
        )  # for signed ones, oneDNN has only a slow loop
        products = torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, _ZERO, packed, scales, zeros, None, 1.0, 0, states.dtype, "none", [], ""
        )
        torch.addcmul(bias, products, own_scales.to(states.dtype), out=products)
        return products.unflatten(0, states.shape[:-1])

    for layer in _linear_layers(model):
        weights, scales = _rounded(layer.weight)
        packed = torch.ops.onednn.qlinear_prepack(weights, None)
        bias = layer.weight.new_zeros(()) if layer.bias is None else layer.bias.detach()
        layer.forward = partial(
            linear, packed, scales[:, 0], torch.zeros(len(scales), dtype=torch.long), bias
        )


def _rounded(rows: Any) -> tuple[Any, Any]:
    """The rows as 8-bit integers, and the scale of each."""
    import torch

    exact = rows.detach().to(torch.float32, copy=True)
    largest = torch.maximum(exact.amax(1, keepdim=True), -exact.amin(1, keepdim=True))
    scales = largest.clamp_(min=1e-8).div_(_LEVELS).to(rows.dtype).float()
    return exact.div_(scales).round_().clamp_(-_LEVELS, _LEVELS).to(torch.int8), scales


def _linear_layers(model: Any) -> Iterator[Any]:
    import torch

    return (layer for layer in model.modules() if type(layer) is torch.nn.Linear)
