"""`wetread evaluate` with the shipped model."""

import json

import PIL.Image
import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def table_path(tmp_path, chest_pixels, model):
    """Two chests whose report is the model's own draft, and a blank image whose report is normal."""
    draft = model.read(chest_pixels).report.findings
    for name in "abc":
        PIL.Image.fromarray(chest_pixels).save(tmp_path / f"{name}.png")
    PIL.Image.new("L", (300, 300)).save(tmp_path / "blank.png")
    rows = [f'a.png,test,"{draft}"', f'b.png,test,"{draft}"', "c.png,train,The lungs are clear."]
    (tmp_path / "data.csv").write_text("\n".join(["path,split,report", *rows, "blank.png,val,Lungs clear."]))
    return tmp_path / "data.csv"


def test_evaluate_scores_perfect_draft_one_and_constant_less(run_command, table_path):
    status, out, _ = run_command("evaluate", table_path, "--format", "json", "--samples", 20)
    result = json.loads(out)
    drafts = result["reports"]
    assert (status, drafts["counts"]["distinct"], drafts["counts"]["break a draft rule"]) == (0, 1, 0)
    assert [drafts["scores"][name] for name in ("BLEU-4", "micro F1, 14")] == pytest.approx([1, 1])
    assert drafts["constant_baseline"]["micro F1, 14"] == 0
    lesion = result["findings"]["tables"]["observations"]["Lung Lesion"]
    assert (lesion["sensitivity"], lesion["AUROC"]) == (1, None)
    assert "BLEU-4 1.000 1.000 to 1.000" in " ".join(
        run_command("evaluate", table_path, "--samples", 20)[1].split()
    )


def test_evaluate_scores_refused_study_zero(run_command, table_path):
    status, out, err = run_command("evaluate", table_path, "--split", "val", "--format", "json")
    result = json.loads(out)
    assert (status, result["statuses"]["refused"], result["reports"]["counts"]["empty"]) == (1, 1, 1)
    assert [result["reports"]["scores"][name] for name in ("micro F1, 14", "four-class F1")] == [0, 0]
    assert "blank.png" in err


def test_evaluate_counts_missing_image_against_model(run_command, table_path):
    (table_path.parent / "b.png").unlink()
    status, out, _ = run_command("evaluate", table_path, "--format", "json", "--samples", 0)
    result = json.loads(out)
    assert (status, result["statuses"]) == (1, {"ok": 1, "refused": 0, "error": 1})
    assert result["findings"]["scores"]["mean accuracy"] == 0.5


def test_evaluate_split_all_takes_every_study(run_command, table_path):
    _, out, _ = run_command("evaluate", table_path, "--split", "all", "--format", "json", "--samples", 0)
    assert json.loads(out)["reports"]["rows"] == 4


def test_evaluate_model_does_not_differ_from_itself(run_command, table_path):
    _, out, _ = run_command("evaluate", table_path, "--against", "chest", "--format", "json", "--samples", 20)
    bleu = json.loads(out)["reports"]["comparison"]["BLEU-4"]
    assert (bleu["difference"], bleu["interval"], bleu["p_value"]) == (0, [0, 0], 1)


def test_evaluate_refuses_child_in_table(run_command, table_path):
    table_path.write_text(
        "path,age,report\na.png,6 months,Clear lungs.\nb.png,16,Clear lungs.\nc.png,,Clear lungs.\n"
    )
    status, out, err = run_command(
        "evaluate", table_path, "--split", "all", "--format", "json", "--samples", 0
    )
    assert (status, json.loads(out)["statuses"]) == (1, {"ok": 2, "refused": 1, "error": 0})
    assert "a.png: the patient is under 16" in err


def test_evaluate_predictions_cannot_overwrite_input(run_command, table_path):
    status, _, err = run_command("evaluate", table_path, "--predictions", table_path)
    assert (status, "is an input" in err) == (2, True)
