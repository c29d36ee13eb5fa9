"""`wetread.evaluate`, with a stub model."""

import json

import pandas
import pytest
from support.scoring import (
    NORMAL_REPORT,
    REPORTS,
    evaluate_pairs,
    make_example,
    make_reading,
    make_stub_model,
)

import wetread
from wetread import OBSERVATIONS, State, WetreadError
from wetread.datasets import Dataset, Marked
from wetread.datasets.example import ManualCode
from wetread.records.chest import Finding, Report

PRESENT, ABSENT = State.PRESENT, State.ABSENT


@pytest.fixture
def collection():
    """Pairs of example and reading. The model says absent, which only the mined label contradicts."""
    negative = {"labels": {"Edema": ABSENT}, "reference": {"Edema": ABSENT}}
    examples = [
        make_example("mined", labels={"Edema": PRESENT}, sex="F"),
        make_example("nih", duplicate_sources=("siim",), sex="F", **negative),
        make_example("siim", source="siim", sex="M", **negative),
        make_example("rsna", source="rsna", **negative),
    ]
    return [(example, make_reading()) for example in examples]


@pytest.mark.parametrize(
    ("options", "read_count", "scored_count", "accuracy"),
    [
        ({}, 4, 3, 1),
        ({"reference_labels": "radiologists"}, 3, 3, 1),
        ({"reference_labels": "all"}, 4, 4, 0.75),
        ({"source": "siim"}, 2, 2, 1),
        ({"source": ["nih", "rsna"], "reference_labels": "radiologists"}, 2, 2, 1),
    ],
)
def test_evaluate_selects_source_and_labels(
    tmp_path, collection, options, read_count, scored_count, accuracy
):
    result = evaluate_pairs(tmp_path, collection, reference_name="radiologists", **options)
    assert (result.statuses["ok"], result["findings"].rows) == (read_count, scored_count)
    assert result.scores["mean accuracy"] == accuracy


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"source": "jsrt"}, 'source "jsrt" in this split; use nih, rsna, siim'),
        ({"reference_labels": "radiologists", "reference_name": "CheXbert"}, "no radiologists' labels"),
        ({"reference_labels": "experts"}, 'got "experts"'),
        ({"by": "scanner"}, 'no study has a value for --by "scanner"'),
        ({"predictions": "readings.txt"}, "must be a .jsonl or .csv file"),
    ],
)
def test_evaluate_rejects_invalid_option(tmp_path, collection, options, cause):
    with pytest.raises(WetreadError, match=cause):
        evaluate_pairs(tmp_path, collection, **options)


def test_evaluate_gives_subgroups_in_every_part(tmp_path, collection):
    result = evaluate_pairs(tmp_path, collection, reference_labels="all", by="sex")
    accuracies = {
        name: group.scores["mean accuracy"] for name, group in result["findings"].subgroups["sex"].items()
    }
    assert accuracies == {"F": 0.5, "M": 1, "unknown": 1}
    assert all(part.subgroups["sex"]["F"].rows == 2 for part in result.parts.values())


def test_evaluate_adds_coded_findings_to_reference_labels(tmp_path):
    labels = {"Scoliosis": PRESENT}
    example = make_example("a", labels=labels, reference={"Edema": ABSENT}, codes=(ManualCode("Scoliosis"),))
    reading = make_reading(other_findings={"Scoliosis": Finding(0.9, PRESENT)})
    assert evaluate_pairs(tmp_path, [(example, reading)]).scores["sensitivity, Scoliosis"] == 1


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_evaluate_scores_own_label_of_dataframe_and_saves_predictions(tmp_path, suffix):
    paths = [tmp_path / f"{index}.png" for index in range(4)]
    for path in paths:
        path.touch()
    frame = pandas.DataFrame(
        {"id": list("abcd"), "path": paths, "tuberculosis": [1, 0, 1, None], "Scanner": list("xxyy")}
    )
    readings = {
        study_id: make_reading(
            other_findings={"Tuberculosis": Finding(value, PRESENT if value > 0.5 else ABSENT)}
        )
        for study_id, value in zip("abcd", (0.9, 0.3, 0.2, 0.9), strict=True)
    }
    model = make_stub_model(tmp_path, readings, own_labels=["Tuberculosis"])
    saved = tmp_path / f"readings{suffix}"
    result = wetread.evaluate(frame, model, by="scanner", predictions=saved, samples=0, quiet=True)
    assert result.scores["AUROC, Tuberculosis"] == 0.5
    assert result["findings"].subgroups["scanner"]["x"].scores["AUROC, Tuberculosis"] == 1
    assert result.about["data"] == "table, 4 of 4 studies; training set unknown for stub"
    references = frame.rename(columns={"tuberculosis": "Tuberculosis"})
    assert wetread.score("findings", saved, references, samples=0).scores == result["findings"].scores


