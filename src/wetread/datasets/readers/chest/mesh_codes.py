"""Convert Open-i's manual MeSH codes, such as `Opacity/lung/base/left`, to findings and locations."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeVar

from wetread.datasets.example import ManualCode
from wetread.datasets.labels import get_binary_state
from wetread.observations import OBSERVATIONS, OPACITIES, State

_Value = TypeVar("_Value")


class _Rule(NamedTuple):
    """A code implies `finding` if it has one of `headings`, and one of `qualifiers` if any are given."""

    finding: str
    headings: tuple[str, ...]
    qualifiers: tuple[str, ...] = ()


_AORTA = ("aorta", "aorta, thoracic")
_SPINE = ("spine", "thoracic vertebrae", "lumbar vertebrae", "cervical vertebrae")
_CATHETERS = ("catheters, indwelling", "tube, inserted")
_RULES = (
    _Rule("Enlarged Cardiomediastinum", ("mediastinum",), ("enlarged", "prominent")),
    _Rule("Cardiomegaly", ("cardiomegaly",)),
    _Rule("Cardiomegaly", ("cardiac shadow", "heart"), ("enlarged",)),
    _Rule("Lung Opacity", ("airspace disease", "infiltrate")),
    _Rule("Lung Opacity", ("opacity", "density"), ("lung",)),
    _Rule("Lung Lesion", ("mass", "nodule"), ("lung",)),
    _Rule("Edema", ("pulmonary edema",)),
    _Rule("Consolidation", ("consolidation",)),
    _Rule("Pneumonia", ("pneumonia",)),
    _Rule("Atelectasis", ("pulmonary atelectasis",)),
    _Rule("Pneumothorax", ("pneumothorax", "hydropneumothorax", "hemopneumothorax")),
    _Rule("Pleural Effusion", ("pleural effusion", "hydropneumothorax", "hemopneumothorax", "hemothorax")),
    _Rule("Pleural Other", ("thickening",), ("pleura",)),
    _Rule("Fracture", ("fractures, bone",)),
    _Rule("Support Devices", (*_CATHETERS, "implanted medical device")),
    _Rule("Mass", ("mass",), ("lung",)),
    _Rule("Nodule", ("nodule",)),
    _Rule("Emphysema", ("emphysema", "pulmonary emphysema", "bullous emphysema")),
    _Rule("Fibrosis", ("fibrosis", "pulmonary fibrosis")),
    _Rule("Hiatal Hernia", ("hernia, hiatal",)),
    _Rule("Low Lung Volumes", ("lung",), ("hypoinflation",)),
    _Rule("Calcified Granuloma", ("calcified granuloma", "granuloma")),
    _Rule("Tortuous Aorta", _AORTA, ("tortuous",)),
    _Rule("Aortic Calcification", ("atherosclerosis", "calcinosis"), _AORTA),
    _Rule("Elevated Hemidiaphragm", ("diaphragm",), ("elevated",)),
    _Rule("Scoliosis", ("scoliosis",)),
    _Rule("Spine Degeneration", _SPINE, ("degenerative",)),
    _Rule("Spine Degeneration", ("spondylosis",)),
    _Rule("Spine Degeneration", ("osteophyte",), _SPINE),
    _Rule("Catheter or Tube", _CATHETERS),
    _Rule("Implanted Device", ("implanted medical device",)),
    _Rule("Surgical Clips", ("surgical instruments",)),
)
_CODED_OTHER_FINDINGS = tuple(
    dict.fromkeys(rule.finding for rule in _RULES if rule.finding not in OBSERVATIONS)
)
_NOT_CODED = "No Indexing"
_STERNOTOMY = re.compile(r"sternotom|sternal (?:wire|suture)", re.I)

_SIDES: Mapping[str, Literal["left", "right"]] = {
    "left": "left",
    "lingula": "left",
    "right": "right",
    "middle lobe": "right",
}
_ZONES: Mapping[str, Literal["upper", "middle", "lower"]] = {
    "apex": "upper",
    "upper lobe": "upper",
    "middle lobe": "middle",
    "lingula": "middle",
    "base": "lower",
    "lower lobe": "lower",
    "costophrenic angle": "lower",
    "retrocardiac": "lower",
}
_LOBES = ("upper lobe", "middle lobe", "lingula", "lower lobe")
_SEVERITIES = ("borderline", "mild", "moderate", "severe", "small", "large")


@functools.lru_cache(maxsize=4096)
def parse_code(text: str) -> ManualCode:
    """Parse a heading with its qualifiers. A code that names two zones or two lobes gets neither."""
    heading, *parts = (" ".join(part.split()) for part in text.split("/"))
    qualifiers = tuple(part.lower() for part in parts if part)
    findings = [
        rule.finding
        for rule in _RULES
        if heading.lower() in rule.headings
        and (not rule.qualifiers or set(rule.qualifiers) & set(qualifiers))
    ]
    if any(finding in OPACITIES for finding in findings):
        findings.append("Lung Opacity")
    sides = {_SIDES[qualifier] for qualifier in qualifiers if qualifier in _SIDES}
    return ManualCode(
        heading,
        qualifiers,
        tuple(findings),
        side="bilateral" if "bilateral" in qualifiers or len(sides) > 1 else _get_only_item(sides),
        zone=_get_only_item({_ZONES[qualifier] for qualifier in qualifiers if qualifier in _ZONES}),
        lobe=_get_only_item({qualifier for qualifier in qualifiers if qualifier in _LOBES}),
        severity=next((qualifier for qualifier in qualifiers if qualifier in _SEVERITIES), None),
    )


def derive_other_findings(codes: Sequence[ManualCode], report_text: str) -> dict[str, State]:
    """Return the labels beyond the 14 observations. A finding that is not mentioned is absent.

    Args:
        codes: A study's codes. If the study was not coded, the findings that codes give are masked.
        report_text: Its report, which gives Sternotomy because no code does.

    Returns:
        States by the name of the finding.
    """
    labels = {}
    if any(code.heading != _NOT_CODED for code in codes):
        present = {finding for code in codes for finding in code.findings}
        labels = {finding: get_binary_state(finding in present) for finding in _CODED_OTHER_FINDINGS}
    if report_text.strip():
        labels["Sternotomy"] = get_binary_state(_STERNOTOMY.search(report_text) is not None)
    return labels


def _get_only_item(items: set[_Value]) -> _Value | None:
    return next(iter(items)) if len(items) == 1 else None
