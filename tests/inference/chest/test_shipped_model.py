"""The shipped model, through the Python interface."""

import shutil
from dataclasses import replace

import numpy as np
import PIL.Image
import PIL.ImageDraw
import pydicom
import pytest
from sklearn.datasets import load_sample_images
from support.draft_rules import assert_follows_draft_rules

import wetread
from wetread import OBSERVATIONS, InputError, State
from wetread.datasets import read_dataset
from wetread.imaging import Study
from wetread.inference.chest.findings import compute_findings


def strip_names(reading):
    return replace(reading, id="", images=())


def test_read_finds_lesion_in_example(model, example_path):
    reading = model.read(example_path)
    assert (reading.status, reading.reason, reading.images) == ("ok", None, (str(example_path),))
    assert reading.id == pydicom.dcmread(example_path).StudyInstanceUID
    assert tuple(reading.findings) == OBSERVATIONS
    assert reading.findings["Lung Lesion"].state.positive
    assert reading.findings["No Finding"].state is State.ABSENT
    assert reading.priority.level != "routine"
    assert_follows_draft_rules(reading.report, reading.states)


def test_read_is_independent_of_input_type(model, example_path, chest_pixels, tmp_path):
    shutil.copy(example_path, tmp_path / "IM0001")
    dicoms = [str(example_path), [example_path], tmp_path, pydicom.dcmread(example_path)]
    assert all(strip_names(model.read(each)) == strip_names(model.read(example_path)) for each in dicoms)
    PIL.Image.fromarray(chest_pixels).save(tmp_path / "a.png")
    pictures = [
        tmp_path / "a.png",
        PIL.Image.fromarray(chest_pixels),
        np.stack([chest_pixels] * 3, -1),
        [chest_pixels, chest_pixels],
    ]
    assert all(strip_names(model.read(each)) == strip_names(model.read(chest_pixels)) for each in pictures)


@pytest.mark.parametrize("quarter_turns", range(4))
@pytest.mark.parametrize("inverted", [False, True])
def test_read_corrects_rotation_and_inversion(model, chest_pixels, quarter_turns, inverted):
    reading, upright = (
        model.read(np.rot90(255 - chest_pixels if inverted else chest_pixels, quarter_turns)),
        model.read(chest_pixels),
    )
    for name, finding in upright.findings.items():
        assert reading.findings[name].probability == pytest.approx(finding.probability, abs=0.02)


def draw_page():
    image = PIL.Image.new("L", (400, 500), 255)
    PIL.ImageDraw.Draw(image).multiline_text(
        (20, 20), "Request for a chest X-ray, two views.\n" * 25, font_size=16
    )
    return image


PHOTOS = load_sample_images().images
NON_CHEST_IMAGES = {
    "black": np.zeros((300, 300), np.uint8),
    "white": np.full((300, 300), 4095, np.uint16),
    "sensor noise": np.random.default_rng(0).integers(100, 104, (600, 500), np.uint16),
    "ramp": np.tile(np.arange(256, dtype=np.uint8), (256, 1)),
    "one pixel": np.ones((1, 1)),
    "page": draw_page(),
    **{f"photograph {n}": photo for n, photo in enumerate(PHOTOS)},
    **{f"grey photograph {n}": photo.mean(2) for n, photo in enumerate(PHOTOS)},
}


@pytest.mark.parametrize("name", NON_CHEST_IMAGES)
def test_read_refuses_non_chest(model, name):
    reading = model.read(NON_CHEST_IMAGES[name])
    assert (reading.status, reading.report, reading.priority, reading.findings) == ("refused", None, None, {})
    assert reading.reason


@pytest.mark.parametrize(
    ("age", "status"), [("015Y", "refused"), ("018M", "refused"), ("016Y", "ok"), ("", "ok")]
)
def test_read_refuses_child_by_header(model, example_path, age, status):
    dataset = pydicom.dcmread(example_path)
    dataset.PatientAge = age
    assert model.read(dataset).status == status


def test_read_ignores_wrong_view_position(model, example_path):
    dataset = pydicom.dcmread(example_path)
    dataset.ViewPosition = "LL"
    assert model.read(dataset).states == model.read(example_path).states


