"""Decide which terms of a clause each denial and hedge reaches."""

from wetread.language.labeler.lexicon.terms import CONDITIONS, LIST_HEADINGS, QUALIFIERS, Term, TermKind
from wetread.language.labeler.presupposition import GOVERNING_WORDS, is_presupposed
from wetread.observations import State

_SEPARATORS = frozenset({TermKind.COMMA, TermKind.AND, TermKind.WITH, TermKind.VERSUS})
_FILLERS = frozenset(
    {TermKind.WORD, TermKind.DETAIL, TermKind.MODIFIER, TermKind.LARGE, TermKind.SITE, TermKind.HEDGE}
)
_HEDGES = frozenset({TermKind.PRE_HEDGE, TermKind.DIFFERENTIAL})
_BACKWARD_STATES = {
    TermKind.POST_NEGATION: State.ABSENT,
    TermKind.POST_HEDGE: State.UNCERTAIN,
    TermKind.NOT_APPLICABLE: State.NOT_ASSESSED,
}
_TARGETS = CONDITIONS | {TermKind.LARGE, TermKind.ENLARGEMENT}
_BIDIRECTIONAL = frozenset({TermKind.RESOLVED, TermKind.HEDGE, TermKind.COLON, TermKind.NEGATIVE_ANSWER})
_ANSWERS = frozenset({TermKind.PRE_NEGATION, TermKind.NEGATIVE_ANSWER, TermKind.NORMAL})
_DEVICE = ("Support Devices",)


def resolve_states(clause: list[Term], kinds: list[TermKind]) -> list[State | None]:
    """Return the state in which each term is asserted, or None for a term that is only asked about."""
    states = _apply_cues(kinds)
    if State.ABSENT in states or None in states:
        _restore_presupposed(clause, kinds, states)
    if device_indices := [index for index, term in enumerate(clause) if term.observations == _DEVICE]:
        for index, state in zip(
            device_indices, _resolve_device_states(kinds, states, device_indices), strict=True
        ):
            states[index] = state
    if TermKind.OR in kinds or TermKind.VERSUS in kinds:
        _hedge_alternatives(clause, states)
    return states


def _restore_presupposed(clause: list[Term], kinds: list[TermKind], states: list[State | None]) -> None:
    """Mark as present each finding that a negation or a question only presupposes."""
    if kinds[0] in LIST_HEADINGS or GOVERNING_WORDS.isdisjoint([term.words[-1] for term in clause]):
        return
    has_forward_cue = False
    for index, kind in enumerate(kinds):
        has_forward_cue = has_forward_cue or kind is TermKind.PRE_NEGATION or kind is TermKind.HYPOTHETICAL
        is_in_scope = kind in CONDITIONS and states[index] in (State.ABSENT, None)
        if is_in_scope and is_presupposed(clause, index, is_subject=not has_forward_cue):
            states[index] = State.PRESENT


def _resolve_device_states(
    kinds: list[TermKind], states: list[State | None], device_indices: list[int]
) -> list[State | None]:
    """Return the states at `device_indices`. A removal cue negates only devices, not other findings."""
    removal_kinds: list[TermKind] = [
        TermKind.RESOLVED
        if kind is TermKind.REMOVED or (kind is TermKind.WITHDRAWN and following in _SEPARATORS)
        else kind
        for kind, following in zip(kinds, [*kinds[1:], TermKind.COMMA], strict=True)
    ]
    if removal_kinds != kinds:
        removal_states = _apply_cues(removal_kinds)
        return [removal_states[index] for index in device_indices]
    # A device is present in "no pneumothorax due to the tube" and "the tip of the tube is not seen".
    presupposed = []
    is_presupposing = False
    for kind in kinds:
        is_presupposing = kind in (TermKind.CAUSE, TermKind.DEVICE_PART) or (
            is_presupposing and kind is not TermKind.PRE_NEGATION
        )
        presupposed.append(is_presupposing)
    return [
        State.PRESENT if presupposed[index] and states[index] is State.ABSENT else states[index]
        for index in device_indices
    ]


def _apply_cues(kinds: list[TermKind]) -> list[State | None]:
    if kinds[-1] is TermKind.PRE_NEGATION or not _BIDIRECTIONAL.isdisjoint(kinds):
        kinds = _resolve_cue_directions(kinds)
    states = _apply_forward_cues(kinds)
    if not _BACKWARD_STATES.keys().isdisjoint(kinds):
        _apply_backward_cues(kinds, states)
    return states


def _resolve_cue_directions(kinds: list[TermKind]) -> list[TermKind]:
    """Replace each bidirectional cue with a forward or a backward cue."""
    directed = []
    has_condition = False  # whether a condition precedes, in this part of the clause
    for previous, kind, following in zip([None, *kinds], kinds, [*kinds[1:], None], strict=False):
        is_last = following is None or following in _SEPARATORS
        if kind is TermKind.RESOLVED:
            kind = (
                TermKind.POST_NEGATION
                if has_condition or is_last or previous is TermKind.VERB
                else TermKind.PRE_NEGATION
            )
        elif kind is TermKind.HEDGE:
            kind = TermKind.POST_HEDGE if is_last else TermKind.PRE_HEDGE
        elif kind in _ANSWERS and previous in (TermKind.COLON, TermKind.HEDGE) and has_condition and is_last:
            kind = TermKind.POST_NEGATION  # "pneumothorax: no"
        elif (
            previous in CONDITIONS
            and following is None
            and (kind is TermKind.NEGATIVE_ANSWER or (kind is TermKind.PRE_NEGATION and len(kinds) == 2))
        ):
            kind = TermKind.POST_NEGATION  # a table row: "pneumothorax 0"
        has_condition = kind in _TARGETS or (has_condition and kind not in _SEPARATORS)
        directed.append(kind)
    return directed


