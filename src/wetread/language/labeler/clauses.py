"""Split terms into clauses, which bound the scope of a cue, even where punctuation is missing."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from wetread.language.labeler.lexicon.terms import CONDITIONS, LIST_HEADINGS, QUALIFIERS, Term, TermKind

_SUBJECTS = CONDITIONS | {TermKind.SITE}
_CONJUNCTIONS = frozenset({TermKind.COMMA, TermKind.AND})
_LINKS = _CONJUNCTIONS | {
    TermKind.OR,
    TermKind.VERSUS,
    TermKind.WITH,
    TermKind.CAUSE,
    TermKind.COLON,
    TermKind.PRE_NEGATION,
    TermKind.PRE_HEDGE,
    TermKind.HYPOTHETICAL,
}
_PREDICATES = frozenset(
    {
        TermKind.VERB,
        TermKind.POST_NEGATION,
        TermKind.POST_HEDGE,
        TermKind.RESOLVED,
        TermKind.REMOVED,
        TermKind.COLON,
    }
)
_STATEMENT_STARTS = QUALIFIERS | {TermKind.SITE, TermKind.PRE_NEGATION, TermKind.NORMAL, TermKind.HEDGE}
_ANSWERS = frozenset(
    {
        TermKind.PRE_NEGATION,
        TermKind.NEGATIVE_ANSWER,
        TermKind.POST_NEGATION,
        TermKind.RESOLVED,
        TermKind.NORMAL,
        TermKind.HEDGE,
    }
)
_DENIALS = frozenset({TermKind.PRE_NEGATION, TermKind.HYPOTHETICAL, TermKind.HISTORY})
_HEDGES = frozenset({TermKind.PRE_HEDGE, TermKind.HEDGE})
_STATE_PREDICATES = frozenset(
    {TermKind.POST_NEGATION, TermKind.POST_HEDGE, TermKind.RESOLVED, TermKind.REMOVED, TermKind.DETAIL}
)
# A sentence without any of these is a single statement.
_SPLIT_KINDS = _CONJUNCTIONS | _DENIALS | {TermKind.RESOLVED}
_PRONOUNS = frozenset({TermKind.PRONOUN, TermKind.PERSISTENCE})
# Findings that have no adjective form such as "consolidative", and so never modify the next word.
_NOUN_ONLY_FINDINGS = (("Pneumothorax",), ("Pleural Effusion",))
_ENDS_NOUN = _PREDICATES | {TermKind.STOP, TermKind.COMMA}
_LOCATION = re.compile(r"\s+(?:on|at|in)\b", re.I)
_ADJECTIVE = re.compile(r"(al|ous|ed|(?<!find)ing|ic|ar|ant|[^m]ent|ble|ive|ete|ute|ite|nse|[^g]y)$")
_LIST_ENDS = frozenset({TermKind.WITH, TermKind.CAUSE, TermKind.VERB, TermKind.PRE_NEGATION, TermKind.HEDGE})


def split_clauses(text: str, terms: list[Term]) -> Iterator[list[Term]]:
    """Yield the clauses of `terms`, whose spans refer to `text`."""
    if not _PRONOUNS.isdisjoint([term.kind for term in terms]):
        terms = list(_resolve_pronouns(text, terms))
    for is_stop, run in groupby(terms, lambda term: term.kind is TermKind.STOP):
        if not is_stop:
            for sentence in _split_sentences(text, list(run)):
                yield from _split_statements(sentence)


def _resolve_pronouns(text: str, terms: list[Term]) -> Iterator[Term]:
    """Read "no effusion on the left, but a small one on the right" as naming the effusion twice."""
    last_finding = None
    for previous, term, after in zip([None, *terms], terms, [*terms[1:], None], strict=False):
        if term.kind is TermKind.FINDING:
            last_finding = term
        elif term.kind is TermKind.PERSISTENCE:
            yield term._replace(kind=TermKind.STOP)
            term = (
                term._replace(kind=last_finding.kind, observations=last_finding.observations)
                if last_finding
                else term
            )
        elif term.kind is TermKind.PRONOUN:
            stands_alone = not after or after.kind in _ENDS_NOUN or _LOCATION.match(text, term.end)
            if last_finding and previous and previous.kind in QUALIFIERS and stands_alone:
                term = term._replace(kind=last_finding.kind, observations=last_finding.observations)
            else:
                term = term._replace(kind=TermKind.WORD)
        yield term


def _split_sentences(text: str, terms: list[Term]) -> Iterator[list[Term]]:
    """Split around the fields of a form, and where the layout shows that a full stop is missing."""
    start_index = 0
    in_field = False
    for index, (previous, term) in enumerate(pairwise(terms), 1):
        in_field = in_field or previous.kind is TermKind.COLON
        if in_field and text.startswith(":", term.end) and previous.kind not in (TermKind.AND, TermKind.OR):
            should_split = term.kind in _SUBJECTS or previous.kind in _ANSWERS
        elif "\n" in text[previous.end : term.start]:
            is_answered = (
                index - start_index == 3
                if in_field
                else index - start_index == 2 and previous.kind in _ANSWERS
            )
            should_split = (is_answered and terms[start_index].kind in CONDITIONS) or _starts_line(
                text, previous, term
            )
        elif text[term.start].isupper() or text[previous.start] == "?":
            should_split = _starts_sentence(text, previous, term)
        else:
            continue
        if should_split:
            yield terms[start_index:index]
            start_index, in_field = index, False
    yield terms[start_index:]


def _starts_line(text: str, previous: Term, term: Term) -> bool:
    if text[term.start : term.start + 2].istitle():
        return previous.kind not in _LINKS
    return previous.kind in CONDITIONS and term.kind in CONDITIONS


def _starts_sentence(text: str, previous: Term, term: Term) -> bool:
    if text[previous.start] == "?":  # it ends a question only after a letter, unlike in "?pneumonia"
        return text[previous.start - 1 : previous.start].isalpha() and term.kind not in _ANSWERS
    return (
        text[term.start].isupper()
        and text[previous.start].islower()
        and text[term.start : term.start + 2].istitle()
        and previous.kind not in _LINKS
        and (term.kind in _STATEMENT_STARTS or previous.kind in CONDITIONS or previous.kind is TermKind.VERB)
    )


def _split_statements(terms: list[Term]) -> Iterator[list[Term]]:
    """Split "no pneumothorax, small effusion", but not "no pneumothorax, large effusion or edema"."""
    if terms[0].kind in LIST_HEADINGS or _SPLIT_KINDS.isdisjoint([term.kind for term in terms]):
        yield terms
        return
    start_index = 0
    has_verb = is_denied = is_hedged = has_subject = is_list = is_history = False
    for index, ((term, following), (has_or_ahead, predicate)) in enumerate(
        zip(pairwise(terms), _compute_lookahead(terms)[1:], strict=True)
    ):
        kind = term.kind
        has_verb = (
            has_verb or kind in _PREDICATES or (kind in CONDITIONS and following.kind is TermKind.DETAIL)
        )
        if kind in _DENIALS or (kind is TermKind.RESOLVED and index == start_index):
            is_history = kind is TermKind.HISTORY
            is_denied, has_subject, is_list = True, is_history, False
        elif kind in _HEDGES and not is_denied:
            is_hedged, has_subject = True, False
        # The head of a denial need not be a known term: "no complication, stable cardiomegaly".
        is_head = is_denied and kind is TermKind.WORD and following.kind is TermKind.COMMA
        has_subject = has_subject or kind in _SUBJECTS or (is_head and not _ADJECTIVE.search(term.words[-1]))
        is_list = is_list or kind in _CONJUNCTIONS
        starts_statement = following.kind in QUALIFIERS
        if is_denied and has_subject and following.kind is TermKind.DETAIL and not is_history:
            should_split = kind in _CONJUNCTIONS or kind in CONDITIONS or kind is TermKind.VERB
        elif is_denied and has_or_ahead:
            should_split = False
        elif kind in _CONJUNCTIONS:
            has_own_predicate = predicate is not None and (
                has_verb or (is_denied and has_subject and predicate in _STATE_PREDICATES)
            )
            ends_hedge = is_hedged and not has_or_ahead and (kind is TermKind.COMMA or predicate is not None)
            should_split = has_own_predicate or (
                has_subject and starts_statement and (is_denied or ends_hedge)
            )
        elif is_denied and kind in CONDITIONS:
            runs_on = (
                term.observations in _NOUN_ONLY_FINDINGS and following.kind in CONDITIONS and not is_list
            )
            should_split = (
                following.kind in _STATEMENT_STARTS and not _is_denial_missing_or(terms, index)
            ) or (runs_on and bool(predicate))
        else:
            should_split = is_denied and has_subject and kind is TermKind.VERB and starts_statement
        if should_split:
            yield terms[start_index : index + 1]
            start_index = index + 1
            has_verb = is_denied = is_hedged = has_subject = is_list = is_history = False
    yield terms[start_index:]


def _is_denial_missing_or(terms: list[Term], index: int) -> bool:
    """Return whether `terms` end in the stock phrase "no pneumothorax [or] large effusion".

    A report that asserts a large effusion would state its side.
    """
    return (
        index + 3 == len(terms)
        and terms[index + 1].kind is TermKind.LARGE
        and (terms[index].observations, terms[index + 2].observations) == _NOUN_ONLY_FINDINGS
    )


def _compute_lookahead(terms: list[Term]) -> list[tuple[bool, TermKind | None]]:
    """For each term, return whether a list continues to an "or", and the next subject's predicate."""
    lookahead = []
    is_list = False
    verb = predicate = None
    is_phrase_end = True  # whether nothing is named from here to the next comma
    for term in reversed(terms):
        kind = term.kind
        is_list = kind is TermKind.OR or (is_list and kind not in _LIST_ENDS)
        if kind in _PREDICATES:
            verb, predicate = verb if verb in _STATE_PREDICATES and not predicate else kind, None
        elif kind is TermKind.DETAIL and is_phrase_end and verb is None:
            verb = kind  # "effusion unchanged"
        elif kind is TermKind.COMMA or (kind in _LINKS and verb is TermKind.DETAIL):
            verb, predicate, is_phrase_end = None, None if kind is TermKind.COMMA else predicate, True
        elif kind in _SUBJECTS:
            predicate, is_phrase_end = verb, False
        lookahead.append((is_list, predicate))
    return lookahead[::-1]
