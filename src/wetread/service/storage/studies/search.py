"""Word search that ignores case, accents and punctuation. A query term matches the start of a word."""

import re
import sqlite3
import unicodedata
from collections.abc import Iterable

from anyascii import anyascii

_WORD_PATTERN = re.compile(r"[a-z0-9]+|[^\x00-\x7f]")
_FIELD_SEPARATOR_PATTERN = re.compile(r"[\s^=,]+")
_APOSTROPHE_PATTERN = re.compile(r"['`]")


def fold_text(text: str) -> str:
    """Transliterate `text` to lowercase ASCII. East Asian characters are kept, since many share a sound."""
    if text.isascii():
        return text.lower()
    characters = unicodedata.normalize("NFKC", text.replace("\u00b4", "'")).casefold()
    return "".join(
        character if character.isalpha() and _is_wide(character) else anyascii(character).lower()
        for character in characters
    )


def parse_query(query: str) -> list[str]:
    """Return the distinct search terms of `query`. Each East Asian character is a term."""
    return list(dict.fromkeys(_WORD_PATTERN.findall(_APOSTROPHE_PATTERN.sub("", fold_text(query)))))


def build_search_text(fields: Iterable[str]) -> str:
    """Return the words by which `fields` can be found, each preceded by a space.

    "O'Brien" is indexed as "obrien" and "brien", and the identifier "AB-0012" also as "ab0012" and "12".
    """
    words: list[str] = []
    for chunk in _FIELD_SEPARATOR_PATTERN.split(fold_text(" ".join(fields))):
        parts = _WORD_PATTERN.findall(chunk)
        words += [*parts, *parse_query(chunk)]
        if chunk.isascii():
            words.append("".join(parts))
        for number in re.findall(r"[0-9]+", chunk):
            words += [number, number.lstrip("0")]
    return "".join(f" {word}" for word in dict.fromkeys(words) if word)


def update_search_words(db: sqlite3.Connection, study_key: int, search_text: str) -> None:
    """Make the word index list exactly the words of `search_text` for the study `study_key`."""
    words = set(search_text.split())
    stored_words = {
        word for (word,) in db.execute("SELECT word FROM search_words WHERE study = ?", (study_key,))
    }
    db.executemany(
        "DELETE FROM search_words WHERE word = ? AND study = ?",
        [(word, study_key) for word in stored_words - words],
    )
    db.executemany(
        "INSERT INTO search_words VALUES (?, ?)", [(word, study_key) for word in words - stored_words]
    )


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) == "W"
