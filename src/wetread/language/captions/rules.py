"""The rules for a full caption: whole sentences that name the modality, without loops or invented details."""

from functools import cache

from wetread.language.captions.concepts import MODALITIES
from wetread.language.captions.text import is_observable_word
from wetread.language.vocabulary import join_tokens, split_words

# These may repeat within a caption, and cannot precede punctuation.
_FUNCTION_WORDS = frozenset(
    split_words("a an the of in on at to with and or from by for is are was were , : ; (")
)
_ARTICLES = ("a", "an", "the")
_SIDES = frozenset(("left", "right"))  # a second side nearly always contradicts the first
_PUNCTUATION = frozenset(".,:;)")
_MAX_MODALITY_POSITION = 12
_MIN_SENTENCE_WORDS = 3
_MAX_SENTENCES = 2


@cache
def is_word_allowed(word: str, modality: str | None) -> bool:
    """Check a word regardless of its context.

    Args:
        word: A token in lower case.
        modality: The CUI of the figure's modality, if it is known.

    Returns:
        False if pixels cannot show what the word says, or if it belongs to another modality.
    """
    if not is_observable_word(word):
        return False
    return modality is None or not any(
        other.related_pattern.search(word) for cui, other in MODALITIES.items() if cui != modality
    )


def can_append_word(prefix: list[str], word: str, modality: str | None) -> bool:
    """Check a word in its context.

    Args:
        prefix: The preceding tokens, in lower case.
        word: The next token, in lower case.
        modality: The CUI of the modality that the caption must name, if any.

    Returns:
        Whether the caption still satisfies the rules.
    """
    if _is_repetition(prefix, word) or not _is_well_formed(prefix, word):
        return False
    if modality and (word == "." or len(prefix) == _MAX_MODALITY_POSITION):
        return bool(MODALITIES[modality].name_pattern.search(join_tokens([*prefix, word])))
    return True


def satisfies_caption_rules(caption: str, modality: str | None) -> bool:
    """Check a whole caption.

    Args:
        caption: The caption.
        modality: The CUI of the figure's modality, if it is known.

    Returns:
        Whether it ends with a period and each of its words is allowed where it stands.
    """
    words = split_words(caption.lower())
    return words[-1:] == ["."] and all(
        is_word_allowed(word, modality) and can_append_word(words[:index], word, modality)
        for index, word in enumerate(words)
    )


def build_fallback_caption(modality: str | None) -> str:
    """Return the caption for a figure of `modality`, a CUI, when the search finds none within the rules."""
    return f"{MODALITIES[modality].name} of the patient." if modality else "A radiology image."


def _is_repetition(prefix: list[str], word: str) -> bool:
    if word in _SIDES:
        return not _SIDES.isdisjoint(prefix)
    if word not in prefix:
        return False
    if word not in _FUNCTION_WORDS and word not in _PUNCTUATION:
        return True
    if word == prefix[-1] or [prefix[-1], word] == prefix[-3:-1]:
        return True
    trigram = [*prefix[-2:], word]
    return any(prefix[start : start + 3] == trigram for start in range(len(prefix) - 2))


def _is_well_formed(prefix: list[str], word: str) -> bool:
    previous = prefix[-1] if prefix else "."
    if prefix.count(".") >= _MAX_SENTENCES or (previous in _ARTICLES and word in _FUNCTION_WORDS):
        return False
    if word in _PUNCTUATION and (previous in _FUNCTION_WORDS or previous == "."):
        return False
    if previous in _SIDES and (word in _PUNCTUATION or word in _FUNCTION_WORDS):
        return False  # a side needs its noun
    is_in_parentheses = prefix.count("(") > prefix.count(")")
    if word in ("(", ")"):
        return is_in_parentheses == (word == ")")
    if word == ".":
        is_long_enough = len(prefix) >= _MIN_SENTENCE_WORDS and "." not in prefix[-_MIN_SENTENCE_WORDS:]
        return is_long_enough and not is_in_parentheses
    return True
