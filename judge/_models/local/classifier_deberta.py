"""DeBERTa-v3's forward pass, without the work that a classifier's verdict does not need.

The weights and the arithmetic are those of transformers. What is saved: relative positions are projected once and
not for every batch; only the distances that occur are scored; and no layer is run past the last one that is read.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import Any


def fits(config: Any) -> bool:
    """True for the layout of DeBERTa-v3. Any other model runs through transformers."""
    return bool(
        config.model_type == "deberta-v2"
        and getattr(config, "relative_attention", False)
        and getattr(config, "share_att_key", False)
        and getattr(config, "position_buckets", 0) > 0
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
        and not getattr(config, "conv_kernel_size", 0)
    )


class LeanDeberta:
    """Runs a `DebertaV2ForSequenceClassification` on batches that are padded on the right."""

    def __init__(self, model: Any, window: int) -> None:
        import torch

        self._model, self._window = model, window
        self._heads, span = model.config.num_attention_heads, model.config.position_buckets
        encoder = model.deberta.encoder
        with torch.inference_mode():
            table = encoder.get_rel_embedding()[None]
            buckets = (encoder.get_rel_pos(table.new_empty(1, window, 1))[0] + span).clamp(0, 2 * span - 1)
            by_distance = torch.cat([buckets[1:, 0].flip(0), buckets[0]])  # how far a key is after its query
            self._positions = [
                (
                    self._by_head(own.key_proj(table))[:, :, by_distance],
                    self._by_head(own.query_proj(table))[:, :, by_distance.flip(0)],
                )
                for own in (layer.attention.self for layer in encoder.layer)
            ]

    def logits(self, batch: Any) -> Any:
        """One row for each text."""
        return self.classify(deque(self.states(batch), maxlen=1)[0])

    def classify(self, last: Any) -> Any:
        """The logits, from the last layer's states."""
        return self._model.classifier(self._model.pooler(last))

    def states(self, batch: Any) -> Iterator[Any]:
        """Each layer's hidden states in turn, as (text, token, width)."""
        import torch

        mask = batch["attention_mask"]
        hidden = self._model.deberta.embeddings(
            input_ids=batch["input_ids"], token_type_ids=batch.get("token_type_ids"), mask=mask
        )
        padding = (1 - mask[:, None, None].to(hidden.dtype)) * (torch.finfo(hidden.dtype).min / 2)
        used = slice(self._window - mask.shape[1], self._window + mask.shape[1] - 1)
        for layer, (position_keys, position_queries) in zip(
            self._model.deberta.encoder.layer, self._positions, strict=True
        ):
            own = layer.attention.self
            queries, keys, values = (
                self._by_head(project(hidden)) for project in (own.query_proj, own.key_proj, own.value_proj)
            )
            # Three terms: the contents, and each against the positions.
            scores = _by_token(keys @ position_queries[:, :, used].mT).mT.contiguous()
            scores += _by_token(queries @ position_keys[:, :, used].mT)
            scores += queries @ keys.mT
            weights = torch.add(padding, scores, alpha=(3 * queries.shape[-1]) ** -0.5, out=scores).softmax(
                -1
            )
            hidden = layer.attention.output((weights @ values).transpose(1, 2).flatten(2), hidden)
            hidden = layer.output(layer.intermediate(hidden), hidden)
            yield hidden

    def _by_head(self, states: Any) -> Any:
        """(text, token, width) as (text, head, token, width of a head)."""
        return states.unflatten(-1, (self._heads, -1)).transpose(1, 2)


def _by_token(products: Any) -> Any:
    """(text, head, token, distance) as (text, head, token, the token at that distance), without a copy."""
    length, (text, head, token, _) = products.shape[2], products.stride()
    return products.as_strided((*products.shape[:3], length), (text, head, token - 1, 1), length - 1)
