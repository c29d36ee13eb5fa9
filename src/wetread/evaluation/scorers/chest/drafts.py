"""Score what a draft must satisfy whatever the reference says: the draft rules, and a short impression."""

import re

from wetread.evaluation.scorers.chest.outcomes import Outcome
from wetread.language.reports.rules import find_rule_violations
from wetread.records.chest import Reading

MAX_IMPRESSION_ITEMS = 3
VIOLATION_METRIC = "drafts that break a rule"
METHOD = {"item": "a numbered line of the impression, or where it has none a sentence"}

_ITEM_NUMBER = re.compile(r"(?:^|\s)\d+\.\s")
_SENTENCE_END = re.compile(r"\.(?:\s+|$)")


def measure_draft(reading: Reading) -> Outcome:
    """Check a reading's draft, if it has one."""
    if not reading.report or not reading.findings:
        return {}
    item_count = count_impression_items(reading.report.impression)
    return {
        VIOLATION_METRIC: float(bool(find_rule_violations(reading))),
        f"impressions with over {MAX_IMPRESSION_ITEMS} items": float(item_count > MAX_IMPRESSION_ITEMS),
    }


def count_impression_items(impression: str) -> int:
    """Return the number of numbered items in `impression`, or if it has none the number of sentences."""
    return len(_ITEM_NUMBER.findall(impression)) or sum(map(bool, _SENTENCE_END.split(impression.strip())))
