"""Find the passages of a report that describe the images, as opposed to the request or the technique."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from wetread.language.labeler.lexicon.tokenizer import generate_misspellings, normalize_word

_REQUEST = r"""indications?(?:\(s\)|\s+for(?:\s+\w+){1,2})?|history(?:\s+of\s+present\s+illness)?|hx
    |clinical(?:\s+(?:history|indications?|info(?:rmation)?|details|data|question|statement|notes?|findings
        |diagnosis|context|summary|concern))?|(?:chief|presenting)\s+complaint|question|request
    |reason(?:\s+for(?:\s+\w+){1,2})?|(?:referring|admitting|provisional|working)\s+diagnosis
    |medical\s+condition|symptoms|recommendations?(?:\(s\))?|notification"""
_SHORT = r"comparisons?|technique|exam(?:ination)?|procedure"
_RESULT = r"""findings?|impressions?|conclusions?|report|opinion|summary|results?|comments?|interpretation
    |addendum|wet\s+read"""
_NAME = rf"(?:(?P<request>{_REQUEST})|(?P<short>{_SHORT})|{_RESULT})"
# A heading ends in a colon or dash, has its line to itself, or is in capitals where the text is not.
_CAPITALS = r"(?-i:(?:(?<=INDICATION)|(?<=FINDINGS)|(?<=IMPRESSION))(?=[ \t]+[A-Z]?[a-z]))"
_HEADING = re.compile(rf"\b{_NAME}(?:(?P<marked>\**\s*:|{_CAPITALS})|[ \t]+-|[ \t\r*]*$)", re.I | re.M | re.X)
_IMPRESSION = re.compile(r"\b(?:impression|conclusion|opinion)s?(?:\s*:|[ \t]+-|[ \t\r]*$)", re.I | re.M)
_FORM_LINE = r"\n(?=[ \t]*[^\W\d][\w /&,]{0,30}:)"
_BLANK_LINE = r"\n[ \t\r]*\n"
_PARAGRAPH_END = re.compile(rf"{_BLANK_LINE}|{_FORM_LINE}")
_SENTENCE_END = re.compile(r"\.(?!\d)|\n")
_FINDINGS_OPENING = (
    r"there\s+(?:is|are)\b|(?:the\s+)?(?:lungs|heart\s+(?:size|is)|cardiomediastinal|cardiac\s+sil)"
)
_REQUEST_END = re.compile(
    rf"{_BLANK_LINE}|{_FORM_LINE}|[.?][ \t\r]*\n|[.?\n](?=\s*(?:{_FINDINGS_OPENING}))"
    r"|\n(?=[ \t]*(?-i:[A-Z][a-z]))",
    re.I,
)
_FINDINGS_NAME = re.compile("finding|report", re.I)
_LABELED_WORD = re.compile(r"\b[A-Za-z]{6,12}(?=\s?:)")
# A short heading of the same kind for each heading whose misspellings are recognized.
_HEADING_EQUIVALENTS = {
    "indication": "hx",
    "history": "hx",
    "comparison": "exam",
    "technique": "exam",
    "finding": "report",
    "impression": "opinion",
}
# Lines that wrap in mid-sentence, then a blank line, then more text.
_OWN_PARAGRAPH = re.compile(
    r"[^\n]{1,200}+(?:(?<![.?])\n[ \t]*+[a-z][^\n]{0,200}+){0,4}(?=\n[ \t\r]*\n\s*\S)"
)
_IN_PROSE = re.compile(r"\b(?:the|this|prior|previous|last|current|today's)\s+$", re.I)  # "on this exam:"
_CONTENT = re.compile(r"\S")
# Line breaks that end a sentence. Any other line break may be word wrapping.
_BREAK = re.compile(rf"{_BLANK_LINE}|{_FORM_LINE}|\n[ \t]*(?:[-*\u2022]|\d{{1,2}}[.)](?!\d))")


def find_passages(text: str) -> Iterator[tuple[int, int]]:
    """Yield the spans to label, in order. No sentence continues from one into the next."""
    if ":" in text:
        text = _LABELED_WORD.sub(_correct_heading, text)
    headings = [match for match in _HEADING.finditer(text) if _is_heading(text, match)]
    last_findings = max((each.start() for each in headings if _FINDINGS_NAME.match(each[0])), default=-1)
    for heading, following in pairwise([None, *headings, None]):
        start = heading.end() if heading else 0
        end = following.start() if following else len(text)
        if heading and (heading["request"] or heading["short"]):
            end_pattern = _SENTENCE_END
            if heading["request"] and following:
                # Unless the findings have a heading further on, they may follow the request without one.
                end_pattern = _PARAGRAPH_END if last_findings > start else _REQUEST_END
            start = _find_unread_end(text, start, end, end_pattern)
        for match in _BREAK.finditer(text, start, end):
            yield start, match.start()
            start = match.end()
        yield start, end


def split_findings_and_impression(text: str) -> tuple[str, str]:
    """Return the findings and the impression of a whole report, without headings, history or technique."""
    heading = _IMPRESSION.search(text)
    impression_start = heading.start() if heading else len(text)
    passages = [
        (start, passage) for start, end in find_passages(text) if (passage := text[start:end].strip())
    ]
    findings = "\n\n".join(passage for start, passage in passages if start <= impression_start)
    impression = "\n\n".join(passage for start, passage in passages if start > impression_start)
    return findings, impression


def _correct_heading(match: re.Match[str]) -> str:
    """Replace a misspelled heading with a known one of the same kind, padded so that offsets stay valid."""
    equivalent = _get_misspelled_headings().get(normalize_word(match[0]))
    return equivalent.ljust(len(match[0])) if equivalent else match[0]


@cache
def _get_misspelled_headings() -> dict[str, str]:
    return {
        variant: equivalent
        for heading, equivalent in _HEADING_EQUIVALENTS.items()
        for variant in generate_misspellings(heading) - {heading}
    }


def _is_heading(text: str, match: re.Match[str]) -> bool:
    if match["short"] and _IN_PROSE.search(text, max(match.start() - 16, 0), match.start()):
        return False
    return match["marked"] is not None or _starts_line(text, match.start())


def _starts_line(text: str, position: int) -> bool:
    while position and text[position - 1] in " \t#*":
        position -= 1
    return not position or text[position - 1] == "\n"


def _find_unread_end(text: str, start: int, end: int, end_pattern: re.Pattern[str]) -> int:
    """Return where an unread section ends. Findings often follow it with no heading of their own."""
    content = _CONTENT.search(text, start, end)
    if not content:
        return end
    if end_pattern is _SENTENCE_END and (paragraph := _OWN_PARAGRAPH.match(text, content.start(), end)):
        return paragraph.end()
    stop = end_pattern.search(text, content.start(), end)
    return stop.start() if stop else end
