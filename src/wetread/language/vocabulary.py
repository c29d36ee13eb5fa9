"""Convert between text, tokens (words or subwords) and token ids."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

START_ID, END_ID, PERIOD_ID = 0, 1, 2
SPECIAL_TOKENS = ("<start>", "<end>", ".")
SUBWORD_PREFIX = "##"  # marks a token that continues the previous one, as in WordPiece

_WORD = re.compile(r"\w+(?:(?:[-/']|(?<=\d)\.(?=\d))\w+)*|\S")
_UNWANTED_SPACE = re.compile(rf" {SUBWORD_PREFIX}| (?=[,.;:?!%)\]])|(?<=[(\[]) ")
_SENTENCE_START = re.compile(r"(?:^|(?<=[.?!] ))\w")


def split_words(text: str) -> list[str]:
    """Split `text` into words and punctuation marks. "1.5" and "well-defined" are one word each."""
    return _WORD.findall(text)


def join_tokens(tokens: Iterable[str]) -> str:
    """Join `tokens` into text, with no space before a subword or around punctuation that takes none."""
    return _UNWANTED_SPACE.sub("", " ".join(tokens)).removeprefix(SUBWORD_PREFIX)


def capitalize_sentences(text: str) -> str:
    """Return `text` with the first letter of each sentence in upper case."""
    return _SENTENCE_START.sub(lambda match: match[0].upper(), text)


class Vocabulary:
    """A decoder's tokens.

    Attributes:
        tokens: The tokens in id order, starting with `SPECIAL_TOKENS`.
    """

    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = tuple(tokens)
        self._ids = {token: token_id for token_id, token in enumerate(tokens)}
        self._has_subwords = any(token.startswith(SUBWORD_PREFIX) for token in tokens)

    @classmethod
    def from_texts(cls, texts: Iterable[str]) -> Self:
        """Build a vocabulary of every word in `texts`, in sorted order."""
        words = {word for text in texts for word in split_words(text)}
        return cls([*SPECIAL_TOKENS, *sorted(words - set(SPECIAL_TOKENS))])

    def encode(self, text: str) -> list[int]:
        """Return the ids of `text` between `START_ID` and `END_ID`. Unknown words are dropped."""
        token_ids = [token_id for word in split_words(text) for token_id in self._encode_word(word)]
        return [START_ID, *token_ids, END_ID]

    def decode(self, token_ids: Iterable[int]) -> str:
        """Return the text of `token_ids`, ignoring `START_ID` and `END_ID`."""
        return join_tokens(
            self.tokens[token_id] for token_id in token_ids if token_id not in (START_ID, END_ID)
        )

    def _encode_word(self, word: str) -> Iterator[int]:
        """Yield the id of `word`, or the ids of its subwords by greedy longest match."""
        if not self._has_subwords:
            if word in self._ids:
                yield self._ids[word]
            return
        start = 0
        while start < len(word):
            prefix = SUBWORD_PREFIX if start else ""
            for end in range(len(word), start, -1):
                if (subword := prefix + word[start:end]) in self._ids:
                    yield self._ids[subword]
                    start = end
                    break
            else:
                return
