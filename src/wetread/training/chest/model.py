"""Train a chest model: its classifier and calibration, then its writer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from wetread.datasets import Dataset
from wetread.evaluation.calibration.fitting import fit_calibration
from wetread.evaluation.calibration.model_card import HeldOutPredictions
from wetread.inference.chest.calibration import Calibration
from wetread.inference.chest.config import ChestConfig
from wetread.inference.chest.findings import compute_findings, extract_findings
from wetread.inference.model_directory import ENCODER_FILE, compute_model_version, write_config
from wetread.language.reports.claims import States
from wetread.metrics.localization import PointingResult, score_peaks
from wetread.networks.chest import ImageNetwork, build_image_network
from wetread.networks.encoders import build_encoder, load_pretrained_encoder
from wetread.networks.heads.findings import FindingsNetwork
from wetread.networks.pooling import EmbeddingNetwork, FeatureNetwork
from wetread.networks.quantization import fake_quantize_weights
from wetread.observations import FINDINGS
from wetread.training.chest.boxes import find_held_out_peaks
from wetread.training.chest.external_classifier import copy_external_classifier, predict_external_logits
from wetread.training.chest.findings import train_findings
from wetread.training.chest.model_card import write_chest_card
from wetread.training.chest.multitask.fine_tuning import fine_tune_multitask_model
from wetread.training.chest.multitask.model import train_multitask_model
from wetread.training.chest.training_set import (
    STATISTICS_SAMPLE_SIZE,
    ChestTrainingSet,
    load_chest_training_set,
)
from wetread.training.chest.writers.decoder import train_report_decoder
from wetread.training.chest.writers.image_inputs import build_image_inputs
from wetread.training.chest.writers.neighbors import build_archive
from wetread.training.chest.writers.samples import build_report_samples
from wetread.training.data.feature_cache import FeatureCache
from wetread.training.engine.run import TrainingRun
from wetread.training.onnx_export import export_graph
from wetread.training.pretrained_model import PretrainedModel


@dataclass
class _ClassifierResult:
    """What the classifier stage passes to the writer stage and the model card."""

    calibration: dict[str, Calibration] = field(default_factory=dict)
    logits: NDArray[np.float32] | None = None
    held_out: HeldOutPredictions | None = None
    pointing: Mapping[str, PointingResult] = field(default_factory=dict)


def train_chest_model(run: TrainingRun, datasets: Sequence[Dataset], model_directory: Path) -> None:
    """Train a chest recipe and write its model directory.

    Args:
        run: The training run.
        datasets: The data sets.
        model_directory: An empty directory.

    Raises:
        WetreadError: If the weights or the data do not suit the recipe, or training diverges.
    """
    recipe = run.recipe
    # Weights are loaded before the images are decoded, so that missing weights fail early.
    pretrained = PretrainedModel.from_recipe(recipe)
    initial_model = pretrained if recipe.start else None
    if recipe.head.kind == "multitask":
        if initial_model:
            fine_tune_multitask_model(run, initial_model, datasets, model_directory)
        else:
            train_multitask_model(run, datasets, model_directory)
        return
    source_model = None if recipe.start else pretrained
    classifier = _ClassifierResult()
    if recipe.head.is_external:
        classifier.calibration = copy_external_classifier(run, source_model, datasets, model_directory)
    classifier_crop = source_model.config.recipe.encoder.crop if source_model else "borders"
    network = _create_network(run, initial_model, datasets)
    training_set = load_chest_training_set(run, datasets)
    features = FeatureCache(run, network.trunk, training_set.pixels, recipe.data.augmented_copies)

    if isinstance(network, FindingsNetwork):
        classifier = _train_classifier(run, network, training_set, features, initial_model, datasets)
    elif recipe.head.is_external:
        classifier.logits = predict_external_logits(run, model_directory, training_set, classifier_crop)
        if not classifier.calibration:
            _calibrate(run, classifier, training_set, np.ones(len(training_set.examples), bool), None)

    vocabulary: list[str] = []
    neighbor_count = 0
    if isinstance(network, EmbeddingNetwork):
        embeddings = features.map_tokens(network.embed_tokens)[:, 0].numpy()
        neighbor_count = build_archive(run, training_set, embeddings, model_directory)
    elif initial_model and initial_model.can_reuse_decoder(
        recipe, report_count := _count_reports(training_set)
    ):
        run.progress.log(f"the decoder stays as it is: {report_count} reports are too few to train it")
        vocabulary = initial_model.copy_decoder(model_directory)
    else:
        vocabulary = _train_writer(run, network, training_set, features, classifier, model_directory)

    export_graph(model_directory / ENCODER_FILE, network, {"pixels": torch.tensor(training_set.pixels[:1])})
    config = ChestConfig(
        recipe=recipe,
        version=compute_model_version(
            model_directory, recipe, classifier.calibration, vocabulary, neighbor_count
        ),
        calibration=classifier.calibration,
        vocabulary=vocabulary,
        neighbours=neighbor_count,
        mapped=_select_heatmaps(classifier.pointing, initial_model) if recipe.head.mapped else [],
        classifier_crop=classifier_crop,
    )
    write_config(model_directory, config)
    write_chest_card(model_directory, config, datasets, run.command, classifier.held_out, classifier.pointing)


def _create_network(
    run: TrainingRun, initial_model: PretrainedModel | None, datasets: Sequence[Dataset]
) -> ImageNetwork:
    run.set_seed("findings")
    if initial_model is None:
        network = build_image_network(run.recipe, load_pretrained_encoder(run.recipe.encoder))
    else:
        network = build_image_network(run.recipe, build_encoder(run.recipe.encoder))
        initial_model.check_test_leakage(datasets, "start")
        initial_model.load_weights_into(network)
    fake_quantize_weights(network.to(run.device).eval().trunk)
    return network


def _train_classifier(
    run: TrainingRun,
    network: FindingsNetwork,
    training_set: ChestTrainingSet,
    features: FeatureCache,
    initial_model: PretrainedModel | None,
    datasets: Sequence[Dataset],
) -> _ClassifierResult:
    logits, is_held_out = train_findings(run, network, training_set, features)
    if initial_model:
        is_held_out &= torch.tensor(
            initial_model.find_unseen(datasets, training_set.sources.tolist(), training_set.examples)
        )
    result = _ClassifierResult(logits=logits.numpy())
    if run.recipe.head.mapped:
        result.pointing = score_peaks(find_held_out_peaks(network, training_set, features))
    _calibrate(run, result, training_set, is_held_out.numpy(), initial_model)
    return result


def _calibrate(
    run: TrainingRun,
    result: _ClassifierResult,
    training_set: ChestTrainingSet,
    is_held_out: NDArray[np.bool_],
    initial_model: PretrainedModel | None,
) -> None:
    """Set `result.held_out` and `result.calibration` from the held-out rows of `result.logits`."""
    assert result.logits is not None
    settings = run.recipe.head
    held_out = result.held_out = HeldOutPredictions(
        result.logits[is_held_out],
        training_set.targets.numpy()[is_held_out],
        training_set.sources.numpy()[is_held_out],
        list(compress(training_set.examples, is_held_out)),
    )
    previous = initial_model.config.calibration if initial_model else None
    result.calibration = fit_calibration(
        held_out.logits, held_out.targets, held_out.sources, settings, previous
    )
    unchanged = [name for name, entry in result.calibration.items() if previous and entry is previous[name]]
    if unchanged:
        run.progress.log(f"too few cases to learn from, so kept as they were: {', '.join(unchanged)}")
    if unassessed := [name for name, entry in result.calibration.items() if not entry.assessed]:
        run.progress.log(
            f"not assessed (fewer than head.min_positives={settings.min_positives} positives, or AUROC not "
            f"significantly above head.min_auroc={settings.min_auroc}): {', '.join(unassessed)}"
        )


def _count_reports(training_set: ChestTrainingSet) -> int:
    return len(
        {example.id for example in training_set.examples if example.findings and example.split == "train"}
    )


def _train_writer(
    run: TrainingRun,
    network: FindingsNetwork | FeatureNetwork,
    training_set: ChestTrainingSet,
    features: FeatureCache,
    classifier: _ClassifierResult,
    model_directory: Path,
) -> list[str]:
    """Fit the statistics of the writer's image features, and train the decoder if there is one."""
    sample = training_set.sample_training_indices(STATISTICS_SAMPLE_SIZE)
    network.standardise.fit(features.map_tokens(network.encoder, sample))
    if run.recipe.writer.kind != "transformer":
        return []
    states = _predict_states(run, training_set, classifier)
    samples = build_report_samples(run, training_set.examples, states, classifier.calibration)
    repeat_counts = training_set.compute_repeat_counts(run.recipe.data.upsample).where(
        training_set.is_training, 0
    )
    image_inputs = build_image_inputs(run, network, training_set, features)
    return list(train_report_decoder(run, samples, repeat_counts, image_inputs, model_directory).tokens)


def _predict_states(
    run: TrainingRun, training_set: ChestTrainingSet, classifier: _ClassifierResult
) -> list[States]:
    """Return the states that inference would pass to the writer for each image."""
    if classifier.logits is not None:
        findings = [compute_findings(logits, classifier.calibration) for logits in classifier.logits.tolist()]
    elif run.recipe.head.kind == "reference":
        findings = [extract_findings(example.findings or "") for example in training_set.examples]
    else:
        return [{} for _ in training_set.examples]
    return [{name: finding.state for name, finding in by_name.items()} for by_name in findings]


def _select_heatmaps(
    pointing: Mapping[str, PointingResult], initial_model: PretrainedModel | None
) -> list[str]:
    """A heat map that the data has no boxes to check is shown, unless the starting model hid it."""
    shown_unchecked = (initial_model.config.mapped if initial_model else None) or FINDINGS
    passed = {name for name, result in pointing.items() if not result.clearly_worse}
    return [name for name in FINDINGS if name in passed or (name not in pointing and name in shown_unchecked)]
