"""An evaluation as text, tables, plots and a notebook summary."""

import io
from xml.etree import ElementTree

import pandas
import pytest

import wetread
from wetread.evaluation.rendering.tables import render_csv
from wetread.evaluation.rendering.terminal import render_text

SYSTEM_NAME = "=a|b_[red]<i>&50%"
LABEL = "../TB <b>"


@pytest.fixture(scope="module")
def evaluation():
    references = pandas.DataFrame({"id": range(8), LABEL: [0, 1] * 4, "sex": list("FFFFMMMM")})
    predictions = references.assign(**{LABEL: [0.1, 0.9, 0.2, 0.8, 0.3, 0.7, 0.6, 0.4]})
    against = {SYSTEM_NAME: references.assign(**{LABEL: 0.5}), "perfect": references}
    return wetread.score("findings", predictions, references, against=against, by="sex", samples=20)


def test_evaluation_repr_is_short(evaluation):
    assert repr(evaluation) == "<Evaluation of predictions: findings (8 rows)>"
    assert "mean AUROC=0.938" in repr(evaluation["findings"]) and len(repr(evaluation["findings"])) < 80


def test_to_frame_has_row_per_system_subgroup_and_metric(evaluation):
    frame = evaluation.to_frame()
    rows = frame[frame["metric"] == f"AUROC, {LABEL}"].set_index(["system", "subgroup"])
    assert rows["value"].to_dict() == {
        ("predictions", "all"): 15 / 16,
        (SYSTEM_NAME, "all"): 0.5,
        ("perfect", "all"): 1,
        ("predictions", "sex=F"): 1,
        ("predictions", "sex=M"): 0.75,
    }
    assert rows.loc[("perfect", "all"), "difference"] == -1 / 16
    assert 0 < rows.loc[("perfect", "all"), "delong_p_value"] < 1
    assert (rows["lower"] <= rows["upper"]).all()


def test_render_csv_equals_frame_and_escapes_formulas(evaluation):
    table = pandas.read_csv(io.StringIO(render_csv(evaluation)))
    numbers = table.select_dtypes("number")
    assert "difference" in numbers
    pandas.testing.assert_frame_equal(numbers, evaluation.to_frame()[numbers.columns], check_dtype=False)
    assert f"'{SYSTEM_NAME}" in set(table["system"])


def test_to_markdown_has_column_per_system(evaluation):
    lines = evaluation.to_markdown().splitlines()
    assert lines[2] == r"|  | predictions | =a\|b\_\[red\]\<i\>\&50% | perfect |"
    assert lines[4].startswith("| mean AUROC | 0.938 (") and lines[4].endswith("| 1.000 (1.000-1.000) |")


def test_to_latex_escapes_special_characters(evaluation):
    latex = evaluation.to_latex()
    assert r" & predictions & =a\textbar{}b\_{[}red]\textless{}i\textgreater{}\&50\% & perfect \\" in latex
    assert r"sensitivity at 90\% specificity" in latex
    assert latex.count(r"\begin{tabular}") == latex.count(r"\end{tabular}") > 3


def test_render_text_keeps_markup_as_text(evaluation):
    text = " ".join(render_text(evaluation).split())
    assert f"predictions against {SYSTEM_NAME}, by paired bootstrap" in text
    assert "Subgroups by sex F (n=4) M (n=4) mean AUROC 1.000" in text


def test_save_plots_writes_svg_with_line_per_system(evaluation, tmp_path):
    paths = evaluation.save_plots(tmp_path / "plots")
    assert paths == [
        tmp_path / "plots" / f"tb-b-{name}.svg" for name in ("roc", "precision-recall", "calibration")
    ]
    roots = [ElementTree.parse(path).getroot() for path in paths]
    assert [len(root.findall("{*}polyline")) for root in roots] == [3, 3, 3]
    assert {LABEL, SYSTEM_NAME, "AUROC 0.938"} <= set(roots[0].itertext())
    perfect_roc = roots[0].findall("{*}polyline")[2].get("points").split()
    assert perfect_roc == ["0.0,200.0", "0.0,0.0", "200.0,0.0"]


def test_notebook_summary_has_table_and_escaped_plot(evaluation):
    html = evaluation._repr_html_()
    assert "<table>" in html and html.count("<svg") == 1
    assert "<i>" not in html and "TB <b>" not in html
