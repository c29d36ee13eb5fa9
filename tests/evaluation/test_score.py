"""The inputs of `wetread.score`."""

import numpy as np
import pandas
import pytest
from support.scoring import NORMAL_REPORT, REPORTS, score_part

from wetread import WetreadError, score


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        (("report", ["a"], ["a"]), {}, 'cannot score "report"'),
        (("reports", ["a"], ["a", "b"]), {}, 'lacks the id "row 2"'),
        (("reports", [], []), {}, "has no reports"),
        (("reports", ["a"], ["a"]), {"protocol": "r2gen"}, "give --corpus"),
        (("reports", ["a"], ["a"]), {"protocol": "coco"}, 'no protocol "coco"'),
        (("reports", ["a"], ["a"]), {"labeler": "negbio"}, 'no labeler "negbio"'),
        (("reports", ["a"], ["a"]), {"metrics": ["spice"]}, 'no model metric "spice"'),
        (("reports", ["a"], ["a"]), {"against": ["b"]}, "at least two rows"),
        (("reports", ["a"], ["a"]), {"by": "sex"}, "--by needs references that have columns"),
        (("reports", ["a"], ["a"]), {"device": "gpu"}, '"gpu"'),
        (("tags", [["a"]], [["a"]]), {"protocol": "plain"}, "--protocol is for reports, captions"),
        (("concepts", [["C1"]], [["C1"]]), {"leave_out": ["modality"]}, "the word modalities"),
        (("concepts", ["C1;C2"], [["C1"]]), {}, "as a list"),
        (("reports", ["a"], [["a", "b"]]), {}, "references: row 1: give one text"),
        (("findings", [{"Effusion": 0.5}], [{"Edema": 1}]), {}, '"Effusion" is none of'),
        (("findings", [{"Edema": 50}], [{"Edema": 1}]), {}, "not a probability"),
        (("findings", [{"Edema": 0.5}], [{"Edema": 2}]), {}, 'unknown code "2"'),
        (("findings", [{"Edema": 0.5}], [{"Edema": 1}]), {"specificity": 90}, "from 0 to 1; got 90"),
    ],
)
def test_score_rejects_invalid_call(arguments, options, cause):
    with pytest.raises(WetreadError, match=cause):
        score(*arguments, **options)


def test_score_joins_series_by_index_with_nan_as_empty():
    truth = pandas.Series(REPORTS, list("abcd"))
    predictions = truth.mask(truth == NORMAL_REPORT)[::-1]
    part = score_part("reports", predictions, truth, corpus=truth.mask(truth != NORMAL_REPORT))
    assert (part.scores["ROUGE-L"], part.counts["empty"], part.constant) == (0.75, 1, NORMAL_REPORT)
    with pytest.raises(WetreadError, match='the id "a" is repeated'):
        score("reports", pandas.Series(REPORTS, list("abca")), truth)


@pytest.fixture
def frame():
    """40 studies: 10 patients with 4 identical studies each."""
    patients = np.arange(40) // 4
    return pandas.DataFrame(
        {
            "id": range(40),
            "MRN": patients,
            "Tuberculosis": patients % 2,
            "site": np.where(patients < 4, "north", "south"),
            "Age": 25 + 5 * patients,
            "weight": 50 + np.arange(40),
        }
    )


def predict(frame, wrong_patients=()):
    """Return probabilities that are right except for `wrong_patients`."""
    calls = frame["Tuberculosis"].where(~frame["MRN"].isin(wrong_patients), 1 - frame["Tuberculosis"])
    return frame.assign(Tuberculosis=0.1 + 0.8 * calls)


def test_score_resamples_patients_where_table_names_them(frame):
    def get_accuracy_interval(references):
        return score_part(
            "findings", predict(references.assign(MRN=frame["MRN"]), [0, 1, 2]), references, samples=100
        ).intervals["mean accuracy"]

    by_patient = get_accuracy_interval(frame)
    assert by_patient == get_accuracy_interval(frame.drop_duplicates("MRN"))
    assert np.ptp(by_patient) > 1.5 * np.ptp(get_accuracy_interval(frame.drop(columns="MRN")))


def test_score_gives_subgroups_by_any_column(frame):
    frame.loc[39, "site"] = None
    part = score_part("findings", predict(frame, [0]), frame, by=["site", "age", "weight"])
    accuracies = {
        name: (group.rows, group.scores["mean accuracy"]) for name, group in part.subgroups["site"].items()
    }
    assert accuracies == {"north": (16, 0.75), "south": (23, 1), "unknown": (1, 1)}
    assert part.subgroups["site"]["south"].intervals["mean accuracy"] == (1, 1)
    assert {name: group.rows for name, group in part.subgroups["age"].items()} == {
        "0 to <40": 12,
        "40 to <60": 16,
        "60 to <80": 12,
    }
    assert [group.rows for group in part.subgroups["weight"].values()] == [10] * 4
    assert list(part.tables["ruling out"]) == ["Tuberculosis"]


def test_score_rejects_unknown_or_unique_subgroup_column(frame):
    with pytest.raises(WetreadError, match='no column "scanner" for --by; the columns are: id, MRN'):
        score("findings", predict(frame), frame, by="scanner")
    with pytest.raises(WetreadError, match='"name" has 40 values'):
        score("findings", predict(frame), frame.assign(name=[f"n{row}" for row in range(40)]), by="name")


def test_score_compares_any_number_of_named_systems(frame):
    against = {"one wrong": predict(frame, [0]), "two wrong": predict(frame, [0, 1])}
    part = score_part("findings", predict(frame), frame, against=against)
    differences = {
        name: system.comparison["mean accuracy"].difference for name, system in part.systems.items()
    }
    assert differences == pytest.approx({"one wrong": 0.1, "two wrong": 0.2})
    assert part.comparison == part.systems["one wrong"].comparison
    unnamed = score_part("findings", predict(frame), frame, against=list(against.values()))
    assert list(unnamed.systems) == ["against", "against (2)"]


def test_score_reads_label_synonym_in_both_tables(frame):
    predictions, references = (
        table.rename(columns={"Tuberculosis": "Effusion"}) for table in (predict(frame), frame)
    )
    assert score_part("findings", predictions, references).scores["AUROC, Pleural Effusion"] == 1
