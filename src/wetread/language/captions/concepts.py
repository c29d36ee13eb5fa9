"""The types of UMLS concepts, and the words by which a caption names each modality."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

ConceptType = Literal["modality", "anatomy", "direction", "other"]

X_RAY, CT, MRI, ULTRASOUND = "C1306645", "C0040405", "C0024485", "C0041618"
ANGIOGRAM, PET = "C0002978", "C0032743"


@dataclass(frozen=True)
class Modality:
    """An imaging modality.

    Attributes:
        name: Its name in records and captions.
        name_pattern: Matches text that names it explicitly.
        related_pattern: Matches any word specific to it, which a caption of another modality must not have.
    """

    name: str
    name_pattern: re.Pattern[str]
    related_pattern: re.Pattern[str]


def _define_modality(name: str, names: str, related_words: str) -> Modality:
    return Modality(
        name, re.compile(names, re.IGNORECASE), re.compile(f"{names}|{related_words}", re.IGNORECASE)
    )


MODALITIES = {
    X_RAY: _define_modality(
        "X-ray",
        r"\bx-?rays?\b|\bradiograph",
        r"^x$|^rays?$|\bcxr\b|roentgen|fluorosc|\bfilms?\b|mammogra|pantomogra|\bopg\b|skiagram|radioluc",
    ),
    CT: _define_modality(
        "CT",
        r"\bct\b|\bcompute(?:riz|ris)?e?d tomogra",
        r"\b(?:ce|hr|md|ms|cb|nc|c)ct\b|\bct(?:a|pa|s)\b|\bcomput|\btomogra|\b(?:hypo|hyper|iso)dens",
    ),
    MRI: _define_modality(
        "MRI",
        r"\bmri\b|\bmagnetic resonance",
        r"\bc?mr(?:a|v|cp)?\b|magnetic|resonance|\bt[12]|weighted|\b(?:flair|stir|dwi)\b|gadolinium|intense",
    ),
    ULTRASOUND: _define_modality(
        "Ultrasound",
        r"\bultraso|\bsonogra|\bechocardiogra",
        r"\b(?:e?us|usg|t[et]e|toe)\b|echo|doppler|sonogra",
    ),
    ANGIOGRAM: _define_modality(
        "Angiogram", r"\bangiogra|\barteriogra", r"angiogra|\bdsa\b|(?:aorto|veno)gra"
    ),
    PET: _define_modality("PET", r"\bpet\b|\bpositron", r"\bfdg\b|emission"),
}
MODALITY_CUIS = {modality.name: cui for cui, modality in MODALITIES.items()}

# The body regions and directions that ImageCLEF's organizers validate manually. The regions are the abdomen,
# breast, lower extremity, pelvis, cranium, vertebral column, chest and upper extremity.
ANATOMY_CUIS = {
    "C0000726",
    "C0006141",
    "C0023216",
    "C0030797",
    "C0037303",
    "C0037949",
    "C0817096",
    "C1140618",
}
_DIRECTION_CUIS = {"C0205129", "C1996865", "C1999039"}


def get_concept_type(cui: str) -> ConceptType:
    """Return the type of the concept `cui`."""
    if cui in MODALITIES:
        return "modality"
    if cui in ANATOMY_CUIS:
        return "anatomy"
    return "direction" if cui in _DIRECTION_CUIS else "other"


def find_named_modalities(caption: str) -> set[str]:
    """Return the CUIs of the modalities that `caption` names explicitly."""
    return {cui for cui, modality in MODALITIES.items() if modality.name_pattern.search(caption)}


def find_first_modality(cuis: Iterable[str]) -> str | None:
    """Return the first of `cuis` that is a modality, or None."""
    return next((cui for cui in cuis if cui in MODALITIES), None)