def test_read_warns_of_unread_image_and_keeps_probabilities(model, chest_pixels):
    joined, alone = model.read([draw_page(), chest_pixels]), model.read(chest_pixels)
    assert "<image>: this image was not read" in joined.warnings[0]
    assert [each.probability for each in joined.findings.values()] == [
        each.probability for each in alone.findings.values()
    ]


def test_read_gives_no_draft_beside_unreadable_image(model, example_path, tmp_path):
    (tmp_path / "cut.dcm").write_bytes(example_path.read_bytes()[:50_000])
    reading = model.read([example_path, tmp_path / "cut.dcm"])
    assert (reading.status, reading.report, reading.priority) == ("error", None, None)
    assert "cut.dcm" in reading.reason


def test_read_rejects_two_studies(model, example_path, chest_pixels, tmp_path):
    other = pydicom.dcmread(example_path)
    other.StudyInstanceUID = "1.2.3"
    for name in "ab":
        PIL.Image.fromarray(chest_pixels).save(tmp_path / f"{name}.png")
    for given in (tmp_path, [example_path, other]):
        with pytest.raises(InputError, match="more than one study"):
            model.read(given)
    assert [reading.status for reading in model.read_all(tmp_path)] == ["ok", "ok"]


@pytest.mark.slow
def test_read_studies_is_independent_of_batch(model, chest_pixels):
    crops = [chest_pixels[n : -1 - 3 * n, 2 * n :] for n in range(20)]
    studies = [Study(str(n), (image,)) for n, image in enumerate([*crops[:5], draw_page(), *crops[5:]])]
    assert list(model.read_studies(studies)) == [model.read(study) for study in studies]


def test_read_studies_is_lazy(model):
    def generate_studies():
        for _ in range(10_000):
            yield Study("blank", (np.zeros((9, 9)),))
        pytest.fail("the whole input was taken first")

    assert next(model.read_studies(generate_studies())).status == "refused"


def test_load_downloads_repository_but_not_local_path(model, monkeypatch):
    requested = []
    monkeypatch.setattr(
        "huggingface_hub.snapshot_download", lambda name, **_: requested.append(name) or model.folder
    )
    assert wetread.load("hospital/chest").identity == model.identity
    for local in ("./hospital/chest", "/hospital", "missing"):
        with pytest.raises(InputError, match="not a model directory"):
            wetread.load(local)
    assert requested == ["hospital/chest"]


def test_read_accepts_only_real_chests(model, shared_data):
    readings = {path.name: model.read(path) for path in (shared_data / "radiographs").iterdir()}
    assert {name: r.status for name, r in readings.items()} == {
        name: "ok" if name.startswith("chest") else "refused" for name in readings
    }
    for reading in readings.values():  # a hip or a leg is never reported as a lateral chest
        assert "lateral" not in (reading.reason or "") or "another part of the body" in reading.reason
    assert readings["chest_jpeg2000.dcm"].findings["Lung Lesion"].state.positive


def test_real_studies_follow_draft_rules_and_laterals_are_refused(model, shared_data):
    examples = [e for name in ("iu-xray", "nih") for e in read_dataset(shared_data / name).split("val")[:30]]
    studies = [Study(e.id, tuple(image.path for image in e.images)) for e in examples]
    readings = [reading for reading in model.read_studies(studies) if reading.report]
    assert len(readings) >= 58
    assert len({reading.report for reading in readings}) > 10
    for reading in readings:
        assert_follows_draft_rules(reading.report, reading.states)
    laterals = [Study(e.id, (i.path,)) for e in examples for i in e.images if i.view == "lateral"]
    assert np.mean(["lateral" in (r.reason or "") for r in model.read_studies(laterals)]) > 0.95


def test_iterate_logits_gives_inputs_of_decisions(model, chest_pixels):
    studies = [Study("two", (chest_pixels, chest_pixels[10:])), Study("blank", (np.zeros((9, 9)),))]
    (reading, logits), (refused, no_logits) = model.iterate_logits(studies)
    expected = compute_findings(logits, model.config.calibration)
    assert reading.all_findings == model.read(studies[0]).all_findings
    for name, finding in reading.all_findings.items():
        assert (finding.probability, finding.state) == (expected[name].probability, expected[name].state)
    assert (reading.report, refused.status, no_logits) == (None, "refused", None)
