"""What a text claims about the 14 observations, including what it denies without naming it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from wetread.language.labeler import label
from wetread.language.reports.grammar import is_in_grammar
from wetread.observations import FINDINGS, NO_FINDING, OPACITIES, State

States = Mapping[str, State]

_PLEURAL_FINDINGS = ("Pneumothorax", "Pleural Effusion", "Pleural Other")
# A reader expects a sentence on these even when they are absent.
_ALWAYS_ADDRESSED = ("Cardiomegaly", "Pneumothorax", "Pleural Effusion")

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_NORMAL_WORDS = re.compile(
    r"normal|unremarkable|clear|intact|not (enlarged|widened)|(bon[ey]|osseous) findings"
)
# For each anatomical part: the findings that calling it normal denies, and those that it implies absent.
_NORMAL_PARTS: Mapping[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    r"heart|cardi(ac|omediastinal)": (("Cardiomegaly",), ()),
    r"mediastin": (("Enlarged Cardiomediastinum",), ()),
    r"lungs|clear": (("Lung Opacity",), OPACITIES),
    r"vascula": (("Edema",), ()),
    r"pleural spaces": (("Pneumothorax", "Pleural Effusion"), ("Pleural Other",)),
    r"osseous|bon[ey]|skeletal": (("Fracture",), ()),
}


@dataclass(frozen=True)
class Claims:
    """What one sentence says.

    Attributes:
        states: The state of each finding that it addresses.
        implied_absent: The findings that it denies without naming them.
    """

    states: States
    implied_absent: frozenset[str]

    def agree_with(self, states: States) -> bool:
        """Return whether every claim is true of `states`."""
        if any(states[name] is not state for name, state in self.states.items()):
            return False
        return all(states[name] is State.ABSENT for name in self.implied_absent)


@lru_cache(maxsize=8192)
def parse_claims(sentence: str) -> Claims | None:
    """Parse a decoder's sentence.

    Args:
        sentence: A sentence in lower case, without its period.

    Returns:
        Its claims, or None if it is outside the grammar or claims nothing.
    """
    if not is_in_grammar(sentence):
        return None
    claims = _read_claims(sentence)
    if not claims.states:
        return None
    if _NORMAL_WORDS.search(sentence) and re.search("lungs|clear", sentence):
        # A decoder may go on to any sentence, so clear lungs must not stand beside pleural disease.
        return Claims(claims.states, claims.implied_absent.union(_PLEURAL_FINDINGS))
    return claims


def _read_claims(sentence: str) -> Claims:
    states = dict(label_findings(f"{sentence}."))
    implied_absent = set(OPACITIES) if states.get("Lung Opacity") is State.ABSENT else set()
    if _NORMAL_WORDS.search(sentence):
        for part_pattern, (denied, implied) in _NORMAL_PARTS.items():
            if re.search(part_pattern, sentence):
                states |= dict.fromkeys(denied, State.ABSENT)
                implied_absent.update(implied)
    return Claims(states, frozenset(implied_absent))


def find_denied(text: str) -> set[str]:
    """Return the findings that `text` denies, by name or by calling a part of the chest normal."""
    denied: set[str] = set()
    for sentence in _NUMBER.sub("", text.lower()).split("."):  # a measurement is no denial
        claims = _read_claims(sentence.strip())
        denied.update(
            claims.implied_absent, (n for n, state in claims.states.items() if state is State.ABSENT)
        )
    return denied


def find_stated(text: str) -> set[str]:
    """Return the findings that `text` states or hedges."""
    return {name for name, state in label_findings(text).items() if state.positive}


def extend_coverage(covered: frozenset[str], sentence: str, states: States) -> frozenset[str] | None:
    """Add a sentence to a draft.

    Args:
        covered: The findings that the draft addresses so far.
        sentence: A sentence in lower case, without its period.
        states: The study's states.

    Returns:
        The findings that are addressed with the sentence, or None if it is false or adds nothing.
    """
    claims = parse_claims(sentence)
    if claims is None or not claims.agree_with(states) or covered >= claims.states.keys():
        return None
    return covered.union(claims.states)


def get_required_findings(states: States) -> frozenset[str]:
    """Return the findings that a draft for `states` must address."""
    return frozenset(
        name
        for name in FINDINGS
        if states[name].positive or (states[name] is State.ABSENT and name in _ALWAYS_ADDRESSED)
    )


@lru_cache(maxsize=1024)  # drafts and their sentences repeat
def label_findings(text: str) -> States:
    """Return the labeler's state for each finding that `text` mentions, without No Finding."""
    return {name: result.state for name, result in label(text).items() if name != NO_FINDING}
