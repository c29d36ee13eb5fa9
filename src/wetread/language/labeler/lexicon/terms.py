"""Split text into terms: the longest known phrases, and the other words between them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from itertools import chain, product
from typing import NamedTuple

from wetread.language.labeler.lexicon.tokenizer import (
    TOKEN,
    expand_contraction,
    generate_misspellings,
    normalize_word,
    tokenize_phrase,
)


class TermKind(Enum):
    """The role of a term in its clause."""

    WORD = auto()  # any word or phrase with no other role

    FINDING = auto()  # "effusion"
    HINT = auto()  # "infection", which implies its first observation unless the clause offers another cause
    OTHER_CONDITION = auto()  # a finding outside the 14 observations: "pericardial effusion"
    SITE = auto()  # "heart", whose size is an observation, or "aorta", whose size is not
    LARGE = auto()
    ENLARGEMENT = auto()
    BORDERLINE = auto()
    NORMAL = auto()
    DETAIL = auto()  # starts a positive statement: "small", "stable"
    MODIFIER = auto()  # starts a positive statement or an item of a negated list: "left", "moderate"
    PRONOUN = auto()  # refers to the previous finding: "a small one"
    PERSISTENCE = auto()  # restates the previous finding: "but persists on the left"
    DEVICE_PART = auto()  # "tip of"; negating a part does not negate the device

    PRE_NEGATION = auto()  # negates what follows: "no"
    POST_NEGATION = auto()  # negates what precedes: "not seen"
    NEGATIVE_ANSWER = auto()  # negates what precedes, if it ends the phrase: "effusion: 0"
    NOT_APPLICABLE = auto()  # marks what precedes as not assessed: "n/a"
    RESOLVED = auto()  # negates in either direction: "resolved"
    REMOVED = auto()  # negates a device, in either direction
    WITHDRAWN = auto()  # negates a device, if it ends the phrase: not in "withdrawn by 2 cm"
    PRE_HEDGE = auto()  # hedges what follows
    DIFFERENTIAL = auto()  # hedges what follows, and starts a list of alternatives
    POST_HEDGE = auto()  # hedges what precedes: "not excluded"
    HEDGE = auto()  # hedges in either direction: "possible"
    HYPOTHETICAL = auto()  # what follows is a question or a plan
    UNSTATED = auto()  # what follows is neither stated nor denied: "not assessed:"
    INCONCLUSIVE = auto()  # like UNSTATED, but the study is not normal: "not suspected but not excluded"
    HISTORY = auto()  # what follows is past, up to the next statement

    VERB = auto()
    AND = auto()
    OR = auto()
    VERSUS = auto()
    WITH = auto()
    CAUSE = auto()  # "due to", "consistent with"
    COMMA = auto()
    COLON = auto()
    STOP = auto()  # ends a clause

    __hash__ = object.__hash__  # Enum's own hash runs in Python, and these are looked up for every word


CONDITIONS = frozenset({TermKind.FINDING, TermKind.HINT, TermKind.OTHER_CONDITION})

# These govern a whole sentence.
LIST_HEADINGS = frozenset({TermKind.UNSTATED, TermKind.INCONCLUSIVE})

QUALIFIERS = frozenset({TermKind.DETAIL, TermKind.MODIFIER, TermKind.LARGE, TermKind.BORDERLINE})


class Term(NamedTuple):
    """A phrase of the text: its role, the observations that it names, its span and its normalized words."""

    kind: TermKind
    observations: tuple[str, ...]
    start: int
    end: int
    words: tuple[str, ...]


Meaning = tuple[TermKind, tuple[str, ...]]
_Token = tuple[str, int, int]  # a normalized word and its span

_PLAIN_WORD: Meaning = (TermKind.WORD, ())
# Short words that often lose the space beside them, as in "isno" or "heartsize".
_RUN_ON_WORDS = frozenset(
    {"no", "not", "without", "is", "are", "has", "or", "of", "there", "heart", "cannot"}
)
_MAX_RUN_ON_LENGTH = 30  # letters in two words
_AUXILIARIES = frozenset({"cannot", "can", "not", "is", "are", "may", "could", "be", "has", "have"})
_MAX_PARENTHESIS_LENGTH = 7  # words


def expand_patterns(patterns: str) -> Iterator[str]:
    """Yield the phrases of comma-separated `patterns`, where `a|b` is a choice and `[a|b]` is optional."""
    for pattern in patterns.split(","):
        slots = [slot.replace("[", "|").removesuffix("]").split("|") for slot in pattern.split()]
        yield from map(" ".join, product(*slots))


@dataclass(slots=True, eq=False)
class TrieNode:
    """A phrase prefix. It has a `meaning` if it is a whole phrase."""

    meaning: Meaning | None = None
    children: dict[str, "TrieNode"] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Lexicon:
    """The phrases as a trie of words, the set of those words, and the correction of each misspelling."""

    root: TrieNode
    vocabulary: frozenset[str]
    corrections: dict[str, str]


def build_lexicon(entries: Iterable[tuple[str, Meaning]], correctable_words: Iterable[str]) -> Lexicon:
    """Index the phrases of `entries` word by word. Of two equal phrases, the later one counts."""
    root = TrieNode()
    tokenized: dict[str, list[str]] = {}  # thousands of phrases are made of a few hundred words
    for phrase, meaning in entries:
        node = root
        for part in phrase.split():
            for word in tokenized.get(part) or tokenized.setdefault(part, tokenize_phrase(part)):
                node = node.children.get(word) or node.children.setdefault(word, TrieNode())
        node.meaning = meaning
    corrections = {variant: word for word in correctable_words for variant in generate_misspellings(word)}
    return Lexicon(root, frozenset(chain.from_iterable(tokenized.values())), corrections)


@lru_cache(maxsize=20_000)
def _split_token(lexicon: Lexicon, token: str) -> tuple[_Token, ...]:
    """Return the word of `token`, or two if it is a contraction or lost a space, as in "noeffusion"."""
    words = expand_contraction(token)
    if len(words) > 1 or words[0] in lexicon.vocabulary or len(token) > _MAX_RUN_ON_LENGTH:
        return tuple((word, 0, len(token)) for word in words)
    for index in range(2, len(token) - 1):
        pair = normalize_word(token[:index]), normalize_word(token[index:])
        if lexicon.vocabulary.issuperset(pair) and any(_can_run_on(lexicon, word) for word in pair):
            return (pair[0], 0, index), (pair[1], index, len(token))
    return ((lexicon.corrections.get(words[0], words[0]), 0, len(token)),)


def _can_run_on(lexicon: Lexicon, word: str) -> bool:
    """Whether a longer token that contains `word` is certainly two words."""
    kind, _ = lexicon.root.children.get(word, TrieNode()).meaning or _PLAIN_WORD
    return word in _RUN_ON_WORDS or (kind is TermKind.FINDING and len(word) > 4)


def _drop_parentheses(tokens: list[_Token]) -> list[_Token]:
    """Remove a phrase between commas that interrupts a verb group: "cannot, however, be excluded"."""
    dropped: set[int] = set()
    for index, (word, _, _) in enumerate(tokens):
        if word == "," and index and tokens[index - 1][0] in _AUXILIARIES:
            following = [word for word, _, _ in tokens[index + 1 : index + 2 + _MAX_PARENTHESIS_LENGTH]]
            if "," in following and "." not in (phrase := following[: following.index(",")]):
                dropped.update(range(index, index + len(phrase) + 2))
    return [token for index, token in enumerate(tokens) if index not in dropped] if dropped else tokens


def find_terms(lexicon: Lexicon, text: str, start: int, end: int) -> list[Term]:
    """Return the terms of `text[start:end]`, with offsets into the whole text."""
    tokens = []
    for match in TOKEN.finditer(text, start, end):
        offset = match.start()
        for word, word_start, word_end in _split_token(lexicon, match[0]):
            tokens.append((word, offset + word_start, offset + word_end))
    if "," in text[start:end]:
        tokens = _drop_parentheses(tokens)
    words = (*[token[0] for token in tokens], "")
    terms = []
    first = 0
    while first < len(tokens):
        meaning, last, position = _PLAIN_WORD, first, first
        node = lexicon.root.children.get(words[first])
        while node:
            if node.meaning:
                meaning, last = node.meaning, position
            position += 1
            node = node.children.get(words[position])
        # tuple.__new__ skips NamedTuple's Python-level constructor, which dominates this loop.
        terms.append(
            tuple.__new__(Term, (*meaning, tokens[first][1], tokens[last][2], words[first : last + 1]))
        )
        first = last + 1
    return terms
