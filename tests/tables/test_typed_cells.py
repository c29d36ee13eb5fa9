"""Excel workbooks and DataFrames as tables."""

from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from wetread.errors import InputError, WetreadError
from wetread.tables import read_table


def test_read_table_finds_header_in_workbook(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    hidden, sheet = workbook.create_sheet(), workbook.create_sheet()
    hidden.append(["id", "path"])
    hidden.sheet_state = "hidden"
    for cells in (
        ["Export"],
        [],
        ["ID", "Path", "date", "Edema"],
        [7, " a.png", datetime(2024, 3, 15), 1.0],
        [],
        [8],
    ):
        sheet.append(cells)
    sheet["A4"].number_format = "000"
    workbook.save(tmp_path / "a.XLSX")
    first, second = read_table(tmp_path / "a.XLSX", ("id", "path"))
    assert [first[name] for name in first.columns] == ["007", "a.png", "2024-03-15", "1"]
    assert (second.line, second["id"], second["edema"]) == (6, "8", "")
    with pytest.raises(InputError, match='line 3: there is no column "report"'):
        list(read_table(tmp_path / "a.XLSX", ("date", "report")))


@pytest.mark.parametrize(("name", "cause"), [("a.xlsx", "not a workbook"), ("a.xls", r"save it as \.xlsx")])
def test_read_table_rejects_unreadable_workbook(tmp_path, name, cause):
    (tmp_path / name).write_text("id\n1\n")
    with pytest.raises(InputError, match=cause):
        list(read_table(tmp_path / name))


def test_read_table_formats_dataframe_cells():
    frame = pd.DataFrame(
        {
            "path": [Path("a.png"), "b.png"],
            "patient": [7001, np.nan],
            "Edema": pd.array([True, None], "boolean"),
            "tags": [["x", "y"], np.array(["z"])],
        },
        pd.Index(["007", "8"], name="id"),
    )
    rows = list(read_table(frame, ("id",)))
    assert [[row[name] for name in row.columns] for row in rows] == [
        ["007", "a.png", "7001", "True", "x;y"],
        ["8", "b.png", "", "", "z"],
    ]
    assert rows[0].get_path("path") == Path("a.png")


def test_read_table_rejects_other_types():
    with pytest.raises(WetreadError, match="a path or a pandas DataFrame; got list"):
        list(read_table([{"id": 1}]))
