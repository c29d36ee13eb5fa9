import copy
from itertools import count
from types import SimpleNamespace

import pytest
import torch
from support.training.training_tasks import RegressionTask, create_run

from wetread import WetreadError
from wetread.recipes.recipe import Recipe
from wetread.training.engine import loop
from wetread.training.engine.loop import fit
from wetread.training.engine.task import OptimizerOptions

INPUTS = torch.randn(64, 4, generator=torch.Generator().manual_seed(0))
TARGETS = INPUTS @ torch.tensor([1.0, -2.0, 0.5, 0.0])


def train_line(directory, targets=TARGETS, interrupt_step=None, task_class=RegressionTask, **settings):
    recipe = Recipe(**{"name": "line", "epochs": 20, "batch_size": 16, "learning_rate": 0.1} | settings)
    run = create_run(recipe, directory, quiet=False)
    run.set_seed("line")
    network = torch.nn.Sequential(torch.nn.Dropout(0.02), torch.nn.Linear(4, 1))
    task = task_class(network, recipe, INPUTS, targets, torch.arange(64), interrupt_step=interrupt_step)
    fit(run, task)
    return network(INPUTS)[:, 0].detach(), task


def test_fit_converges_and_follows_seed(tmp_path):
    first, repeated, reseeded = (
        train_line(tmp_path / name, seed=seed)[0] for name, seed in ["a0", "b0", "c1"]
    )
    assert (first - TARGETS).abs().mean() < 0.2
    assert torch.equal(first, repeated)
    assert not torch.equal(first, reseeded)


def test_fit_resumes_to_identical_weights(tmp_path):
    expected, _ = train_line(tmp_path / "complete")
    with pytest.raises(KeyboardInterrupt):
        train_line(tmp_path / "interrupted", interrupt_step=14)
    resumed, task = train_line(tmp_path / "interrupted")
    assert len(task.batches["training"]) == 80 - 12  # three epochs of four steps were saved
    assert torch.equal(resumed, expected)


def test_fit_resumes_channels_last_convolution(tmp_path):
    def train_kernel(directory, interrupt_step=None):
        run = create_run(Recipe(name="", epochs=4, learning_rate=0.1), directory)
        run.set_seed("kernel")
        network = torch.nn.Conv2d(2, 3, 3)
        data = INPUTS.view(8, 2, 4, 4), torch.ones(8)
        fit(run, RegressionTask(network, run.recipe, *data, torch.arange(8), interrupt_step=interrupt_step))
        return network.weight

    with pytest.raises(KeyboardInterrupt):
        train_kernel(tmp_path / "interrupted", interrupt_step=3)
    resumed = train_kernel(tmp_path / "interrupted")
    assert torch.equal(resumed, train_kernel(tmp_path / "complete"))
    assert resumed.is_contiguous()


def test_fit_mixed_precision_leaves_float32_network(tmp_path, monkeypatch):
    expected, _ = train_line(tmp_path / "float32")
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", "bf16")
    mixed, _ = train_line(tmp_path / "mixed")
    assert 0 < (mixed - expected).abs().max() < 0.1
    assert not torch.equal(mixed, mixed.bfloat16().float())


def test_fit_rejects_nan_loss_without_checkpoint(tmp_path):
    with pytest.raises(WetreadError, match=r"loss is nan in epoch 1; reduce learning_rate \(currently 0.1\)"):
        train_line(tmp_path, targets=TARGETS * torch.nan)
    assert not list(tmp_path.iterdir())


def test_fit_uses_task_sampler_options_and_named_losses(tmp_path, capfd):
    class CustomTask(RegressionTask):
        def sample_epoch(self, epoch):
            return torch.arange(16) + epoch

        def get_optimizer_options(self, name, parameter):
            self.initial_bias = self.network[1].bias.detach().clone()
            return OptimizerOptions(0.0 if name.endswith("bias") else 0.1, 0.0)

        def compute_loss(self, batch):
            return {**super().compute_loss(batch), "constant": torch.tensor(2.0)}

    _, task = train_line(tmp_path, task_class=CustomTask, epochs=2)
    assert task.batches["training"] == [list(range(16)), list(range(1, 17))]
    assert torch.equal(task.network[1].bias, task.initial_bias)
    assert "constant 2.0000" in capfd.readouterr().err


def test_fit_time_limit_ends_schedule_and_survives_resuming(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=count().__next__))
    predictions, task = train_line(tmp_path, epochs=10_000, time_limit=80, checkpoint_interval=1000)
    assert 40 < len(task.batches["training"]) < 120
    assert (predictions - TARGETS).abs().mean() < 0.2
    resumed, task = train_line(tmp_path, epochs=10_000, time_limit=80, checkpoint_interval=1000)
    assert not task.batches["training"]
    assert torch.equal(resumed, predictions)


@pytest.mark.parametrize("interrupt_epoch", [None, 4])
def test_fit_stops_early_and_restores_best_epoch(tmp_path, interrupt_epoch):
    run = create_run(Recipe(name="line", epochs=9, stop_above=0.05, decay="none", warm_up=0), tmp_path)
    validation_losses = [3.0, 2.0, 2.08, 2.06, 2.2, 1.0]
    states = []

    def train_network(interrupt_epoch):
        class ScriptedTask(RegressionTask):
            def compute_loss(self, batch):
                if self.network.training:
                    return super().compute_loss(batch)
                if len(states) + 1 == interrupt_epoch:
                    raise KeyboardInterrupt
                states.append(copy.deepcopy(self.network.state_dict()))
                return {"scripted": torch.tensor(validation_losses[len(states) - 1])}

        network = torch.nn.BatchNorm1d(4)
        fit(run, ScriptedTask(network, run.recipe, INPUTS, TARGETS, torch.arange(32), torch.arange(32, 64)))
        return network.state_dict()

    if interrupt_epoch:
        with pytest.raises(KeyboardInterrupt):
            train_network(interrupt_epoch)
    final_state = train_network(None)
    assert len(states) == 5
    assert states[-1]["num_batches_tracked"] == 5
    torch.testing.assert_close(final_state, states[1])
