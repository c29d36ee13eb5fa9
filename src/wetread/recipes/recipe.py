"""The schema of a recipe, and its loader."""

import difflib
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, NonNegativeFloat, NonNegativeInt, ValidationError, model_validator

from wetread.errors import InputError
from wetread.recipes.figure_settings import (
    AttributeSettings,
    CaptionSettings,
    ConceptSettings,
    validate_figure_settings,
)
from wetread.recipes.multitask_settings import MultitaskSettings
from wetread.recipes.settings import (
    DataSettings,
    EncoderSettings,
    HeadSettings,
    ScheduleSettings,
    WriterSettings,
)

BUILTIN_DIRECTORY = Path(__file__).with_name("builtin")

_INHERITED_SETTINGS: Any = {
    "min_age": True,
    "data": {"lateral"},
    "encoder": True,
    "head": True,
    "writer": True,
}


def _split_names(value: object) -> object:
    """Split a comma-separated string, which is how a command line gives a list."""
    return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value


class Recipe(ScheduleSettings):
    """The parts of a system and their settings.

    Attributes:
        name: The model's name in its readings. By default, the name of the recipe's file.
        description: One sentence for `wetread train --list` and the model card.
        notes: A paragraph for the model card.
        task: A chest model, a figure model or a view gate.
        start: The chest model to fine-tune.
        labels: Binary columns of the data to learn besides the built-in findings. A multitask model only.
        seed: The random seed.
        min_age: A chest model refuses younger patients.
        half_precision_weights: Whether a figure model stores its float weights in 16 bits, to halve their
            size.
    """

    name: str
    description: str = ""
    notes: str = ""
    task: Literal["report", "figure", "gate"] = "report"
    start: str = ""
    labels: Annotated[tuple[str, ...], BeforeValidator(_split_names)] = ()
    seed: NonNegativeInt = 0
    min_age: NonNegativeFloat = 16
    half_precision_weights: bool = False
    data: DataSettings = DataSettings()
    encoder: EncoderSettings = EncoderSettings()
    head: HeadSettings = HeadSettings()
    writer: WriterSettings = WriterSettings()
    concepts: ConceptSettings = ConceptSettings()
    captions: CaptionSettings = CaptionSettings()
    attributes: AttributeSettings = AttributeSettings()
    multitask: MultitaskSettings = MultitaskSettings()

    @model_validator(mode="before")
    @classmethod
    def _inherit_writer_schedule(cls, values: dict[str, Any]) -> dict[str, Any]:
        writer = values.get("writer", {}) if isinstance(values, dict) else None
        if not isinstance(writer, dict):
            return values
        return values | {
            "writer": {key: values[key] for key in ScheduleSettings.model_fields if key in values} | writer
        }

    @model_validator(mode="after")
    def _validate_parts(self) -> Self:
        head, writer = self.head, self.writer
        if self.task == "gate" and (self.encoder.kind != "dinov2" or self.encoder.second):
            raise ValueError('task="gate" requires encoder.kind="dinov2" and no encoder.second')
        if self.task == "figure":
            validate_figure_settings(self.concepts, self.captions)
        if self.start and (self.task != "report" or not head.is_fine_tunable):
            raise ValueError(
                f'start requires a chest model with its own classifier; got head.kind="{head.kind}"'
            )
        if self.task != "report":
            return self
        if head.kind == "multitask" and (writer.kind, self.encoder.crop) != ("composer", "lungs"):
            raise ValueError('head.kind="multitask" requires writer.kind="composer" and encoder.crop="lungs"')
        if head.kind == "none" and writer.kind in ("composer", "template"):
            raise ValueError(f'writer.kind="{writer.kind}" needs findings, but head.kind is "none"')
        if head.kind == "none" and writer.kind == "transformer" and writer.rules:
            raise ValueError('writer.rules=true needs findings, but head.kind is "none"')
        if writer.kind == "neighbours" and (head.kind != "none" or self.encoder.trained_blocks):
            raise ValueError(
                'writer.kind="neighbours" requires head.kind="none" and encoder.trained_blocks=0'
            )
        if self.data.lateral and writer.kind != "transformer":
            raise ValueError(f'data.lateral=true requires writer.kind="transformer"; got "{writer.kind}"')
        if self.data.upsample > 1 and not self.data.augmented_copies:
            raise ValueError(
                f"data.upsample={self.data.upsample} requires data.augmented_copies of 1 or more"
            )
        return self


