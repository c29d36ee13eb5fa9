"""The constraints on the search for a full caption."""

import operator
from collections.abc import Mapping, Sequence
from functools import lru_cache, reduce

from wetread.inference.generation.beam_search import NonEmptyConstraint, Tokens
from wetread.language.captions.anatomy import REGION_PATTERNS
from wetread.language.captions.attributes import ATTRIBUTES, NO_VALUE
from wetread.language.captions.rules import can_append_word, is_word_allowed
from wetread.language.captions.text import UNKNOWN_TOKEN_ID
from wetread.language.vocabulary import END_ID, PERIOD_ID, START_ID

_ALL_REGIONS = (1 << len(REGION_PATTERNS)) - 1
_PHRASE_LENGTH = 3  # the number of words that the longest attribute phrase has


class KnownWordsConstraint(NonEmptyConstraint):
    """Allows any text without the unknown token."""

    def is_allowed(self, token_ids: Tokens) -> bool:
        """Return whether the last of `token_ids` may follow the others."""
        return token_ids[-1] != UNKNOWN_TOKEN_ID and super().is_allowed(token_ids)


class CaptionConstraint:
    """Allows text that satisfies the caption rules and agrees with a figure's stated attributes.

    All words must belong to one body region: the stated region if there is one.

    Args:
        words: The vocabulary, in lower case.
        modality: The CUI of the figure's modality, if it is known.
        stated_values: The value of each stated attribute.
        region_masks: The regions of each word. If it is empty, anatomy is unconstrained.
    """

    def __init__(
        self,
        words: Sequence[str],
        modality: str | None,
        stated_values: Mapping[str, str],
        region_masks: Sequence[int],
    ) -> None:
        self._words = words
        self._modality = modality
        self._region_masks = region_masks
        self._regions = _ALL_REGIONS
        if "region" in stated_values:
            self._regions = 1 << list(REGION_PATTERNS).index(stated_values["region"])
        self._stated_values = tuple(
            (name, value) for name, value in stated_values.items() if name not in ("modality", "region")
        )

    def is_allowed(self, token_ids: Tokens) -> bool:
        """Return whether the last of `token_ids` may follow the others."""
        if token_ids[-1] in (START_ID, END_ID, UNKNOWN_TOKEN_ID):
            return token_ids[-2:] == (PERIOD_ID, END_ID)
        if not (
            is_word_allowed(self._words[token_ids[-1]], self._modality) and self._has_common_region(token_ids)
        ):
            return False
        words = [self._words[token_id] for token_id in token_ids]
        if not can_append_word(words[:-1], words[-1], self._modality):
            return False
        return not _is_contradiction(tuple(words[-_PHRASE_LENGTH:]), self._stated_values)

    def _has_common_region(self, token_ids: Tokens) -> bool:
        if not self._region_masks:
            return True
        return (
            reduce(operator.and_, (self._region_masks[token_id] for token_id in token_ids), self._regions)
            != 0
        )


@lru_cache(maxsize=2**16)
def _is_contradiction(words: tuple[str, ...], stated_values: tuple[tuple[str, str], ...]) -> bool:
    """Return whether the last of `words` completes the name of a value other than a stated one."""
    for name, value in stated_values:
        find_values = ATTRIBUTES[name].find_values
        if find_values(" ".join(words)) - find_values(" ".join(words[:-1])) - {value, NO_VALUE}:
            return True
    return False
