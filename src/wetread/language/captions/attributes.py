"""The attributes of a figure, and the patterns that mine their labels from its caption."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from wetread.language.captions.anatomy import REGION_PATTERNS
from wetread.language.captions.concepts import MODALITIES

NO_VALUE = ""  # the class of figures for which none of an attribute's values should be stated


@dataclass(frozen=True)
class AttributeDefinition:
    """An attribute with mutually exclusive values.

    Attributes:
        patterns: A regular expression for each value. Text that one matches is hidden from the later ones.
        ignored: A regular expression for phrases that contain a value's word in another sense.
        modalities: The modalities that the attribute applies to. Empty means all.
        is_flag: Whether a caption that names no value is labelled `NO_VALUE` instead of being unlabelled.
    """

    patterns: Mapping[str, str]
    ignored: str = ""
    modalities: tuple[str, ...] = ()
    is_flag: bool = False

    @property
    def values(self) -> tuple[str, ...]:
        """The classes, in the order of a network's logits."""
        return (*self.patterns, NO_VALUE) if self.is_flag else tuple(self.patterns)

    def applies_to(self, modality: str | None) -> bool:
        """Return whether a figure of `modality`, which is None if unknown, has this attribute."""
        return not self.modalities or modality in self.modalities

    def find_values(self, text: str) -> frozenset[str]:
        """Return the values that `text` names."""
        text = text.lower()
        if self.ignored:
            text = re.sub(self.ignored, " ", text)
        found = set()
        for value, pattern in self._compiled_patterns.items():
            text, match_count = pattern.subn(" ", text)
            if match_count:
                found.add(value)
        return frozenset(found)

    @cached_property
    def _compiled_patterns(self) -> dict[str, re.Pattern[str]]:
        return {value: re.compile(rf"\b(?:{pattern})") for value, pattern in self.patterns.items()}


_MODALITY_PATTERNS = {
    "PET": r"(?:fdg[- /]?)?pet(?:\s*[-/]?\s*(?:ct|mri?))?\b"
    r"|positron[- ]emission[\w -]*tomography(?:[-/]computed tomography)?",
    "CT": r"(?:(?:ce|hr|md|ms|cb|nc|c)?ct|compute(?:riz|ris)?e?d (?:axial )?tomogra\w+|cta|ctpa)\b"
    r"(?:[ -](?:\w+ )?angiogra\w+)?",
    "MRI": r"(?:c?mr(?:i|a|v|cp)?\b|magnetic resonance)(?:[ -]angiogra\w+)?|t[12][- ]?w|flair\b|stir\b"
    r"|diffusion[- ]weighted",
    "Ultrasound": r"ultraso|\w*sonogra|echocardiogra|echogra|doppler|usg\b|eus\b|t[te]e\b"
    r"|echo\b(?<!spin.echo)(?<!gradient.echo)",
    "Angiogram": r"angiogra|arteriogra|aortogra|venogra|ventriculogra|dsa\b",
    "X-ray": r"x[- ]?rays?\b|radiograph(?:s|y)?\b|cxr\b|roentgenogra|\w*pantomogra|opg\b|mammogra"
    r"|fluoroscop|barium|plain film|ercp\b",
}
assert set(_MODALITY_PATTERNS) == {modality.name for modality in MODALITIES.values()}

