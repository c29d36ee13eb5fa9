"""Convert the attribute head's logits to calibrated attributes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from wetread.inference.figures.concepts import FloatArray, compute_sigmoid, compute_softmax
from wetread.inference.figures.config import AttributeConfig
from wetread.language.captions.attributes import ATTRIBUTES, NO_VALUE
from wetread.records.figures import Attribute


def find_logit_slices(attributes: Mapping[str, AttributeConfig]) -> dict[str, slice]:
    """Locate each attribute in the head's output.

    Args:
        attributes: A model's attributes.

    Returns:
        The columns of each attribute's logits.
    """
    slices = {}
    start = 0
    for name, attribute in attributes.items():
        slices[name] = slice(start, start + len(attribute.values))
        start += len(attribute.values)
    return slices


def compute_non_radiology_probability(logits: FloatArray) -> Any:
    """Compute the probability that an image is not a radiology figure.

    Args:
        logits: The head's output [..., logits].

    Returns:
        The probabilities [...].
    """
    return compute_sigmoid(logits[..., -1])


def predict_attribute(logits: FloatArray, config: AttributeConfig) -> Attribute:
    """Choose the most probable value of one attribute.

    Args:
        logits: The attribute's logits for one figure.
        config: Its classes and calibration.

    Returns:
        The value, which is never `NO_VALUE`.
    """
    probabilities = compute_softmax(logits / config.temperature)
    index = int(np.where(np.array(config.values) == NO_VALUE, -1, probabilities).argmax())
    probability = round(float(probabilities[index]), 4)
    return Attribute(
        config.values[index], probability, config.threshold is not None and probability >= config.threshold
    )


def predict_attributes(
    logits: FloatArray, configs: Mapping[str, AttributeConfig], known_modality: str | None = None
) -> dict[str, Attribute]:
    """Predict the attributes that apply to a figure's modality.

    Args:
        logits: The head's output for one figure.
        configs: A model's attributes.
        known_modality: The modality from a DICOM header, which replaces the predicted one.

    Returns:
        The attributes by name. One that depends on the modality is stated only if the modality is.
    """
    attributes = {
        name: predict_attribute(logits[columns], configs[name])
        for name, columns in find_logit_slices(configs).items()
    }
    if known_modality:
        attributes["modality"] = Attribute(known_modality, 1.0, True)
    modality = attributes.get("modality")
    stated_modality = modality.value if modality and modality.stated else None
    return {
        name: Attribute(
            attribute.value,
            attribute.probability,
            attribute.stated and ATTRIBUTES[name].applies_to(stated_modality),
        )
        for name, attribute in attributes.items()
        if ATTRIBUTES[name].applies_to(modality.value if modality else None)
    }
