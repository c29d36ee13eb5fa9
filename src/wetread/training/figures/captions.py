"""Train the caption decoder, together with the encoder's tail unless a classifier has trained that."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from wetread.datasets import Example
from wetread.inference.figures.captions import encode_concept_prompt
from wetread.inference.figures.config import FigureConfig
from wetread.language.captions.attributes import mine_attributes
from wetread.language.captions.concepts import MODALITIES, find_named_modalities
from wetread.language.captions.text import CaptionVocabulary
from wetread.language.vocabulary import END_ID
from wetread.networks.decoders.captioner import Captioner
from wetread.networks.decoders.lstm import LstmDecoder
from wetread.networks.figures import FigureNetwork
from wetread.training.data.feature_cache import FeatureCache
from wetread.training.data.selection import find_indices
from wetread.training.data.shared_arrays import write_shared_array
from wetread.training.data.text_batches import TextBatch
from wetread.training.engine.loop import fit
from wetread.training.engine.run import TrainingRun
from wetread.training.engine.task import TrainingTask
from wetread.training.figures.texts import compute_max_caption_length
from wetread.training.figures.training_set import STATISTICS_SAMPLE_SIZE, FigureTrainingSet

NO_IMAGE = -1

_CONCEPT_DROPOUT = 0.4  # the head misses many concepts, so training prompts omit this fraction
_CPU_BUCKET_SIZE = 16
_STORAGE_BATCH_SIZE = 256


@dataclass(frozen=True)
class CaptionSample:
    """A target caption with its image and its prompt.

    Attributes:
        image_index: The figure, or `NO_IMAGE`.
        token_ids: The caption, from the start token to the end token.
        fixed_prompt: The prompt indices of its modality and attributes.
        optional_prompt: The prompt indices of its other concepts, which dropout applies to.
    """

    image_index: int
    token_ids: tuple[int, ...]
    fixed_prompt: list[int]
    optional_prompt: list[int]


def build_caption_samples(
    config: FigureConfig, examples: Sequence[tuple[int, Example]], vocabulary: CaptionVocabulary
) -> list[CaptionSample]:
    """Build one sample per caption.

    Under the rules, the prompt has a modality or an attribute only if the caption names it. The decoder
    thereby learns to name what its prompt has.

    Args:
        config: The model's concepts and attributes.
        examples: Pairs of an image index and an example with its target caption.
        vocabulary: The caption vocabulary.

    Returns:
        The samples.
    """
    recipe, prompt_indices = config.recipe, config.prompt_indices
    training_captions = [
        example.caption for _, example in examples if example.caption and example.split == "train"
    ]
    max_length = compute_max_caption_length(training_captions, recipe)
    samples = []
    for image_index, example in examples:
        if not example.caption:
            continue
        modalities = find_named_modalities(example.caption) if recipe.writer.rules else set(MODALITIES)
        cuis = [cui for cui in example.concepts if cui in prompt_indices]
        fixed_keys: list[str | tuple[str, str]] = [cui for cui in cuis if cui in modalities]
        if config.attributes:
            labels = mine_attributes(example.caption)
            fixed_keys += [
                (name, value)
                for name, values in labels.items()
                for value in sorted(values)
                if name != "modality"
            ]
        samples.append(
            CaptionSample(
                image_index,
                (*vocabulary.encode(example.caption)[:-1][: max_length + 1], END_ID),
                [prompt_indices[key] for key in fixed_keys if key in prompt_indices],
                [prompt_indices[cui] for cui in cuis if cui not in MODALITIES],
            )
        )
    return samples


def compute_samples_fingerprint(
    samples: Sequence[CaptionSample], descriptions: Sequence[Sequence[int]]
) -> str:
    """Hash the decoder's training data, since the run's fingerprint omits the extra text and the glossary.

    Stored checkpoints are found by this name, so the text that is hashed must not change between releases.

    Args:
        samples: The samples.
        descriptions: The token ids of each entry of the prompt table.

    Returns:
        12 hexadecimal digits.
    """
    entries = ", ".join(
        f"Lesson(row={sample.image_index}, tokens={sample.token_ids}, modalities={sample.fixed_prompt}, "
        f"others={sample.optional_prompt})"
        for sample in samples
    )
    return hashlib.sha256(f"([{entries}], {list(map(list, descriptions))})".encode()).hexdigest()[:12]


class _CaptionBucket(NamedTuple):
    images: Tensor
    has_image: Tensor
    prompt: Tensor
    text: TextBatch


class _CaptionTask(TrainingTask[list[_CaptionBucket]]):
    def __init__(
        self,
        run: TrainingRun,
        encoder: nn.Module,
        captioner: Captioner,
        samples: Sequence[CaptionSample],
        load_images: Callable[[Tensor, bool], Tensor],
        validation_images: Tensor,
    ) -> None:
        self._image_indices = torch.tensor([sample.image_index for sample in samples])
        self._lengths = torch.tensor([len(sample.token_ids) - 1 for sample in samples])
        is_validation = torch.isin(self._image_indices, validation_images)
        super().__init__(
            "captions",
            nn.ModuleDict({"encoder": encoder, "captioner": captioner}),
            run.recipe.writer,
            find_indices(~is_validation),
            find_indices(is_validation),
            sample_weights=self._lengths,
            encoder_learning_rate=run.recipe.encoder.learning_rate,
        )
        self._run = run
        self._encoder = encoder
        self._captioner = captioner
        self._samples = samples
        self._load_images = load_images
        # Buckets of similar length avoid most padding. A trainable encoder needs the whole batch, so that all
        # processes synchronize each batch norm once, and on a GPU more calls cost more than the padding.
        is_encoder_trainable = any(parameter.requires_grad for parameter in encoder.parameters())
        self._uses_buckets = run.device.type == "cpu" and not is_encoder_trainable

    def load_batch(self, indices: Tensor) -> list[_CaptionBucket]:
        ordered = indices[self._lengths[indices].argsort(stable=True)]
        return list(
            map(self._load_bucket, ordered.split(_CPU_BUCKET_SIZE if self._uses_buckets else len(ordered)))
        )

    def compute_loss(self, batch: list[_CaptionBucket]) -> dict[str, Tensor]:
        token_count = sum(len(bucket.text.targets) for bucket in batch)
        losses: dict[str, Tensor] = {}
        for bucket in batch:
            for name, loss in self._compute_bucket_loss(bucket).items():
                losses[name] = losses.get(name, 0) + loss * (len(bucket.text.targets) / token_count)
        return losses

    def _load_bucket(self, indices: Tensor) -> _CaptionBucket:
        samples = [self._samples[index] for index in indices.tolist()]
        prompt = torch.tensor([self._sample_prompt(sample) for sample in samples])
        image_indices = self._image_indices[indices]
        return _CaptionBucket(
            self._load_images(image_indices.clamp(min=0), self.network.training),
            self._run.to_device(image_indices != NO_IMAGE),
            self._run.to_device(prompt),
            TextBatch.collate(self._run, [sample.token_ids for sample in samples]),
        )

    def _sample_prompt(self, sample: CaptionSample) -> list[int]:
        dropout = _CONCEPT_DROPOUT if self.network.training else 0
        draws = torch.rand(len(sample.optional_prompt)).tolist()
        kept = [index for index, draw in zip(sample.optional_prompt, draws, strict=True) if draw >= dropout]
        return encode_concept_prompt([*sample.fixed_prompt, *kept])

    def _compute_bucket_loss(self, bucket: _CaptionBucket) -> dict[str, Tensor]:
        decoder, text = self._captioner.decoder, bucket.text
        features = self._encoder(bucket.images).where(bucket.has_image.view(-1, 1, 1), 0)
        regions = self._captioner.append_prompt(features, bucket.prompt)
        losses = {}
        if isinstance(decoder, LstmDecoder):
            states, attention = decoder(regions, text.inputs)
            if self.network.training:  # the attention on each region should sum to about 1 over a caption
                penalties = (1 - attention.where(text.mask[..., None], 0).sum(1)).square().mean(1)
                losses["attention"] = (penalties * text.mask.sum(1)).sum() / len(text.targets)
        else:
            states, _ = decoder.decode_tokens(text.inputs, decoder.encode_memory(regions))
        losses["tokens"] = text.compute_loss(decoder.compute_log_probabilities(text.select_positions(states)))
        return losses


def train_captioner(
    run: TrainingRun,
    network: FigureNetwork,
    config: FigureConfig,
    training_set: FigureTrainingSet,
    features: FeatureCache,
    samples: Sequence[CaptionSample],
) -> Captioner:
    """Train the caption decoder.

    Args:
        run: The training run.
        network: The image network. Its encoder trains in place unless it has a classifier.
        config: The model's vocabulary, concepts and attributes.
        training_set: The images.
        features: The tokens of those images.
        samples: The target captions.

    Returns:
        The decoder.

    Raises:
        WetreadError: If training diverges.
    """
    assert network.regions is not None
    run.set_seed("captions")
    captioner = Captioner(
        run.recipe, len(config.vocabulary), network.regions.shape, config.prompt_descriptions
    )
    is_encoder_final = network.head is not None or network.attribute_head is not None
    if (
        is_encoder_final or not run.recipe.encoder.trained_blocks
    ):  # otherwise the statistics will still change
        sample = training_set.sample_training_indices(STATISTICS_SAMPLE_SIZE)
        network.regions.fit(features.map_tokens(network.encoder, sample))
    encoder: nn.Module = nn.Sequential(network.encoder, network.regions)
    load_images: Callable[[Tensor, bool], Tensor] = features.load_tokens
    if is_encoder_final:
        batches = torch.arange(len(training_set.examples)).split(_STORAGE_BATCH_SIZE)
        chunks = (features.map_tokens(encoder, batch).numpy() for batch in batches)
        shape = (len(training_set.examples), *captioner.feature_shape)
        regions = write_shared_array(run, run.shared_directory / "regions.npy", chunks, np.float16, shape)
        encoder, load_images = nn.Identity(), partial(_load_regions, run, regions)
    directory = run.directory / compute_samples_fingerprint(samples, config.prompt_descriptions)
    directory.mkdir(exist_ok=True)
    task = _CaptionTask(run, encoder, captioner, samples, load_images, training_set.validation_indices)
    fit(replace(run, directory=directory), task)
    return captioner


def _load_regions(run: TrainingRun, regions: NDArray[np.float16], indices: Tensor, augment: bool) -> Tensor:
    return run.to_device(torch.tensor(regions[indices.numpy()])).float()