ATTRIBUTES = {
    "modality": AttributeDefinition(_MODALITY_PATTERNS),
    "region": AttributeDefinition(
        REGION_PATTERNS,
        ignored=r"(?:breast|lung|cervical|prostate|renal|colon|thyroid|ovarian) (?:cancer|carcinoma)"
        r"|arrow[- ]?heads?|(?:white|black|red|yellow) heads?|cm from",
    ),
    "plane": AttributeDefinition(
        {
            NO_VALUE: r"3-?d\b|three[- ]dimensional|volume[- ]render|short[- ]axis|(?:two|four)[- ]chamber"
            r"|mrcp\b",
            "axial": r"(?<!extra-)(?<!intra-)(?<!computed )(?:trans)?axial\b"
            r"|transvers(?:e|al) (?:ct|mr|t[12]|view|plane|section|image|slice|contrast)",
            "coronal": r"coronal\b",
            "sagittal": r"(?:mid|para)?sag+it+al\b(?! sinus)",
        },
        modalities=("CT", "MRI", "PET"),
    ),
    "projection": AttributeDefinition(
        {
            NO_VALUE: r"oblique (?:view|radiograph|projection|x-?ray)|axillary view|occlusal|mammogra"
            r"|skyline|ercp\b",
            "panoramic": r"panoramic|\w*pantomogra|opg\b",
            "periapical": r"periapical (?:radiograph|x-?ray|view)|iopa\b|intra-?oral",
            "frontal": r"antero-? ?posterior|postero-? ?anterior|anterior-posterior|posterior-anterior|ap\b"
            r"|pa\b"
            r"|frontal (?:view|radiograph|chest|x-?ray|projection)",
            "lateral": r"lateral (?:\w+ ){0,2}(?:view|radiograph|x-?ray|projection|cephalo|film)",
        },
        modalities=("X-ray",),
    ),
    "contrast": AttributeDefinition(
        {
            NO_VALUE: r"(?:lung|bone) window|hrct\b|high[- ]resolution|cbct\b|cone[- ]beam|ground[- ]glass"
            r"|fracture",
            "unenhanced": r"(?:non|pre)[- ]?(?:contrast|enhanced)|unenhanced|ncct\b|plain (?:ct|comp)"
            r"|without (?:\w+ )?contrast",
            "contrast-enhanced": r"(?<!oral )contrast|cect\b|enhanced|(?:arterial|venous|portal) phase"
            r"|angiogra|cta\b|ctpa\b",
        },
        modalities=("CT",),
    ),
    "sequence": AttributeDefinition(
        {
            NO_VALUE: r"stir\b|proton|mra\b|mrcp\b|angiogra|adc\b|cine\b|susceptibility|cardiac",
            "FLAIR": r"(?:t2[- ]?(?:weighted )?)?(?:flair|fluid[- ]attenuat)",
            "diffusion-weighted": r"diffusion[- ]weighted|dwi\b",
            "T1-weighted": r"t1(?:\b|w)",
            "T2-weighted": r"t2(?:\b|w)",
        },
        modalities=("MRI",),
    ),
    "doppler": AttributeDefinition(
        {"Doppler": r"doppler|colou?r[- ]flow|duplex"}, modalities=("Ultrasound",), is_flag=True
    ),
    "annotation": AttributeDefinition({"arrow": r"arrow"}, is_flag=True),
}


def mine_attributes(caption: str) -> dict[str, frozenset[str]]:
    """Label a figure from its caption.

    Args:
        caption: An English caption.

    Returns:
        The candidate values of each attribute that the caption labels. "CT of the abdomen and pelvis" has two
        regions, and the figure may show either.
    """
    modalities = ATTRIBUTES["modality"].find_values(caption)
    labels = {}
    for name, definition in ATTRIBUTES.items():
        if modalities and not any(map(definition.applies_to, modalities)):
            continue
        values = definition.find_values(caption)
        if values - {NO_VALUE}:
            labels[name] = values - {NO_VALUE}
        elif values or (definition.is_flag and caption and (modalities or not definition.modalities)):
            labels[name] = frozenset({NO_VALUE})
    return labels


def compose_brief_caption(values: Mapping[str, str]) -> str:
    """Write a caption that states the given attributes and nothing else.

    Args:
        values: The value of each attribute to state.

    Returns:
        One sentence, such as "Axial contrast-enhanced CT of the abdomen."
    """
    modality = values.get("modality", "radiology image")
    if modality == "X-ray" and values.get("region") == "breast":
        return "Mammogram."
    if values.get("projection") in ("panoramic", "periapical"):
        return f"{values['projection'].capitalize()} dental X-ray."
    modifiers = [
        values[name] for name in ("plane", "projection", "contrast", "sequence", "doppler") if name in values
    ]
    caption = " ".join(
        [*modifiers, modality.lower() if modality in ("Ultrasound", "Angiogram") else modality]
    )
    if "region" in values:
        caption += f" of the {values['region']}"
    if "annotation" in values:
        caption += ", with an arrow"
    return f"{caption[0].upper()}{caption[1:]}."
