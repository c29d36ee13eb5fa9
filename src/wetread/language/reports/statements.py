"""Turn positive findings into statements: a sentence for the findings section and an impression item."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

from wetread.language.reports.wording import CertaintyWording, FindingWording, Noun, ReportSection, Wording
from wetread.observations import SEVERITY, SUBTYPES, State
from wetread.records.chest import Finding, Laterality, Multiplicity, Size, Zone

# The observation that each finding is a subtype of.
PARENTS = {subtype: parent for parent, subtypes in SUBTYPES.items() for subtype in subtypes}
_CUSTOM_LABEL_SEVERITY = 0.5
_OTHER_FINDING_SEVERITY = 0.1
# For a model without a classifier, whose findings have states only.
_DEFAULT_PROBABILITY = {State.PRESENT: 1.0, State.UNCERTAIN: 0.25}


class Certainty(IntEnum):
    """How strongly a finding is asserted. Each name is a table under `certainty` in the wording."""

    LOW = 0
    MEDIUM = 1
    HIGH = 2
    PRESENT = 3


@dataclass(frozen=True)
class Qualifiers:
    """The attributes that a draft names. Each is None where the model is not confident."""

    side: Laterality | None = None
    zone: Zone | None = None
    size: Size | None = None
    multiplicity: Multiplicity | None = None

    def fill_from(self, other: "Qualifiers") -> "Qualifiers":
        """Take missing attributes from `other`, unless the two name different sides."""
        if self.side and other.side and self.side != other.side:
            return self
        return Qualifiers(
            self.side or other.side,
            self.zone or other.zone,
            self.size or other.size,
            self.multiplicity or other.multiplicity,
        )


@dataclass(frozen=True)
class PositiveFinding:
    """A present or uncertain finding with its wording."""

    name: str
    wording: FindingWording
    certainty: Certainty
    probability: float
    severity: float
    qualifiers: Qualifiers

    @property
    def is_present(self) -> bool:
        """Whether the finding is stated without a hedge."""
        return self.certainty is Certainty.PRESENT


@dataclass(frozen=True)
class Statement:
    """What a draft says about one finding, or about one opacity and its causes.

    Attributes:
        findings: The findings that it covers, the leading one first.
        sentence: Its sentence in the findings section.
        item: Its phrase in the impression.
    """

    findings: tuple[PositiveFinding, ...]
    sentence: str
    item: str

    @property
    def section(self) -> ReportSection:
        """The anatomical section that the sentence belongs to."""
        return self.findings[0].wording.section

    @property
    def names(self) -> list[str]:
        """The names of its findings."""
        return [finding.name for finding in self.findings]

    @property
    def is_critical(self) -> bool:
        """Whether the wording marks one of its findings as critical."""
        return any(finding.wording.critical for finding in self.findings)

    @property
    def is_incidental(self) -> bool:
        """Whether the wording keeps all of its findings out of the impression."""
        return all(finding.wording.incidental for finding in self.findings)

    @property
    def recommendation(self) -> str:
        """The first recommendation of its findings, or an empty string."""
        return next(filter(None, (finding.wording.recommendation for finding in self.findings)), "")


@dataclass(frozen=True)
class NounPhrase:
    """A noun with its qualifiers, and the article and verb that agree with it."""

    text: str
    is_plural: bool
    takes_article: bool

    @property
    def with_article(self) -> str:
        """The phrase after "a" or "an", if it takes one."""
        if not self.takes_article:
            return self.text
        return f"an {self.text}" if self.text[0].lower() in "aeiou" else f"a {self.text}"


def get_severity(name: str, wording: Wording) -> float:
    """Return the weight of the finding `name` when findings are ranked."""
    if (severity := SEVERITY.get(name, SEVERITY.get(PARENTS.get(name, "")))) is not None:
        return severity
    is_custom = wording.get_finding(name).section == "other"
    return _CUSTOM_LABEL_SEVERITY if is_custom else _OTHER_FINDING_SEVERITY


def collect_positive_findings(findings: Mapping[str, Finding], wording: Wording) -> list[PositiveFinding]:
    """Select the findings to state or hedge.

    A lesion or device is replaced by its subtypes ("mass", "catheter") if one of them is in the same state.

    Args:
        findings: All findings of a reading, by name.
        wording: The wording of drafts.

    Returns:
        The findings, the most certain first.
    """
    positives = {
        name: _build_positive_finding(name, finding, wording)
        for name, finding in findings.items()
        if finding.state.positive
    }
    for parent_name in ("Lung Lesion", "Support Devices"):
        if (parent := positives.get(parent_name)) is None:
            continue
        subtypes = [finding for name, finding in positives.items() if PARENTS.get(name) == parent_name]
        if any(subtype.is_present or not parent.is_present for subtype in subtypes):
            del positives[parent_name]
            for subtype in subtypes:
                positives[subtype.name] = replace(
                    subtype, qualifiers=subtype.qualifiers.fill_from(parent.qualifiers)
                )
        elif parent_name == "Lung Lesion":  # "a nodule or mass" already offers both subtypes
            for subtype in subtypes:
                del positives[subtype.name]
    return sorted(positives.values(), key=lambda each: (each.certainty, each.probability), reverse=True)


def _build_positive_finding(name: str, finding: Finding, wording: Wording) -> PositiveFinding:
    probability = _DEFAULT_PROBABILITY[finding.state] if finding.probability is None else finding.probability
    if finding.state is State.PRESENT:
        certainty = Certainty.PRESENT
    elif probability >= wording.certainty.high.min_probability:
        certainty = Certainty.HIGH
    elif probability >= wording.certainty.medium.min_probability:
        certainty = Certainty.MEDIUM
    else:
        certainty = Certainty.LOW
    finding_wording = wording.get_finding(name)
    attributes: dict[str, Any] = {
        "side": finding.location.side if finding.location else None,
        "zone": finding.location.zone if finding.location else None,
        "size": finding.size,
        "multiplicity": finding.multiplicity,
    }
    qualifiers = Qualifiers(**{key: attributes[key] for key in finding_wording.qualifiers})
    severity = get_severity(name, wording)
    return PositiveFinding(name, finding_wording, certainty, probability, severity, qualifiers)


def get_certainty_wording(certainty: Certainty, wording: Wording) -> CertaintyWording:
    """Return the templates for `certainty`."""
    templates: CertaintyWording = getattr(wording.certainty, certainty.name.lower())
    return templates


def build_noun_phrase(
    noun: Noun, qualifiers: Qualifiers, wording: Wording, *, prefer_plural: bool = False
) -> NounPhrase:
    """Build a phrase such as "small left pleural effusion" or "multiple bilateral lung masses"."""
    words = wording.words
    is_countable = bool(noun.noun and noun.plural)
    is_several = prefer_plural or qualifiers.multiplicity == "multiple" or qualifiers.side == "bilateral"
    is_plural = not noun.noun or (is_countable and is_several)
    multiplicity = qualifiers.multiplicity
    if not is_countable or (multiplicity == "single" and is_several):
        multiplicity = None
    location = _get_location_words(qualifiers, wording)
    if qualifiers.side and not qualifiers.zone and not is_countable:
        location = [words.sides_alone[qualifiers.side]]
    parts = (
        multiplicity and words.multiplicities[multiplicity],
        qualifiers.size and (words.sizes if is_countable else words.degrees)[qualifiers.size],
        *location,
        noun.plural if is_plural else noun.noun,
    )
    return NounPhrase(" ".join(filter(None, parts)), is_plural, is_countable and not is_plural)


def _get_location_words(qualifiers: Qualifiers, wording: Wording) -> list[str]:
    side = qualifiers.side and wording.words.sides[qualifiers.side]
    zone = qualifiers.zone and wording.words.zones[qualifiers.zone]
    return [word for word in (side, zone) if word]


def format_sentence(phrase: NounPhrase, certainty: Certainty, wording: Wording) -> str:
    """Return the sentence that states or hedges `phrase`."""
    template = get_certainty_wording(certainty, wording).sentence
    return capitalize(template.format(finding=phrase.with_article, be="are" if phrase.is_plural else "is"))


def describe_finding(finding: PositiveFinding, wording: Wording) -> Statement:
    """Build the statement of a finding that stands alone."""
    if finding.name in wording.findings:
        phrase = build_noun_phrase(finding.wording, finding.qualifiers, wording)
    else:  # a location cannot precede "signs of"
        phrase = build_noun_phrase(finding.wording, Qualifiers(), wording)
        if location := " ".join(_get_location_words(finding.qualifiers, wording)):
            phrase = replace(phrase, text=f"{phrase.text} ({location})")
    if finding.wording.sentence and finding.is_present and finding.qualifiers == Qualifiers():
        sentence = capitalize(finding.wording.sentence)
    else:
        sentence = format_sentence(phrase, finding.certainty, wording)
    item = get_certainty_wording(finding.certainty, wording).item.format(finding=phrase.text)
    return Statement((finding,), sentence, item)


def join_list(items: Sequence[str], conjunction: str) -> str:
    """Join `items` as in "a, b or c"."""
    if len(items) == 1:
        return items[0]
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


def capitalize(text: str) -> str:
    """Return `text` with its first letter in upper case. Unlike `str.capitalize`, keep the rest."""
    return text[:1].upper() + text[1:]
