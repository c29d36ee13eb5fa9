"""The immutable records that models return. Their dataclass fields define the JSON schema."""

from wetread.records.base import Diagnostic, ModelIdentity, Status
from wetread.records.chest import (
    Finding,
    Laterality,
    Level,
    Location,
    Measurements,
    Multiplicity,
    Priority,
    Reading,
    Report,
    Review,
    Size,
    Zone,
)

__all__ = [
    "Diagnostic",
    "Finding",
    "Laterality",
    "Level",
    "Location",
    "Measurements",
    "ModelIdentity",
    "Multiplicity",
    "Priority",
    "Reading",
    "Report",
    "Review",
    "Size",
    "Status",
    "Zone",
]
