"""Train a figure recipe and write its model directory."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from wetread.datasets import Dataset, Example
from wetread.errors import WetreadError
from wetread.inference.figures.config import AttributeConfig, ConceptConfig, FigureConfig
from wetread.inference.model_directory import ENCODER_FILE, compute_model_version, write_config
from wetread.language.captions.anatomy import learn_region_masks
from wetread.language.captions.attributes import ATTRIBUTES
from wetread.language.captions.text import CaptionVocabulary
from wetread.networks.encoders import load_pretrained_encoder
from wetread.networks.figures import FigureNetwork
from wetread.networks.quantization import fake_quantize_weights
from wetread.recipes.recipe import Recipe
from wetread.training.data.feature_cache import FeatureCache
from wetread.training.engine.run import TrainingRun
from wetread.training.figures.captions import NO_IMAGE, build_caption_samples, train_captioner
from wetread.training.figures.classifier import CalibrationResult, train_classifier
from wetread.training.figures.model_card import write_figure_card
from wetread.training.figures.targets import ConceptTargets
from wetread.training.figures.texts import Glossary, get_target_caption, load_extra_captions, read_glossary
from wetread.training.figures.training_set import load_figure_training_set
from wetread.training.onnx_export import export_captioner, export_graph, halve_stored_weights

_MAX_DESCRIPTION_WORDS = 24  # of a concept's name and definition in the decoder's prompt


def train_figure_model(run: TrainingRun, datasets: Sequence[Dataset], model_directory: Path) -> None:
    """Train the heads, then the caption decoder.

    Args:
        run: The training run.
        datasets: The data sets.
        model_directory: An empty directory.

    Raises:
        WetreadError: If the weights or the data do not suit the recipe, or training diverges.
    """
    recipe = run.recipe
    glossary = read_glossary(recipe, datasets)
    extra_examples = load_extra_captions(recipe, datasets)
    run.set_seed("figures")
    backbone = load_pretrained_encoder(recipe.encoder)
    training_set = load_figure_training_set(run, datasets)

    sources = [
        *enumerate(training_set.examples),
        *((NO_IMAGE, replace(example, split="train")) for example in extra_examples),
    ]
    targets = [
        (index, replace(example, caption=get_target_caption(example, recipe))) for index, example in sources
    ]
    captions = [example.caption for _, example in targets if example.caption and example.split == "train"]
    vocabulary = _learn_vocabulary(recipe, captions)
    training_examples = [example for example in training_set.examples if example.split == "train"]
    config = _build_initial_config(recipe, training_examples, captions, glossary, vocabulary)

    logit_count = len(config.concepts) + len(config.likely_words)
    network = FigureNetwork(recipe, backbone, logit_count, config.attribute_logit_count).to(run.device).eval()
    fake_quantize_weights(network.trunk)
    copy_count = min(recipe.data.augmented_copies, recipe.epochs - 1)
    features = FeatureCache(run, network.trunk, training_set.pixels, copy_count)
    result = CalibrationResult(config)
    if config.concepts or config.attributes:
        concept_targets = ConceptTargets(training_set, extra_examples, config, vocabulary)
        result = train_classifier(run, network, config, training_set, features, concept_targets)
    config = result.config
    if config.vocabulary:
        samples = build_caption_samples(config, targets, vocabulary)
        export_captioner(
            model_directory, train_captioner(run, network, config, training_set, features, samples)
        )

    export_graph(model_directory / ENCODER_FILE, network, {"pixels": torch.tensor(training_set.pixels[:1])})
    if recipe.half_precision_weights:
        for filename in config.graphs:
            halve_stored_weights(model_directory / filename)
    config = config.model_copy(
        update={"version": compute_model_version(model_directory, config.model_dump_json())}
    )
    write_config(model_directory, config)
    write_figure_card(
        model_directory,
        replace(result, config=config),
        datasets,
        run.command,
        len(extra_examples),
        training_set,
    )


def _learn_vocabulary(recipe: Recipe, captions: Sequence[str]) -> CaptionVocabulary:
    settings = recipe.captions
    vocabulary = CaptionVocabulary.from_captions(captions, settings.min_count, settings.vocabulary)
    if settings.decoder != "none" and not any(map(vocabulary.find_word_ids, captions)):
        message = f"no word is in {settings.min_count} training captions (captions.min_count)"
        if recipe.writer.rules:
            message += " that name no age, sex, date or size (writer.rules)"
        raise WetreadError(message)
    return vocabulary


def _build_initial_config(
    recipe: Recipe,
    examples: Sequence[Example],
    captions: Sequence[str],
    glossary: Glossary,
    vocabulary: CaptionVocabulary,
) -> FigureConfig:
    """Build the configuration without thresholds or a version."""
    has_head, has_decoder = recipe.concepts.head != "none", recipe.captions.decoder != "none"
    likely_words = []
    if has_head and has_decoder:
        counts = Counter(
            word for example in examples for word in vocabulary.find_word_ids(example.caption or "")
        )
        likely_words = [word for word, _ in counts.most_common(recipe.concepts.words)]
    attributes, region_masks = {}, []
    if recipe.attributes.enabled:
        attributes = {
            name: AttributeConfig(values=list(definition.values)) for name, definition in ATTRIBUTES.items()
        }
    if attributes and has_decoder and recipe.writer.rules:
        region_masks = learn_region_masks(
            list(map(vocabulary.encode, captions)),
            list(map(ATTRIBUTES["region"].find_values, captions)),
            len(vocabulary.tokens),
        )
    return FigureConfig(
        recipe=recipe,
        version="",
        concepts=_list_concepts(recipe, examples, glossary, vocabulary) if has_head else [],
        likely_words=likely_words,
        vocabulary=list(vocabulary.tokens) if has_decoder else [],
        attributes=attributes,
        region_masks=region_masks,
    )


def _list_concepts(
    recipe: Recipe, examples: Sequence[Example], glossary: Glossary, vocabulary: CaptionVocabulary
) -> list[ConceptConfig]:
    """List every concept of the training split, the most frequent first."""
    concepts = []
    for cui, _ in Counter(cui for example in examples for cui in example.concepts).most_common():
        description = ""
        if recipe.captions.conditioned != "none":
            description = glossary.names.get(cui, "")
        if recipe.captions.conditioned == "definitions":
            description += f" {glossary.definitions.get(cui, '')}"
        words = vocabulary.find_word_ids(description)[:_MAX_DESCRIPTION_WORDS]
        concepts.append(ConceptConfig(cui=cui, name=glossary.names.get(cui), words=words))
    return concepts
