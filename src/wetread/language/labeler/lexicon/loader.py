"""Join the built-in phrases and a user's own into one index."""

import tomllib
from collections.abc import Iterator
from pathlib import Path

from wetread.errors import InputError
from wetread.language.labeler.lexicon.cues import CUES
from wetread.language.labeler.lexicon.phrases import (
    COMPOUNDS,
    CORRECTABLE_WORDS,
    FINDINGS,
    HINTS,
    OTHER,
    OTHER_CONDITIONS,
    OTHERS,
    SITES,
)
from wetread.language.labeler.lexicon.terms import Lexicon, Meaning, TermKind, build_lexicon, expand_patterns
from wetread.language.labeler.lexicon.tokenizer import tokenize_phrase

_USER_KEYS: dict[str, Meaning] = {
    **{name: (TermKind.FINDING, (name,)) for name in FINDINGS},
    "ignore": (TermKind.OTHER_CONDITION, ()),
}


def load_lexicon(phrases: Path | None) -> Lexicon:
    """Build the lexicon of the built-in phrases and those in the TOML file `phrases`."""
    return build_lexicon(
        [*_iterate_built_in_phrases(), *(_read_user_phrases(phrases) if phrases else ())], CORRECTABLE_WORDS
    )


def _iterate_built_in_phrases() -> Iterator[tuple[str, Meaning]]:
    groups: list[tuple[str, Meaning]] = [
        *((patterns, (kind, ())) for kind, patterns in CUES.items()),
        *((patterns, (TermKind.SITE, names)) for names, patterns in SITES.items()),
        *((patterns, (TermKind.FINDING, (name,))) for name, patterns in FINDINGS.items()),
        *((patterns, (TermKind.FINDING, names)) for names, patterns in COMPOUNDS.items()),
        *((patterns, (TermKind.HINT, names)) for names, patterns in HINTS.items()),
        (OTHERS, (TermKind.FINDING, (OTHER,))),
        (OTHER_CONDITIONS, (TermKind.OTHER_CONDITION, ())),
    ]
    yield ",", (TermKind.COMMA, ())
    for patterns, meaning in groups:
        yield from ((phrase, meaning) for phrase in expand_patterns(patterns))


def _read_user_phrases(path: Path) -> Iterator[tuple[str, Meaning]]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(path, f"cannot read the phrases: {error.strerror}") from error
    except ValueError as error:
        raise InputError(path, f"not a TOML file: {error}") from error
    for key, phrases in table.items():
        if key not in _USER_KEYS:
            raise InputError(path, f'unknown observation "{key}"; use one of: {", ".join(_USER_KEYS)}')
        if not isinstance(phrases, list) or not all(
            isinstance(each, str) and tokenize_phrase(each) for each in phrases
        ):
            raise InputError(path, f'"{key}" must be a list of phrases, as in ["one phrase", "another"]')
        yield from ((phrase, _USER_KEYS[key]) for phrase in phrases)