def _apply_forward_cues(kinds: list[TermKind]) -> list[State | None]:
    states: list[State | None] = []
    state: State | None = State.PRESENT
    has_condition = False  # whether the active cue has reached a condition
    is_question_complete = False  # whether a verb follows that condition
    for index, kind in enumerate(kinds):
        if kind in _FILLERS:
            pass  # fast path for most terms
        elif kind in CONDITIONS:
            has_condition = True
        elif kind is TermKind.PRE_NEGATION:
            state, has_condition = state and State.ABSENT, False
        elif kind in (TermKind.HYPOTHETICAL, TermKind.HISTORY, TermKind.UNSTATED, TermKind.INCONCLUSIVE):
            state, has_condition = (state if state is State.ABSENT else None), False
        elif kind in _HEDGES:
            # "No opacity suspicious for pneumonia" denies both; "no effusion, possible edema" does not.
            if state is State.PRESENT or kinds[index - 1] in _SEPARATORS:
                state, has_condition = State.UNCERTAIN, False
        elif kind is TermKind.CAUSE and state is None and is_question_complete:
            state = State.PRESENT  # "evaluation for pneumothorax is limited due to an effusion"
        elif kind is TermKind.VERB:
            is_question_complete = has_condition
        elif kind is TermKind.WITH and has_condition:
            state = State.PRESENT
        elif kind is TermKind.ENLARGEMENT and state is State.ABSENT and _leads_to_condition(kinds, index):
            state = State.PRESENT  # "no enlargement of the effusion"
        states.append(state)
    return states


def _leads_to_condition(kinds: list[TermKind], index: int) -> bool:
    return next((kind for kind in kinds[index + 1 : index + 6] if kind not in QUALIFIERS), None) in CONDITIONS


def _apply_backward_cues(kinds: list[TermKind], states: list[State | None]) -> None:
    state = None
    has_condition = has_site = is_list = False  # whether the cue has reached a condition, a site, a list
    for index in reversed(range(len(kinds))):
        kind = kinds[index]
        if kind in _BACKWARD_STATES:
            state, has_condition, has_site, is_list = _BACKWARD_STATES[kind], False, False, False
        elif state is None:
            continue
        elif kind in _TARGETS:
            has_condition = True
            if states[index] in (State.PRESENT, State.UNCERTAIN):
                states[index] = None if state is State.NOT_ASSESSED else state
        elif kind in (TermKind.AND, TermKind.OR):
            is_list = True
        elif kind is TermKind.VERB:
            state = None if has_condition else state
        elif (has_condition or has_site) and (
            kind in (TermKind.WITH, TermKind.COLON) or (kind is TermKind.COMMA and not is_list)
        ):
            state = None
        else:
            has_site = has_site or kind is TermKind.SITE


def _hedge_alternatives(clause: list[Term], states: list[State | None]) -> None:
    """Hedge both sides of "atelectasis or pneumonia". "Nodule or mass" is one observation: not hedged."""
    content_indices = [index for index, term in enumerate(clause) if term.kind not in _FILLERS]
    _hedge_causes(clause, content_indices, states)
    for previous, index, following in zip(
        [None, *content_indices], content_indices, [*content_indices[1:], None], strict=False
    ):
        kind = clause[index].kind
        if kind is TermKind.OR or kind is TermKind.VERSUS:
            operands = [
                operand
                for operand in (previous, following)
                if operand is not None and clause[operand].kind in CONDITIONS
            ]
            distinct_count = len({clause[operand].observations for operand in operands})
            if distinct_count == 2 or (kind is TermKind.VERSUS and len(operands) == 1):
                for operand in operands:
                    if states[operand] is State.PRESENT:
                        states[operand] = State.UNCERTAIN


def _hedge_causes(clause: list[Term], content_indices: list[int], states: list[State | None]) -> None:
    """Hedge the whole list in "due to atelectasis, effusion, or pneumonia"."""
    causes: list[int] | None = None
    is_list = False
    for index in content_indices:
        kind = clause[index].kind
        if kind is TermKind.CAUSE:
            causes, is_list = [], False
        elif causes is None:
            continue
        elif kind is TermKind.COMMA:
            is_list = True
        elif kind in CONDITIONS:
            causes.append(index)
        elif kind is TermKind.OR and is_list:
            last = next(
                (later for later in range(index, len(clause))[:8] if clause[later].observations), index
            )
            for cause in (*causes, last):
                if states[cause] is State.PRESENT:
                    states[cause] = State.UNCERTAIN
            causes = None
        else:
            causes = None
