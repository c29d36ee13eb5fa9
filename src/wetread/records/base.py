"""The fields and methods that chest readings and figure readings share."""

import re
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any, ClassVar, Self

from wetread.records.schema import NOT_IN_JSON, parse_fields, serialize_record

if TYPE_CHECKING:
    from pandas import DataFrame

_SUMMARY_WIDTH = 90


class Status(StrEnum):
    """The outcome of reading a study."""

    OK = "ok"
    REFUSED = "refused"  # decodable, but not an input that the model supports
    ERROR = "error"  # not decodable


@dataclass(frozen=True)
class ModelIdentity:
    """A model's recipe name, and a hash of its weights and settings."""

    name: str
    version: str


@dataclass(frozen=True)
class Diagnostic:
    """A problem with an input: the image name or study id, and the cause."""

    source: str
    cause: str

    def __str__(self) -> str:
        return f"{self.source}: {self.cause}"


@dataclass(frozen=True, kw_only=True, repr=False)
class BaseReading:
    """The result for one study.

    Attributes:
        id: The Study Instance UID, the manifest's id, or the image's name.
        images: The names of the study's images.
        status: Whether the study was read.
        reason: The text of `errors`, if `status` is not ok.
        model: The model that made the reading.
        errors: Each source and cause of `reason`. They are not in the JSON record.
        sources: The images that `read` was given, so that a notebook can show one that is in memory.
    """

    notice: ClassVar[str]

    id: str
    images: tuple[str, ...]
    status: Status
    reason: str | None = None
    model: ModelIdentity
    errors: tuple[Diagnostic, ...] = field(default=(), compare=False, metadata=NOT_IN_JSON)
    sources: tuple[Any, ...] = field(default=(), compare=False, metadata=NOT_IN_JSON)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id!r} {textwrap.shorten(self._summarize(), _SUMMARY_WIDTH)}>"

    def _repr_html_(self) -> str:
        from wetread.formats.notebook import render_reading

        return render_reading(self)

    def _summarize(self) -> str:
        return f"{self.status}: {self.reason}" if self.reason else self.status

    def to_frame(self) -> "DataFrame":
        """Return a pandas DataFrame with a row for each finding, or for each concept of a figure."""
        from wetread.formats.tabular.frames import build_findings_frame

        return build_findings_frame(self)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON record that `--format jsonl` writes."""
        return {**serialize_record(self), "notice": self.notice}

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        """Build a reading from its JSON record.

        Args:
            record: The result of `to_dict()`, from this or an earlier release.

        Returns:
            The reading. Fields that `record` lacks, such as heat maps, have their defaults.

        Raises:
            ValueError: A value in `record` does not have its field's type.
        """
        return cls(**parse_fields(cls, record))

    def mark_failed(self, status: Status, errors: Iterable[Diagnostic]) -> Self:
        """Return a copy with `status`, `errors`, and the `reason` that they give."""
        errors = tuple(errors)
        return replace(self, status=status, errors=errors, reason="; ".join(map(str, errors)))

    def rename_images(self, names: Mapping[str, str]) -> Self:
        """Return a copy that refers to its images by other names, in every field but `id`.

        Args:
            names: The new name for each old name. An image that is not listed keeps its name.
        """
        errors = (
            Diagnostic(names.get(error.source, error.source), replace_names(error.cause, names))
            for error in self.errors
        )
        return replace(
            self,
            images=tuple(names.get(image, image) for image in self.images),
            reason=self.reason and replace_names(self.reason, names),
            errors=tuple(errors),
        )


def replace_names(text: str, names: Mapping[str, str]) -> str:
    """Replace each key of `names` in `text` with its value, preferring the longest match."""
    if not names:
        return text
    pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(pattern, lambda match: names[match[0]], text)
