"""Readers that convert public data sets and users' tables into the same examples."""

from wetread.datasets.example import (
    Dataset,
    Example,
    ExampleImage,
    ManualCode,
    Marked,
    Position,
    Split,
    View,
)
from wetread.datasets.labels import Uncertain, resolve_uncertain
from wetread.datasets.loader import read_caption_texts, read_dataset, read_datasets
from wetread.datasets.masks import Mask

__all__ = [
    "Dataset",
    "Example",
    "ExampleImage",
    "ManualCode",
    "Marked",
    "Mask",
    "Position",
    "Split",
    "Uncertain",
    "View",
    "read_caption_texts",
    "read_dataset",
    "read_datasets",
    "resolve_uncertain",
]
