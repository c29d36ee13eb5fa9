"""WordNet 3.0 synonyms, from the table that `scripts/wordnet.py` builds."""

import json
import lzma
from functools import cache
from pathlib import Path
from typing import Any

TABLE_PATH = Path(__file__).with_name("synonyms.json.xz")

# WordNet's regular inflections by part of speech, as "suffix:base suffix". "ves" is NLTK's addition.
_INFLECTIONS = {
    "noun": "s: ses:s ves:f xes:x zes:z ches:ch shes:sh men:man ies:y",
    "verb": "s: ies:y es:e es: ed:e ed: ing:e ing:",
    "adj": "er: est: er:e est:e",
    "adv": "",
}
SUFFIX_RULES = {part: [rule.split(":") for rule in rules.split()] for part, rules in _INFLECTIONS.items()}


def get_synonyms(word: str) -> set[str]:
    """Return the lowercase single words that share a synset with `word` or with one of its base forms."""
    synonyms = set()
    for part_of_speech, table in _load_table().items():
        base_forms = table["irregular"].get(word) or [
            word.removesuffix(suffix) + base_suffix
            for suffix, base_suffix in SUFFIX_RULES[part_of_speech]
            if word.endswith(suffix)
        ]
        for form in (word, *base_forms):
            synonyms.update(table["synonyms"].get(form, "").split())
    return synonyms


@cache
def _load_table() -> Any:
    return json.loads(lzma.decompress(TABLE_PATH.read_bytes()))
