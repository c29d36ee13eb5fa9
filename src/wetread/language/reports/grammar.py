"""The sentences that a decoder may write, as a regular grammar over the 14 observations.

It is an allowlist, since a blocklist would pass whatever it omits. No sentence in it names an earlier exam,
a history, a number, a view, a side, a zone, a severity, or a finding that the model has no output for.
"""

import re
from functools import cache

_MAX_WORD_COUNT = 24


def _build_list_pattern(item: str, conjunction: str) -> str:
    return rf"(?:{item})(?:(?:,? (?:{conjunction})|,) (?:{item}))*"


_SEEN = "(?:seen|noted|identified|present|visuali[sz]ed|visible|demonstrated)"
_IS = "(?:is|are|appears?)"

# Denials.
_SIGNS = "(?:(?:definite |typical )?(?:evidence|findings|signs) of )"
_DENIABLE = (
    rf"{_SIGNS}?(?:an? )?(?:(?:definite|visible|acute|suspicious) )?(?:focal )?(?:areas? of )?(?:focal )?"
    r"(?:(?:air ?space|alveolar|pulmonary|lung) )?"
    r"(?:opacit(?:y|ies)|infiltrates?|consolidations?|air ?space disease|pneumonia|atelectasis|o?edema"
    r"|nodules?|mass(?:es)?|(?:pleural )?effusions?|pleural (?:fluid|thickening)|pneumothora(?:x|ces)"
    r"|fractures?|cardiomegaly|mediastinal widening|support device)"
)
_DENIABLE_LIST = (
    _build_list_pattern(_DENIABLE, "or") + "(?: to suggest (?:an? )?(?:pneumonia|consolidation))?"
)
_DENIED = rf"(?:{_DENIABLE_LIST}|(?:acute )?(?:bony|bone|osseous) (?:abnormalit(?:y|ies)|findings))"
_DENIAL = (
    rf"(?:specifically,? )?(?:there (?:is|are) no {_DENIED}(?: {_SEEN})?"
    rf"|no {_DENIED}(?:(?: is| are)? {_SEEN})?|negative for {_DENIED})"
)

# Anatomy that is called normal.
_SHAPE = _build_list_pattern("size|contours?|appearance|configuration", "and")
_CONTOUR = "(?:silhouettes?|contours?)"
_PART = (
    rf"(?:the )?(?:heart(?: size)?|mediastinum|(?:pulmonary )?vascula(?:rity|ture)|lungs|pleural spaces"
    rf"|(?:cardiac and mediastinal|cardiac|cardiomediastinal|mediastinal) (?:{_CONTOUR}|size)"
    r"|(?:visuali[sz]ed )?(?:(?:osseous|bony|skeletal) structures(?: of the thorax)?|bones))"
)
_PARTS = _build_list_pattern(_PART, "and")
_NORMAL = (
    rf"{_PARTS}(?: {_IS})?(?: grossly)? (?:normal|within normal limits|unremarkable|intact"
    rf"|not (?:enlarged|widened))(?: (?:in|for) {_SHAPE})?"
    rf"|{_PARTS} (?:shows? no|(?:is|are) without) acute abnormalit(?:y|ies)|normal {_PARTS}"
    rf"|(?:the )?(?:lungs|pleural spaces)(?: {_IS})?(?: grossly)? "
    rf"(?:clear|(?:clear of|free of|clear,? without|without|clear with no) {_DENIABLE_LIST})|clear lungs"
)
_NEGATIVE = rf"(?:{_NORMAL}|{_DENIAL})"

# Positive statements name a finding, but never its extent, number or kind.
_FINDING = (
    r"(?:an? )?(?:(?:lung )?opacity|(?:lung )?nodule or mass|consolidation|pneumonia|atelectasis"
    r"|(?:pulmonary )?o?edema|pleural (?:effusion|thickening)|pneumothorax|fracture|cardiomegaly"
    r"|mediastinal widening|support device)"
)
_HEART = rf"(?:heart(?: size)?|cardiac {_CONTOUR})"
_POSITIVE = (
    rf"(?:there is |there may be |possible )?{_FINDING}|{_FINDING} (?:is {_SEEN}|cannot be excluded)"
    rf"|(?:the )?{_HEART}(?: {_IS}| may be)?(?: borderline)? enlarged|(?:borderline )?enlarged {_HEART}"
    r"|borderline (?:cardiomegaly|heart size)|(?:the )?mediastinum (?:is|may be) widened"
)

_REPEATED_TERM = re.compile(r"\b(\w{8,})\b.*\b\1")
_CLAUSE_SEPARATORS = (re.compile(",? and "), re.compile(", "))


def is_in_grammar(sentence: str) -> bool:
    """Return whether `sentence` (lower case, no period) is a positive clause, or up to two negative ones."""
    if sentence.count(" ") >= _MAX_WORD_COUNT or _REPEATED_TERM.search(sentence):
        return False
    positive, negative = _compile_patterns()
    if positive.fullmatch(sentence) or negative.fullmatch(sentence):
        return True
    return any(
        negative.fullmatch(sentence[: match.start()]) and negative.fullmatch(sentence[match.end() :])
        for separator in _CLAUSE_SEPARATORS
        for match in separator.finditer(sentence)
    )


@cache
def _compile_patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Compile the positive and negative patterns on first use, since that is slow."""
    return re.compile(_POSITIVE), re.compile(_NEGATIVE)
