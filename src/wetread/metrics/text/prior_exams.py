"""Detect references to a prior exam, which a system that sees one study can only have hallucinated."""

import re

_EXAM = r"(?:exam(?:ination)?s?|stud(?:y|ies)|radiographs?|films?|x-?rays?|cxr|ct|scans?|imag(?:es?|ing))"
_EARLIER = r"(?:prior|previous|earlier|preceding|old|last|recent|outside)"
_UP_TO_TWO_WORDS = r"(?: [\w-]+){0,2}?"
_PRIOR_EXAM = rf"{_EARLIER}{_UP_TO_TWO_WORDS} {_EXAM}\b"
# Negations and recommendations, which name a prior exam without claiming to have seen it.
_EXCLUSION_PATTERNS = (
    rf"(?:no|without|absence of|lack of) (?:(?:any|available|relevant) )*(?:{_PRIOR_EXAM}|priors\b)",
    rf"(?:recommend\w*|suggest|consider|if|correlate|compare)\b[^.]{{0,60}}?\b{_PRIOR_EXAM}",
    rf"{_PRIOR_EXAM}[^.]{{0,40}}?\b(?:if available|would be|not available|unavailable|recommended)",
)
_MENTION_PATTERNS = (
    r"(?:stable|unchanged|again|persist(?:s|ent|ently|ing)|remains?|previously|new|newly|now|priors)\b",
    r"(?:improv(?:ed|ing|ement)|worse(?:ned|ning)?|resolv(?:ed|ing)|no longer|as before)\b|re-?demonstrat",
    r"(?:no|not|without|little)(?: (?:significant|appreciabl|substantial|relevant)\w*)? changed?\b",
    r"(?:has|have) (?:been (?:removed|placed|exchanged|extubated)|(?:in|de)creased)|(?:in|de)creased in size",
    r"interval (?!follow|ct\b|is\b|of\b)\w|in the (?:interval|interim)",
    rf"compar(?:ed|ison) (?:is made|(?:to|with) (?:the )?(?:{_EARLIER}|{_EXAM}|comparison|xx|__|\d))",
    r"(?:from|to|than) (?:the )?(?:prior|previous|comparison) ?(?:[.,]|$)|(?:in|de)creased (?:from|since)",
    rf"(?:since|on) (?:the )?(?:prior|previous|comparison)|{_PRIOR_EXAM}",
)
_EXCLUSION_REGEX = re.compile(rf"\b(?:{'|'.join(_EXCLUSION_PATTERNS)})")
_MENTION_REGEX = re.compile(rf"\b(?:{'|'.join(_MENTION_PATTERNS)})")


def has_prior_reference(text: str) -> bool:
    """Return whether `text` refers to a prior exam.

    Change over time counts ("stable", "new", "has resolved"). History ("prior sternotomy") does not.
    """
    text = " ".join(text.lower().split())
    # The first search avoids the slower substitution for most texts.
    return bool(_MENTION_REGEX.search(text) and _MENTION_REGEX.search(_EXCLUSION_REGEX.sub(".", text)))
