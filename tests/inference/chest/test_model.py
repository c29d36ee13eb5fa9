"""The chest model's pipeline, on a synthetic multitask graph and the shipped view gate."""

import json

import numpy as np
import pandas as pd
import PIL.Image
import pydicom
import pytest
import torch
from support.dicom_factory import create_dicom, create_non_image
from support.synthetic_model import LABELS, create_model

import wetread
from wetread import OBSERVATIONS, InputError, Reading, State, WetreadError
from wetread.imaging import Study

PNEUMOTHORAX = {"Pneumothorax": 0.8}
BLANK = np.zeros((200, 200), np.uint8)


@pytest.fixture(scope="module")
def pixels(chest_pixels):
    return np.asarray(PIL.Image.fromarray(chest_pixels).resize((256, 256)))


@pytest.fixture(scope="module")
def normal_model(tmp_path_factory):
    return create_model(tmp_path_factory.mktemp("normal"))


@pytest.fixture(scope="module")
def abnormal_model(tmp_path_factory):
    return create_model(tmp_path_factory.mktemp("abnormal"), PNEUMOTHORAX)


def create_chest_dicom(pixels, **tags):
    return create_dicom(np.ascontiguousarray(pixels), **{"StudyInstanceUID": "1.2", "Modality": "DX"} | tags)


def test_read_gives_location_ratio_view_and_other_findings(abnormal_model, pixels):
    reading = abnormal_model.read(pixels)
    location = reading.findings["Pneumothorax"].location
    assert (location.side, location.zone, reading.view, reading.warnings) == ("right", "upper", "PA", ())
    assert (tuple(reading.findings), tuple(reading.all_findings)) == (OBSERVATIONS, LABELS)
    assert reading.measurements.cardiothoracic_ratio == pytest.approx(0.5, abs=0.02)
    assert reading.ratio_lines.image == reading.heatmaps[0].image == reading.images[0]
    assert "right" in reading.report.impression.lower()
    assert Reading.from_dict(json.loads(json.dumps(reading.to_dict()))) == reading


def test_read_applies_patient_orientation(abnormal_model, pixels):
    upright, mirrored = (
        abnormal_model.read(create_chest_dicom(values, PatientOrientation=orientation))
        .findings["Pneumothorax"]
        .location
        for values, orientation in ((pixels, ["L", "F"]), (np.fliplr(pixels), ["R", "F"]))
    )
    left, top, right, bottom = upright.box
    assert mirrored.side == upright.side == "right"
    assert mirrored.box == pytest.approx((1 - right, top, 1 - left, bottom), abs=0.002)


def test_read_names_no_side_for_mirrored_pixels(tmp_path, pixels):
    reading = create_model(tmp_path, PNEUMOTHORAX, attributes=(5, 5, 50)).read(pixels)
    assert (reading.findings["Pneumothorax"].location.side, reading.view) == (None, "AP")
    assert "mirrored" in reading.warnings[0]


def test_read_prefers_header_view(normal_model, pixels):
    assert normal_model.read(create_chest_dicom(pixels, ViewPosition="AP")).view == "AP"


def test_all_maps_gives_every_map_and_masks(normal_model, pixels):
    assert normal_model.read(pixels).heatmaps == ()
    (reading,) = normal_model.read_all([pixels], all_maps=True)
    assert tuple(heatmap.finding for heatmap in reading.heatmaps) == LABELS[1:]
    assert reading.masks["lungs"].over(50, 50).sum() > 2 * reading.masks["heart"].over(50, 50).sum() > 0


def test_refused_frontal_keeps_study_from_being_normal(normal_model, pixels):
    alone, joined = normal_model.read(pixels), normal_model.read([BLANK, pixels])
    assert (alone.states["No Finding"], alone.priority.level) == ("present", "routine")
    assert (joined.status, joined.priority.level) == ("ok", "soon")
    assert set(joined.states.values()) == {State.INDETERMINATE}
    assert joined.warnings == ("<array>: this image was not read: a blank image",)


def test_non_image_object_does_not_change_reading(normal_model, pixels):
    non_image = create_non_image(pydicom.uid.BasicTextSRStorage, StudyInstanceUID="1.2")
    reading = normal_model.read([create_chest_dicom(pixels), non_image])
    assert (reading.states["No Finding"], reading.warnings) == ("present", ())


def test_other_body_part_is_listed_but_allows_rule_out(normal_model, pixels):
    knee = create_chest_dicom(pixels, BodyPartExamined="KNEE")
    assert normal_model.read(knee).status == "refused"
    reading = normal_model.read([create_chest_dicom(pixels), knee])
    assert reading.states["No Finding"] == "present" and "KNEE" in reading.warnings[0]


