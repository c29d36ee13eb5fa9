"""Rebuild METEOR's synonym table from WordNet 3.0's database files: `python scripts/wordnet.py DIRECTORY`."""

import argparse
import json
import lzma
from collections import defaultdict
from pathlib import Path

from wetread.metrics.text.wordnet import SUFFIX_RULES, TABLE_PATH


def read_synonyms(path: Path) -> dict[str, str]:
    """Return each word's space-separated synonyms, without phrases and proper nouns."""
    synonyms = defaultdict(set)
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith(" "):  # the license header
            continue
        _, _, _, hex_word_count, *fields = line.split()
        lemmas = fields[: 2 * int(hex_word_count, 16) : 2]
        words = [lemma.partition("(")[0] for lemma in lemmas if "_" not in lemma]
        for word in words:
            synonyms[word.lower()].update(synonym for synonym in words if synonym == synonym.lower())
    return {word: " ".join(sorted(values)) for word, values in synonyms.items() if values}


def read_irregular_forms(path: Path) -> dict[str, list[str]]:
    """Return the base forms of each irregularly inflected word."""
    lines = map(str.split, path.read_text(encoding="utf-8").splitlines())
    return {form: base_forms for form, *base_forms in lines if "_" not in form}


def main() -> None:
    """Write the table into the package."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="the directory that contains data.noun and noun.exc")
    directory = parser.parse_args().directory
    table = {
        part_of_speech: {
            "synonyms": read_synonyms(directory / f"data.{part_of_speech}"),
            "irregular": read_irregular_forms(directory / f"{part_of_speech}.exc"),
        }
        for part_of_speech in SUFFIX_RULES
    }
    TABLE_PATH.write_bytes(lzma.compress(json.dumps(table, separators=(",", ":")).encode()))


if __name__ == "__main__":
    main()
