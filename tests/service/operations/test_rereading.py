"""Reading stored studies again with another model."""

import io
from datetime import date

import pytest
from pydicom import dcmread
from support.serving.service import add_drafted_study, create_image, sign_study

from wetread.service import reread_studies
from wetread.service.operations import rereading


@pytest.mark.slow
def test_reread_changes_only_unsigned_studies(store, model, chest_pixels, monkeypatch, run_command):
    monkeypatch.setattr(rereading, "Model", lambda *_, **__: model)
    image = create_image("1.1", pixels=chest_pixels)
    add_drafted_study(store, image)
    sign_study(store, add_drafted_study(store, create_image("1.2")))
    sign_study(store, add_drafted_study(store, create_image("1.3")))
    add_drafted_study(store, create_image("1.3", 2))
    signed_studies = [store.get_study("1.2"), store.get_study("1.3")]
    assert reread_studies(store.directory, since=date(2999, 1, 1)) == 0
    assert run_command("reread", "--data", store.directory)[:2] == (0, "Studies with a new draft: 1\n")
    study = store.get_study("1.1")
    assert [reading.record["model"]["name"] for reading in study.readings] == [
        "fabricated",
        model.identity.name,
    ]
    assert study.record["report"]["findings"] == model.read(dcmread(io.BytesIO(image))).report.findings
    assert [store.get_study("1.2"), store.get_study("1.3")] == signed_studies
    assert reread_studies(store.directory) == 0
