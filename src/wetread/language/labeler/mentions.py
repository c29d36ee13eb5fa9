"""Find what one clause says about each observation."""

from collections.abc import Iterator
from typing import NamedTuple

from wetread.language.labeler.attributes import Attributes, extract_attributes
from wetread.language.labeler.lexicon.phrases import OTHER
from wetread.language.labeler.lexicon.terms import CONDITIONS, LIST_HEADINGS, Term, TermKind
from wetread.language.labeler.lexicon.tokenizer import parse_word_set
from wetread.language.labeler.presupposition import find_artifact_state
from wetread.language.labeler.scope import resolve_states
from wetread.language.labeler.sizes import find_enlargement, parse_ratio
from wetread.observations import NO_FINDING, State

_ALTERNATIVES = frozenset({TermKind.OR, TermKind.VERSUS, TermKind.DIFFERENTIAL, TermKind.OTHER_CONDITION})
_TUMOR = ("Lung Lesion",)
_ANY_LESION = ("Lung Lesion", OTHER)
_NODULAR_OPACITY = ("Lung Lesion", "Lung Opacity")
_NOT_LESIONS = (("Fracture",), (OTHER,))
_LUNG_FINDINGS = (("Lung Opacity",), ("Consolidation",))
_LUNG_WORDS = parse_word_set("lung lobe lingula midlung apex zone perihilar rul rml rll lul lll")
_BONE_WORDS = parse_word_set("rib bone bony osseous clavicle scapula humerus spine vertebra sclerotic")
_DISEASE_WORDS = parse_word_set("disease finding process pathology abnormality")


class Mention(NamedTuple):
    """One statement about an observation. Its state is not assessed if the text explicitly leaves it open."""

    observation: str
    state: State
    span: tuple[int, int]
    attributes: Attributes = Attributes()
    is_measurement: bool = False


def find_mentions(text: str, clause: list[Term]) -> Iterator[Mention]:
    """Yield the mentions in `clause`. A normal statement or a denied disease mentions No Finding."""
    kinds = [term.kind for term in clause]
    states = resolve_states(clause, kinds)
    last_indices = {term.observations: index for index, term in enumerate(clause)}
    context = None
    for index, term in enumerate(clause):
        if not term.observations:
            continue
        span = (term.start, term.end)
        if (state := states[index]) is None:
            if kinds[0] in LIST_HEADINGS:
                yield Mention(term.observations[0], State.NOT_ASSESSED, span)
            continue
        if term.kind is TermKind.SITE:
            yield from _find_size_mentions(text, clause, states, index)
            continue
        is_heading = kinds[index + 1 : index + 2] == [TermKind.COLON]
        if is_heading and (index + 2 == len(clause) or last_indices[term.observations] > index):
            continue  # "tubes:" or "tubes: the chest tube is out"
        is_borderline = index > 0 and kinds[index - 1] is TermKind.BORDERLINE
        if state is State.PRESENT and is_borderline and term.observations == ("Cardiomegaly",):
            state = State.UNCERTAIN
        names = term.observations
        if term.kind is TermKind.HINT:
            context = context or _read_hint_context(clause, last_indices)
            names = _resolve_hint(names, state, index, context)
        for name in names:
            yield _build_mention(name, state, span, clause, index, index)
    if _is_normal_statement(clause, kinds, states):
        yield Mention(NO_FINDING, State.PRESENT, (clause[0].start, clause[-1].end))


def _build_mention(
    name: str, state: State, span: tuple[int, int], clause: list[Term], index: int, last_index: int
) -> Mention:
    """Build the mention that is named at `index`, and whose statement ends at `last_index`."""
    if state is State.ABSENT:
        return Mention(name, state, span)
    if name not in ("Lung Opacity", "Support Devices"):  # an opacity that an artifact causes is still one
        state = find_artifact_state(clause, last_index) or state
    return Mention(name, state, span, extract_attributes(clause, index))


def _is_normal_statement(clause: list[Term], kinds: list[TermKind], states: list[State | None]) -> bool:
    """Whether the clause calls something normal, or denies something that is known to be a disease."""
    if TermKind.NORMAL in kinds and states[kinds.index(TermKind.NORMAL)] is State.PRESENT:
        return True
    absent = State.ABSENT
    is_denial = any(state is absent and _is_disease(term) for term, state in zip(clause, states, strict=True))
    return is_denial or ("negative",) in (clause[0].words, clause[-1].words)


def _is_disease(term: Term) -> bool:
    if term.kind in CONDITIONS:
        return term.observations != ("Support Devices",)
    return term.words[0] in _DISEASE_WORDS or term.kind is TermKind.ENLARGEMENT


class _HintContext(NamedTuple):
    """What a clause says that decides whether an indirect word implies its observation."""

    has_alternative: bool
    names_lung: bool
    is_in_lung: bool  # it names the lung, or a finding that is in it
    explanation_index: int  # where an opacity is attributed to something that is no lesion, or -1


def _read_hint_context(clause: list[Term], last_indices: dict[tuple[str, ...], int]) -> _HintContext:
    kinds = [term.kind for term in clause]
    words = {word for term in clause for word in term.words}
    names_lung = not _LUNG_WORDS.isdisjoint(words) and _BONE_WORDS.isdisjoint(words)
    cause_index = kinds.index(TermKind.CAUSE) if TermKind.CAUSE in kinds else len(clause)
    is_explained = any(last_indices.get(names, -1) > cause_index for names in _NOT_LESIONS)
    return _HintContext(
        has_alternative=not _ALTERNATIVES.isdisjoint(kinds),
        names_lung=names_lung,
        is_in_lung=names_lung
        or any(term.kind is TermKind.FINDING and term.observations in _LUNG_FINDINGS for term in clause),
        explanation_index=cause_index if is_explained else -1,
    )


def _resolve_hint(names: tuple[str, ...], state: State, index: int, context: _HintContext) -> tuple[str, ...]:
    """Return the observations that an indirect word shows. Its first one needs support from the clause."""
    if names == _ANY_LESION:
        is_implied = context.is_in_lung
    elif names == ("Lung Opacity",):
        is_implied = context.names_lung and not context.has_alternative
    elif not state.positive:
        is_implied = True
    elif names == _TUMOR:
        is_implied = context.is_in_lung and not context.has_alternative
    else:
        is_explained = names == _NODULAR_OPACITY and context.explanation_index > index
        is_implied = not context.has_alternative and not is_explained
    return names if is_implied else names[1:]


def _find_size_mentions(
    text: str, clause: list[Term], states: list[State | None], site_index: int
) -> Iterator[Mention]:
    site = clause[site_index]
    if enlargement := find_enlargement(clause, states, site_index):
        state, size_index = enlargement
        span = clause[min(site_index, size_index)].start, clause[max(site_index, size_index)].end
        # A normal cardiomediastinal silhouette rules out cardiomegaly, but an enlarged one does not imply it.
        for name in site.observations[:1] if state.positive else site.observations:
            yield _build_mention(name, state, span, clause, site_index, max(site_index, size_index))
    elif ratio := parse_ratio(text, site):
        state, end = ratio
        yield Mention("Cardiomegaly", state, (site.start, end), is_measurement=True)
