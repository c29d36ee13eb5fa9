"""A gate run that version 0.2.0 left unfinished keeps its trained weights."""

import pytest
import torch
from safetensors.torch import save_file

from wetread import InputError
from wetread.inference.chest.view_gate import CLASS_COUNT
from wetread.networks.encoders.dinov2 import Dinov2
from wetread.networks.view_gate import ViewGateNetwork
from wetread.training.view_gate.task import load_single_stage_checkpoint


def test_load_single_stage_checkpoint_keeps_ten_classes_and_encoder(tmp_path):
    network = ViewGateNetwork(Dinov2(28, 1, width=8, heads=2), CLASS_COUNT)
    stored = {
        "epochs": torch.tensor(2),
        "classes.weight": torch.rand(10, 8),
        "classes.weight/exp_avg": torch.rand(10, 8),
        "encoder.blocks.0.mlp.0.weight": torch.rand(32, 8),
    }
    save_file(stored, tmp_path / "gate.safetensors")
    load_single_stage_checkpoint(network, tmp_path / "gate.safetensors")
    assert torch.equal(network.classes.weight[:10], stored["classes.weight"])
    assert torch.equal(network.encoder.blocks[0].mlp[0].weight, stored["encoder.blocks.0.mlp.0.weight"])


def test_load_single_stage_checkpoint_names_damaged_file(tmp_path):
    (tmp_path / "gate.safetensors").write_text("not a checkpoint")
    network = ViewGateNetwork(Dinov2(28, 1, width=8, heads=2), CLASS_COUNT)
    with pytest.raises(InputError, match=r"gate\.safetensors: checkpoint is damaged"):
        load_single_stage_checkpoint(network, tmp_path / "gate.safetensors")
