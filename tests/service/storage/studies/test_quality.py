"""Weekly quality figures and drift."""

import pytest
from support.serving.service import (
    STEADY_WEEK,
    add_drafted_study,
    create_image,
    insert_weekly_statistics,
    sign_study,
)

from wetread.service.metrics import ServiceMetrics
from wetread.service.storage.studies.quality import compute_quality_report


def test_quality_report_counts_live_chests_even_after_deletion(store):
    assert compute_quality_report(store.database, 26).baseline is None
    add_drafted_study(store, create_image("1.1"), Pneumothorax=0.9)
    add_drafted_study(store, create_image("1.2"))
    add_drafted_study(store, create_image("1.3"), status="refused")
    add_drafted_study(store, create_image("1.4", BodyPartExamined="KNEE"), status="refused")
    add_drafted_study(store, create_image("1.5"), archived=True, Edema=0.9)
    study = sign_study(store, "1.1", agreement={"Pneumothorax": False, "Edema": True})
    store.delete_study("1.1")
    (week,) = compute_quality_report(store.database, 26).weeks
    assert (week.volume, week.refusal_rate, week.finding_rates) == (3, 1 / 3, {"Pneumothorax": 0.5})
    assert (week.disagreement_rate, week.disagreement_rates) == (0.5, {"Pneumothorax": 1, "Edema": 0})
    assert week.median_urgent_review_seconds == (study.review.time - study.received).total_seconds()
    assert (week.start.weekday(), week.drift) == (0, [])


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, []),
        ({"volume": 80}, ["volume"]),
        ({"volume": 0}, ["volume"]),
        ({"draft_seconds": 30}, ["median_draft_seconds"]),
        ({"review_seconds": 2000}, ["median_urgent_review_seconds"]),
        ({"refusal": 0.2}, ["refusal_rate"]),
        ({"edema": 0.3}, ["finding_rates.Edema"]),
        ({"disagree": 0.3}, ["disagreement_rate", "disagreement_rates.Edema"]),
    ],
)
def test_quality_report_marks_only_changed_figure(store, change, expected):
    insert_weekly_statistics(store, [STEADY_WEEK] * 5 + [STEADY_WEEK | change])
    weeks = compute_quality_report(store.database, 26).weeks
    assert [week.drift for week in weeks] == [[]] * 5 + [expected, []]
    lines = ServiceMetrics(store).render_text().decode().splitlines()
    assert [line for line in lines if line.startswith("wetread_quality_drift")] == [
        f'wetread_quality_drift{{figure="{name}",period="last_week"}} 1.0' for name in expected
    ]
    assert f'wetread_quality_volume{{period="last_week"}} {weeks[-2].volume}.0' in lines
