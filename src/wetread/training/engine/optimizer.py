"""The optimizer of a task, and its learning rate schedule."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import nn

from wetread.recipes.settings import ScheduleSettings
from wetread.training.engine.task import OptimizerOptions, TrainingTask


def create_optimizer(task: TrainingTask[Any]) -> torch.optim.Optimizer:
    """Create AdamW for the trainable parameters of a task.

    Args:
        task: The task, which chooses each parameter's options.

    Returns:
        An optimizer whose groups hold their peak learning rate as `peak_lr`.
    """
    parameters: defaultdict[OptimizerOptions, list[nn.Parameter]] = defaultdict(list)
    for name, parameter in task.network.named_parameters():
        if parameter.requires_grad:
            parameters[task.get_optimizer_options(name, parameter)].append(parameter)
    groups = [
        {"params": members, "peak_lr": options.learning_rate, "weight_decay": options.weight_decay}
        for options, members in parameters.items()
    ]
    return torch.optim.AdamW(groups, fused=True)


def set_learning_rates(optimizer: torch.optim.Optimizer, schedule: ScheduleSettings, progress: float) -> None:
    """Set each group's learning rate: a linear warm-up, then the schedule's decay.

    Args:
        optimizer: An optimizer from `create_optimizer`.
        schedule: The warm-up fraction and the kind of decay.
        progress: The completed fraction of the stage, from 0 to 1.
    """
    if progress < schedule.warm_up:
        factor = progress / schedule.warm_up
    elif schedule.decay == "none":
        factor = 1.0
    else:
        factor = (1 + math.cos(math.pi * (progress - schedule.warm_up) / (1 - schedule.warm_up))) / 2
    for group in optimizer.param_groups:
        group["lr"] = group["peak_lr"] * factor
