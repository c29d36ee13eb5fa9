"""The table reader gives the same rows however a table was saved, and names what it cannot read."""

import csv
import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wetread.errors import InputError
from wetread.tables import read_table
from wetread.tables.lines import read_keyed_lines
from wetread.tables.row import MAX_CELL_LENGTH


@pytest.fixture
def read_content(tmp_path):
    def read_content(content, required=("id", "report"), name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_table(tmp_path / name, required))

    return read_content


@pytest.mark.parametrize(
    "content",
    [
        'id,report\n007,"Clear, café; fine."\n8,\n',
        '\ufeffid,report\r\n007,"Clear, café; fine."\r\n8,',
        'id,report\r007,"Clear, café; fine."\r8,\r',
        'id;report\n007;"Clear, café; fine."\n8;\n',
        "id\treport\n007\tClear, café; fine.\n8\t\n",
        ' Report , I_D\n"Clear, café; fine.", 007 \n,8\n',
        '\n,\nid,report\n\n007, "Clear, café; fine."\n , \n8,\n\n',
        'Export, of May; 2 rows\n\nid,report\n007,"Clear, café; fine."\n8,\n',
        'sep=;\nid;report\n007;"Clear, café; fine."\n8;\n',
        '```csv\nid,report\n007,"Clear, café; fine."\n8,\n```\n',
        ',id,report,,\n0,007,"Clear, café; fine.",,\n1,8,\n',
    ],
)
def test_read_table_accepts_every_csv_dialect(read_content, content):
    assert [(row["id"], row["report"]) for row in read_content(content)] == [
        ("007", "Clear, café; fine."),
        ("8", ""),
    ]


def test_row_has_columns_and_line(read_content):
    first, second = read_content('Title\nid,report,Pleural_Effusion\n1,"a\nb",1\n\n2,c\n')
    assert (first.line, first["report"], first["pleural effusion"]) == (3, "a\nb", "1")
    assert (second.line, second["PleuralEffusion"], second.get("view")) == (6, "", "")
    assert "ID" in first and "view" not in first
    with pytest.raises(InputError, match='line 3: there is no column "view"'):
        first["view"]


@pytest.mark.parametrize("required", [(), ("report",)])
def test_read_table_keeps_commas_in_single_column(read_content, required):
    rows = read_content('report\nNo edema, no mass; fine\n"A, ""b""\nc"\n', required)
    assert [row["report"] for row in rows] == ["No edema, no mass; fine", 'A, "b"\nc']


def test_read_table_skips_title_equal_to_column_name(read_content):
    assert [row["report"] for row in read_content("Report\nid,report\n1,Clear\n", ("report",))] == ["Clear"]


def test_read_table_accepts_long_cell(read_content):
    assert len(read_content("id,report\n1," + "x" * 1_000_000)[0]["report"]) == 1_000_000


def test_read_table_streams_rows(tmp_path):
    (tmp_path / "t.csv").write_text("id,report\n" + "1,a\n" * 100 + "2,b,c\n")
    assert next(read_table(tmp_path / "t.csv"))["report"] == "a"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id;text\n1;a\n", 'line 1: there is no column "report"; the columns are: id, text'),
        ("id,report,Report\n1,a,b\n", 'line 1: the column "Report" is repeated'),
        ("id,report\n1,a\n2,No edema, no mass\n", "line 3: 3 cells under 2 column names"),
        ("id,report,note\n1,No edema, no mass,\n", "line 2: 4 cells under 3 column names"),
        ("id,report,\n1,No edema, no mass\n", "line 2: 3 cells under 2 column names"),
        ("id,report\n1,first line\nsecond line\n", 'line 3: the row ends before the column "report"'),
        ('id,report\n1,a\n2,"b\n3,c\n', "line 3: a quote is not closed"),
        ('id,report\n1,"a\n2,"b"\n', "line 2: a quote is not closed"),
        ("id,report\n1,café\n".encode("cp1252"), "save it as UTF-8"),
        ("id,report\n1,a\n".encode("utf-16"), "save it as UTF-8"),
        (" \n,,\n", "is empty"),
    ],
)
def test_read_table_error_names_file_line_and_cause(read_content, content, cause):
    with pytest.raises(InputError, match=rf"table\.csv: .*{cause}"):
        read_content(content)


def test_read_table_reports_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: No such file"):
        list(read_table(tmp_path / "gone.csv"))


