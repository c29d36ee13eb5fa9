"""A loaded figure model, which gives images their attributes, concepts and caption."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from wetread.errors import InputError, RefusedError, WetreadError
from wetread.formats.tabular.frames import ReadingStream
from wetread.imaging import Image, ImageSource, Study, load_image
from wetread.imaging.arrays import find_unreadable_cause
from wetread.imaging.image import Frame
from wetread.imaging.loader import get_source_name
from wetread.imaging.printed_text import printed_text as read_printed_text
from wetread.imaging.studies.grouping import key_image, resolve_study
from wetread.imaging.transforms.preprocess import preprocess_image
from wetread.inference.backends.devices import BackendConfig, EngineName
from wetread.inference.backends.onnx_runtime import Graph
from wetread.inference.base_model import NON_FINITE_OUTPUT_MESSAGE, ImageModel, are_finite, diagnose_error
from wetread.inference.figures.attributes import compute_non_radiology_probability, predict_attributes
from wetread.inference.figures.captions import CaptionInputs, CaptionWriter
from wetread.inference.figures.concepts import (
    DICOM_MODALITY_CUIS,
    FloatArray,
    compute_concept_probabilities,
    find_exclusive_indices,
    select_concepts,
)
from wetread.inference.figures.config import FigureConfig
from wetread.inference.inputs import Inputs, iterate_studies
from wetread.inference.model_directory import read_config
from wetread.inference.pipeline import Outputs, PreprocessedStudy, skip_encoder
from wetread.language.captions.attributes import compose_brief_caption
from wetread.language.captions.concepts import MODALITIES, MODALITY_CUIS
from wetread.language.vocabulary import split_words
from wetread.records.base import Diagnostic, ModelIdentity, Status
from wetread.records.figures import AttentionWeights, Attribute, Concept, FigureReading

CaptionStyle = Literal["brief", "full"]

MIN_IMAGE_SIZE = 16  # pixels

_PROBABILITY_DIGITS = 4


@dataclass(frozen=True)
class _ReadOptions:
    style: CaptionStyle
    frame: Frame
    printed_text: bool
    attention: bool


@dataclass(frozen=True)
class _EncodedFigure:
    """A reading, with the decoder's inputs if it still needs a full caption."""

    reading: FigureReading
    caption_inputs: CaptionInputs | None = None
    pixels: NDArray[np.uint8] | None = None


