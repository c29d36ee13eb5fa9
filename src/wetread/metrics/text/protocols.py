"""Text protocols: how predictions and references become the tokens that word overlap compares."""

import re
import string
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

UNKNOWN_TOKEN = "<unk>"
R2GEN_MIN_WORD_COUNT = 3
R2GEN_MAX_REFERENCE_LENGTH = 59

_SENTENCE_END = re.compile(r"\.\s")
# Stands for a sentence's full stop while punctuation is deleted. Lowercase text cannot contain it.
_SENTENCE_END_MARKER = "S"
# R2Gen's punctuation set, which does not include the hyphen.
_REPORT_TRANSLATION = str.maketrans(_SENTENCE_END_MARKER, ".", """.,?;*!%^&_+():<=>@[]{}"'/\\""")

_CAPTION_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
_DIGITS = re.compile(r"\d+")
_ROUGE_TOKEN = re.compile("[a-z0-9]+")


def tokenize(text: str) -> list[str]:
    """Split a report into lowercase words without punctuation.

    Args:
        text: The report.

    Returns:
        The tokens. Each sentence ends in the token ".", even one without words, as in R2Gen's figures.
    """
    text = text.strip().lower()
    if not text:
        return []
    marker = f" {_SENTENCE_END_MARKER} "
    return (_SENTENCE_END.sub(marker, text) + marker).translate(_REPORT_TRANSLATION).split()


def _clean_caption(text: str) -> str:
    return _CAPTION_PUNCTUATION.sub("", _DIGITS.sub("number", text.lower()))


@dataclass(frozen=True)
class TextProtocol:
    """The preprocessing of texts for scoring.

    Attributes:
        name: The name that results show.
        vocabulary: If given, word overlap masks the reference tokens that are not in it.
        max_reference_length: If given, word overlap truncates references to this many tokens.
        clean: Normalizes a text for every metric.
        split: Splits a cleaned text into tokens.
    """

    name: str
    vocabulary: frozenset[str] | None = field(default=None, repr=False)
    max_reference_length: int | None = None
    clean: Callable[[str], str] = field(default=str.strip, repr=False)
    split: Callable[[str], list[str]] = field(default=tokenize, repr=False)

    def tokenize_prediction(self, text: str) -> list[str]:
        """Return the tokens of a prediction, which is never masked or truncated."""
        return self.split(self.clean(text))

    def tokenize_reference(self, text: str) -> list[str]:
        """Return the truncated and masked tokens of a reference."""
        tokens = self.tokenize_prediction(text)[: self.max_reference_length]
        if self.vocabulary is None:
            return tokens
        return [token if token in self.vocabulary else UNKNOWN_TOKEN for token in tokens]


PLAIN = TextProtocol("plain")

# The organizers clean a caption, and their ROUGE then splits it at everything but ASCII letters and digits.
IMAGECLEF = TextProtocol("imageclef", clean=_clean_caption, split=_ROUGE_TOKEN.findall)


def r2gen_protocol(corpus: Iterable[str]) -> TextProtocol:
    """Build R2Gen's protocol, under which most IU X-ray results are published.

    Args:
        corpus: The training reports.

    Returns:
        A protocol that truncates references to 59 tokens and masks words seen under 3 times in `corpus`.
    """
    counts = Counter(token for text in corpus for token in tokenize(text))
    vocabulary = frozenset(word for word, count in counts.items() if count >= R2GEN_MIN_WORD_COUNT)
    return TextProtocol("r2gen", vocabulary, R2GEN_MAX_REFERENCE_LENGTH)
