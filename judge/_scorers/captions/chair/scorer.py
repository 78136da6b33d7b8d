"""The scorer `chair`, which gives the figures of the scorer in github.com/shikiw/OPERA."""

from __future__ import annotations

from collections.abc import Iterable, Set
from dataclasses import replace
from functools import cached_property

from judge._core import FLAG_TRUE, InputError, Measure, Metric, Record, Score, arg
from judge._records import Dataset
from judge._rubric import ScorerRef
from judge._scorers.base import ScorerInfo, Setup, response_of
from judge._scorers.captions.chair.tagger import EXACT, Tagger, are_words
from judge._scorers.captions.chair.truth import (
    Annotations,
    check_names,
    find_files,
    image_of,
    names_of,
    read,
    unpack,
)
from judge._scorers.captions.chair.vocabulary import vocabulary_of
from judge._scorers.captions.kept import Kept
from judge._scorers.context import Context

_METRICS = (
    Metric("official", "mean", ("percent",), scale=(0, 100), digits=1, about="chair_s in percent"),
    Metric("chair_s", "rate", ("flag",)),
    Metric("chair_i", "corpus", ("hallucinated", "mentions"), "hallucinated / mentions"),
    Metric("recall", "corpus", ("recalled", "objects"), "recalled / objects", better="higher"),
)
_NOT_COMPARABLE = "so the figures are not comparable with published ones."


class Chair:
    info = ScorerInfo(
        "CHAIR: how many captions, and how many mentions, name a COCO object that is not in the image. No model.",
        needs=(("response",), ("objects",)),
        uses=("image_id",),
        options=("annotations", "synonyms", "source"),
        measures=(Measure("", _METRICS, flag_rule=FLAG_TRUE),),
        by=("system",),
        cluster="image_id",
    )

    def __init__(self, ref: ScorerRef, setup: Setup) -> None:
        self.info = self.info.of(ref, Measure(ref.name, _METRICS, "lower", (0, 1), 3, FLAG_TRUE))
        self._files = setup.files
        self._folder = ref.path("annotations")
        self._gap = f"note:{ref.name}"
        """Under this name, the run folder keeps what the annotation files lacked."""
        self._vocabulary = vocabulary_of(ref, setup.files)
        self._kept = Kept(ref.target, setup.files, lambda: self._tagger.name)
        version = f"{ref.target} (synonyms {self._vocabulary.sha256[:8]}, {self._kept.tool})"
        self.info = replace(self.info, version=version)
        self._note_differences()

    @cached_property
    def _tagger(self) -> Tagger:
        return Tagger(self._files.downloads)

    def _note_differences(self) -> None:
        notes = []
        if not self._vocabulary.is_official:
            notes.append(f"The synonym list is not the official one, {_NOT_COMPARABLE}")
        if self._kept.tool not in EXACT:
            notes.append(
                f"{self._kept.tool} may split words at dashes and quotes where the official scorer does not. "
                f"The `chair` extra installs {EXACT[-1]}, which matches it."
            )
        if self._gap in self._files.texts:
            notes.append(self._files.texts[self._gap])
        self.info = replace(self.info, measures=(replace(self.info.measures[0], notes=tuple(notes)),))

    def prepare(self, dataset: Dataset, wanted: Set[str]) -> None:
        unpack(dataset)
        dataset.require(["response"], f"the measure {self.info.name}")
        if self._folder is not None:
            self._add_truth(dataset, self._folder)
        elif not dataset.has("objects"):
            raise InputError(
                "chair needs to know what is in each image. Name the folder of COCO's annotation files with "
                f"{arg('rubrics', 'chair,annotations=FOLDER')}, or give each record a list `objects`."
            )

    def _add_truth(self, dataset: Dataset, folder: str) -> None:
        files = find_files(folder)
        images = dict.fromkeys(map(image_of, dataset))
        if "" in images:
            lacking = next(record for record in dataset if not image_of(record))
            raise InputError(
                f"Record {lacking.id} has no `image_id`, by which chair finds its annotations. "
                f"If another column holds it, add {arg('map', 'image_id=COLUMN')}."
            )
        found = read(files, images.keys())
        if unknown := [
            image for image in images if image not in found.labels and image not in found.captions
        ]:
            raise InputError(
                f"The annotations in {folder} lack {len(unknown):,} of the {len(images):,} images, such as "
                f"{unknown[0][:80]}. Add the files of the split that it is from, or remove its records."
            )
        truth = {image: self._truth(found, image) for image in images}
        dataset.reshape(
            lambda record: [replace(record, fields=record.fields | {"objects": truth[image_of(record)]})],
            ["objects"],
        )
        if partial := len(images.keys() - (found.labels.keys() & found.captions.keys())):
            self._files.texts[self._gap] = (
                f"The annotations lack the instances or the captions of {partial:,} of the {len(images):,} images, "
                + _NOT_COMPARABLE
            )
            self._note_differences()

    def _truth(self, found: Annotations, image: str) -> list[str]:
        names = {self._vocabulary.class_of(label) or label for label in found.labels.get(image, ())}
        for caption in found.captions.get(image, ()):
            names.update(self._vocabulary.mentions(self._tagger.lemmas(caption)))
        return sorted(names)

    def fit(self, records: Iterable[Record]) -> list[str]:
        return check_names(records, self._vocabulary)

    async def score(self, record: Record, context: Context) -> Score:
        caption, names = response_of(record), names_of(record)
        if names is None:
            return Score.failed("the record has no `objects`; write [] for an image with none")
        lemmas = self._kept.get([caption], context, lambda: self._tagger.lemmas(caption), are_words)
        truth = set(map(self._vocabulary.class_of, names)) - {None}
        mentioned = self._vocabulary.mentions(lemmas)
        hallucinated = [name for name in mentioned if name not in truth]
        stats = {
            "percent": 100 if hallucinated else 0,
            "mentions": len(mentioned),
            "hallucinated": len(hallucinated),
            "objects": len(truth),
            "recalled": len(truth.intersection(mentioned)),
        }
        details = {"mentioned": mentioned, "hallucinated": hallucinated, "stats": stats}
        return Score("ok", float(bool(hallucinated)), bool(hallucinated), details=details)
