"""Extract the side, zone and severity of a mention from the words around it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from wetread.language.labeler.lexicon.terms import CONDITIONS, Term, TermKind
from wetread.language.labeler.lexicon.tokenizer import parse_word_set

MentionSide = Literal["left", "right", "bilateral"]
MentionZone = Literal["upper", "middle", "lower"]
Severity = Literal["mild", "moderate", "severe"]
_Value = TypeVar("_Value", bound=str)


def _index_words(groups: dict[_Value, str]) -> dict[str, _Value]:
    return {word: value for value, words in groups.items() for word in words.split()}


_SIDES: dict[str, MentionSide] = _index_words(
    {
        "left": "left lt l lul lll lingula lingular retrocardiac leftsided",
        "right": "right rt r rul rml rll rightsided",
        "bilateral": "bilateral bilaterally bilat both bibasilar bibasal biapical",
    }
)
_ZONES: dict[str, MentionZone] = _index_words(
    {
        "upper": "upper apex apice apical biapical rul lul suprahilar",
        "middle": "middle mid midlung midzone rml lingula lingular",
        "lower": "lower base basal basilar bibasilar bibasal rll lll retrocardiac",
    }
)
_SEVERITIES: dict[str, Severity] = _index_words(
    {
        "mild": "mild mildly minimal minimally slight slightly small tiny trace minor",
        "moderate": "moderate moderately",
        "severe": "severe severely marked markedly large massive massively extensive huge",
    }
)
_SEVERITY_ORDER: tuple[Severity, ...] = ("mild", "moderate", "severe")
_MAX_DISTANCE = 20  # terms between a mention and its attributes
_COORDINATORS = frozenset({TermKind.AND, TermKind.OR, TermKind.COMMA, TermKind.VERSUS})
# A new statement starts at these, whose attributes are its own.
_BOUNDARIES = frozenset({TermKind.WITH, TermKind.PRE_NEGATION, TermKind.HYPOTHETICAL, TermKind.ENLARGEMENT})
_CAUSAL_LINKS = frozenset({TermKind.CAUSE, TermKind.PRE_HEDGE, TermKind.HEDGE, TermKind.DIFFERENTIAL})
_PREDICATES = frozenset({TermKind.VERB, TermKind.NORMAL})
# A side after these is a direction: "shifting the trachea to the right".
_DISPLACEMENT_WORDS = parse_word_set("shift shifting deviation deviating displacing pushing")
_OPACITY_CAUSES = frozenset({("Atelectasis",), ("Pneumonia",), ("Consolidation",), ("Edema",)})
_UNLOCATED = frozenset({"Cardiomegaly", "Enlarged Cardiomediastinum"})


@dataclass(frozen=True, slots=True)
class Attributes:
    """The qualifiers of one mention. Each is None where the text does not give it.

    Attributes:
        side: The patient's side.
        zone: The lung zone. Lobes count as zones, and the lingula as the middle one.
        severity: The size or degree: small is "mild", and large is "severe".
    """

    side: MentionSide | None = None
    zone: MentionZone | None = None
    severity: Severity | None = None


def merge_attributes(attributes: Iterable[Attributes]) -> Attributes:
    """Merge mentions: two sides are bilateral, two zones are no zone, and the highest severity counts."""
    items = list(attributes)
    sides = {each.side for each in items if each.side}
    zones = {each.zone for each in items if each.zone}
    return Attributes(
        "bilateral" if len(sides) > 1 else next(iter(sides), None),
        zones.pop() if len(zones) == 1 else None,
        max((each.severity for each in items if each.severity), key=_SEVERITY_ORDER.index, default=None),
    )


def extract_attributes(clause: Sequence[Term], index: int) -> Attributes:
    """Return the attributes of the mention at `clause[index]`.

    A mention with no location shares that of a finding that it explains ("left basal opacity, likely
    atelectasis") or is listed with ("atelectasis or scarring at the left base").
    """
    own = _read_phrase(clause, index)
    if not _UNLOCATED.isdisjoint(clause[index].observations):
        # In "the heart is large", the size is the finding and not its degree.
        is_size = any(term.words == ("large",) for term in clause[index : index + _MAX_DISTANCE])
        return Attributes(severity=None if is_size else own.severity)
    shared = own
    for step in (-1, 1):
        neighbor: int | None = index
        while (
            neighbor is not None
            and abs(neighbor - index) < _MAX_DISTANCE
            and not (shared.side or shared.zone)
        ):
            if (neighbor := _find_linked_mention(clause, neighbor, step)) is not None:
                shared = _read_phrase(clause, neighbor)
    return Attributes(shared.side, shared.zone, own.severity)


def _read_phrase(clause: Sequence[Term], index: int) -> Attributes:
    """Read the mention's own noun phrase, and the prepositional phrases and predicate after it."""
    terms = clause[_find_phrase_start(clause, index) : _find_phrase_end(clause, index)]
    words = [word for term in terms for word in term.words]
    return merge_attributes(
        Attributes(_SIDES.get(word), _ZONES.get(word), _SEVERITIES.get(word))
        for word in words
        if word in _SIDES or word in _ZONES or word in _SEVERITIES
    )


def _find_phrase_start(clause: Sequence[Term], index: int) -> int:
    """Return where the modifiers of a mention start: at the first separator after the previous mention."""
    start = index
    for position in range(index - 1, max(index - _MAX_DISTANCE, -1), -1):
        term = clause[position]
        if term.kind in _BOUNDARIES or term.kind in _CAUSAL_LINKS:
            return position + 1
        # In "left consolidative opacity", the adjacent terms have the same modifiers.
        if term.observations and position + 1 < index:
            return start
        if term.kind in _COORDINATORS:
            start = position + 1
    return max(index - _MAX_DISTANCE, 0)


def _find_phrase_end(clause: Sequence[Term], index: int) -> int:
    """Return where the words about a mention end: at the last separator before the next mention."""
    end = index + 1
    limit = min(index + _MAX_DISTANCE, len(clause))
    for position in range(index + 1, limit):
        term = clause[position]
        if term.kind in _BOUNDARIES or (term.kind in _CAUSAL_LINKS and position > index + 1):
            return position
        if term.words[0] in _DISPLACEMENT_WORDS:
            return position
        if term.kind in _PREDICATES and clause[end].kind in _COORDINATORS:  # a new subject precedes it
            return end
        if term.kind in _COORDINATORS:
            end = position
        elif (term.observations or term.kind in CONDITIONS) and position > index + 1:
            return end
    return limit


def _find_linked_mention(clause: Sequence[Term], index: int, step: int) -> int | None:
    """Return the index of the adjacent mention in direction `step`, if it describes the same place."""
    kinds: set[TermKind] = set()
    for position in range(index + step, index + step * _MAX_DISTANCE, step):
        if not 0 <= position < len(clause) or clause[position].kind in _BOUNDARIES:
            break
        if clause[position].kind in CONDITIONS:
            explains_opacity = "Lung Opacity" in clause[position].observations and TermKind.AND not in kinds
            is_explanation = step < 0 and (
                not _CAUSAL_LINKS.isdisjoint(kinds)
                or (explains_opacity and clause[index].observations[:1] in _OPACITY_CAUSES)
            )
            is_alternative = TermKind.OR in kinds or TermKind.VERSUS in kinds
            is_list = is_alternative or (kinds <= _COORDINATORS and kinds != {TermKind.COMMA})
            is_same_kind = _UNLOCATED.isdisjoint(clause[position].observations)
            return position if is_same_kind and (is_explanation or is_list) else None
        kinds.add(clause[position].kind)
    return None