class FigureModel(ImageModel[FigureReading, _EncodedFigure, _ReadOptions]):
    """A model for radiology figures. It is safe to share between threads.

    Args:
        folder: The model directory.
        engine: "onnx" or "torch". By default, the one that suits the device.
        device: "cpu", "cuda", "cuda:N", "mps" or "auto".

    Raises:
        InputError: If the directory does not hold a valid figure model.
    """

    config: FigureConfig

    def __init__(
        self, folder: Path, engine: EngineName | BackendConfig | None = None, device: str = "cpu"
    ) -> None:
        self.config = read_config(folder, FigureConfig)
        self.identity = ModelIdentity(self.config.recipe.name, self.config.version)
        super().__init__(folder, engine, device)
        self._cuis = [concept.cui for concept in self.config.concepts]
        self._thresholds = np.array([concept.threshold for concept in self.config.concepts], np.float32)
        self._exclusive_indices = find_exclusive_indices(self._cuis, self.config.recipe.concepts.grouped)

    def read(
        self,
        figure: ImageSource | Sequence[ImageSource] | Study,
        *,
        style: CaptionStyle = "brief",
        frame: Frame = "middle",
        printed_text: bool = False,
        attention: bool = False,
    ) -> FigureReading:
        """Read one figure.

        Args:
            figure: A file, a pydicom Dataset, a PIL image, an array, or a series as a directory or a list.
            style: "brief" states only the confident attributes, and "full" is free text from the decoder. A
                model that can write only one style writes that one.
            frame: The frame of a multi-frame file, from 0.
            printed_text: Whether a full caption favors words printed in the image. It needs the `ocr`
                extra, and implies the full style.
            attention: Whether to keep an LSTM decoder's attention for each word of the caption. It implies
                the full style.

        Returns:
            The reading. A refused or unreadable image gives a reading with that status, not an exception.

        Raises:
            WetreadError: If the model does not support an option.
        """
        options = self._resolve_options(style, frame, printed_text, attention)
        return self._read_one(resolve_study(figure), options)

    def read_all(
        self,
        paths: Inputs,
        *,
        style: CaptionStyle = "brief",
        frame: Frame = "middle",
        printed_text: bool = False,
        attention: bool = False,
    ) -> ReadingStream[FigureReading]:
        """Read every figure and DICOM study in files and directories.

        Args:
            paths: Files and directories, or PIL images, arrays or tensors, each of which is one figure.
            style: As for `read`.
            frame: As for `read`.
            printed_text: As for `read`.
            attention: As for `read`.

        Returns:
            A stream of readings.

        Raises:
            WetreadError: If the model does not support an option.
        """
        return self.read_studies(
            iterate_studies(paths), style=style, frame=frame, printed_text=printed_text, attention=attention
        )

    def read_studies(
        self,
        studies: Iterable[Study],
        *,
        style: CaptionStyle = "brief",
        frame: Frame = "middle",
        printed_text: bool = False,
        attention: bool = False,
    ) -> ReadingStream[FigureReading]:
        """Read studies on all cores, holding only a few images in memory at a time.

        Args:
            studies: The studies.
            style: As for `read`.
            frame: As for `read`.
            printed_text: As for `read`.
            attention: As for `read`.

        Returns:
            A stream of readings, in the order of `studies`.

        Raises:
            WetreadError: If the model does not support an option.
        """
        options = self._resolve_options(style, frame, printed_text, attention)
        return self._read_stream(studies, options)

    def _load_writer(self, graphs: Mapping[str, Graph]) -> None:
        self._writer = CaptionWriter(self.config, graphs) if self.config.vocabulary else None

    def _preprocess_image(self, image: Image) -> NDArray[np.uint8]:
        return preprocess_image(image.pixels, self.config.recipe.encoder.size)

    def _resolve_options(
        self, style: CaptionStyle, frame: Frame, printed_text: bool, attention: bool
    ) -> _ReadOptions:
        if style not in get_args(CaptionStyle):
            raise WetreadError(f'style must be "brief" or "full"; got {style!r}')
        if printed_text and not self._writer:
            raise InputError(self.identity.name, "has no caption decoder, so it cannot use printed text")
        if attention and self.config.recipe.captions.decoder != "lstm":
            raise InputError(self.identity.name, "has no attention to show; that needs a resnet-lstm model")
        if not self._writer:
            style = "brief"
        elif printed_text or attention or not self.config.attributes:  # only the decoder uses these options
            style = "full"
        return _ReadOptions(style, frame, printed_text, attention)

    def _preprocess(self, study: Study, options: _ReadOptions) -> PreprocessedStudy[_EncodedFigure]:
        reading = FigureReading(id=study.id, images=(), status=Status.OK, model=self.identity)
        try:
            if not study.images:
                raise InputError(study.id, "no image of this study was found")
            source = key_image(study)
            other_names = (get_source_name(other) for other in study.images if other is not source)
            reading = replace(reading, images=(get_source_name(source), *other_names))
            image = load_image(source, options.frame)
            if cause := find_unreadable_cause(image.pixels, MIN_IMAGE_SIZE):
                raise RefusedError(image.name, cause)
            pixels = self._preprocess_image(image)
        except Exception as error:
            status = Status.REFUSED if isinstance(error, RefusedError) else Status.ERROR
            return skip_encoder(
                _EncodedFigure(reading.mark_failed(status, [diagnose_error(study.id, error)]))
            )
        printed_text = read_printed_text(image) if options.printed_text else ""
        header_modality = DICOM_MODALITY_CUIS.get(image.modality or "")
        return PreprocessedStudy(
            [pixels], partial(self._postprocess, reading, pixels, header_modality, printed_text, options)
        )

    def _postprocess(
        self,
        reading: FigureReading,
        pixels: NDArray[np.uint8],
        header_modality: str | None,
        printed_text: str,
        options: _ReadOptions,
        encoded: list[Outputs],
    ) -> _EncodedFigure:
        if not are_finite(encoded):
            error = Diagnostic(reading.id, NON_FINITE_OUTPUT_MESSAGE)
            return _EncodedFigure(reading.mark_failed(Status.ERROR, [error]))
        (outputs,) = encoded
        attributes = {}
        if self.config.attributes:
            if compute_non_radiology_probability(outputs["attributes"]) > self.config.refusal_threshold:
                error = Diagnostic(reading.images[0], "does not look like a radiology image")
                return _EncodedFigure(reading.mark_failed(Status.REFUSED, [error]))
            known_modality = MODALITIES[header_modality].name if header_modality else None
            attributes = predict_attributes(outputs["attributes"], self.config.attributes, known_modality)
        probabilities = np.zeros(0, np.float32)
        if self._cuis:
            probabilities = compute_concept_probabilities(outputs["logits"], self._exclusive_indices)
        concepts = self._select_concepts(probabilities[: len(self._cuis)], header_modality, attributes)
        reading = replace(reading, concepts=concepts, attributes=attributes)
        stated_values = {name: attribute.value for name, attribute in attributes.items() if attribute.stated}
        if options.style == "brief":
            return _EncodedFigure(
                replace(reading, caption=compose_brief_caption(stated_values) if attributes else None)
            )
        word_probabilities = probabilities[len(self._cuis) :]
        inputs = CaptionInputs(
            outputs["features"], reading.cuis, word_probabilities, printed_text, stated_values
        )
        return _EncodedFigure(reading, inputs, pixels)

    def _select_concepts(
        self, probabilities: FloatArray, header_modality: str | None, attributes: Mapping[str, Attribute]
    ) -> tuple[Concept, ...]:
        """The modality concept is that of the DICOM header or of a stated attribute, if there is one."""
        modality, modality_probability = header_modality, 1.0
        if (attribute := attributes.get("modality")) and attribute.stated:
            modality, modality_probability = MODALITY_CUIS[attribute.value], attribute.probability
        if self._exclusive_indices and modality in self._cuis:
            probabilities[self._exclusive_indices] = 0
            probabilities[self._cuis.index(modality)] = modality_probability
        indices = np.flatnonzero(select_concepts(probabilities, self._thresholds, self._exclusive_indices))
        return tuple(
            Concept(
                self._cuis[index],
                self.config.concepts[index].name,
                round(float(probabilities[index]), _PROBABILITY_DIGITS),
            )
            for index in sorted(indices.tolist(), key=lambda index: -probabilities[index])
        )

    def _generate(self, batch: Sequence[_EncodedFigure], options: _ReadOptions) -> list[FigureReading]:
        readings = [figure.reading for figure in batch]
        inputs = {index: figure.caption_inputs for index, figure in enumerate(batch) if figure.caption_inputs}
        if self._writer and inputs:
            for index, caption in zip(
                inputs, self._writer.generate_captions(list(inputs.values())), strict=True
            ):
                attention = None
                if options.attention:
                    weights = self._writer.compute_attention(inputs[index], caption)
                    attention = AttentionWeights(batch[index].pixels, tuple(split_words(caption)), weights)
                readings[index] = replace(readings[index], caption=caption, attention=attention)
        return readings
