"""The schema of `wording.toml`, and loading it with a site's overrides."""

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from wetread.errors import InputError
from wetread.language.reports.claims import find_denied, find_stated
from wetread.records.chest import Laterality, Multiplicity, Size, Zone

DEFAULT_WORDING_FILE = Path(__file__).with_name("wording.toml")

ReportSection = Literal["devices", "lungs", "pleura", "heart", "bones", "other"]
Qualifier = Literal["side", "zone", "size", "multiplicity"]
SECTIONS: tuple[ReportSection, ...] = get_args(ReportSection)


def _require_placeholders(*required: str, optional: tuple[str, ...] = ()) -> AfterValidator:
    """Build a validator for a format string that has the `required` placeholders and no unknown one."""

    def validate(template: str) -> str:
        found = set()
        for _, name, format_spec, conversion in Formatter().parse(template):
            if name is None:
                continue
            if name not in (*required, *optional) or format_spec or conversion:
                allowed = ", ".join(f"{{{each}}}" for each in (*required, *optional)) or "none"
                raise ValueError(f'unknown placeholder in "{template}"; allowed: {allowed}')
            found.add(name)
        if missing := [name for name in required if name not in found]:
            raise ValueError(f'"{template}" lacks the placeholder {{{missing[0]}}}')
        return template

    return AfterValidator(validate)


_Text = Annotated[str, Field(pattern=r"\S"), _require_placeholders()]
_OptionalText = Annotated[str, _require_placeholders()]
_FindingsTemplate = Annotated[str, _require_placeholders("findings")]
_LinkTemplate = Annotated[str, _require_placeholders("opacity", "causes")]
_CausesTemplate = Annotated[str, _require_placeholders("causes", "others")]
_RatioTemplate = Annotated[str, _require_placeholders("ratio")]
_HeartTemplate = Annotated[str, _require_placeholders("statement", "ratio")]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Noun(_Table):
    """The singular and plural of a term. An uncountable term has no plural, and a plural one no singular."""

    noun: _OptionalText = ""
    plural: _OptionalText = ""

    @model_validator(mode="after")
    def _require_one_form(self) -> Self:
        if not self.noun.strip() and not self.plural.strip():
            raise ValueError("noun or plural is required")
        return self


class FindingWording(Noun):
    """How one finding is named, and where it appears. `wording.toml` describes each key."""

    section: ReportSection
    qualifiers: tuple[Qualifier, ...] = get_args(Qualifier)
    sentence: _OptionalText = ""
    short: _OptionalText = ""
    critical: bool = False
    incidental: bool = False
    recommendation: _OptionalText = ""


class Denial(_Table):
    """A sentence that denies findings, and the conditions under which it is true."""

    section: ReportSection
    text: _Text
    denies: Annotated[tuple[str, ...], Field(min_length=1)]
    requires: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()


class CertaintyWording(_Table):
    """The wording of one degree of certainty."""

    min_probability: Annotated[float, Field(ge=0, le=1)] = 0.0
    sentence: Annotated[str, _require_placeholders("finding", optional=("be",))]
    item: Annotated[str, _require_placeholders("finding")]
    link: _LinkTemplate


class _CertaintyTable(_Table):
    present: CertaintyWording
    high: CertaintyWording
    medium: CertaintyWording
    low: CertaintyWording

    @model_validator(mode="after")
    def _require_descending_probabilities(self) -> Self:
        if self.high.min_probability < self.medium.min_probability:
            raise ValueError(
                f"high.min_probability ({self.high.min_probability}) must be at least "
                f"medium.min_probability ({self.medium.min_probability})"
            )
        return self


class _TechniqueTable(_Table):
    PA: _OptionalText
    AP: _OptionalText
    unknown: _OptionalText
    warning: _Text


class _LimitsTable(_Table):
    indeterminate: _FindingsTemplate
    not_assessed: _FindingsTemplate
    never_assessed: tuple[_Text, ...]


