"""Read the size of the heart or mediastinum from the words around it."""

import re

from wetread.language.labeler.lexicon.terms import CONDITIONS, Term, TermKind
from wetread.observations import State

_SIZES = frozenset({TermKind.LARGE, TermKind.ENLARGEMENT, TermKind.BORDERLINE, TermKind.NORMAL})
_CONJUNCTIONS = frozenset({TermKind.AND, TermKind.COMMA, TermKind.OR})
_BARRIERS = CONDITIONS | {TermKind.WITH, TermKind.CAUSE}
_MAX_DISTANCE = 16  # maximum number of terms between a site and its size
_NUMBER = r"\d{1,3}(?:\.\d{1,3})?"
_RATIO = re.compile(
    rf"(?:ctr|cardiothoracic\s+\w+)[^\d.,;]{{1,30}}(0?\.\d{{1,3}}|{_NUMBER})(?:\s?[/:]\s?({_NUMBER}))?", re.I
)
_MAX_NORMAL_RATIO = 0.5


def find_enlargement(clause: list[Term], states: list[State | None], site: int) -> tuple[State, int] | None:
    """Return whether the anatomy at index `site` is enlarged, and the index of the term that says so."""
    size = _find_preceding_size(clause, site)
    if size is None or any(term.kind is TermKind.SITE for term in clause[size:site]):
        size = _find_following_size(clause, site) or size  # a site's own size overrides a shared one
    if size is None or (state := states[size]) is None:
        return None
    kind = clause[size].kind
    is_predicate = size > site and kind is not TermKind.ENLARGEMENT
    if state is State.ABSENT and (is_predicate or kind is TermKind.NORMAL):
        between = clause[site:size]
        # The negation applies in "heart enlarged: no", but not in "no effusion, heart enlarged".
        is_field = any(term.kind is TermKind.COLON for term in clause[size + 1 : size + 2])
        if not is_field and not any(term.kind is TermKind.PRE_NEGATION for term in between):
            state = State.PRESENT
    if kind is TermKind.NORMAL:
        state = State.UNCERTAIN if state is State.ABSENT else State.ABSENT
    elif kind is TermKind.BORDERLINE and state is State.PRESENT:
        state = State.UNCERTAIN
    return state, size


def parse_ratio(text: str, site: Term) -> tuple[State, int] | None:
    """Return the state that a ratio such as "0.62", "45%" or "16/28" implies, and the end of the number."""
    if not (match := _RATIO.match(text, site.start)):
        return None
    value = float(match[1])
    value /= float(match[2] or 0) or (100 if value > 1 else 1)
    if not 0.25 < value < 0.95:  # implausible as a cardiothoracic ratio
        return None
    return State.PRESENT if value > _MAX_NORMAL_RATIO else State.ABSENT, match.end()


def _find_preceding_size(clause: list[Term], site: int) -> int | None:
    """Find the size in "enlarged heart", "widening of the mediastinum" or "normal heart and mediastinum"."""
    after_conjunction = False
    for index in range(site - 1, max(site - _MAX_DISTANCE, -1), -1):
        kind = clause[index].kind
        if kind in _SIZES:
            is_taken = (
                index
                and clause[index - 1].kind in (TermKind.SITE, TermKind.VERB)
                and _belongs_to_earlier_site(clause, index)
            )
            return None if after_conjunction or is_taken else index
        if kind in _CONJUNCTIONS:
            after_conjunction = True
        elif kind is TermKind.SITE and after_conjunction:
            after_conjunction = False
        elif kind not in (TermKind.DETAIL, TermKind.MODIFIER):
            break
    return None


def _belongs_to_earlier_site(clause: list[Term], size: int) -> bool:
    """Whether this size is an earlier site's, as in "lungs are normal heart enlarged"."""
    return any(term.kind is TermKind.SITE for term in clause[max(size - 2, 0) : size])


def _find_following_size(clause: list[Term], site: int) -> int | None:
    """Find the size in "heart is enlarged" or "heart, mediastinum and hila are normal"."""
    has_verb = after_conjunction = False
    kinds = [term.kind for term in clause[site : site + _MAX_DISTANCE]]
    for offset, kind in enumerate(kinds[1:], 1):
        if kind in _SIZES:
            # It may modify another noun: "stable heart, enlarged aorta", "by the heart is a large hernia".
            rest = [*kinds[offset + 1 : offset + 5], TermKind.COMMA]
            modifies_noun = (
                TermKind.SITE in rest[: rest.index(TermKind.COMMA)]
                or rest[0] in CONDITIONS
                or (rest[0] is TermKind.WORD and kind is not TermKind.NORMAL)
            )
            starts_phrase = after_conjunction or (
                kind is TermKind.LARGE and kinds[offset - 1] is TermKind.MODIFIER
            )
            return None if starts_phrase and modifies_noun else site + offset
        if kind in _BARRIERS or (has_verb and kind is TermKind.SITE):
            break
        has_verb = has_verb or kind is TermKind.VERB
        after_conjunction = kind in _CONJUNCTIONS or (
            after_conjunction and kind not in (TermKind.SITE, TermKind.VERB)
        )
    return None
