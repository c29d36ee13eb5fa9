"""The chest model: studies in, readings out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wetread.errors import InputError, WetreadError
from wetread.formats.tabular.frames import ReadingStream
from wetread.imaging import Image, ImageSource, ImageTransform, Study
from wetread.imaging.loader import get_source_name
from wetread.imaging.studies.grouping import resolve_study
from wetread.imaging.transforms.preprocess import preprocess_image
from wetread.inference.backends.devices import BackendConfig, EngineName
from wetread.inference.backends.onnx_runtime import Graph, open_graph
from wetread.inference.base_model import (
    NON_FINITE_OUTPUT_MESSAGE,
    ImageModel,
    are_finite,
    diagnose_error,
    get_features,
)
from wetread.inference.chest.config import ChestConfig
from wetread.inference.chest.findings import extract_findings
from wetread.inference.chest.input_checks import FrontalImage, StudyViews, classify_views
from wetread.inference.chest.postprocessing import (
    EncodedFrontal,
    add_findings,
    add_geometry,
    combine_logits,
    select_primary_frontal,
)
from wetread.inference.chest.priority import compute_priority
from wetread.inference.chest.view_gate import ViewGate
from wetread.inference.chest.writers import load_writer
from wetread.inference.inputs import Inputs, is_image_batch, iterate_studies
from wetread.inference.model_directory import CLASSIFIER_FILE, VIEW_GATE_DIRECTORY, read_config
from wetread.inference.pipeline import Outputs, PreprocessedStudy, skip_encoder
from wetread.records.base import Diagnostic, ModelIdentity, Status
from wetread.records.chest import Level, Reading

_UNVERIFIED_GROUPING_WARNING = (
    "{count} different frontal images were read as one study, and no header confirms that they are of one "
    "patient; use read_all() for one result each, or pass a Study"
)


@dataclass(frozen=True)
class _ChestOptions:
    all_maps: bool = False
    is_grouping_explicit: bool = True  # False for a plain list of images


@dataclass(frozen=True)
class _OracleStudy(Study):
    reference: str = ""


@dataclass(frozen=True)
class _EncodedStudy:
    """A reading without its draft, and what the draft is written from. A failed study has no features."""

    reading: Reading
    features: NDArray[np.float32] | None = None
    logits: NDArray[np.float32] | None = None
    min_level: Level = Level.ROUTINE


class Model(ImageModel[Reading, _EncodedStudy, _ChestOptions]):
    """A chest model, as `wetread.load` returns it. It is safe to share between threads.

    Args:
        folder: The model directory.
        gate: The view gate's directory.
        engine: The backend, by default ONNX Runtime on a CPU and PyTorch on a GPU.
        device: As for `wetread.load`.
        wording: A TOML file that overrides the default wording of drafts.

    Attributes:
        is_oracle: Whether the model takes its findings from reference reports, so can only be evaluated.
    """

    config: ChestConfig

    def __init__(
        self,
        folder: Path,
        gate: Path = VIEW_GATE_DIRECTORY,
        engine: EngineName | BackendConfig | None = None,
        device: str = "cpu",
        wording: str | Path | None = None,
    ) -> None:
        self.config = read_config(folder, ChestConfig)
        recipe = self.config.recipe
        self.is_oracle = recipe.head.kind == "reference"
        name = f"{recipe.name} (oracle)" if self.is_oracle else recipe.name
        self.identity = ModelIdentity(name, self.config.version)
        self.wording_path = wording
        super().__init__(folder, engine, device)
        self._gate = ViewGate(gate)
        self._classifier = open_graph(folder / CLASSIFIER_FILE) if recipe.head.is_external else None

    def read(self, study: ImageSource | Sequence[ImageSource] | Study, *, all_maps: bool = False) -> Reading:
        """Read one study.

        Args:
            study: A file, a directory, a pydicom Dataset, a PIL image, an array, a tensor, or a list of one
                study's images.
            all_maps: Whether to give a heat map for every finding, and the lung and heart masks.

        Returns:
            The reading. A refused or unreadable image gives a reading with that status.

        Raises:
            InputError: `study` holds several studies, or is a batch of images.
        """
        self._check_references(None)
        resolved = resolve_study(study)
        for source in resolved.images:
            if is_image_batch(source):
                raise InputError(
                    get_source_name(source), "its first axis holds different images; use read_all()"
                )
        return self._read_one(
            resolved, _ChestOptions(all_maps, is_grouping_explicit=isinstance(study, Study))
        )

    def read_all(self, paths: Inputs, *, all_maps: bool = False) -> ReadingStream[Reading]:
        """Read many studies on all cores, as a stream.

        Args:
            paths: Files and directories, PIL images, arrays or tensors, a batch, or a DataFrame with a
                `path` column. DICOM files are grouped by study. Any other image is a study of its own.
            all_maps: As for `read`.

        Returns:
            One reading for each study. Unless a directory is searched, they are in the order of `paths`.
        """
        return self.read_studies(iterate_studies(paths), all_maps=all_maps)

    def read_studies(
        self, studies: Iterable[Study], references: Iterable[str] | None = None, *, all_maps: bool = False
    ) -> ReadingStream[Reading]:
        """Read `Study` objects on all cores, holding only a few at a time.

        Args:
            studies: The studies.
            references: Each study's reference report. Only an oracle uses them.
            all_maps: As for `read`.

        Returns:
            One reading for each study, in order.

        Raises:
            InputError: The model is an oracle, and `references` is None.
        """
        self._check_references(references)
        if self.is_oracle and references is not None:
            pairs = zip(studies, references, strict=False)
            studies = (
                _OracleStudy(study.id, study.images, study.age, reference) for study, reference in pairs
            )
        return self._read_stream(studies, _ChestOptions(all_maps))

    def iterate_logits(
        self, studies: Iterable[Study]
    ) -> Iterator[tuple[Reading, NDArray[np.float32] | None]]:
        """Yield each study's reading without a draft, and its logits in the order of `config.calibration`.

        The logits are None unless the status is ok and the model has a classifier.
        """
        self._check_references(None)
        model, studies = self._select_model(studies)
        encoded = model._pipeline.stream(studies, partial(model._preprocess, options=_ChestOptions()), list)
        return ((study.reading, study.logits) for study in encoded)

    def _check_references(self, references: Iterable[str] | None) -> None:
        if self.is_oracle and references is None:
            cause = "is an oracle: it takes its labels from the reference report, so it can only be evaluated"
            raise InputError(self.folder, cause)

    def _load_writer(self, graphs: Mapping[str, Graph]) -> None:
        self._writer = load_writer(self.folder, self.config, graphs, self.wording_path)

    def _preprocess(self, study: Study, options: _ChestOptions) -> PreprocessedStudy[_EncodedStudy]:
        names = tuple(map(get_source_name, study.images))
        reading = Reading(id=study.id, images=names, status=Status.OK, model=self.identity)
        try:
            views = classify_views(study, self._gate, self.config.recipe.min_age)
            if views.status is Status.OK:
                if isinstance(study, _OracleStudy):
                    reading = replace(reading, findings=extract_findings(study.reference))
                return self._preprocess_views(reading, views, options)
        except WetreadError:  # caused by the model, not by this study
            raise
        except Exception as error:
            views = StudyViews(Status.ERROR, [diagnose_error(study.id, error)])
        return skip_encoder(_EncodedStudy(reading.mark_failed(views.status, views.errors)))

    def _preprocess_views(
        self, reading: Reading, views: StudyViews, options: _ChestOptions
    ) -> PreprocessedStudy[_EncodedStudy]:
        recipe = self.config.recipe
        images, frontals = [], []
        for frontal in views.frontals:
            pixels, transform = self._crop_frontal(frontal)
            images.append(pixels)
            frontals.append(
                EncodedFrontal(frontal.name, transform, frontal.view, self._run_classifier(frontal))
            )
        if recipe.data.lateral:
            images += [preprocess_image(pixels, recipe.encoder.size) for pixels in views.laterals[:1]]
        warnings = list(views.warnings)
        has_headers = all(frontal.study_uid for frontal in views.frontals)
        if len(frontals) > 1 and not (options.is_grouping_explicit or has_headers):
            warnings.append(Diagnostic(reading.id, _UNVERIFIED_GROUPING_WARNING.format(count=len(frontals))))
        reading = replace(reading, warnings=tuple(map(str, warnings)))
        postprocess = partial(
            self._postprocess, reading, frontals, views.has_unread_frontal, options.all_maps
        )
        return PreprocessedStudy(images, postprocess)

    def _preprocess_image(self, image: Image) -> NDArray[np.uint8]:
        image = image.apply_orientation()
        result = self._gate.check(image)
        if result.frontal is None:
            return preprocess_image(image.pixels, self.config.recipe.encoder.size)
        return self._crop_frontal(FrontalImage.from_view_result(image, result))[0]

    def _crop_frontal(self, frontal: FrontalImage) -> tuple[NDArray[np.uint8], ImageTransform]:
        """Return the encoder's input, and its transform to the source image."""
        settings = self.config.recipe.encoder
        box = frontal.find_crop_box(settings.crop)
        return preprocess_image(frontal.pixels, settings.size, box), frontal.transform.crop(box)

    def _run_classifier(self, frontal: FrontalImage) -> Outputs:
        """Return the `logits` of the external classifier, if the model has one."""
        if not self._classifier:
            return {}
        size = self._classifier.get_inputs()[0].shape[-1]
        pixels = preprocess_image(frontal.pixels, size, frontal.find_crop_box(self.config.classifier_crop))
        return {"logits": self._classifier.run_named({"pixels": pixels[None]})["logits"][0]}

    def _postprocess(
        self,
        reading: Reading,
        frontals: Sequence[EncodedFrontal],
        has_unread_frontal: bool,
        all_maps: bool,
        outputs: list[Outputs],
    ) -> _EncodedStudy:
        lateral_outputs = outputs[len(frontals) :]
        frontals = [
            replace(frontal, outputs=encoder_outputs | frontal.outputs)
            for frontal, encoder_outputs in zip(frontals, outputs, strict=False)
        ]
        if not are_finite([*(frontal.outputs for frontal in frontals), *lateral_outputs]):
            error = Diagnostic(reading.id, NON_FINITE_OUTPUT_MESSAGE)
            return _EncodedStudy(reading.mark_failed(Status.ERROR, [error]))
        logits = None
        if self.config.calibration:
            logits = combine_logits(frontals)
            reading = add_findings(
                reading, frontals, self.config, allow_rule_out=not has_unread_frontal, all_maps=all_maps
            )
        reading = add_geometry(reading, frontals, self.config.geometry, all_maps=all_maps)
        features = get_features(select_primary_frontal(frontals).outputs)
        assert features is not None
        if self.config.recipe.data.lateral:
            lateral_features = lateral_outputs[0]["features"] if lateral_outputs else np.zeros_like(features)
            features = np.concatenate([features, lateral_features])
        return _EncodedStudy(reading, features, logits, Level.SOON if has_unread_frontal else Level.ROUTINE)

    def _generate(self, batch: Sequence[_EncodedStudy], options: _ChestOptions) -> list[Reading]:
        features = [study.features for study in batch if study.features is not None]
        readings = [
            self._add_priority(study.reading, study.min_level)
            for study in batch
            if study.features is not None
        ]
        drafted = iter(self._writer(features, readings) if readings else ())
        return [
            study.reading
            if study.features is None
            else self._add_text_findings(next(drafted), study.min_level)
            for study in batch
        ]

    def _add_priority(self, reading: Reading, min_level: Level) -> Reading:
        if not reading.findings:
            return reading
        priority = compute_priority(reading.all_findings, self.config.calibration, min_level=min_level)
        return replace(reading, priority=priority)

    def _add_text_findings(self, reading: Reading, min_level: Level) -> Reading:
        """Give a model without a classifier the findings that its draft states, and their priority."""
        if reading.findings:
            return reading
        assert reading.report is not None
        findings = extract_findings(f"{reading.report.findings}\n\n{reading.report.impression}")
        return self._add_priority(replace(reading, findings=findings), min_level)