def test_evaluate_runs_each_of_several_models_once(tmp_path):
    boxes = (Marked("Edema", (0, 0, 1, 1)),)
    dataset = Dataset("nih", tuple(make_example(key, labels={"Edema": PRESENT}, boxes=boxes) for key in "ab"))
    hit, miss = make_reading({"Edema": Finding(0.9, PRESENT)}), make_reading()
    models = [make_stub_model(tmp_path, {"a": a, "b": b}) for a, b in ((hit, hit), (hit, miss), (miss, miss))]
    result = wetread.evaluate(dataset, models[0], against=models[1:], samples=5, quiet=True)
    systems = json.loads(result.to_json())["findings"]["systems"]
    assert {name: system["scores"]["mean accuracy"] for name, system in systems.items()} == {
        "stub 1 (2)": 0.5,
        "stub 1 (3)": 0,
    }
    assert [model.calls for model in models] == [[True]] * 3


def test_evaluate_counts_long_impressions(tmp_path):
    impressions = [
        "One. Two. A 2.5 cm mass.",
        "One. Two. Three. Four.",
        "1. One. More.\n2. Two. More.",
        "1. A\n2. B\n3. C\n4. D",
    ]
    pairs = [
        (make_example(text, labels={"Edema": ABSENT}), make_reading(report=Report("Text.", text)))
        for text in impressions
    ]
    assert evaluate_pairs(tmp_path, pairs).scores["impressions with over 3 items"] == 0.5


def test_evaluate_scores_tags_of_model_without_classifier(tmp_path):
    findings = dict.fromkeys(OBSERVATIONS, Finding(None, State.NOT_ASSESSED)) | {
        "Lung Lesion": Finding(None, PRESENT)
    }
    examples = [
        make_example("a", findings="A mass.", tags=("Mass",)),
        make_example("b", findings="Edema.", tags=("edema",)),
    ]
    result = evaluate_pairs(
        tmp_path, [(example, make_reading(findings, tags=("mass",))) for example in examples]
    )
    assert result["tags"].scores["exact tag sets"] == 0.5
    assert result.scores["specificity, Fracture"] == 1 and "mean AUROC" in result["findings"].not_computed
    assert "tags" not in evaluate_pairs(tmp_path, [(example, make_reading()) for example in examples]).parts


def evaluate_drafts(tmp_path, dataset_name, examples, drafts):
    readings = {
        example.id: make_reading(report=Report(draft, ""))
        for example, draft in zip(examples, drafts, strict=True)
    }
    model = make_stub_model(tmp_path, readings)
    return wetread.evaluate(Dataset(dataset_name, tuple(examples)), model, samples=0, quiet=True)["reports"]


@pytest.mark.parametrize(("dataset_name", "labeled"), [("mimic-cxr", OBSERVATIONS), ("table", ["Edema"])])
def test_evaluate_ignores_impression_labels_for_drafts(tmp_path, dataset_name, labeled):
    texts, labels = [*REPORTS, "N/A"], dict.fromkeys(labeled, PRESENT)
    examples = [
        make_example(text, findings=text, impression="A rib fracture.", labels=labels) for text in texts
    ]
    part = evaluate_drafts(tmp_path, dataset_name, examples, texts)
    assert (part.rows, part.scores["micro F1, 14"]) == (5, 1)


def test_evaluate_uses_complete_table_labels_for_drafts(tmp_path):
    labels = dict.fromkeys(OBSERVATIONS, ABSENT) | {"Fracture": PRESENT}
    examples = [make_example("a", findings=NORMAL_REPORT, labels=labels)]
    assert evaluate_drafts(tmp_path, "table", examples, ["A rib fracture."]).scores["micro F1, 14"] == 1
