"""The records that every data set is read into."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from wetread.datasets.masks import Mask
from wetread.errors import WetreadError
from wetread.observations import State
from wetread.records.heatmaps import Box

Split = Literal["train", "val", "test"]
View = Literal["frontal", "lateral"]
Position = Literal["AP", "PA"]
Sex = Literal["F", "M"]

SPLITS: tuple[Split, ...] = ("train", "val", "test")
SPLIT_NAMES: Mapping[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validate": "val",
    "validation": "val",
    "dev": "val",
    "test": "test",
    "testing": "test",
}


def resolve_split_name(name: str) -> Split:
    """Return the split that `name` stands for, such as `"val"` for `"Validation"`.

    Raises:
        WetreadError: If `name` is not in `SPLIT_NAMES`.
    """
    split = SPLIT_NAMES.get(name.lower())
    if split is None:
        raise WetreadError(f'there is no split "{name}"; use train, val or test')
    return split


@dataclass(frozen=True, slots=True)
class Marked:
    """A bounding box of a finding.

    Attributes:
        finding: The finding's name.
        box: Left, top, right and bottom, as fractions of the image.
        subtype: A narrower finding, if known: `"Mass"` or `"Nodule"` for `"Lung Lesion"`.
    """

    finding: str
    box: Box
    subtype: str | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class ManualCode:
    """One of Open-i's manual MeSH codes, such as `Opacity/lung/base/left/mild`.

    Attributes:
        heading: The MeSH heading.
        qualifiers: All of its qualifiers, in lower case.
        findings: The observations and other findings that the code implies.
        side: The patient's side.
        zone: The lung zone, from the qualifiers for an apex, a base or a lobe.
        lobe: `"upper lobe"`, `"middle lobe"`, `"lingula"` or `"lower lobe"`.
        severity: `"borderline"`, `"mild"`, `"moderate"`, `"severe"`, `"small"` or `"large"`.
    """

    heading: str
    qualifiers: tuple[str, ...] = ()
    findings: tuple[str, ...] = ()
    side: Literal["left", "right", "bilateral"] | None = None
    zone: Literal["upper", "middle", "lower"] | None = None
    lobe: str | None = None
    severity: str | None = None


@dataclass(frozen=True, slots=True)
class ExampleImage:
    """An image file and its annotations. One label may have several boxes or masks."""

    path: Path
    view: View | None = None
    boxes: tuple[Marked, ...] = ()
    masks: tuple[Mask, ...] = ()

    def decode_mask(self, label: str) -> NDArray[np.bool_] | None:
        """Return the union of the masks of `label`, or None if there are none.

        The result covers the whole image, at the resolution of the first mask.

        Raises:
            InputError: If a mask file cannot be decoded.
        """
        masks = [PIL.Image.fromarray(mask.decode()) for mask in self.masks if mask.label == label]
        if not masks:
            return None
        union: NDArray[np.bool_] = np.any([np.asarray(mask.resize(masks[0].size)) for mask in masks], axis=0)
        return union


@dataclass(frozen=True, slots=True)
class Example:
    """One study, or one figure. A label that `labels` or `reference` omits is masked, never negative.

    Attributes:
        id: Unique within the data set.
        source: Name of the public set that the study comes from, or `"table"`.
        patient: What a split keeps together: a patient, or a figure's article.
        split: The study's split.
        images: The study's image files.
        findings: The report's findings section.
        impression: The report's impression section.
        labels: The labels that the data set gives: observations, other findings and a user's own.
        reference: Labels for scoring.
        tags: Keywords.
        caption: A figure's caption.
        concepts: A figure's UMLS concepts, as CUIs.
        age: Age in years.
        sex: The patient's sex.
        position: Projection of the first frontal image that has one.
        expert_labels: The keys of `labels` that radiologists read from the image.
        codes: Open-i's manual codes.
        cardiothoracic_ratio: The ratio as measured by the data set's authors.
        is_child: Whether the study is from a set of young children, which gives no ages.
        duplicate_sources: In a collection, the other sets that hold a copy of the image.
        metadata: In a user's table, each nonempty cell of the study by its column name.
    """

    id: str
    source: str
    patient: str
    split: Split
    images: tuple[ExampleImage, ...]
    findings: str | None = None
    impression: str | None = None
    labels: Mapping[str, State] = field(default_factory=dict)
    reference: Mapping[str, State] | None = None
    tags: tuple[str, ...] = ()
    caption: str | None = None
    concepts: tuple[str, ...] = ()
    age: float | None = None
    sex: Sex | None = None
    position: Position | None = None
    expert_labels: tuple[str, ...] = ()
    codes: tuple[ManualCode, ...] = ()
    cardiothoracic_ratio: float | None = None
    is_child: bool = False
    duplicate_sources: tuple[str, ...] = ()
    metadata: Mapping[str, str] | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class DatasetOrigin:
    """The path from which a recipe read a data set, and the settings that determine its split and labels."""

    path: Path
    settings: tuple[object, ...]


@dataclass(frozen=True)
class Dataset:
    """The examples of a data set, and what is known about the set as a whole.

    Attributes:
        name: Name of the public set, or `"table"` or `"collection"`.
        examples: The studies or figures.
        notes: What the user should know, such as missing images and ignored columns.
        reference_name: Who made the examples' `reference` labels.
        corpus: The texts of the published training split, from which a scoring protocol takes its words.
        missing: Listed studies that have no image on disk. They are not among `examples`.
        concept_names: Names by CUI. A CUI may have no name.
        manual_concepts: The CUIs that the publisher validated manually, over which manual F1 is computed.
        credit: The set's authors and license. Empty for a user's table.
        missing_images: Listed images that are not on disk.
        by_article: Whether the examples are published figures, whose `patient` is an article if known.
        unsplit: Whether the set is a table without a `split` column, so that the split is seeded.
        ignored_columns: The columns of a user's table that are only in each example's `metadata`.
        renamed_columns: The standard name of each column of a user's table that is read under another name.
        origin: Set by `prepare_dataset`.
    """

    name: str
    examples: tuple[Example, ...] = field(repr=False)
    notes: tuple[str, ...] = ()
    reference_name: str | None = None
    corpus: tuple[str, ...] = field(default=(), repr=False)
    missing: tuple[Example, ...] = field(default=(), repr=False)
    concept_names: Mapping[str, str] = field(default_factory=dict, repr=False)
    manual_concepts: frozenset[str] = field(default=frozenset(), repr=False)
    credit: str = ""
    missing_images: tuple[str, ...] = field(default=(), repr=False)
    by_article: bool = False
    unsplit: bool = False
    ignored_columns: tuple[str, ...] = field(default=(), repr=False)
    renamed_columns: Mapping[str, str] = field(default_factory=dict, repr=False)
    origin: DatasetOrigin | None = field(default=None, repr=False, compare=False)

    def split(self, name: str) -> tuple[Example, ...]:
        """Return the examples of the split `name`.

        Raises:
            WetreadError: If `name` is not the name of a split.
        """
        split = resolve_split_name(name)
        return tuple(example for example in self.examples if example.split == split)
