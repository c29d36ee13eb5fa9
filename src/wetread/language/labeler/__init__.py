"""Label report text with the 14 CheXpert observations, their evidence and their attributes."""

from wetread.language.labeler.attributes import Attributes
from wetread.language.labeler.labels import Label, Labeler, label

__all__ = ["Attributes", "Label", "Labeler", "label"]