def test_read_rejects_two_patients_and_children(normal_model, pixels):
    assert (
        normal_model.read([create_chest_dicom(pixels, PatientID=name) for name in ("P1", "P2")]).status
        == "error"
    )
    reading = normal_model.read(Study("child", (pixels,), age=9))
    assert (reading.status, reading.errors[0].source) == ("refused", "<array>")


def test_read_does_not_merge_images_silently(normal_model, pixels):
    images = [pixels, np.roll(pixels, 6, axis=1)]
    assert "read_all" in normal_model.read(images).warnings[0]
    assert normal_model.read(Study("one", tuple(images))).warnings == ()
    assert normal_model.read(np.stack([pixels] * 3)).status == "ok"
    with pytest.raises(InputError, match="read_all"):
        normal_model.read(np.stack([*images, pixels.T]))


def test_read_all_gives_one_reading_per_input_in_order(normal_model, pixels, example_path, tmp_path):
    path = tmp_path / "a.png"
    PIL.Image.fromarray(pixels).save(path)
    inputs = [example_path, path, path, BLANK, PIL.Image.fromarray(pixels), torch.tensor(pixels)[None]]
    readings = list(normal_model.read_all(inputs))
    assert [reading.images[0] for reading in readings[:3]] == list(map(str, inputs[:3]))
    assert [reading.status for reading in readings] == ["ok", "ok", "ok", "refused", "ok", "ok"]
    assert len({reading.id for reading in readings[3:]}) == 3
    batch = np.stack([pixels, np.zeros_like(pixels)])
    for given in (batch, torch.tensor(batch)[:, None]):
        assert [reading.status for reading in normal_model.read_all(given)] == ["ok", "refused"]
    assert (
        len(list(normal_model.read_all(pixels)))
        == len(list(normal_model.read_all(pd.DataFrame({"path": [path]}))))
        == 1
    )
    with pytest.raises(WetreadError, match="got int"):
        list(normal_model.read_all(3))


def test_to_frame_gives_row_per_reading_or_finding(abnormal_model, pixels):
    frame = abnormal_model.read_all([pixels, BLANK]).to_frame()
    assert frame["status"].tolist() == ["ok", "refused"]
    assert frame["Pneumothorax probability"].tolist() == pytest.approx([0.8, np.nan], nan_ok=True)
    reading = abnormal_model.read(pixels)
    assert reading.to_frame().loc["Pneumothorax", "side"] == "right"
    assert wetread.to_frame([reading])["Tuberculosis"].tolist() == ["absent"]


def test_reading_has_short_repr_and_escaped_html(abnormal_model, pixels):
    reading = abnormal_model.read(Study("<b>id", (pixels,)))
    assert len(repr(reading)) < 130 and "urgent" in repr(reading)
    html = reading._repr_html_()
    assert "data:image/jpeg" in html and "<td>Pneumothorax</td>" in html and "&lt;b&gt;id" in html
    assert "a blank image" in abnormal_model.read(BLANK)._repr_html_()


def test_embed_gives_row_per_image_and_nan_for_unreadable(normal_model, pixels):
    with pytest.warns(UserWarning, match="missing.png"):
        vectors = normal_model.embed([pixels, "missing.png", np.rot90(pixels), BLANK])
    assert vectors.shape == (4, 56)
    assert np.isnan(vectors).all(axis=1).tolist() == [False, True, False, False]
    np.testing.assert_allclose(vectors[2], vectors[0], atol=1)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_embed_command_writes_vectors_and_errors(normal_model, pixels, tmp_path, run_command, suffix):
    images = [tmp_path / "a.png", tmp_path / "b.png"]
    PIL.Image.fromarray(pixels).save(images[0])
    images[1].write_bytes(images[0].read_bytes()[:200])
    output_path = tmp_path / f"vectors.{suffix}"
    exit_code, _, stderr = run_command("embed", *images, "--model", normal_model.folder, "--out", output_path)
    frame = pd.read_parquet(output_path) if suffix == "parquet" else pd.read_csv(output_path)
    vector = frame["embedding"][0] if suffix == "parquet" else frame.iloc[0, 2:].to_numpy(float)
    assert exit_code == 1 and "b.png" in stderr
    assert (frame["path"].tolist(), frame["error"].isna().tolist()) == (list(map(str, images)), [True, False])
    np.testing.assert_allclose(vector, normal_model.embed(pixels)[0])


def test_non_finite_outputs_give_no_draft(tmp_path, pixels):
    reading = create_model(tmp_path, {"Edema": np.nan}).read(pixels)
    assert (reading.status, reading.report) == ("error", None) and "damaged" in reading.reason