def test_read_table_flattens_json_lines(read_content):
    first, second = read_content(
        '\ufeff{"ID": "007", "report": " a ", "edema": -1.0, "tags": ["x", "y"], "draft": {"text": "b"}}\n\n'
        '{"id": 8, "report": null, "tags": [], "concepts": [{"cui": "C1"}, {"cui": "C2"}]}\n',
        name="t.jsonl",
    )
    cells = [first[name] for name in ("id", "report", "edema", "tags", "draft.text")]
    assert cells == ["007", "a", "-1.0", "x;y", "b"]
    assert [second[name] for name in ("id", "report", "tags", "concepts.cui")] == ["8", "", "", "C1;C2"]
    assert second.line == 3


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"id": 2', "not a JSON object"),
        ("[1]", "not a JSON object"),
        ('{"id": 2}', 'there is no column "report"'),
        ('{"id": 2, "report": "a", "report": "b"}', 'the column "report" is repeated'),
    ],
)
def test_read_table_rejects_invalid_json_lines(read_content, line, cause):
    with pytest.raises(InputError, match=f"line 2: {cause}"):
        read_content('{"id": 1, "report": "a"}\n' + line, name="t.jsonl")


@given(st.lists(st.text("ab ,;\t\"'\r\né"), max_size=5), st.sampled_from(",;\t"))
def test_read_table_round_trips_csv_writer(tmp_path_factory, texts, delimiter):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("id", "report"), *enumerate(texts)])
    assert [row["report"] for row in read_table(path, ["report"])] == [text.strip() for text in texts]


@pytest.mark.parametrize(
    ("name", "text"), [("t.csv.gz", "id;a\n007;é\n"), ("t.jsonl.gz", '{"id": "007", "a": "é"}')]
)
def test_read_table_accepts_gzip(tmp_path, name, text):
    path, compressed = tmp_path / name, gzip.compress(text.encode("utf-8-sig"))
    path.write_bytes(compressed)
    assert [(row["id"], row["a"]) for row in read_table(path, ("id",))] == [("007", "é")]
    for damaged in (compressed[:-9], text.encode()):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="is damaged or truncated"):
            list(read_table(path))


def test_read_keyed_lines_joins_wrapped_text(tmp_path):
    path = tmp_path / "captions.txt"
    path.write_bytes('\ufeffa\t "Open quote, kept\r\nand wrapped.\r\n\r\nb\t\tC1\tC2\nc\n'.encode())
    assert read_keyed_lines(path) == {"a": '"Open quote, kept and wrapped.', "b": "C1\tC2", "c": ""}
    for text, cause in [
        ("a,A caption", "line 1: there is no tab"),
        ("a\tx\na\ty", 'line 2: "a" is repeated'),
    ]:
        path.write_text(text)
        with pytest.raises(InputError, match=cause):
            read_keyed_lines(path)


@pytest.mark.parametrize("name", ["table.csv", "table.jsonl"])
def test_read_table_enforces_cell_limit(read_content, name):
    line = 'id,report\n1,"{}"\n' if name.endswith("csv") else '\n{{"id": 1, "report": "{}"}}\n'
    assert len(read_content(line.format("a" * MAX_CELL_LENGTH), name=name)[0]["report"]) == 1_000_000
    with pytest.raises(InputError, match="line 2: a cell has over 1,000,000 characters"):
        read_content(line.format("a" * (MAX_CELL_LENGTH + 1)), name=name)


@pytest.mark.parametrize(
    ("start", "repeated", "times", "cause"),
    [
        (b"", b"a", 17_000_000, "line 1: has over 16,000,000 characters"),
        (
            b'id,report\n1,"',
            b"a" * 999 + b"\n",
            17_000,
            "line 2: a cell has over .* or a quote is not closed",
        ),
        (b"id,report\n", b"1\n", 20_000_000, "has over 2 GB or 20,000,000 lines"),
    ],
    ids=["line", "quote", "lines"],
)
def test_read_table_enforces_limits_after_decompression(tmp_path, start, repeated, times, cause):
    (tmp_path / "table.csv.gz").write_bytes(gzip.compress(start + repeated * times, 1))
    with pytest.raises(InputError, match=cause):
        next(read_table(tmp_path / "table.csv.gz", ("id",)))


def test_read_table_enforces_file_size_limit(tmp_path):
    with (tmp_path / "table.csv").open("wb") as file:
        file.truncate(2_000_000_001)
    with pytest.raises(InputError, match="has over 2 GB"):
        next(read_table(tmp_path / "table.csv"))
