import numpy as np
import PIL.Image
import pytest
import torch

from wetread import InputError
from wetread.inference.figures.attributes import predict_attributes
from wetread.inference.figures.config import AttributeConfig
from wetread.recipes.figure_settings import AttributeSettings
from wetread.training.figures.attributes import (
    calibrate_attributes,
    choose_refusal_threshold,
    compute_partial_label_loss,
)
from wetread.training.figures.negatives import generate_negatives, list_negative_images


def test_partial_label_loss_sums_candidates_and_ignores_unlabelled():
    logits = torch.zeros(3, 4, requires_grad=True)
    losses = compute_partial_label_loss(
        logits, torch.tensor([[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 0, 0]]).bool()
    )
    losses.sum().backward()
    assert losses.tolist() == pytest.approx([np.log(4), np.log(2), 0])
    assert not logits.grad[2].any()


def test_calibration_recovers_temperature_and_never_states_noise():
    torch.manual_seed(0)
    true_logits = 2 * torch.randn(2000, 2)
    labels = torch.cat(
        [torch.eye(2)[torch.multinomial(p, 1)[:, 0]] for p in (true_logits.softmax(1), torch.ones(2000, 2))],
        1,
    )
    logits = torch.cat([3 * true_logits, torch.randn(2000, 3)], 1)
    configs = {
        "modality": AttributeConfig(values=["CT", "MRI"]),
        "region": AttributeConfig(values=["head", "neck"]),
    }
    calibrated = calibrate_attributes(logits, labels.bool(), configs, AttributeSettings(min_precision=0.95))
    assert calibrated["modality"].temperature == pytest.approx(3, rel=0.15)
    is_stated = true_logits.softmax(1).amax(1) >= calibrated["modality"].threshold
    assert true_logits.softmax(1).amax(1)[is_stated].mean() == pytest.approx(0.95, abs=0.015)
    assert calibrated["region"].threshold is None


def test_refusal_threshold_bounds_refused_figures():
    logits = torch.linspace(-9, 1, 1000)[:, None]
    assert (logits.sigmoid() > choose_refusal_threshold(logits, AttributeSettings())).sum() <= 5
    assert choose_refusal_threshold(logits - 5, AttributeSettings()) == 0.5
    assert choose_refusal_threshold(logits, AttributeSettings(negative_fraction=0)) == 1


def test_dependent_attribute_is_stated_only_with_its_modality():
    configs = {
        "modality": AttributeConfig(values=["CT", "Ultrasound"], threshold=0.9),
        "plane": AttributeConfig(values=["", "axial"], threshold=0.9),
    }

    def predict_stated(*logits, known_modality=None):
        attributes = predict_attributes(np.float32([*logits, 0]), configs, known_modality)
        return {name: attribute.stated for name, attribute in attributes.items()}

    assert predict_stated(9, 0, 0, 9) == {"modality": True, "plane": True}
    assert predict_stated(9, 0, 9, 0) == {"modality": True, "plane": False}
    assert predict_stated(1, 0, 0, 9) == {"modality": False, "plane": False}
    assert predict_stated(0, 9, 0, 9) == {"modality": True}
    assert predict_stated(0, 9, 0, 9, known_modality="CT") == {"modality": True, "plane": True}


def test_negatives_are_seeded_distinct_and_include_user_images(tmp_path):
    with pytest.raises(InputError, match=r"attributes\.negatives"):
        list_negative_images(str(tmp_path))
    PIL.Image.linear_gradient("L").save(tmp_path / "photo.PNG")
    paths = list_negative_images(str(tmp_path))
    first, repeated = (np.stack(list(generate_negatives(15, 32, paths, seed=0))) for _ in range(2))
    assert first.shape == (15, 32, 32) and np.array_equal(first, repeated)
    is_gradient = (np.diff(first.astype(int), axis=1) >= 0).all((1, 2))
    assert is_gradient.tolist() == [True] * 9 + [False] * 6
