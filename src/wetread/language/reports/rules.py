"""Check any writer's draft against its reading, by labeling the text."""

import re

from wetread.language.reports.claims import find_denied, label_findings
from wetread.language.reports.composer import find_implied_positives
from wetread.observations import FINDINGS, NO_FINDING, State
from wetread.records.chest import Reading

_NORMAL_STUDY = re.compile(
    r"no acute (cardiopulmonary |pulmonary )?(abnormalit|disease|process|finding)"
    r"|normal (chest|study|exam)",
    re.I,
)
_UNKNOWABLE = re.compile(
    r"\b(stable|unchanged|again|prior|previous\w*|interval|compar\w+|new|persist\w*|improv\w+|since|history"
    r"|status post|discussed|(tele)?phoned?|lateral|x{4})\b",
    re.I,
)
_SIDE = re.compile(r"\b(left|right|bilateral)\b", re.I)


def find_rule_violations(reading: Reading) -> list[str]:
    """Check that a draft agrees with its findings, denies only absent ones, and cites nothing unknowable.

    Args:
        reading: A reading with findings and a report.

    Returns:
        A description of each violation.
    """
    assert reading.report is not None
    report, states = reading.report, reading.states
    violations = [
        f"omits {name}"
        for name in FINDINGS
        if states[name].positive and not label_findings(report.findings).get(name, State.ABSENT).positive
    ]
    implied = find_implied_positives(reading.other_findings)
    has_side = any(finding.location and finding.location.side for finding in reading.all_findings.values())
    for text in (report.findings, report.impression):
        for name, state in label_findings(text).items():
            if name in implied:
                continue
            is_overstated = state is State.PRESENT and states[name] is not State.PRESENT
            if is_overstated or (state.positive and not states[name].positive):
                violations.append(f"calls {name} {state}, but it is {states[name]}")
        violations += [
            f"denies {name}, which is {states[name]}"
            for name in sorted(find_denied(text))
            if states[name] is not State.ABSENT
        ]
        if _NORMAL_STUDY.search(text) and states[NO_FINDING] is not State.PRESENT:
            violations.append("calls the study normal, but it is not ruled out")
        if match := _UNKNOWABLE.search(text) or (None if has_side else _SIDE.search(text)):
            violations.append(f'says "{match[0]}", which the model cannot know')
    return violations
