"""Group the findings that explain the same lung opacity, so that each opacity is described once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from wetread.language.reports.statements import (
    Certainty,
    PositiveFinding,
    Qualifiers,
    Statement,
    build_noun_phrase,
    describe_finding,
    format_sentence,
    get_certainty_wording,
    join_list,
)
from wetread.language.reports.wording import Noun, Wording
from wetread.records.chest import Laterality

# The pattern of opacity that each cause produces. Each value is a key under `opacity` in the wording.
_PATTERNS = {
    "Pneumonia": "airspace",
    "Consolidation": "airspace",
    "Atelectasis": "airspace",
    "Lung Lesion": "lesion",
    "Mass": "lesion",
    "Nodule": "lesion",
    "Edema": "edema",
}
OPACITY_FINDINGS = frozenset({"Lung Opacity", "Fibrosis", *_PATTERNS})
_BOTH_SIDES = frozenset({"left", "right"})


@dataclass
class _Opacity:
    """One opacity and its possible causes, the most certain first."""

    pattern: str
    certainty: Certainty
    qualifiers: Qualifiers
    causes: list[PositiveFinding] = field(default_factory=list)

    def accepts(self, cause: PositiveFinding) -> bool:
        """Whether `cause` may be another explanation of this opacity."""
        own, other = self.qualifiers, cause.qualifiers
        if own.side and other.side and own.side != other.side:
            return False
        if {own.zone, other.zone} == {"upper", "lower"}:
            return False
        pattern = _PATTERNS[cause.name]
        if pattern == self.pattern:
            return True
        # An uncertain cause with another pattern joins the differential, unless that would lose its side.
        is_differential = "airspace" in (pattern, self.pattern) and not cause.is_present
        return is_differential and other.side in (None, own.side)

    def add(self, cause: PositiveFinding) -> None:
        """Add `cause`. The opacity keeps a zone only if its causes agree on it."""
        self.causes.append(cause)
        if _PATTERNS[cause.name] == self.pattern:
            self.qualifiers = self.qualifiers.fill_from(replace(cause.qualifiers, size=None))
        if len({each.qualifiers.zone for each in self.causes} - {None}) > 1:
            self.qualifiers = replace(self.qualifiers, zone=None)


def describe_opacities(findings: Sequence[PositiveFinding], wording: Wording) -> list[Statement]:
    """Build one statement for each distinct opacity.

    Args:
        findings: The positive findings that are in `OPACITY_FINDINGS`, the most certain first.
        wording: The wording of drafts.

    Returns:
        The statements. An opacity is at least as certain as each of its causes.
    """
    opacities: list[_Opacity] = []
    for cause in findings:
        if cause.name not in _PATTERNS:
            continue
        opacity = next((each for each in opacities if each.accepts(cause)), None)
        if opacity is None:
            opacity = _Opacity(_PATTERNS[cause.name], cause.certainty, cause.qualifiers)
            opacities.append(opacity)
        opacity.add(cause)
    standalone = [finding for finding in findings if finding.name == "Fibrosis"]
    for finding in findings:
        if finding.name == "Lung Opacity" and (rest := _attribute_opacity(finding, opacities, standalone)):
            standalone.insert(0, rest)
    return [
        *(_describe_opacity(opacity, wording) for opacity in opacities),
        *(describe_finding(finding, wording) for finding in standalone),
    ]


def _attribute_opacity(
    finding: PositiveFinding, opacities: list[_Opacity], scars: list[PositiveFinding]
) -> PositiveFinding | None:
    """Merge the Lung Opacity `finding` into `opacities`, and return the part that nothing explains."""
    side = finding.qualifiers.side
    described: list[_Opacity | PositiveFinding] = [*opacities, *scars]
    if len(described) == 1 and opacities and opacities[0].pattern == "airspace":
        opacities[0].qualifiers = opacities[0].qualifiers.fill_from(replace(finding.qualifiers, size=None))
    matches = [each for each in described if _get_sides(each.qualifiers.side) & _get_sides(side)]
    if not matches:
        return finding
    # Lung Opacity takes the state of its most certain subtype. It adds certainty only beyond all of them.
    if finding.certainty > max(each.certainty for each in described):
        if isinstance(matches[0], _Opacity):
            matches[0].certainty = finding.certainty
        elif finding.is_present:
            return finding
    unexplained = _get_sides(side).difference(*(_get_sides(each.qualifiers.side) for each in described))
    if side and unexplained:
        (other_side,) = unexplained
        return replace(finding, qualifiers=Qualifiers(side=Laterality(other_side)))
    return None


def _get_sides(side: str | None) -> frozenset[str]:
    """Return the lungs that a finding with `side` may be in."""
    return _BOTH_SIDES & {side} or _BOTH_SIDES


def _describe_opacity(opacity: _Opacity, wording: Wording) -> Statement:
    cause_certainty = opacity.causes[0].certainty
    sign_noun: Noun = getattr(wording.opacity, opacity.pattern)
    sign = build_noun_phrase(sign_noun, replace(opacity.qualifiers, size=None), wording)
    sized = Qualifiers(size=opacity.qualifiers.size)
    causes = _list_causes(opacity, sized, wording, is_plural=sign.is_plural, has_article=True)
    link = get_certainty_wording(cause_certainty, wording).link
    sign_clause = format_sentence(sign, opacity.certainty, wording).removesuffix(".")

    if opacity.certainty == cause_certainty:
        # The impression names the causes alone, and the sentence does not hedge twice.
        subject = _list_causes(
            opacity, opacity.qualifiers, wording, is_plural=sign.is_plural, has_article=False
        )
        if cause_certainty is not Certainty.PRESENT:
            link = wording.opacity.link
    else:
        subject = link.format(opacity=sign.text, causes=causes)
    item = get_certainty_wording(opacity.certainty, wording).item.format(finding=subject)
    return Statement(tuple(opacity.causes), link.format(opacity=sign_clause, causes=causes) + ".", item)


def _list_causes(
    opacity: _Opacity, qualifiers: Qualifiers, wording: Wording, *, is_plural: bool, has_article: bool
) -> str:
    """List the causes of `opacity`. `qualifiers` and `has_article` apply to the first one."""
    first = opacity.causes[0]
    leading = [cause for cause in opacity.causes if cause.certainty == first.certainty]
    lesser = opacity.causes[len(leading) :]

    def format_plain(noun: Noun) -> str:
        return build_noun_phrase(noun, Qualifiers(), wording, prefer_plural=is_plural).with_article

    first_noun, *other_nouns = _merge_overlapping_causes(leading, wording)
    first_phrase = build_noun_phrase(first_noun, qualifiers, wording, prefer_plural=is_plural)
    names = [first_phrase.with_article if has_article else first_phrase.text, *map(format_plain, other_nouns)]
    text = join_list(names, "and" if first.is_present else "or")
    if not lesser:
        return text
    lesser_names = [format_plain(noun) for noun in _merge_overlapping_causes(lesser, wording)]
    template = wording.opacity.after_present if first.is_present else wording.opacity.after_uncertain
    return template.format(causes=text, others=join_list(lesser_names, "or"))


def _merge_overlapping_causes(causes: Sequence[PositiveFinding], wording: Wording) -> list[Noun]:
    """Return the nouns of `causes`, with one noun for each pair that describes the same process."""
    nouns: dict[str, Noun] = {cause.name: cause.wording for cause in causes}
    pairs = (
        ({"Pneumonia", "Consolidation"}, wording.opacity.pneumonia_and_consolidation),
        ({"Mass", "Nodule"}, wording.findings["Lung Lesion"]),
    )
    for names, merged_noun in pairs:
        if names <= nouns.keys():
            first_name, second_name = (name for name in list(nouns) if name in names)
            nouns[first_name] = merged_noun
            del nouns[second_name]
    return list(nouns.values())
