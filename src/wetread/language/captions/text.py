"""The caption vocabulary, and the removal of details that pixels cannot show."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

from wetread.language.vocabulary import (
    SPECIAL_TOKENS,
    Vocabulary,
    capitalize_sentences,
    join_tokens,
    split_words,
)

UNKNOWN_TOKEN_ID = len(SPECIAL_TOKENS)

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z0-9(])|(?<=[a-z)]\.)(?=[A-Z])")

_PERSON = (
    "wom[ae]n|m[ae]n|(?:fe)?males?|boys?|girls?|lady|gentleman|child|children|infants?|bab(?:y|ies)"
    "|neonat(?:e|al)|newborn|adolescent|adults?|elderly|young|pa?ediatric|mother|father|sister|brother"
)
_TIME = "(?:year|yr|month|week|day|hour|minute)s?"
_UNIT = "mm|cm|ml|cc|hu|mmhg|kg|mg|(?:centi|milli)met(?:er|re)s?|degrees?|percent"
_MONTH = "january|february|march|april|may|june|july|august|september|october|november|december"
_UNOBSERVABLE = re.compile(
    rf"\b(?:{_PERSON}|{_TIME}|{_UNIT}|{_MONTH}|s?he|his|her|him|old|aged?|measur\w+|fig(?:ure)?|case)\b|\d",
    re.I,
)
_TERM_WITH_DIGIT = re.compile(r"\b(?:t[12]|[23]-?d\b)", re.I)  # as in T2-weighted and 3D
_PLAIN_TOKEN = re.compile(r"[\w/'-]+|[.,:;()]", re.ASCII)

_SIZE = rf"\d[\d.,]*(?:\s*(?:{_UNIT})?\s*(?:[x\u00d7*-]|by)\s*\d[\d.,]*)*[\s-]*(?:{_UNIT})\b"
_AGE = rf"\w+[\s-]{_TIME}[\s-]old"
_REPLACEMENTS = [
    (rf"^(?:an? )?{_AGE}.*", ""),  # a sentence of clinical history
    (rf"(?:,? (?:in|of|from|for)) (?:an?|the|this) {_AGE}(?: (?:{_PERSON}|patient))*", ""),
    (
        rf",? (?:that |which )?measur\w+ (?:about |approximately |up to )?{_SIZE}(?: in (?:diameter|size))?",
        "",
    ),
    (rf"(?<=\ba ){_SIZE}(?:[ -]sized)?", ""),
    (rf" (?:(?:taken|obtained|performed|at) )*\w+[ -]{_TIME} later", ""),
    (rf" (?:at )?(?:\d+|one|two|three|four|five|six)[ -]{_TIME}(?= (?:after|before|follow|post))", ""),
    (r"\s*\([^()]*\d[^()]*\)|\s*\(\w\)|\s*\[[^][]*\]", ""),  # sizes, panels and citations
    (r"\b(?:his|her)\b", "the"),
]


def is_observable_word(word: str) -> bool:
    """Check whether a caption written from pixels alone may use a word.

    Args:
        word: One token.

    Returns:
        False for a word of age, sex, date or measurement, and for a symbol.
    """
    return bool(_PLAIN_TOKEN.fullmatch(word)) and not _UNOBSERVABLE.search(_TERM_WITH_DIGIT.sub("", word))


def extract_observable_caption(caption: str, max_tokens: int) -> str:
    """Remove ages, sizes and citations, then the sentences that still have an unobservable word.

    Args:
        caption: A caption.
        max_tokens: The largest number of tokens to keep.

    Returns:
        The first remaining sentences that fit. It may be empty.
    """
    kept_tokens: list[str] = []
    for sentence in _SENTENCE_END.split(" ".join(caption.split())):
        for pattern, replacement in _REPLACEMENTS:
            sentence = re.sub(pattern, replacement, sentence, flags=re.IGNORECASE)
        tokens = [*split_words(sentence.rstrip(" .,:;")), "."]
        if (
            len(tokens) > 2
            and all(map(is_observable_word, tokens))
            and tokens.count("(") == tokens.count(")")
        ):
            if len(kept_tokens) + len(tokens) > max_tokens:
                break
            kept_tokens += tokens
    return capitalize_sentences(join_tokens(kept_tokens))


class CaptionVocabulary(Vocabulary):
    """Encodes words in any case, and decodes them in their usual case. A rare word is `UNKNOWN_TOKEN_ID`."""

    def __init__(self, tokens: Sequence[str]) -> None:
        super().__init__(tokens)
        self._lowercase_ids = {token.lower(): token_id for token_id, token in enumerate(tokens)}

    @classmethod
    def from_captions(cls, captions: Iterable[str], min_count: int, max_size: int) -> Self:
        """Learn a vocabulary, with the most frequent words first.

        Args:
            captions: The training captions.
            min_count: The number of captions that a word must occur in.
            max_size: The largest number of words.

        Returns:
            The vocabulary.
        """
        counts: Counter[str] = Counter()
        spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for caption in captions:
            tokens = split_words(caption)
            counts.update(sorted({token.lower() for token in tokens} - set(SPECIAL_TOKENS)))
            for previous, token in zip([".", *tokens], tokens, strict=False):
                is_sentence_case = previous == "." and re.fullmatch(r"[A-Z](?:[a-z].*)?", token)
                spellings[token.lower()][token.lower() if is_sentence_case else token] += 1
        words = [word for word, count in counts.most_common(max_size) if count >= min_count]
        return cls([*SPECIAL_TOKENS, "<unknown>", *(spellings[word].most_common(1)[0][0] for word in words)])

    def find_word_ids(self, text: str) -> list[int]:
        """Return the distinct token ids of `text`, without punctuation and unknown words."""
        token_ids = dict.fromkeys(self.encode(text))
        return [
            token_id
            for token_id in token_ids
            if token_id > UNKNOWN_TOKEN_ID and self.tokens[token_id][0].isalnum()
        ]

    def _encode_word(self, word: str) -> Iterator[int]:
        yield self._lowercase_ids.get(word.lower(), UNKNOWN_TOKEN_ID)
