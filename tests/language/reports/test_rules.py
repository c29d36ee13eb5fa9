from dataclasses import replace

import pytest
from support.draft_rules import build_reading

from wetread.language.reports.rules import find_rule_violations
from wetread.records.chest import Report


@pytest.mark.parametrize(
    ("text", "states", "expected"),
    [
        ("The lungs are clear. There is atelectasis.", {"Atelectasis": "present"}, "denies Atelectasis"),
        (
            "There is no opacity. There is consolidation.",
            {"Consolidation": "present"},
            "denies Consolidation",
        ),
        ("There is cardiomegaly.", {"Cardiomegaly": "uncertain"}, "calls Cardiomegaly present"),
        ("There is cardiomegaly.", {}, "calls Cardiomegaly present"),
        ("There is no pneumothorax.", {"Edema": "present"}, "omits Edema"),
        ("The bones appear intact.", {"Fracture": "not assessed"}, "denies Fracture"),
        ("There is no pneumothorax.", {"Pneumothorax": "not assessed"}, "denies Pneumothorax"),
        ("There is no pneumothorax.", {"Pneumothorax": "indeterminate"}, "denies Pneumothorax"),
        ("The heart is normal in size and unchanged.", {}, 'says "unchanged"'),
        ("There is a left pneumothorax.", {"Pneumothorax": "present"}, 'says "left"'),
        ("The lungs are clear.", {"Lung Lesion": "not assessed"}, "denies Lung Lesion"),
        ("No acute cardiopulmonary abnormality.", {"Edema": "indeterminate"}, "calls the study normal"),
    ],
)
def test_find_rule_violations_names_violation(text, states, expected):
    reading = replace(build_reading(states), report=Report(text, ""))
    assert any(violation.startswith(expected) for violation in find_rule_violations(reading))
