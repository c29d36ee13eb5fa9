"""Rewrite constructions that span several terms into one cue, before clauses are split."""

from collections.abc import Iterator

from wetread.language.labeler.lexicon.terms import CONDITIONS, Term, TermKind
from wetread.language.labeler.lexicon.tokenizer import parse_word_set

_INABILITY = parse_word_set(
    "not cannot unable inability difficult hard impossible insufficient never neither no nor challenging"
)
_MAX_VERB_GROUP_LENGTH = 7  # terms
_PHRASE_ENDS = frozenset({TermKind.STOP, TermKind.COMMA, TermKind.AND, TermKind.WITH})
_TRAILING_HEDGES = frozenset({TermKind.POST_HEDGE})
_EXCLUSION_ENDINGS = frozenset({"exclude", "excluded", "excluding", "out"})
_PRONOUNS = frozenset({("it",), ("this",), ("they",), ("one",)})
_MAX_SENTENCE_LENGTH = 24  # terms
_HEDGEABLE = CONDITIONS | {TermKind.LARGE, TermKind.ENLARGEMENT, TermKind.PRONOUN}


def normalize_hedges(terms: list[Term]) -> list[Term]:
    """Turn each failure to exclude into one hedge, and point each trailing hedge at its finding.

    "Not possible to exclude", "cannot with any confidence be ruled out" and "unable to fully exclude" are one
    construction: an inability, then a verb of exclusion, with no finding between them.
    """
    if not any(term.kind in _TRAILING_HEDGES or term.words[-1] in _EXCLUSION_ENDINGS for term in terms):
        return terms
    merged: list[Term] = []
    for term in terms:
        if _is_exclusion(term) and (start := _find_inability(merged, term)) is not None:
            first = [*merged[start:], term][0]
            del merged[start:]
            term = Term(TermKind.POST_HEDGE, (), first.start, term.end, term.words)
        elif _is_exclusion(term) and term.words[0] == "can" and _drop_negated_subject(merged):
            term = term._replace(kind=TermKind.POST_HEDGE)
        merged.append(term)
    return list(_resolve_hedged_pronouns(list(_set_hedge_directions(merged))))


def _drop_negated_subject(preceding: list[Term]) -> bool:
    """Remove the negation in "neither X nor Y can be excluded", and return whether there was one."""
    is_negated = False
    for index in range(len(preceding) - 1, max(len(preceding) - _MAX_SENTENCE_LENGTH, -1), -1):
        term = preceding[index]
        if term.kind in _PHRASE_ENDS:
            break
        if term.kind is TermKind.PRE_NEGATION:
            is_negated = True
            preceding[index] = term._replace(kind=TermKind.OR if term.words == ("nor",) else TermKind.WORD)
    return is_negated


def _resolve_hedged_pronouns(terms: list[Term]) -> Iterator[Term]:
    """Read the pronoun in "no consolidation, but it cannot be excluded" as the last finding."""
    last_finding = None
    for term, following in zip(terms, [*terms[1:], None], strict=True):
        if term.kind is TermKind.FINDING:
            last_finding = term
        elif last_finding and following and following.kind is TermKind.POST_HEDGE and term.words in _PRONOUNS:
            term = term._replace(kind=last_finding.kind, observations=last_finding.observations)
        elif last_finding and following and following.kind is TermKind.POST_HEDGE and term.words == ("but",):
            yield term  # the subject is omitted
            term = last_finding._replace(start=following.start, end=following.end)
        yield term


def _is_exclusion(term: Term) -> bool:
    last = term.words[-1]
    if last == "out":
        return "rule" in term.words or "ruled" in term.words
    return last in _EXCLUSION_ENDINGS


def _find_inability(preceding: list[Term], verb: Term) -> int | None:
    """Return the index in `preceding` at which the inability of `verb` starts, if it has one."""
    start = None if _INABILITY.isdisjoint(verb.words) else len(preceding)
    for index in range(len(preceding) - 1, max(len(preceding) - _MAX_VERB_GROUP_LENGTH, -1), -1):
        term = preceding[index]
        if term.kind in CONDITIONS or term.kind in (TermKind.STOP, TermKind.COMMA, TermKind.SITE):
            break
        if start is None and not _INABILITY.isdisjoint(term.words):
            start = index
    return start


def _set_hedge_directions(terms: list[Term]) -> Iterator[Term]:
    """Make a hedge reach forward if its object follows it, or if nothing precedes it in its phrase."""
    for index, term in enumerate(terms):
        if term.kind is TermKind.POST_HEDGE and _names_finding(
            terms[index + 1 : index + _MAX_SENTENCE_LENGTH // 2]
        ):
            is_active = _is_exclusion(term) and not {"excluded", "ruled"}.intersection(term.words)
            if is_active or not _names_finding(
                terms[max(index - _MAX_SENTENCE_LENGTH, 0) : index][::-1], through_lists=True
            ):
                term = term._replace(kind=TermKind.PRE_HEDGE)
        yield term


def _names_finding(terms: list[Term], *, through_lists: bool = False) -> bool:
    """Whether `terms` name a finding before their phrase ends, or with `through_lists`, their sentence."""
    for term in terms:
        if term.kind in _HEDGEABLE:
            return True
        if term.kind is TermKind.STOP or (term.kind in _PHRASE_ENDS and not through_lists):
            break
    return False
