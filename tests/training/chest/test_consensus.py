from collections import Counter

from hypothesis import given
from support import strategies
from support.draft_rules import assert_follows_draft_rules

from wetread.language.reports.claims import parse_claims
from wetread.observations import FINDINGS, OBSERVATIONS, State
from wetread.records.chest import Report
from wetread.training.chest.writers.consensus import ConsensusDrafter

NORMAL_STATES = dict.fromkeys(OBSERVATIONS, State.ABSENT)
TYPICAL_REPORT = "The lungs are clear. No pleural effusion or pneumothorax. Heart size is normal."
RARE_REPORT = "Normal heart. There is no pneumothorax. No effusion. Stable since the prior exam."
CARDIOMEGALY_REPORT = "The heart is enlarged. There is no pneumothorax. No pleural effusion or pneumothorax."
REPORTS = [TYPICAL_REPORT] * 20 + [RARE_REPORT] * 4 + [CARDIOMEGALY_REPORT] * 4
DRAFTER = ConsensusDrafter(REPORTS, [NORMAL_STATES] * len(REPORTS))


def test_find_draft_returns_typical_wording():
    assert DRAFTER.find_draft(NORMAL_STATES, beam_width=4) == TYPICAL_REPORT


def test_find_draft_without_reports_uses_templates():
    assert "There is no pneumothorax." in ConsensusDrafter([], []).find_draft(NORMAL_STATES)


@given(strategies.states)
def test_find_draft_follows_rules_without_repeats_and_with_positives_first(states):
    if not (draft := DRAFTER.find_draft(states)):
        assert all(states[name] is State.NOT_ASSESSED for name in ("Cardiomegaly", "Pneumothorax"))
        return
    assert_follows_draft_rules(Report(draft, draft), states)
    topics = [parse_claims(sentence.strip()).states for sentence in draft.lower().split(".")[:-1]]
    assert max(Counter(name for topic in topics for name in topic).values()) == 1
    positive = [any(states[name].positive for name in FINDINGS if name in topic) for topic in topics]
    assert positive == sorted(positive, reverse=True)
