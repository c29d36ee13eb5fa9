"""Reduce a training report to the sentences that a decoder may learn."""

import re

from wetread.language.reports.grammar import is_in_grammar
from wetread.language.vocabulary import join_tokens, split_words

# Sides, zones, severity and change. The rest teaches wording only, and is checked against the findings.
_QUALIFIER_PATTERNS = (
    r"\b(in|at|within|of|over) (the|both) ((left|right|upper|middle|mid|lower|medial|lateral) )*"
    r"(lungs? )?(lobes?|bases?|apex|apices|zones?|midlung|lingula)\b",
    r"\b(left|right)([ -]sided)?\b|\b(upper|middle|lower) lobes?\b",
    r"\b(bilateral(ly)?|(bi)?basilar|(bi)?apical|perihilar|retrocardiac|lingular|subsegmental)\b",
    r"\b(mild|moderate|severe|slight|minimal|marked|significant)(ly)?\b|\b(small|large|tiny|trace)\b",
    r"\b(patchy|streaky|linear|vague|scattered|minor|otherwise|overall|also|again|still)\b",
    r"\b(stable|unchanged) and\b|\band (stable|unchanged)\b|^(stable|unchanged|persistent)\b,?",
    r"\b(well[ -]|normally )?(expanded|inflated|aerated)( and|(?= without))\b",
    r"\band (well[ -]|normally )?(expanded|inflated|aerated)\b|\bfor (patient )?age\b",
)
_QUALIFIER = re.compile("|".join(_QUALIFIER_PATTERNS))
_REPLACEMENTS = {
    r"\bboth lungs\b": "the lungs",
    r"\bcardio[ -]mediastinal": "cardiomediastinal",
    r"\bremains\b": "is",
    r"\bremain\b": "are",
    r"\ba(?= +[aeiou])": "an",
}


def extract_allowed_sentences(report: str) -> list[str]:
    """Return the sentences of `report` that are in the grammar once their qualifiers are removed."""
    sentences = []
    for sentence in re.split(r"\.(?!\d)|;|\n\n", report.lower()):
        sentence = _QUALIFIER.sub("", " ".join(sentence.split()))
        for pattern, replacement in _REPLACEMENTS.items():
            sentence = re.sub(pattern, replacement, sentence)
        sentences.append(join_tokens(split_words(sentence)).strip(", "))
    return [sentence for sentence in sentences if is_in_grammar(sentence)]
