"""Extract the findings and the impression from a MIMIC-CXR report, whose headings are in capitals."""

import functools
import re
from collections import defaultdict
from typing import Literal

_HeadingKind = Literal["findings", "impression", "view", "other", "subheading"]

_HEADING_PATTERN = re.compile(
    r"([A-Z](?:[A-Z ()/,&-]{1,60}|[a-z]{5,14}))(?::|(?<=FINDINGS)$|(?<=IMPRESSION)$)", re.M
)
# The first match wins. The patterns allow for the misspellings that occur in the set.
_HEADING_KINDS: tuple[tuple[_HeadingKind, re.Pattern[str]], ...] = (
    ("impression", re.compile(r"MPRESSION|\bIM[A-Z]{2,4}S+[IO]{1,2}N\b|CONCLUSION")),
    ("findings", re.compile(r"\bFIN[DI][A-Z]{3,6}\b")),
    (
        "other",
        re.compile(
            r"DICATION|HISTORY|COMPAR|TECHNIQUE|REASON|CLINICAL|RECOMMEND|NOTIFICATION|ADDENDUM|WET ?READ"
            r"|\b(?:EXAM|EXAMINATION|PROCEDURE|DATE|COMMENTS?|NOTE|PFI)\b"
        ),
    ),
    ("view", re.compile(r"CHEST|PORTABLE|\bVIEWS?\b|RADIOGRAPH|\b(?:PA|AP|FRONTAL) AND LAT")),
)
_PARAGRAPH_BREAK = re.compile(r"\n[ \t]*\n")


def extract_sections(report: str) -> tuple[str, str]:
    """Return the findings and the impression, each on one line, and empty if the report has none.

    Without a FINDINGS heading, the text under a heading that names the views ("CHEST, TWO VIEWS:") is the
    findings. A report with none of these headings has its findings after the first paragraph of its last
    section, which is the rule of the set's own parser.
    """
    text = report.replace("\r", "").rpartition("FINAL REPORT")[2]  # wet reads and addenda precede it
    parts: dict[_HeadingKind, list[str]] = defaultdict(list)
    section: _HeadingKind = "other"
    section_start = 0
    for heading in _HEADING_PATTERN.finditer(text):
        heading_start = heading.start()
        is_mid_sentence = not text[section_start:heading_start].rstrip(" \t").endswith(("\n", "."))
        if section != "other" and is_mid_sentence:
            heading_start += heading[1].rstrip().rfind(" ") + 1  # only the last word is the heading
        kind = _classify_heading(text[heading_start : heading.end()])
        # "LUNGS:" or "CHEST WALL:" inside a section is part of its text.
        if kind != "subheading" and (kind != "view" or section == "other"):
            parts[section].append(text[section_start:heading_start])
            section, section_start = kind, heading.end()
    parts[section].append(text[section_start:])

    findings = _join_words(parts["findings"]) or _join_words(parts["view"])
    impression = _join_words(parts["impression"])
    if not findings and not impression and parts["other"]:
        findings = _join_words(_PARAGRAPH_BREAK.split(parts["other"][-1].strip())[1:])
    return findings, impression


def _join_words(texts: list[str]) -> str:
    return " ".join(" ".join(texts).split())


@functools.lru_cache(maxsize=4096)
def _classify_heading(heading: str) -> _HeadingKind:
    return next((kind for kind, pattern in _HEADING_KINDS if pattern.search(heading.upper())), "subheading")
