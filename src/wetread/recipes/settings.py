"""The sections of a recipe: the settings of its data, encoder, head and writer."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from wetread.observations import FINDINGS

UnitFraction = Annotated[float, Field(ge=0, lt=1)]
Crop = Literal["borders", "chest", "lungs"]
NoneAsString = BeforeValidator(lambda value: None if value == "none" else value)  # TOML has no null


class ConfigSection(BaseModel):
    """An immutable part of a recipe or a config.json. Unknown keys are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ScheduleSettings(ConfigSection):
    """How one stage is trained, with AdamW.

    Attributes:
        epochs: The number of passes over the training samples.
        batch_size: The number of samples per step, over all processes.
        learning_rate: The peak learning rate of everything but the encoder.
        weight_decay: AdamW's weight decay.
        warm_up: The fraction of the stage over which the learning rate rises from 0.
        decay: How the learning rate falls after the warm-up.
        clip: The largest norm of the gradient.
        stop_above: Stop when the validation loss exceeds its minimum by this fraction, and keep the best
            epoch.
        time_limit: The most seconds that a stage may train. The learning rate schedule shortens to fit.
        checkpoint_interval: The fewest seconds between checkpoints. With 0, every epoch writes one.
    """

    epochs: PositiveInt = 10
    batch_size: PositiveInt = 64
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.05
    warm_up: UnitFraction = 0.1
    decay: Literal["cosine", "none"] = "cosine"
    clip: PositiveFloat = 1.0
    stop_above: Annotated[NonNegativeFloat | None, NoneAsString] = None
    time_limit: Annotated[PositiveFloat | None, NoneAsString] = None
    checkpoint_interval: NonNegativeFloat = 0.0


