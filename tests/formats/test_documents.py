"""Documents written to a directory."""

import errno
import os
import re
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.documents import EDITED_REVIEW, make_reading, make_source_dataset

from wetread.errors import InputError, MissingExtraError, WetreadError
from wetread.formats.documents import DOCUMENT_SUFFIXES, check_document_format, write_document
from wetread.observations import OBSERVATIONS, State
from wetread.records.chest import Finding, Level, Priority


@settings(max_examples=25)
@given(st.text(st.characters()))
@example("../../x")
@example("/etc/passwd")
@example("..")
@example("-rf")
@example("NUL.png")
@example("C:\\a\\" + "b" * 999)
def test_write_document_never_uses_id_as_path(tmp_path_factory, study_id):
    output_directory = tmp_path_factory.mktemp("output")
    path = write_document(make_reading(id=study_id), [make_source_dataset()], "fhir", output_directory)
    assert list(output_directory.iterdir()) == [path]
    assert re.fullmatch(r"\w[\w.-]{0,63}-[0-9a-f]{12}\.\d{10}\.json", path.name, re.ASCII)
    assert not path.name.lower().startswith("nul.")


@pytest.mark.parametrize("document_format", DOCUMENT_SUFFIXES)
def test_write_document_replaces_only_same_content(tmp_path, document_format):
    images, other_images = [np.eye(4)], [1 - np.eye(4)]
    distinct_cases = [
        ("a/x", images, None),
        ("b/x", images, None),
        ("a/X", images, None),
        ("a/x", other_images, None),
        ("a/x", images, EDITED_REVIEW),
    ]
    output_directory = tmp_path / "new" / "directory"
    for study_id, sources, review in [*distinct_cases, distinct_cases[0]]:
        write_document(make_reading(id=study_id), sources, document_format, output_directory, review)
    assert len({path.name.lower() for path in output_directory.iterdir()}) == len(distinct_cases)


@pytest.mark.parametrize("document_format", DOCUMENT_SUFFIXES)
def test_write_document_leaves_no_partial_file(tmp_path, monkeypatch, document_format):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(InputError, match="cannot be written: no space left"):
        write_document(make_reading(), [make_source_dataset()], document_format, tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("document_format", DOCUMENT_SUFFIXES)
def test_write_document_omits_priority_if_nothing_was_assessed(tmp_path, document_format):
    routine = replace(make_reading(), priority=Priority(Level.ROUTINE, 0))
    unassessed = replace(routine, findings=dict.fromkeys(OBSERVATIONS, Finding(None, State.NOT_ASSESSED)))
    for reading, expected in ((routine, True), (unassessed, False)):
        path = write_document(reading, [make_source_dataset()], document_format, tmp_path)
        assert (b"ROUTINE" in path.read_bytes()) == expected


@pytest.mark.parametrize("tags", [{"PatientID": "P124"}, {"PatientID": "UNKNOWN", "PatientName": "Roe^Rick"}])
def test_write_document_rejects_two_patients(tmp_path, tags):
    with pytest.raises(InputError, match="different patients"):
        write_document(make_reading(), [make_source_dataset(), make_source_dataset(**tags)], "html", tmp_path)


def test_check_document_format_names_problem(monkeypatch):
    with pytest.raises(WetreadError, match="use sr, fhir, html"):
        check_document_format("pdf")
    monkeypatch.delitem(sys.modules, "wetread.formats.sr", raising=False)
    monkeypatch.setitem(sys.modules, "highdicom", None)
    with pytest.raises(MissingExtraError, match='"sr" extra'):
        check_document_format("sr")
