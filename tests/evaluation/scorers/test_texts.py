"""Scores of reports and captions."""

import numpy as np
import pytest
from support.scoring import NORMAL_REPORT, REPORTS, score_part

from wetread import State
from wetread.evaluation.scorers import learned
from wetread.evaluation.scorers.chest import labelers
from wetread.metrics.learned import LearnedScore


def test_score_reports_perfect_drafts_beat_controls():
    part = score_part("reports", REPORTS, REPORTS, corpus=[NORMAL_REPORT])
    names = (
        "BLEU-4",
        "ROUGE-L",
        "micro F1, 14",
        "micro F1, 5",
        "F1 per report",
        "four-class F1",
        "attribute F1",
    )
    assert [part.scores[name] for name in names] == pytest.approx([1] * 7)
    assert part.shuffled_control["F1 per report"] == 0
    assert (part.constant, part.constant_baseline["F1 per report"]) == (NORMAL_REPORT, 0.25)
    assert "training data" in part.method["constant"]
    assert (part.counts["distinct"], part.worst) == (4, ())
    assert np.isnan(part.tables["observations"]["Fracture"]["F1"])
    assert "count as 0" in part.notes[-1]


def test_score_reports_without_corpus_takes_constant_from_references():
    part = score_part("reports", REPORTS, [NORMAL_REPORT, NORMAL_REPORT, *REPORTS[2:]])
    assert part.constant == NORMAL_REPORT
    assert "references themselves" in part.method["constant"]


def test_score_reports_counts_empty_drafts_as_zero():
    part = score_part("reports", ["", " ", None, ""], REPORTS)
    assert (part.counts["empty"], part.counts["distinct"]) == (4, 0)
    assert max(part.scores.values()) == pytest.approx(0, abs=1e-6)


def test_score_reports_single_pair_lists_undefined_metrics():
    part = score_part("reports", [NORMAL_REPORT], [NORMAL_REPORT])
    assert {"CIDEr-D", "micro F1, 5", "BERTScore", "BLEURT", "CLIPScore"} <= part.not_computed.keys()
    assert not part.not_computed.keys() & part.scores.keys()
    assert part.intervals == part.shuffled_control == part.constant_baseline == {}


def test_score_reports_ranks_missed_pneumothorax_worst_and_counts_priors():
    part = score_part(
        "reports", [NORMAL_REPORT, "Stable cardiomegaly.", NORMAL_REPORT, NORMAL_REPORT], REPORTS
    )
    assert [case.remark for case in part.worst[:2]] == ["Missed: Pneumothorax", "Missed: Edema"]
    assert (part.scores["invents a prior"], part.counts["invent a prior exam"]) == (0.25, 1)


def test_score_reports_uses_given_labels():
    part = score_part("reports", REPORTS, REPORTS, labels=[{"Edema": State.UNCERTAIN}] * 4)
    assert part.tables["observations"]["Edema"] == {"precision": 1, "recall": 0.25, "F1": 0.4, "support": 4}
    assert part.details["four classes"]["Edema: uncertain"]["support"] == 4


@pytest.mark.parametrize(
    ("draft", "expected"),
    [
        ("Large right pneumothorax.", 1),
        ("Pneumothorax.", 2 * 1 / (1 + 3)),
        ("Large left pneumothorax.", 2 * 2 / (3 + 3)),
        ("Small left pneumothorax.", 2 * 1 / (3 + 3)),
        ("Large right pleural effusion.", 0),
        ("No large right pneumothorax.", 0),
    ],
)
def test_attribute_f1_counts_finding_side_and_severity(draft, expected):
    part = score_part("reports", [draft], ["Large right pneumothorax."])
    assert part.scores["attribute F1"] == pytest.approx(expected)


def test_attribute_table_gives_agreement_where_both_state():
    drafts = ["Left upper lobe mass.", "Right lower lobe mass.", "A mass."]
    table = score_part("reports", drafts, ["Right upper lobe mass."] * 3).tables["attributes"]
    assert table["side"] == pytest.approx(
        {"precision": 0.5, "recall": 1 / 3, "F1": 0.4, "support": 3, "stated by both": 2, "agreement": 0.5}
    )
    assert table["zone"]["agreement"] == 0.5


def test_score_reports_runs_chexbert_once_per_text_on_device(monkeypatch):
    labeled_texts = []

    class FakeCheXbert:
        def __init__(self, checkpoint, device):
            self.model = f"{checkpoint} on {device}"

        def label_all(self, texts):
            labeled_texts.extend(texts)
            return [{"Fracture": State.PRESENT}] * len(texts)

    monkeypatch.setattr(labelers, "CheXbert", FakeCheXbert)
    part = score_part("reports", ["one"] * 4, REPORTS, labeler="chexbert=mine.pth", device="cuda:1")
    assert (part.scores["micro F1, 14"], sorted(labeled_texts)) == (1, sorted(["one", *REPORTS]))
    assert part.method["draft labels"] == part.method["reference labels"] == "CheXbert (mine.pth on cuda:1)"


def test_learned_metric_names_model_or_reason(monkeypatch, tmp_path):
    def fake_bertscore(texts, references, model, **options):
        return LearnedScore(model, np.equal(texts, references).astype(float))

    monkeypatch.setattr(learned, "bertscore", fake_bertscore)
    missing = tmp_path / "none"
    part = score_part(
        "captions", REPORTS, REPORTS, metrics=["bertscore=tiny", f"bleurt={missing}", "clipscore"]
    )
    assert (part.scores["BERTScore (tiny)"], part.shuffled_control["BERTScore (tiny)"]) == (1, 0)
    assert part.not_computed.keys() == {f"BLEURT ({missing})", "CLIPScore"}
    assert "--images" in part.not_computed["CLIPScore"]


def test_learned_metrics_imageclef_matches_organizers_and_passes_device(monkeypatch):
    calls = []

    def fake_metric(texts, references, model, *, protocol, **options):
        calls.append((model, protocol.name, options))
        return LearnedScore("model", np.ones(len(texts)))

    monkeypatch.setattr(learned, "bertscore", fake_metric)
    monkeypatch.setattr(learned, "bleurt", fake_metric)
    part = score_part("captions", ["CT"], ["CT"], metrics=["imageclef"], device="cpu")
    assert calls == [
        (None, "imageclef", {"measure": "f1", "idf": True, "device": "cpu"}),
        ("lucadiliello/BLEURT-20-D12", "imageclef", {"device": "cpu"}),
    ]
    assert part.scores["BERTScore F1, idf (model)"] == 1


def test_score_captions_uses_imageclef_protocol():
    scores = score_part("captions", ["CT of a 12 mm mass", "MRI"], ["CT, of a 3 mm mass.", "PET"]).scores
    values = [scores[name] for name in ("ROUGE-1", "BLEU-1 per caption", "BLEU-1")]
    assert values == pytest.approx([0.5, 0.5, 6 / 7])


def test_score_captions_skips_bleu_longer_than_references():
    part = score_part("captions", ["CT of chest"], ["CT of chest"])
    assert part.scores["BLEU-3"] == pytest.approx(1)
    assert {"BLEU-4", "BLEU-5"} <= part.not_computed.keys()
