"""Sort a study's images into the views that a chest model reads, or say why the study cannot be read."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from wetread.errors import InputError, RefusedError
from wetread.imaging import Image, ImageSource, ImageTransform, RotatedBox, Study, load_image
from wetread.imaging.dicom.scope import RefusalKind
from wetread.imaging.loader import read_metadata
from wetread.imaging.studies.screening import screen_chest_study
from wetread.imaging.transforms.preprocess import compute_crop_box
from wetread.inference.chest.view_gate import ViewGate, ViewResult
from wetread.recipes.settings import Crop
from wetread.records.base import Diagnostic, Status
from wetread.records.chest import Projection
from wetread.records.heatmaps import Box

_MAX_YOUNG_CHILD_AGE = 8  # the age in years up to which the view gate recognizes a child
_MIN_CHEST_FRACTION = 0.3
_MAX_TILT_DEGREES = 10
_PROJECTIONS: dict[str, Projection] = {"PA": "PA", "AP": "AP"}
_LATERAL_POSITIONS = ("LL", "RL", "LAT", "LATERAL")


@dataclass(frozen=True)
class FrontalImage:
    """A frontal chest that passed the checks.

    Attributes:
        name: The image's name.
        pixels: The upright pixels, with bone bright.
        transform: Maps `pixels` to the source image.
        chest: The chest's box in `pixels`, if the view gate locates the lungs.
        view: The projection that the header gives.
        study_uid: The header's Study Instance UID, or "".
    """

    name: str
    pixels: NDArray[np.float32]
    transform: ImageTransform
    chest: RotatedBox | None = None
    view: Projection | None = None
    study_uid: str = ""

    @classmethod
    def from_view_result(
        cls, image: Image, result: ViewResult, view: Projection | None = None, study_uid: str = ""
    ) -> "FrontalImage":
        """Build it from an oriented image and a view gate result that has a frontal chest."""
        assert result.frontal is not None
        transform = image.transform.rotate_quarter_turns(-result.quarter_turns)
        return cls(image.name, result.frontal, transform, result.chest, view, study_uid)

    def find_crop_box(self, crop: Crop) -> Box | RotatedBox:
        """Return the region of `pixels` that an encoder with the setting `crop` receives."""
        if crop == "lungs":
            return self.chest or compute_crop_box(self.pixels, "chest")
        if self.chest:
            return self._crop_to_surroundings(self.chest, crop)
        return compute_crop_box(self.pixels, crop)

    def _crop_to_surroundings(self, chest: RotatedBox, crop: Crop) -> Box | RotatedBox:
        """Return the box of `crop`, or `chest` if the image is tilted or has a wide margin."""
        left, top, right, bottom = box = compute_crop_box(self.pixels, crop)
        chest_fraction = chest.width * chest.height / ((right - left) * (bottom - top))
        return (
            box if chest_fraction >= _MIN_CHEST_FRACTION and abs(chest.angle) <= _MAX_TILT_DEGREES else chest
        )


@dataclass
class StudyViews:
    """The result of `classify_views`.

    Attributes:
        status: Whether the study can be read.
        errors: Why not, unless `status` is ok.
        warnings: The images that are not read, apart from laterals.
        has_unread_frontal: Whether one of those may be a frontal chest, and so may show disease.
        frontals: The distinct frontal chests, in an order that does not depend on the order of the files.
        laterals: The lateral chests, likewise.
    """

    status: Status = Status.OK
    errors: list[Diagnostic] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)
    has_unread_frontal: bool = False
    frontals: list[FrontalImage] = field(default_factory=list)
    laterals: list[NDArray[np.float32]] = field(default_factory=list)


def classify_views(study: Study, gate: ViewGate, min_age: float) -> StudyViews:
    """Check a study's headers and pixels.

    Args:
        study: The study.
        gate: The view gate.
        min_age: The youngest age in years that the model reads.

    Returns:
        The views. The status is error if an image is unreadable, because it may be the one that shows
        disease, and refused if there is no frontal chest or the patient is too young.
    """
    if not study.images:
        return StudyViews(Status.ERROR, [Diagnostic(study.id, "no image of this study was found")])
    try:
        screened = screen_chest_study(study)
    except InputError as error:
        return StudyViews(Status.ERROR, [Diagnostic(error.source, error.cause)])

    classifier = _ViewClassifier(gate)
    for name, refusal in screened.refusals:
        classifier.add_refusal(
            name, refusal.reason, may_be_frontal=refusal.kind is RefusalKind.FOR_PROCESSING
        )
    for source in screened.sources:
        classifier.add_image(source)
    views = classifier.views
    if views.errors:
        return StudyViews(Status.ERROR, views.errors)
    if not views.frontals:
        return StudyViews(Status.REFUSED, classifier.refusals)
    if screened.age is not None and screened.age < min_age:
        return StudyViews(Status.REFUSED, [Diagnostic(views.frontals[0].name, _describe_min_age(min_age))])
    if screened.age is None and classifier.child_image and min_age > _MAX_YOUNG_CHILD_AGE:
        cause = f"looks like a young child's chest, and this model reads patients from age {min_age:g}"
        return StudyViews(Status.REFUSED, [Diagnostic(classifier.child_image, cause)])
    views.frontals.sort(key=lambda frontal: frontal.pixels.sum())
    views.laterals.sort(key=np.sum)
    return views


def _describe_min_age(min_age: float) -> str:
    return f"the patient is under {min_age:g}, too young for this model"


class _ViewClassifier:
    """Collects the views, refusals and errors of one study's images."""

    def __init__(self, gate: ViewGate) -> None:
        self.views = StudyViews()
        self.refusals: list[Diagnostic] = []
        self.child_image: str | None = None
        self._gate = gate

    def add_image(self, source: ImageSource) -> None:
        try:
            image = load_image(source).apply_orientation()
        except RefusedError as error:
            self.add_refusal(error.source, error.cause, may_be_frontal=True)
            return
        except InputError as error:
            self.views.errors.append(Diagnostic(error.source, error.cause))
            return
        result = self._gate.check(image)
        header = read_metadata(source)
        position = header.get_code("ViewPosition") if header else ""
        if result.frontal is not None:
            if result.is_young_child:
                self.child_image = image.name
            if not any(np.array_equal(result.frontal, frontal.pixels) for frontal in self.views.frontals):
                study_uid = header.study_uid if header else ""
                frontal = FrontalImage.from_view_result(image, result, _PROJECTIONS.get(position), study_uid)
                self.views.frontals.append(frontal)
        elif result.lateral is not None:
            self.views.laterals.append(result.lateral)
            self.refusals.append(Diagnostic(image.name, result.reason or ""))
        else:
            self.add_refusal(
                image.name, result.reason or "", may_be_frontal=position not in _LATERAL_POSITIONS
            )

    def add_refusal(self, name: str, cause: str, *, may_be_frontal: bool) -> None:
        self.refusals.append(Diagnostic(name, cause))
        self.views.warnings.append(Diagnostic(name, f"this image was not read: {cause}"))
        self.views.has_unread_frontal |= may_be_frontal
