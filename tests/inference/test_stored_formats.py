"""Models of formats 1 and 2, as earlier releases shipped them, are taken from the git history."""

import io
import subprocess
import tarfile
from pathlib import Path

import pytest

import wetread
from wetread.inference.model_directory import FORMAT_VERSION, write_config

pytestmark = pytest.mark.slow

MODEL_PATH = "src/wetread/models/chest"

# Each commit's model version, and its probabilities for the example under release 0.2.0.
RELEASED_READINGS = {
    "0e366b2": (
        "f66c36b6e614",
        [
            0.0268,
            0.0079,
            0.007,
            0.9627,
            0.8759,
            0.0082,
            0.0988,
            0.3648,
            0.0881,
            0.0614,
            0.0576,
            0.066,
            0.0149,
            0.1764,
        ],
    ),
    "b6073fe": (
        "17262978ae73",
        [
            0.045,
            0.0097,
            0.0153,
            0.9212,
            0.7885,
            0.0152,
            0.1325,
            0.2996,
            0.0958,
            0.0813,
            0.0506,
            0.0584,
            0.0331,
            0.18,
        ],
    ),
}


@pytest.mark.parametrize("commit", RELEASED_READINGS)
def test_stored_model_keeps_probabilities_and_gains_rule_out(commit, example_path, tmp_path):
    command = ["git", "archive", f"{commit}:{MODEL_PATH}"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"commit {commit} is not in this checkout's history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path, filter="data")
    version, probabilities = RELEASED_READINGS[commit]

    model = wetread.load(tmp_path)
    reading = model.read(example_path)
    assert reading.model.version == version
    assert [finding.probability for finding in reading.findings.values()] == pytest.approx(
        probabilities, abs=0.03
    )
    assert reading.states["Lung Lesion"] == "present" and reading.report.findings
    assert reading.states["Pleural Effusion"] == "indeterminate"  # 0.2.0 denied it
    pneumothorax = model.config.calibration["Pneumothorax"]
    assert 0 < pneumothorax.absent_below < 0.02 < pneumothorax.urgent_from < 0.15
    assert model.config.calibration["No Finding"].present_from >= 0.75

    write_config(tmp_path, model.config)
    assert wetread.load(tmp_path).config == model.config
    assert model.config.format_version == FORMAT_VERSION
