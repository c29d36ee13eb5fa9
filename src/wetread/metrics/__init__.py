"""Pure scoring functions: word overlap, clinical efficacy, probabilities, and their confidence intervals."""

from wetread.metrics.classification.delong import compare_aurocs
from wetread.metrics.classification.efficacy import Efficacy, Score, clinical_efficacy
from wetread.metrics.classification.probabilities import (
    auroc,
    average_precision,
    calibration_error,
    compute_sensitivity_at_specificity,
)
from wetread.metrics.intervals import bootstrap
from wetread.metrics.overlap import WordOverlap, word_overlap
from wetread.metrics.segmentation import compute_dice
from wetread.metrics.text.constant_baseline import constant_baseline
from wetread.metrics.text.protocols import IMAGECLEF, PLAIN, TextProtocol, r2gen_protocol, tokenize

__all__ = [
    "IMAGECLEF",
    "PLAIN",
    "Efficacy",
    "Score",
    "TextProtocol",
    "WordOverlap",
    "auroc",
    "average_precision",
    "bootstrap",
    "calibration_error",
    "clinical_efficacy",
    "compare_aurocs",
    "compute_dice",
    "compute_sensitivity_at_specificity",
    "constant_baseline",
    "r2gen_protocol",
    "tokenize",
    "word_overlap",
]