def list_builtin_recipes() -> list[str]:
    """Return the names of the built-in recipes, sorted."""
    return sorted(path.stem for path in BUILTIN_DIRECTORY.glob("*.toml"))


def load_recipe(name: str | Path, overrides: Sequence[str] = (), base: Recipe | None = None) -> Recipe:
    """Load a recipe. A file may inherit from a built-in recipe with `extends = "chest"`.

    Args:
        name: The name of a built-in recipe, or the path of a TOML file.
        overrides: Settings that replace the recipe's, such as "encoder.size=280".
        base: The recipe of a model to fine-tune, whose network settings become the defaults.

    Returns:
        The validated recipe.

    Raises:
        InputError: If the recipe cannot be read, or a setting is unknown or invalid.
    """
    settings = base.model_dump(include=_INHERITED_SETTINGS) if base else {}
    _merge_settings(settings, _read_settings(name))
    for override in overrides:
        _merge_settings(settings, _parse_override(override))
    try:
        return Recipe.model_validate(settings)
    except ValidationError as validation_error:
        errors = validation_error.errors()
        inherited_locations = {
            ("writer", *error["loc"]) for error in errors
        }  # duplicates of top-level errors
        causes = [
            _format_error(error["loc"], error["type"], error["msg"])
            for error in errors
            if error["loc"] not in inherited_locations
        ]
        raise InputError(name, "; ".join(causes)) from None


def _read_settings(name: str | Path) -> dict[str, Any]:
    builtin_names = list_builtin_recipes()
    choices = ", ".join(builtin_names)
    path = BUILTIN_DIRECTORY / f"{name}.toml" if name in builtin_names else Path(name)
    if not path.is_file():
        raise InputError(name, f"neither a recipe file nor a built-in recipe ({choices})")
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(path, f"cannot be read as TOML in UTF-8: {error}") from None
    parent = content.pop("extends", None)
    if parent is not None and parent not in builtin_names:
        raise InputError(path, f"extends must name a built-in recipe ({choices}); got {parent!r}")
    settings = _read_settings(parent) if parent else {}
    _merge_settings(settings, {"name": path.stem, **content})
    return settings


def _parse_override(override: str) -> dict[str, Any]:
    key, separator, text = override.partition("=")
    if not separator:
        raise InputError(f"--set {override}", "expected key=value, as in epochs=1")
    value: Any = text.strip()  # the schema converts text to numbers and booleans
    for section in reversed(key.strip().split(".")):
        value = {section: value}
    return dict(value)


def _merge_settings(settings: dict[str, Any], changes: dict[str, Any]) -> None:
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(settings.get(key), dict):
            _merge_settings(settings[key], value)
        else:
            settings[key] = value


def _format_error(location: tuple[int | str, ...], error_type: str, message: str) -> str:
    key = ".".join(map(str, location))
    if error_type != "extra_forbidden":
        message = message.removeprefix("Value error, ")
        return f"{key}: {message}" if key else message
    example = Recipe(name="", encoder=EncoderSettings(second=EncoderSettings()))
    valid_keys = list(_iterate_keys(example.model_dump()))
    # The same name in another section is a better suggestion than a similar spelling.
    same_name = [valid for valid in valid_keys if valid.rpartition(".")[2] == str(location[-1]).lower()]
    matches = difflib.get_close_matches(
        key.lower(), same_name or valid_keys, n=1, cutoff=0 if same_name else 0.6
    )
    return f"unknown key {key} (did you mean {matches[0]}?)" if matches else f"unknown key {key}"


def _iterate_keys(settings: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in settings.items():
        yield prefix + name
        if isinstance(value, dict):
            yield from _iterate_keys(value, f"{prefix}{name}.")
