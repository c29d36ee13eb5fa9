"""Scores of concepts and tags."""

import pytest
from support.scoring import score_part

CT, XRAY, CHEST, OTHER = "C0040405", "C1306645", "C0817096", "C0000001"


def test_score_concepts_worked_example():
    truth = {"a": [CT, OTHER], "b": [XRAY, CHEST], "c": [], "d": [OTHER]}
    predicted = {"d": None, "c": [CT], "b": [XRAY.lower(), OTHER], "a": [CT]}
    part = score_part("concepts", predicted, truth, leave_out=["modalities"])
    assert part.scores == pytest.approx(
        {
            "concept F1": (2 / 3 + 1 / 2 + 0) / 3,
            "concept F1, imageclef": (2 / 3 + 1 / 2 + 0 + 0) / 4,
            "manual F1": (1 + 2 / 3) / 2,
            "concept micro F1": 4 / 9,
            "concept micro F1, rest": 0,
        }
    )
    assert (part.counts["empty"], part.counts["with a true concept"]) == (1, 3)
    manual = {"a": [OTHER], "b": [], "c": [CT], "d": [], "unused": [XRAY]}
    assert score_part("concepts", predicted, truth, manual=manual).scores["manual F1"] == 0.5


def test_score_concepts_imageclef_rewards_empty_prediction_for_empty_reference():
    scores = score_part("concepts", [[], [OTHER]], [[], [CT]]).scores
    assert (scores["concept F1, imageclef"], scores["concept F1"]) == (0.5, 0)


def test_score_tags_worked_example():
    part = score_part("tags", [["Normal"], ["a", "b"], [], None], [["normal"], ["b", "c"], [], []])
    assert part.scores == pytest.approx({"exact tag sets": 1 / 2, "tag overlap": 7 / 12, "tag F1": 5 / 8})


def test_paired_bootstrap_detects_gain_within_overlapping_intervals():
    truth = [[f"C{index}" for index in range(1 + row % 8)] for row in range(64)]
    better = [["C0"]] * 64
    worse = [["C0", "C99"] if row % 8 > 4 else ["C0"] for row in range(64)]
    part = score_part("concepts", better, truth, against=worse, samples=200)
    gain = part.comparison["concept F1"]
    assert (
        part.intervals["concept F1"][0]
        < score_part("concepts", worse, truth).scores["concept F1"]
        == gain.other
    )
    assert 0 < gain.interval[0] < gain.difference < gain.interval[1]
    assert gain.p_value < 0.02
