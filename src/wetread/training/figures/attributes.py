"""The attribute head's labels, loss and calibration."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wetread.inference.figures.attributes import (
    compute_non_radiology_probability,
    find_logit_slices,
    predict_attribute,
)
from wetread.inference.figures.config import AttributeConfig
from wetread.language.captions.attributes import mine_attributes
from wetread.recipes.figure_settings import AttributeSettings

_TEMPERATURES = np.geomspace(0.5, 5, 41).round(3).tolist()
_MASKED_LOGIT = -1e4
_MIN_REFUSAL_THRESHOLD = 0.5


def build_attribute_labels(captions: Sequence[str], configs: Mapping[str, AttributeConfig]) -> Tensor:
    """Mine the labels of figures from their captions.

    Args:
        captions: One caption per figure.
        configs: The model's attributes.

    Returns:
        A mask of the candidate values [figures, values]. An unlabelled attribute has no candidate.
    """
    rows = []
    for labels in map(mine_attributes, captions):
        rows.append(
            [value in labels.get(name, ()) for name, config in configs.items() for value in config.values]
        )
    return torch.tensor(rows)


def compute_partial_label_loss(logits: Tensor, is_candidate: Tensor) -> Tensor:
    """Compute the negative log-probability that the value is one of the candidates.

    Args:
        logits: One attribute's logits [figures, values].
        is_candidate: The candidates [figures, values].

    Returns:
        One loss per figure, which is 0 if it has no candidate.
    """
    losses = logits.logsumexp(1) - logits.where(is_candidate, _MASKED_LOGIT).logsumexp(1)
    return losses.where(is_candidate.any(1), 0)


def calibrate_attributes(
    logits: Tensor, labels: Tensor, configs: Mapping[str, AttributeConfig], settings: AttributeSettings
) -> dict[str, AttributeConfig]:
    """Fit each attribute's temperature, then the lowest threshold that reaches `settings.min_precision`.

    Args:
        logits: The head's output for held-out figures.
        labels: The result of `build_attribute_labels` for those figures.
        configs: The model's attributes.
        settings: The attributes section of the recipe.

    Returns:
        The calibrated attributes. One that no threshold makes precise enough is never stated.
    """
    calibrated = dict(configs)
    for name, columns in find_logit_slices(configs).items():
        is_labelled = labels[:, columns].any(1)
        if not is_labelled.any():
            continue
        values, is_candidate = logits[is_labelled, columns], labels[is_labelled, columns]
        losses = [
            float(compute_partial_label_loss(values / scale, is_candidate).sum()) for scale in _TEMPERATURES
        ]
        config = AttributeConfig(
            values=configs[name].values, temperature=_TEMPERATURES[int(np.argmin(losses))]
        )
        threshold = _choose_threshold(*score_attribute(values, is_candidate, config), settings)
        calibrated[name] = config.model_copy(update={"threshold": threshold})
    return calibrated


def score_attribute(
    logits: Tensor, is_candidate: Tensor, config: AttributeConfig
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Predict one attribute of labelled figures.

    Args:
        logits: The attribute's logits [figures, values].
        is_candidate: The candidates [figures, values].
        config: The attribute.

    Returns:
        The probability of each prediction, and whether it is correct.
    """
    predictions = [predict_attribute(row, config) for row in logits.numpy()]
    predicted_columns = [config.values.index(prediction.value) for prediction in predictions]
    is_correct = is_candidate.numpy()[np.arange(len(predictions)), predicted_columns]
    return np.array([prediction.probability for prediction in predictions]), is_correct


def choose_refusal_threshold(logits: Tensor, settings: AttributeSettings) -> float:
    """Choose the probability of a non-radiology image above which the model refuses it.

    Args:
        logits: The head's output for held-out radiology figures.
        settings: The attributes section of the recipe.

    Returns:
        0.5, or more if that would refuse over `settings.max_refusal_rate`; 1 if there were no negatives.
    """
    if not settings.negative_fraction:
        return 1.0
    probabilities = compute_non_radiology_probability(logits.numpy())
    return max(
        _MIN_REFUSAL_THRESHOLD,
        float(np.quantile(probabilities, 1 - settings.max_refusal_rate, method="higher")),
    )


def _choose_threshold(
    probabilities: NDArray[np.float64], is_correct: NDArray[np.bool_], settings: AttributeSettings
) -> float | None:
    for threshold in np.arange(settings.min_probability, 1, 0.01).round(2).tolist():
        outcomes = is_correct[probabilities >= threshold]
        # With the Jeffreys prior, a few correct predictions are not enough evidence.
        if (outcomes.sum() + 0.5) / (len(outcomes) + 1) >= settings.min_precision:
            return float(threshold)
    return None
