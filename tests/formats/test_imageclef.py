"""ImageCLEF's run files."""

import csv
import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

import wetread
from wetread.errors import WetreadError
from wetread.formats.imageclef import check_run, get_run_paths, read_run, write_runs

ROWS = [("a", 'CT, "axial" | arrow\non a mass', ["C0040405", "C0000726", "C0040405"]), ("b", None, [])]


def test_write_runs_uses_pipe_format_in_2023(tmp_path):
    paths = write_runs(ROWS, tmp_path / "run", 2023)
    assert paths.captions.read_bytes() == b'a|CT, "axial" arrow on a mass\nb|\n'
    assert paths.concepts.read_bytes() == b"a|C0040405;C0000726\nb|\n"


@pytest.mark.parametrize("year", [2024, 2025, 2026])
def test_write_runs_uses_csv_from_2024(tmp_path, year):
    paths = write_runs(ROWS, tmp_path, year)
    assert paths.captions.read_bytes() == b'ID,Caption\na,"CT, ""axial"" arrow on a mass"\nb,""\n'
    assert paths.concepts.read_bytes() == b"ID,CUIs\na,C0040405;C0000726\nb,\n"


def test_write_runs_sorts_ids_from_2026(tmp_path):
    ids = ["test_1", "test_2", "test_10"]
    rows = [(image, "", []) for image in sorted(ids)]
    assert list(check_run(write_runs(rows, tmp_path, 2026).captions, "captions", 2026, ids)) == []
    (message,) = check_run(write_runs(rows, tmp_path, 2025).captions, "captions", 2026, ids)
    assert "order" in message


@given(st.text(), st.lists(st.integers(0, 300), max_size=150), st.sampled_from([2023, 2025]))
def test_write_runs_round_trips_any_row(tmp_path_factory, caption, numbers, year):
    cuis = [f"C{number:07}" for number in numbers]
    paths = write_runs([("a", caption, cuis)], tmp_path_factory.mktemp("run"), year)
    lines = paths.captions.read_text("utf-8").splitlines()
    assert len(lines) == (1 if year == 2023 else 2)
    (row,) = read_run(paths.captions, "caption")
    assert (
        row["caption"].lstrip("'").split() == " ".join(caption.replace("|", " ").split()).lstrip("'").split()
    )
    (row,) = read_run(paths.concepts, "cuis")
    assert row["cuis"] == ";".join(list(dict.fromkeys(cuis))[:100])


def test_write_runs_escapes_formulas(tmp_path):
    paths = write_runs([("a", "=1+1", [])], tmp_path, 2025)
    assert list(csv.reader(paths.captions.read_text().splitlines()))[1] == ["a", "'=1+1"]


def test_write_runs_reports_invalid_rows_and_writes_others(tmp_path):
    rows = [("a", "x", []), ("a", "y", []), ("b,c", "y", []), ("d", "z", ["lung", "C1"])]
    with pytest.raises(WetreadError, match='the id "a" is repeated, and 2 more'):
        write_runs(rows, tmp_path, 2024)
    assert get_run_paths(tmp_path).concepts.read_text() == "ID,CUIs\na,\nd,C1\n"


def test_write_runs_rejects_early_year(tmp_path):
    with pytest.raises(WetreadError, match="2023 and later"):
        write_runs(ROWS, tmp_path / "run", 2022)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\ufeffID,CUIs\na,C1\n", "byte order mark"),
        ("id,cuis\na,C1\n", "the header must be ID,CUIs"),
        ("ID,CUIs\na,C1\n\n", "line 3: a line must be an id and one value"),
        ("ID,CUIs\na,C1,C2\n", "has 3 cells"),
        ("ID,CUIs\na,C1\na,C2\n", '"a" is repeated'),
        ("ID,CUIs\na,C1;C1\n", "given twice"),
        ("ID,CUIs\na,C1;\n", "is not a CUI"),
        ("ID,CUIs\na, C1\n", "white space"),
        ("ID,CUIs\na," + ";".join(f"C{n}" for n in range(101)), "over 100"),
        ("ID,CUIs\na,C1\nb,C1\n", '"b" is not in the test set'),
        ("ID,CUIs\n", '"a" is missing'),
    ],
)
def test_check_run_reports_each_violation(tmp_path, text, message):
    (tmp_path / "run.csv").write_text(text, "utf-8")
    first_message = next(check_run(tmp_path / "run.csv", "concepts", 2025, ["a"]))
    assert message in first_message


@pytest.mark.parametrize("year", [2023, 2024])
@pytest.mark.slow
def test_write_runs_of_real_labels_scores_one(shared_data, tmp_path, year):
    captions, concepts = sorted((shared_data / "imageclef2023").glob("*.csv"))
    pairs = zip(read_run(captions, ""), read_run(concepts, ""), strict=True)
    paths = write_runs(((a["id"], a["caption"], b["cuis"].split(";")) for a, b in pairs), tmp_path, year)
    result = wetread.score("concepts", paths.concepts, concepts, samples=0)["concepts"]
    assert (result.rows, result.scores["concept F1"], result.scores["manual F1"]) == (2000, 1, 1)
    assert wetread.score("captions", paths.captions, captions, samples=0).scores["ROUGE-1"] > 0.9999


@pytest.mark.parametrize("name", ["run.csv", "run.csv.gz"])
def test_read_run_accepts_edited_2023_file(tmp_path, name):
    lines = ' Id | Caption\r\n007|A "CT", axial | contrast\r\n\r\n|\r\n8||\r\n```'
    content = f"\ufeffOur run, of May\r\nsep=|\r\n{lines}".encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    rows = [(row["id"], row["Final Caption"]) for row in read_run(tmp_path / name, "final_caption")]
    assert rows == [("007", 'A "CT", axial | contrast'), ("8", "")]


def test_write_runs_is_atomic(tmp_path):
    def generate_interrupted_rows():
        yield "new", "A caption.", ["C1"]
        raise KeyboardInterrupt

    before = {path: path.read_bytes() for path in write_runs(ROWS, tmp_path, 2024)}
    with pytest.raises(KeyboardInterrupt):
        write_runs(generate_interrupted_rows(), tmp_path, 2024)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
