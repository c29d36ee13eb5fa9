"""Find the findings that a clause takes for granted, and those that it explains away.

A denial or a question applies to the head of its noun phrase. In "no cavitation in the mass" that is the
cavitation: the mass, in a prepositional phrase below the head, exists.
"""

from wetread.language.labeler.lexicon.terms import CONDITIONS, QUALIFIERS, Term, TermKind
from wetread.language.labeler.lexicon.tokenizer import parse_word_set
from wetread.observations import State

_PREPOSITIONS = parse_word_set(
    "of in to within into inside around from by at on for near beside about through"
)
_DETERMINERS = parse_word_set("the this these that his her their known either")
# Heads that stand for the existence of their object: "no recurrence of the effusion" denies the effusion.
_EXISTENTIAL_HEADS = parse_word_set("""
    evidence sign finding feature appearance presence recurrence reaccumulation reappearance return trace
    residual remnant development redevelopment suggestion indication manifestation visualization
    demonstration redemonstration identification correlate correlation confirmation persistence any one none
    all sequela typical concern suspicion suspicious characteristic diagnostic indicative symptom diagnosis
    complaint episode""")
# Heads that are a property of their object, which therefore exists even with no determiner.
_PROPERTY_HEADS = parse_word_set("""
    tension component loculation cavitation cavity calcification displacement angulation callus healing
    layering level bronchogram spiculation necrosis septation extension extent size shift change growth
    complication margin depth cause enlargement""")
_PHRASE_END_WORDS = _PREPOSITIONS | {
    "such",
    "as",
    "including",
    "specifically",
    "which",
    "that",
    "the",
    "like",
}
_PRESUPPOSING_VERBS = frozenset({"evaluate", "assess"})
# A clause with none of these presupposes nothing.
GOVERNING_WORDS = _PREPOSITIONS | _PRESUPPOSING_VERBS
_NOUN_PHRASE_KINDS = QUALIFIERS | {TermKind.WORD, TermKind.SITE}
_MAX_PHRASE_LENGTH = 10  # terms

_ARTIFACT_WORDS = parse_word_set("""
    nipple artifact artefact artifactual artefactual spurious projection projectional technique technical
    magnification rotation positioning fold skinfold summation superimposition overlapping overlap pad
    shadow clothing hair button electrode""")
_EXPLANATION_WORDS = frozenset(
    {"is", "are", "caused", "explained", "produced", "correspond", "corresponding"}
)
_HEDGES = frozenset({TermKind.PRE_HEDGE, TermKind.HEDGE, TermKind.OR, TermKind.VERSUS})
_EXPLANATION_ENDS = frozenset(
    {TermKind.PRE_NEGATION, TermKind.WITH, TermKind.AND, TermKind.FINDING, TermKind.HINT}
)
_LOCATION_WORDS = frozenset(
    {"near", "at", "above", "below", "under", "behind", "over", "in", "on", "adjacent"}
)


def is_presupposed(clause: list[Term], index: int, *, is_subject: bool) -> bool:
    """Whether the finding at `clause[index]` is the object of a preposition below a denied or queried head.

    Args:
        clause: The terms of the clause.
        index: The index of the finding.
        is_subject: Whether the cue follows the finding, as in "... is not seen". Any phrase may open a
            sentence, so only a property counts as a head there.
    """
    is_definite = False
    for position in range(index - 1, max(index - _MAX_PHRASE_LENGTH, 0), -1):
        term = clause[position]
        word = term.words[-1]
        if is_definite and not is_subject and word in _PRESUPPOSING_VERBS:
            return True
        if is_definite and not is_subject and term.kind is TermKind.CAUSE and word == "to":
            return True  # "no shift due to the effusion"
        if term.kind is TermKind.WORD and word in _PREPOSITIONS:
            head = clause[position - 1]
            if head.kind is TermKind.VERB and position > 1:  # "no cavity is seen in the mass"
                head = clause[position - 2]
            if head.words[-1] in _PROPERTY_HEADS:
                return True
            if is_subject or head.words[-1] in _EXISTENTIAL_HEADS:
                return False
            is_noun = head.kind in CONDITIONS or head.kind is TermKind.WORD
            return is_noun and (is_definite or head.words[-1] in ("limited", "obscured", "hindered"))
        if word in _DETERMINERS:
            is_definite = True
        elif is_definite or term.kind not in _NOUN_PHRASE_KINDS or word in _PHRASE_END_WORDS:
            return False
    return False


def find_artifact_state(clause: list[Term], index: int) -> State | None:
    """Return the state of a finding that the clause attributes to an artifact, or None if it does not.

    "The nodule represents a nipple shadow" is absent, and uncertain if the explanation is hedged.
    """
    is_explained = is_hedged = False
    for term in clause[index + 1 : index + 2 * _MAX_PHRASE_LENGTH]:
        if is_explained and not _ARTIFACT_WORDS.isdisjoint(term.words):
            return State.UNCERTAIN if is_hedged else State.ABSENT
        if term.kind in _EXPLANATION_ENDS:
            break
        is_hedged = is_hedged or term.kind in _HEDGES
        if term.kind is TermKind.CAUSE or term.kind in _HEDGES or term.words[-1] in _EXPLANATION_WORDS:
            is_explained = True
        elif term.words[0] in _LOCATION_WORDS or term.kind in QUALIFIERS - {TermKind.MODIFIER}:
            is_explained = False
        elif term.kind is TermKind.WORD and term.words[0].endswith(("ed", "ing", "ite")):
            is_explained = False  # another predicate: "is accentuated by technique"
    return None
