"""Reading manifests."""

from pathlib import Path

import imagecodecs
import pytest
from support.dicom_factory import create_pixels

from wetread.errors import InputError
from wetread.imaging import Study, read_manifest


def write_pngs(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(imagecodecs.png_encode(create_pixels()))


def test_read_manifest_groups_rows_by_id():
    table = Path("set/manifest.csv")
    table.parent.mkdir()
    table.write_text("Path;View;ID\nimg\\a.png;PA;007\n/data/b.png;;8\nc.png;LL;007\nc.png;LL;007\n")
    assert read_manifest(table) == [
        Study("007", ("set/img/a.png", "set/c.png")),
        Study("8", ("/data/b.png",)),
    ]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("id,path\n,a.png\n", 'line 2: "id" is empty'),
        ("id,path\n", "no images"),
        ("id,file\n1,a\n", '"path"'),
    ],
)
def test_read_manifest_rejects_invalid_table(text, expected_message):
    Path("manifest.csv").write_text(text)
    with pytest.raises(InputError, match=expected_message):
        read_manifest("manifest.csv")


def test_read_manifest_accepts_directory_and_url():
    write_pngs("set/one study/a.png", "set/one study/Thumbs.db", "set/one study/b/Ø.png")
    Path("set/list.csv").write_text("id,path\n1,one study\\\n1,./one study/a.png\n2,s3://scans/c.png\n")
    assert read_manifest("set/list.csv") == [
        Study("1", ("set/one study/a.png", "set/one study/b/Ø.png")),
        Study("2", ("s3://scans/c.png",)),
    ]


def test_read_manifest_takes_lowest_age_of_study():
    Path("list.csv").write_text("id,path,Patient_Age\n1,a,54\n1,b,6 months\n2,c,0\n3,d,\n")
    assert [study.age for study in read_manifest("list.csv")] == [0.5, 0, None]
