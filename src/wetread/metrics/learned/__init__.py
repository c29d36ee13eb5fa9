"""Metrics that need a pretrained model. Importing them needs no PyTorch; running them needs an extra."""

from wetread.metrics.learned.bertscore import bertscore
from wetread.metrics.learned.bleurt import bleurt
from wetread.metrics.learned.chexbert import CheXbert
from wetread.metrics.learned.clipscore import clipscore
from wetread.metrics.learned.loading import NotComputedError
from wetread.metrics.learned.radgraph import compute_radgraph_f1
from wetread.metrics.learned.scores import LearnedScore

__all__ = [
    "CheXbert",
    "LearnedScore",
    "NotComputedError",
    "bertscore",
    "bleurt",
    "clipscore",
    "compute_radgraph_f1",
]
