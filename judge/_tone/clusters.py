"""Distinguishability: clusters of embeddings, which know nothing of the categories, must agree with them."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from judge._core import InputError, arg
from judge._models.local import hub
from judge._tone.drawing import CATEGORIES
from judge._tone.outcomes import Outcome

_LOOKS = {
    **dict.fromkeys(CATEGORIES[:3], "badges"),
    **dict.fromkeys(CATEGORIES[3:6], "dials and displays"),
    **dict.fromkeys(CATEGORIES[6:], "scenes"),
}
"""Sibling categories differ in one detail by design, so they may share a cluster."""

# docs/validation.md has the measurements behind these.
MIN_IMAGES = 4
"""Of one look. Fewer cannot form a cluster of their own."""
NEIGHBOURS = 5
MIN_SHARE = 0.5
"""An image is suspect when less than this share of the rest of its cluster is of its own kind."""


@dataclass(frozen=True)
class Clustered:
    outcomes: list[Outcome]
    clusters: int
    purity: float
    """The share of images whose category is the commonest in their cluster."""
    look_purity: float

    def __str__(self) -> str:
        return (
            f"Purity of {self.clusters} clusters: {self.purity:.2f} by category, "
            f"{self.look_purity:.2f} with sibling categories as one."
        )


def look_of(category: str) -> str:
    return _LOOKS.get(category, category)


def require_enough(categories: Sequence[str]) -> None:
    if sum(count >= MIN_IMAGES for count in Counter(map(look_of, categories)).values()) < 2:
        raise InputError(f"it needs two categories that are not siblings, with {MIN_IMAGES} images each.")


def _purity(labels: NDArray[np.int32], names: NDArray[np.str_]) -> float:
    return sum(max(Counter(names[labels == label]).values()) for label in set(labels)) / len(names)


def cluster(vectors: NDArray[np.float32], categories: Sequence[str], controls: Sequence[bool]) -> Clustered:
    """Ward's clusters of unit vectors, as many as there are categories."""
    from scipy.cluster.hierarchy import fcluster, linkage

    names, looks = np.array(categories), np.array([look_of(category) for category in categories])
    count = max(2, min(len(set(categories)), len(categories) // MIN_IMAGES))
    labels = fcluster(linkage(vectors, "ward"), count, "maxclust")

    def outcome(at: int) -> Outcome:
        others = np.arange(len(names)) != at
        own, akin = others & (names == names[at]), others & (looks == looks[at])
        if akin.sum() + 1 < MIN_IMAGES:
            return Outcome("not run", f"its category has fewer than {MIN_IMAGES} images")
        mates = np.flatnonzero(others & (labels == labels[at]))
        # A cluster's edge is arbitrary, so the image's nearest neighbours must agree with its cluster.
        ranked = np.argsort(np.where(others, -(vectors @ vectors[at]), np.inf), kind="stable")[:-1]
        nearest = ranked[: min(NEIGHBOURS, akin.sum())]
        stranger = akin[mates].sum() < MIN_SHARE * len(mates) and akin[nearest].mean() <= 0.5
        # Siblings may mix, so only a clear case counts. A control may look like one: a clock among gauges.
        misfiled = (
            not controls[at]
            and own.sum() >= NEIGHBOURS
            and own[mates].sum() < MIN_SHARE * len(mates)
            and len(set(names[nearest])) == 1
            and not own[nearest].any()
        )
        if not (stranger or misfiled):
            return Outcome("passed")
        likely = Counter(names[nearest[~own[nearest]]]).most_common(1)[0][0]
        return Outcome(
            "rejected",
            f"looks like {likely}: of the {len(mates)} other images in its cluster, "
            f"{own[mates].sum()} are {names[at]}",
        )

    outcomes = [outcome(at) for at in range(len(names))]
    return Clustered(outcomes, len(set(labels)), _purity(labels, names), _purity(labels, looks))


_BATCH = 8


class Embedder:
    def __init__(self, hub_id: str) -> None:
        self._loaded = hub.load_with(hub_id, _load)
        self.name = hub_id + (f"@{self._loaded.revision[:8]}" if self._loaded.revision else "")

    def __call__(self, pictures: Iterable[Image.Image]) -> NDArray[np.float32]:
        """A unit vector for each picture."""
        import torch

        model, processor, rest = self._loaded.model, self._loaded.tokenizer, iter(pictures)
        batches = []
        while batch := [_squared(picture) for picture in itertools.islice(rest, _BATCH)]:
            with torch.inference_mode():
                output = model(**processor(images=batch, return_tensors="pt").to(model.device))
            if getattr(output, "pooler_output", None) is None:
                raise InputError(
                    f"{arg('embedder', self.name)} gives no pooled embedding. Name a DINOv2 model."
                )
            batches.append(torch.nn.functional.normalize(output.pooler_output.flatten(1)).cpu().numpy())
        return np.concatenate(batches)


def _squared(picture: Image.Image) -> Image.Image:
    """The processor crops to the centre, which would lose the sides of a wide picture."""
    return picture.resize((min(picture.size),) * 2, Image.Resampling.BICUBIC)


def _load(transformers: Any, source: str) -> hub.Loaded:
    processor = transformers.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
    model = transformers.AutoModel.from_pretrained(source, trust_remote_code=False, dtype="float32")
    model = getattr(model, "vision_model", model)  # CLIP and its kin have a text half too
    file = Path(transformers.utils.cached_file(source, "config.json", local_files_only=True))
    return hub.Loaded(model.to(hub.device()).eval(), processor, 0, hub.revision(file))
