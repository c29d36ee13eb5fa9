"""Loading a model directory that is damaged or untrusted."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.synthetic_model import create_model

import wetread
from wetread import InputError
from wetread.imaging import Study
from wetread.imaging.transforms.preprocess import preprocess_image
from wetread.inference.backends.onnx_runtime import open_graph
from wetread.inference.backends.pytorch import read_weights, sanitize_encoder_settings
from wetread.inference.chest.calibration import Calibration
from wetread.inference.chest.writers.neighbors import NeighborArchive
from wetread.inference.model_directory import SHIPPED_MODELS_DIRECTORY, compute_model_version
from wetread.recipes.settings import EncoderSettings


@pytest.fixture
def directory(tmp_path):
    return create_model(tmp_path / "model").folder


def edit_config(directory, change):
    config = json.loads((directory / "config.json").read_text())
    change(config)
    (directory / "config.json").write_text(json.dumps(config))


FILE_DAMAGE = {
    "truncated": (lambda path: os.truncate(path / "encoder.onnx", 5000), "encoder.onnx: cannot be loaded"),
    "empty": (lambda path: os.truncate(path / "encoder.onnx", 0), "encoder.onnx: cannot be loaded"),
    "missing": (
        lambda path: (path / "encoder.onnx").unlink(),
        "encoder.onnx: cannot be loaded: No such file",
    ),
    "nested": (lambda path: (path / "config.json").write_text("[" * 10**5), "config.json cannot be read"),
    "list": (
        lambda path: (path / "config.json").write_text("[]"),
        "not the config of a wetread report model",
    ),
    "pipe": (lambda path: os.mkfifo(path / "cases.jsonl"), "not a regular file"),
}
CONFIG_DAMAGE = {
    "image size": (lambda config: config["recipe"]["encoder"].update(size=112), "image size is 56, not 112"),
    "label count": (lambda config: config["calibration"].pop("Scoliosis"), "label count is 18, not 17"),
    "no calibration": (lambda config: config.update(calibration={}), "14 observations"),
    "unknown key": (lambda config: config.update(color=1), "color.*a newer wetread"),
    "newer format": (lambda config: config.update(format_version=99), "format 99.*upgrade"),
    "unknown map": (lambda config: config.update(mapped=["Gout"]), "mapped findings"),
}


@pytest.mark.parametrize("name", FILE_DAMAGE)
def test_load_names_damaged_file(directory, name, capfd):
    damage, message = FILE_DAMAGE[name]
    damage(directory)
    with pytest.raises(InputError, match=message):
        wetread.load(directory)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", CONFIG_DAMAGE)
def test_load_names_invalid_config(directory, name):
    change, message = CONFIG_DAMAGE[name]
    edit_config(directory, change)
    with pytest.raises(InputError, match=message):
        wetread.load(directory)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["onnx", "torch"])
def test_load_names_mismatched_or_truncated_decoder(tmp_path, engine):
    directory = shutil.copytree(SHIPPED_MODELS_DIRECTORY / "figures", tmp_path / "model")
    edit_config(directory, lambda config: config["vocabulary"].append("extra"))
    edit_config(directory, lambda config: config["region_masks"].append(config["region_masks"][-1]))
    with pytest.raises(InputError, match="onnx: does not fit"):
        wetread.load(directory, engine=engine, device="cpu")
    shutil.copy(SHIPPED_MODELS_DIRECTORY / "figures" / "config.json", directory)
    os.truncate(directory / "decoder.onnx", 5000)
    with pytest.raises(InputError, match=r"decoder\.onnx: cannot be loaded"):
        wetread.load(directory, engine=engine, device="cpu")


def test_graph_names_its_file_for_mismatched_inputs(directory):
    with pytest.raises(InputError, match=r"encoder\.onnx: does not fit"):
        open_graph(directory / "encoder.onnx").run_named({"features": np.zeros(1)})


def test_model_version_depends_on_values_and_weights_only(directory):
    version = compute_model_version(directory, Calibration(slope=2))
    assert version == compute_model_version(directory, Calibration(slope=2).model_dump())
    assert version != compute_model_version(directory, Calibration(slope=3))
    (directory / "encoder.onnx").write_bytes(b"other")
    assert version != compute_model_version(directory, Calibration(slope=2))


def test_load_follows_external_link_only_in_hub_cache(directory, tmp_path):
    model = wetread.load(directory)
    blobs = shutil.copytree(model.folder, tmp_path / "blobs")
    for link_directory in (tmp_path / "snapshots" / "abc", tmp_path / "models" / "abc"):
        link_directory.mkdir(parents=True)
        for blob in blobs.iterdir():
            (link_directory / blob.name).symlink_to(blob)
    (tmp_path / "latest").symlink_to(blobs)
    assert wetread.load(tmp_path / "snapshots" / "abc").identity == model.identity
    assert wetread.load(tmp_path / "latest").identity == model.identity
    with pytest.raises(InputError, match="leads out of the model directory"):
        wetread.load(tmp_path / "models" / "abc")


@pytest.mark.parametrize("load", [open_graph, read_weights])
@pytest.mark.parametrize("location", ["other", "../other", "{}/other"])
def test_graph_cannot_load_external_weights(tmp_path, monkeypatch, load, location):
    path = tmp_path / "model" / "encoder.onnx"
    path.parent.mkdir()
    monkeypatch.chdir(tmp_path)
    for parent in (tmp_path, path.parent):
        (parent / "other").write_bytes(bytes(4096))
    graph = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]> g (float[1024] x) => (float[1024] y) { y = Add(x, w) }'
    )
    graph.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(1024, np.float32), "w"))
    path.write_bytes(graph.SerializeToString())
    assert load(path)
    onnx.external_data_helper.set_external_data(graph.graph.initializer[0], location.format(tmp_path))
    graph.graph.initializer[0].ClearField("raw_data")
    path.write_bytes(graph.SerializeToString())
    with pytest.raises(InputError, match="cannot be loaded"):
        load(path)


def test_neighbor_archive_rejects_pickle(tmp_path):
    np.save(tmp_path / "embeddings.npy", np.array([{}]))
    (tmp_path / "cases.jsonl").touch()
    with pytest.raises(InputError, match="allow_pickle"):
        NeighborArchive.load(tmp_path)


@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "timm", "architecture": "local-dir:../other"},
        {"kind": "huggingface", "weights": "../other"},
        {"second": {"kind": "huggingface", "config": {"vision": {"backbone": "../other"}}}},
    ],
)
def test_sanitize_rejects_external_encoder(settings):
    with pytest.raises(InputError, match="outside the model directory"):
        sanitize_encoder_settings(EncoderSettings(**settings), Path("model"))


def test_sanitize_removes_code_loading_keys():
    config = {"model_type": "vit", "auto_map": {"AutoModel": "x.Y"}, "inner": {"attn_implementation": "a/b"}}
    cleaned = sanitize_encoder_settings(EncoderSettings(kind="huggingface", config=config), Path("model"))
    assert cleaned.config == {"model_type": "vit", "inner": {}}


@pytest.mark.parametrize(("name", "module"), [("chest", "chest.model"), ("figures", "figures.model")])
def test_read_studies_isolates_unexpected_error(name, module, chest_pixels, monkeypatch):
    def preprocess_or_fail(pixels, *others):
        if len(pixels) != len(chest_pixels):
            raise MemoryError
        return preprocess_image(pixels, *others)

    monkeypatch.setattr(f"wetread.inference.{module}.preprocess_image", preprocess_or_fail)
    failed, succeeded = wetread.load(name).read_studies(
        [Study("a", (chest_pixels[1:],)), Study("b", (chest_pixels,))]
    )
    assert (failed.status, failed.reason, succeeded.status) == (
        "error",
        "a: could not be read (MemoryError())",
        "ok",
    )
