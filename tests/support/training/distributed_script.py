"""Train small networks, alone or under torchrun, and save each process's batches and results."""

import sys
from itertools import chain
from pathlib import Path

import torch
from torch import nn

from support.training.training_tasks import RegressionTask, create_run
from wetread.recipes.recipe import Recipe
from wetread.training.data.feature_cache import FeatureCache
from wetread.training.engine.distributed import get_rank
from wetread.training.engine.loop import fit


def train_networks(directory):
    """Covers uneven shards, uneven sample weights, batch norm, an unused parameter and a batch of one."""
    recipe = Recipe(name="ranks", epochs=3, batch_size=7, learning_rate=0.02, stop_above=99)
    run = create_run(recipe, directory)
    run.set_seed("data")
    pixels = torch.randint(256, (75, 6, 6), dtype=torch.uint8)
    data = torch.randn(75, 2, 6, 6), torch.randn(75)
    weights = torch.randint(1, 9, (75,))
    network = nn.Sequential(
        nn.Conv2d(2, 3, 3, bias=False), nn.BatchNorm2d(3), nn.Tanh(), nn.Flatten(), nn.Linear(48, 1)
    )
    network.unused = nn.Parameter(torch.ones(2))
    task = RegressionTask(
        network, recipe, *data, torch.arange(40), torch.arange(40, 75), sample_weights=weights
    )
    fit(run, task)
    fit(run, RegressionTask(network[:1], recipe, *data, torch.arange(1), torch.arange(1), name="one sample"))

    mapped_sums = []

    def sum_tokens(tokens):
        mapped_sums.extend(tokens.sum((1, 2)).tolist())
        return tokens.sum((1, 2))

    mapped = FeatureCache(run, nn.Identity(), pixels.numpy()).map_tokens(sum_tokens)
    samples = {split: list(chain.from_iterable(batches)) for split, batches in task.batches.items()}
    return {"state": network.state_dict(), "mapped": mapped, "samples": samples | {"mapped": mapped_sums}}


if __name__ == "__main__":
    torch.save(train_networks(Path(sys.argv[1])), Path(sys.argv[1], f"{get_rank()}.pt"))