class _ImpressionTable(_Table):
    normal: _Text
    partly_normal: _Text
    normal_with_warning: _Text
    inconclusive: _FindingsTemplate
    inconclusive_without_focus: _Text
    nothing_assessed: _Text
    critical: Annotated[str, _require_placeholders("item")]
    urgent: Annotated[str, _require_placeholders("item")]
    recommendation: Annotated[str, _require_placeholders("item", "recommendation")]
    continuation: Annotated[str, _require_placeholders("item", "others")]


class _OpacityTable(_Table):
    link: _LinkTemplate
    after_present: _CausesTemplate
    after_uncertain: _CausesTemplate
    airspace: Noun
    lesion: Noun
    edema: Noun
    pneumonia_and_consolidation: Noun


class _RatioTable(_Table):
    PA: _RatioTemplate
    AP: _RatioTemplate
    unknown: _RatioTemplate
    alone: _RatioTemplate
    agrees: _HeartTemplate
    low: _HeartTemplate
    high: _RatioTemplate


class _WordsTable(_Table):
    sides: dict[Laterality, _Text]
    sides_alone: dict[Laterality, _Text]
    zones: dict[Zone, _Text]
    sizes: dict[Size, _Text]
    degrees: dict[Size, _Text]
    multiplicities: dict[Multiplicity, _OptionalText]
    custom_label: Annotated[str, _require_placeholders("label")]


class Wording(_Table):
    """Every word of a composed draft."""

    technique: _TechniqueTable
    limits: _LimitsTable
    impression: _ImpressionTable
    certainty: _CertaintyTable
    opacity: _OpacityTable
    ratio: _RatioTable
    words: _WordsTable
    findings: dict[str, FindingWording]
    denials: tuple[Denial, ...]

    def get_finding(self, name: str) -> FindingWording:
        """Return the wording of the finding `name`. A label with no entry uses `words.custom_label`."""
        if name in self.findings:
            return self.findings[name]
        # Acronyms such as "COVID-19" keep their case.
        words = [word.lower() if word.istitle() else word for word in name.replace("_", " ").split()]
        label = " ".join(words)
        plural = self.words.custom_label.format(label=label)
        return FindingWording.model_construct(
            section="other", plural=plural, short=label, qualifiers=("side", "zone")
        )


def load_wording(path: str | Path | None = None) -> Wording:
    """Load the wording of drafts.

    Args:
        path: A TOML file whose entries replace the default ones.

    Returns:
        The default wording with the file's entries applied.

    Raises:
        InputError: The file cannot be read, has an invalid entry, or has a denial whose text denies more
            than its conditions guarantee.
    """
    if path is None:
        return _load_default_wording()
    table = _merge_tables(_read_toml(DEFAULT_WORDING_FILE), _read_toml(Path(path)))
    try:
        wording = Wording.model_validate(table)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        message = "unknown key" if first["type"] == "extra_forbidden" else first["msg"]
        raise InputError(path, f"{key}: {message.removeprefix('Value error, ')}") from None
    for denial in wording.denials:
        _check_denial(denial, wording, Path(path))
    return wording


@cache
def _load_default_wording() -> Wording:
    return Wording.model_validate(_read_toml(DEFAULT_WORDING_FILE))


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError.from_os_error(path, error) from error
    except ValueError as error:
        raise InputError(path, f"not a UTF-8 TOML file: {error}") from error


def _merge_tables(defaults: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(defaults)
    for key, value in overrides.items():
        if isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = _merge_tables(merged[key], value)
        else:
            merged[key] = value
    return merged


def _check_denial(denial: Denial, wording: Wording, path: Path) -> None:
    """Raise `InputError` if `denial` could appear in a draft where its text is false."""
    prefix = f'the denial "{denial.text}"'
    for name in (*denial.denies, *denial.requires, *denial.unless):
        if name not in wording.findings:
            raise InputError(path, f'{prefix} lists "{name}"; use one of: {", ".join(wording.findings)}')
    if stated := sorted(find_stated(denial.text)):
        raise InputError(path, f"{prefix} states {', '.join(stated)}")
    if unlisted := sorted(find_denied(denial.text) - {*denial.denies, *denial.requires}):
        raise InputError(path, f"{prefix} also denies {', '.join(unlisted)}; add them to denies or requires")
