"""Split text into tokens, and normalize their spelling."""

import re
from functools import lru_cache
from string import ascii_lowercase

# The first branch keeps a contraction whole, and the second splits words that lost their space:
# "effusionNo". A hyphen is punctuation only after a space; elsewhere it separates words as a space does.
TOKEN = re.compile(
    r"[A-Za-z]++(?<=[nN])['\u2019][tT]\b|[A-Z]?[a-z]{2,}+(?=[A-Z][a-z])|[^\W\d_]+|\d+(?:\.\d+)?"
    r"|[.,;:!?/=\u2013\u2014]|(?<!\S)-|_{2,}"
)
_BRITISH_LETTERS = re.compile(r"^o(?=e[ds])|(?<=h)a(?=em)|(?<=tumo)u")
_CONTRACTION = re.compile(
    r"(is|are|was|were|do|does|did|has|have|had|could|would|should|ca)n['\u2019]?t", re.I
)


@lru_cache(maxsize=20_000)
def normalize_word(token: str) -> str:
    """Return `token` in lower case, American spelling and the singular."""
    word = _BRITISH_LETTERS.sub("", token.casefold())
    if len(word) < 4 or not word.endswith("s") or word.endswith(("ss", "us", "is")):
        return word
    if word.endswith("ies"):
        return word[:-3] + "y"
    return word[:-2] if word.endswith("sses") else word[:-1]


def expand_contraction(token: str) -> list[str]:
    """Return the normalized words of `token`: two for a contraction, with or without its apostrophe."""
    if not (match := _CONTRACTION.fullmatch(token)):
        return [normalize_word(token)]
    return ["cannot"] if match[1].lower() == "ca" else [normalize_word(match[1]), "not"]


def tokenize_phrase(phrase: str) -> list[str]:
    """Return the normalized words of `phrase`."""
    return [word for token in TOKEN.findall(phrase) for word in expand_contraction(token)]


def parse_word_set(words: str) -> frozenset[str]:
    """Return the set of the space-separated `words`."""
    return frozenset(words.split())


def generate_misspellings(word: str) -> set[str]:
    """Return `word` with one letter dropped, added, changed or swapped, other than its first."""
    variants = set()
    for index in range(1, len(word) + 1):
        head, tail = word[:index], word[index:]
        variants |= {head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]}
        variants |= {head + letter + rest for letter in ascii_lowercase for rest in (tail, tail[1:])}
    return set(map(normalize_word, variants))