class TransformerSettings(ConfigSection):
    """The shape of a transformer layer.

    Attributes:
        width: The number of channels of a token.
        heads: The number of attention heads. It must divide `width`.
    """

    width: PositiveInt
    heads: PositiveInt

    @model_validator(mode="after")
    def _validate_heads(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width={self.width} is not divisible by heads={self.heads}")
        return self


class DataSettings(ConfigSection):
    """How the data is split, labelled and augmented.

    Attributes:
        preparation: `paper` removes duplicate reports and splits the patients anew, as the chest report paper
            does. It trains on part of a published test split.
        tuning_share: Divide all held-out patients anew: this fraction for validation, and the rest for test.
        uncertain: Whether an uncertain label counts as present, as absent, or is ignored.
        lateral: Whether the decoder also reads the lateral view.
        augmented_copies: The number of augmented copies of each image that training draws from.
        upsample: An epoch repeats an image with a rare finding up to this many times.
    """

    preparation: Literal["none", "paper"] = "none"
    tuning_share: Annotated[Annotated[float, Field(gt=0, lt=1)] | None, NoneAsString] = None
    uncertain: Literal["ones", "zeros", "ignore"] = "ones"
    lateral: bool = False
    augmented_copies: NonNegativeInt = 0
    upsample: PositiveInt = 1


class EncoderSettings(TransformerSettings):
    """The image encoder.

    Attributes:
        kind: The family of networks.
        weights: A Hugging Face repository, a directory or a file.
        pretrained: Whether to load `weights`. Otherwise training starts from random weights.
        architecture: timm's name for the network, if `weights` does not end in it.
        config: The configuration of a Hugging Face model. Training fills it in.
        width: The width of a DINOv2.
        heads: The number of attention heads of a DINOv2.
        size: The side of the input, in pixels.
        crop: The part of an image that the encoder receives.
        blocks: The number of DINOv2 blocks to keep.
        joined: The output of this earlier DINOv2 block is concatenated with that of the last. 0 means none.
        trained_blocks: The number of final blocks that are trained, or `all` for the whole network.
        learning_rate: The peak learning rate of the trained blocks.
        layer_decay: The ratio of a block's learning rate to the next one's, in figure, gate and multitask
            models.
        drop_path: The rate of stochastic depth, in figure, gate and multitask models.
        cache: Whether the output of the frozen blocks is computed once and kept on disk.
        second: Another encoder, whose channels are concatenated with this one's.
    """

    kind: Literal["dinov2", "timm", "huggingface", "torchxrayvision", "unet"] = "dinov2"
    weights: str = "facebook/dinov2-small"
    pretrained: bool = True
    architecture: str = ""
    config: dict[str, Any] = Field(default_factory=dict)
    width: PositiveInt = 384
    heads: PositiveInt = 6
    size: Annotated[int, Field(ge=32)] = 224
    crop: Crop = "borders"
    blocks: PositiveInt = 6
    joined: NonNegativeInt = 0
    trained_blocks: NonNegativeInt | Literal["all"] = 0
    learning_rate: PositiveFloat = 1e-4
    layer_decay: PositiveFloat = 1.0
    drop_path: UnitFraction = 0.0
    cache: bool = True
    second: "EncoderSettings | None" = None

    @model_validator(mode="after")
    def _validate_shape(self) -> Self:
        if self.size % (multiple := {"dinov2": 14, "unet": 16}.get(self.kind, 1)):
            raise ValueError(f'size must be a multiple of {multiple} for kind="{self.kind}"; got {self.size}')
        if self.kind == "dinov2" and self.trained_blocks != "all" and self.trained_blocks > self.blocks:
            raise ValueError(f"trained_blocks={self.trained_blocks} exceeds blocks={self.blocks}")
        return self


class HeadSettings(ConfigSection):
    """The source of a chest model's findings.

    Attributes:
        kind: A classifier of the model's own, another model's, the reference report's labels, or none.
        weights: The wetread model for `kind = "model"`, or TorchXRayVision's weights.
        loss: `weighted` gives each finding's positives the total weight of its negatives. The weight of
            one positive is at most 50.
        maps: Whether an attention head gives heat maps.
        boxes: The weight of the loss that draws an attention head to annotated boxes.
        places: The side of the grid on which an attention head learns positions. 0 learns one per patch.
        patch_dropout: The fraction of patches that each step of an attention head omits.
        channel_dropout: The dropout rate of an attention head's input channels.
        width: The width of the head's hidden layer.
        dropout: The dropout rate of the head.
        folds: The number of cross-validation folds, each of which trains one member of an ensemble.
        members: Train only this many of the folds.
        min_positives: The held-out positives that a finding needs to be assessed.
        min_auroc: A finding is assessed only if its held-out AUROC is significantly above this.
    """

    kind: Literal["attention", "linear", "multitask", "model", "torchxrayvision", "reference", "none"] = (
        "attention"
    )
    weights: str = ""
    loss: Literal["plain", "weighted"] = "plain"
    maps: bool = False
    boxes: NonNegativeFloat = 0.0
    places: NonNegativeInt = 0
    patch_dropout: UnitFraction = 0.0
    channel_dropout: UnitFraction = 0.0
    width: PositiveInt = 128
    dropout: UnitFraction = 0.1
    folds: Annotated[int, Field(ge=2)] = 5
    members: Annotated[PositiveInt | None, NoneAsString] = None
    min_positives: PositiveInt = 10
    min_auroc: Annotated[float, Field(ge=0, lt=1)] = 0.5

    @property
    def trained(self) -> bool:
        """Whether the model has a head of its own."""
        return self.kind in ("attention", "linear")

    @property
    def is_fine_tunable(self) -> bool:
        """Whether the model's own classifier can start another run."""
        return self.trained or self.kind == "multitask"

    @property
    def mapped(self) -> bool:
        """Whether the model gives heat maps."""
        return self.maps and self.kind == "attention"

    @property
    def is_external(self) -> bool:
        """Whether the findings are another classifier's."""
        return self.kind in ("model", "torchxrayvision")

    @property
    def member_count(self) -> int:
        """The number of ensemble members."""
        return min(self.members or self.folds, self.folds)


class WriterSettings(ScheduleSettings, TransformerSettings):
    """The writer of a report, or the decoder of a figure model. Its schedule defaults to the recipe's.

    Attributes:
        kind: A transformer decoder, sentences composed from the findings, fixed templates, or retrieval.
        rules: Whether the decoder learns and writes only what the draft rules or caption rules allow.
        consensus: Under the rules, learn the most typical wording for each set of findings.
        width: The width of the decoder.
        heads: The number of attention heads of the decoder.
        layers: The number of decoder layers.
        encoder_layers: The number of self-attention layers over the image's regions.
        feed_forward: The width of a layer's MLP. By default, four times `width`.
        regions: The image's patches are pooled to this many per side. 0 keeps them all.
        dropout: The dropout rate within the decoder.
        embedding_dropout: The dropout rate of its input embeddings.
        vocabulary: Whole words in lower case or as written, or WordPiece subwords.
        pieces: The size of a WordPiece vocabulary.
        contrastive: The weight of the loss that makes reports with equal labels have similar hidden states.
        max_tokens: The greatest length of a text.
        beams: The width of the beam search. 1 is greedy search.
        length_reward: What the search adds to a text's log-probability per token.
        sentences: Templates of your own, by finding and state.
        max_neighbours: The largest number of neighbors that retrieval may choose.
    """

    kind: Literal["transformer", "composer", "template", "neighbours"] = "transformer"
    rules: bool = True
    consensus: bool = False
    width: PositiveInt = 128
    heads: PositiveInt = 4
    layers: PositiveInt = 2
    encoder_layers: NonNegativeInt = 0
    feed_forward: PositiveInt | None = None
    regions: NonNegativeInt = 4
    dropout: UnitFraction = 0.1
    embedding_dropout: UnitFraction = 0.0
    vocabulary: Literal["uncased", "cased", "wordpiece"] = "uncased"
    pieces: PositiveInt = 1000
    contrastive: NonNegativeFloat = 0.0
    max_tokens: Annotated[int, Field(ge=16)] = 96
    beams: PositiveInt = 4
    length_reward: float = 0.0
    sentences: dict[str, dict[Literal["present", "uncertain", "absent"], str]] = Field(default_factory=dict)
    max_neighbours: PositiveInt = 50

    @field_validator("sentences")
    @classmethod
    def _validate_sentence_keys(cls, sentences: dict[str, Any]) -> dict[str, Any]:
        if unknown := sorted(set(sentences) - set(FINDINGS)):
            raise ValueError(f'"{unknown[0]}" is none of {", ".join(FINDINGS)}')
        return sentences
