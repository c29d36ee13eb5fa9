"""The printable page."""

import re
from dataclasses import replace

import numpy as np
from support.documents import (
    DRAFT,
    EDITED_REVIEW,
    UNEDITED_REVIEW,
    make_reading,
    make_source_dataset,
    make_unread_reading,
)
from support.readings import create_located_reading

from wetread.formats.page import report_page
from wetread.observations import OTHER_FINDINGS, State
from wetread.records.chest import NOTICE, Finding, Report
from wetread.records.heatmaps import HeatMap


def make_reading_with_heatmaps(*images):
    grid = np.eye(4, dtype=np.float32)
    heatmaps = tuple(HeatMap(name, str(images[0]), grid) for name in ("Pleural Effusion", "Cardiomegaly"))
    return replace(make_reading(*images), heatmaps=heatmaps)


def test_draft_page_shows_patient_text_findings_and_images(example_path):
    page = report_page(
        make_reading_with_heatmaps(example_path, "b"),
        [make_source_dataset(), make_source_dataset(SOPInstanceUID="1.2.6")],
    )
    for text in ("Doe, Jane", "P123", DRAFT.findings, NOTICE, "No person has reviewed", "SOON", "0.81"):
        assert text in page
    captions = ["Image 1 of 2, with outlines", "Image 2 of 2", "Cardiomegaly: heat map"]
    assert re.findall("<figcaption>(.*?)<", page) == captions
    assert set(re.findall(r'(?:src|href)="(\w*)', page)) == {"data"}


def test_legacy_signed_page_omits_removed_findings(example_path):
    page = report_page(make_reading_with_heatmaps(example_path), [example_path], EDITED_REVIEW)
    assert "Accepted by Dr Who on 2025-03-04 15:06 +0900" in page
    assert "Cardiomegaly: heat map" in page
    assert not any(text in page for text in ("Pleural Effusion", "absent", "SOON", "No person"))


def test_unread_page_has_no_findings():
    page = report_page(make_unread_reading("gone.dcm"), ["gone.dcm"])
    assert "NOT READ: a person must look" in page
    assert not any(text in page for text in ("<table", "<img", "Priority"))


def test_page_escapes_markup():
    text = '"><script>alert(1)</script>'
    review = replace(UNEDITED_REVIEW, reviewer=text, report=Report(text, text))
    page = report_page(make_reading(id=text), [make_source_dataset(PatientName=text, PatientID=text)], review)
    assert "<script" not in page
    assert page.count("&lt;script&gt;") == 6


def test_page_shows_locations_other_findings_ratio_and_warnings(example_path):
    page = report_page(create_located_reading(str(example_path)), [example_path])
    text = " ".join(re.sub("<[^>]+>", " ", page).split())
    for expected in (
        "Warning: b.png: a second frontal image was not read",
        "Pneumothorax small left upper zone present 0.81",
        "Edema indeterminate 0.11",
        "Mass right uncertain 0.30",
        "Also absent: Scoliosis.",
        "Cardiothoracic ratio: 0.52 (AP view",
    ):
        assert expected in text


def test_signed_page_shows_only_confirmed_findings(example_path):
    review = replace(EDITED_REVIEW, findings={"Pneumothorax": Finding(None, State.PRESENT)})
    page = report_page(create_located_reading(str(example_path)), [example_path], review)
    assert re.findall("<figcaption>(.*?)<", page) == ["Image 1 of 1"]
    assert re.findall('<th scope="row">(.*?) <', page) == ["Pneumothorax"]
    assert not any(text in page for text in ("upper zone", "Probability", "Cardiothoracic"))


def test_full_page_prints_on_one_sheet(example_path, browser):
    other_findings = dict.fromkeys(OTHER_FINDINGS, Finding(0.01, State.ABSENT))
    reading = create_located_reading(str(example_path), images=(str(example_path), "b"))
    reading = replace(
        reading,
        report=Report(DRAFT.findings * 12, "Cardiomegaly. " * 20),
        other_findings={**other_findings, **reading.other_findings},
    )
    sources = [
        make_source_dataset(ReferringPhysicianName="Who^Doctor"),
        make_source_dataset(SOPInstanceUID="1.2.6"),
    ]
    with browser.new_context() as context:
        page = context.new_page()
        page.set_content(report_page(reading, sources))
        for paper in ("A4", "Letter"):
            assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1
