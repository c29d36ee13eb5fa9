"""The service's options, and the TOML file that can hold them."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints

from pydantic import TypeAdapter, ValidationError

from wetread.errors import InputError, WetreadError
from wetread.service.auth.oidc import OidcOptions
from wetread.service.delivery import Destination
from wetread.service.dimse import DicomOptions
from wetread.service.pacs import PollingOptions
from wetread.service.storage.store import MAX_QUEUE

_VARIABLE_PATTERN = re.compile(r"\$\{(\w+)\}")
_MAX_PORT = 65535

_OptionsT = TypeVar("_OptionsT")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `wetread serve`.

    Attributes:
        data: The store's directory.
        host: The address to listen on. Any but loopback needs a token, an account or single sign-on.
        port: The HTTP port. 0 selects a free one.
        model: The chest model's name or directory.
        wording: A TOML file that overrides the wording of chest drafts.
        figure_model: The figure model's name or directory.
        device: Where the models run.
        token: A secret that all callers share. In a store with accounts it has the role `service`.
        tls_cert: A PEM certificate, to serve over TLS.
        tls_key: Its key, unless `tls_cert` contains it.
        max_upload: The largest request, in MiB.
        max_queue: The maximum number of studies that wait to be read.
        idle_minutes: How long a session lasts without user activity.
        retention_days: How long a reviewed and delivered study is kept. None keeps it for ever.
        dicom: The DICOM receiver's options, or None for no receiver.
        destinations: The systems that get results, besides `dicom.send_to`.
        polling: The PACS to poll for new studies, or None.
        oidc: The options of single sign-on, or None.

    Raises:
        WetreadError: If a value is invalid.
    """

    data: str | Path = "wetread-data"
    host: str = "127.0.0.1"
    port: int = 8000
    model: str | Path = "chest"
    wording: Path | None = None
    figure_model: str | Path = "figures"
    device: str = "auto"
    token: str | None = field(default=None, repr=False)
    tls_cert: Path | None = None
    tls_key: Path | None = None
    max_upload: int = 256
    max_queue: int = MAX_QUEUE
    idle_minutes: float = 30
    retention_days: float | None = None
    dicom: DicomOptions | None = None
    destinations: Sequence[Destination] = ()
    polling: PollingOptions | None = None
    oidc: OidcOptions | None = None

    def __post_init__(self) -> None:
        if self.token is not None and not re.fullmatch(r"[!-~]+", self.token):
            raise WetreadError("the token must be ASCII letters, digits or punctuation, with no space")
        if self.tls_key and not self.tls_cert:
            raise WetreadError("--tls-key needs --tls-cert")
        if self.polling and self.polling.retrieve == "move" and not self.dicom:
            raise WetreadError('polling.retrieve = "move" needs the DICOM receiver; set dicom.port')
        if self.port not in range(_MAX_PORT + 1):
            raise WetreadError(f"port must be from 0 to {_MAX_PORT}; got {self.port}")
        for name in ("max_upload", "max_queue", "idle_minutes", "retention_days"):
            value = getattr(self, name)
            if value is not None and not value > 0:
                raise WetreadError(f"{name} must be greater than 0; got {value}")


def load_options(path: str | os.PathLike[str] | None, overrides: Mapping[str, Any] | None = None) -> Options:
    """Read the options from a TOML file, whose keys and tables are the fields of `Options`.

    `${NAME}` in a string is replaced by the environment variable NAME. Unless the table `dicom` says
    otherwise, the receiver shares the HTTP server's host, certificate and size limit.

    Args:
        path: The file, or None for the defaults.
        overrides: Values that replace the file's. A nested mapping is merged into its table.

    Returns:
        The options.

    Raises:
        WetreadError: If the file cannot be read, or a key or value is invalid.
    """
    table = {} if path is None else _read_table(path)
    for name, value in (overrides or {}).items():
        is_table = isinstance(value, Mapping) and isinstance(table.get(name), dict)
        table[name] = table[name] | value if is_table else value
    try:
        if isinstance(table.get("dicom"), dict):
            server_options = _build_options(Options, table | {"dicom": None, "polling": None})
            table["dicom"] = _apply_dicom_defaults(table["dicom"], server_options)
        return _build_options(Options, table)
    except WetreadError as error:
        if path is None:
            raise
        raise InputError(path, str(error)) from None


def _read_table(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        table: dict[str, Any] = _expand_variables(tomllib.loads(Path(path).read_text("utf-8-sig")))
    except OSError as error:
        raise InputError.from_os_error(path, error) from None
    except ValueError as error:
        raise InputError(path, f"not valid TOML in UTF-8: {error}") from None
    except KeyError as error:
        raise InputError(path, f"the environment variable {error.args[0]} is not set") from None
    return table


def _expand_variables(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _expand_variables(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_expand_variables, value))
    if isinstance(value, str):
        return _VARIABLE_PATTERN.sub(lambda match: os.environ[match[1]], value)
    return value


def _apply_dicom_defaults(table: Mapping[str, Any], options: Options) -> dict[str, Any]:
    dicom = {"host": options.host, "max_bytes": options.max_upload * 2**20, **table}
    if dicom.pop("tls", True) and "certificate" not in dicom:
        dicom |= {"certificate": options.tls_cert, "key": options.tls_key}
    return dicom


def _build_options(options_class: type[_OptionsT], table: Mapping[str, Any], prefix: str = "") -> _OptionsT:
    """Validate `table` field by field, because the classes also have derived fields that pydantic rejects."""
    assert is_dataclass(options_class)
    init_fields = {item.name: item for item in fields(options_class) if item.init}
    if unknown_keys := table.keys() - init_fields.keys():
        raise WetreadError(f"unknown key {prefix}{min(unknown_keys)}; the keys are {', '.join(init_fields)}")
    for name, item in init_fields.items():
        if name not in table and item.default is MISSING and item.default_factory is MISSING:
            raise WetreadError(f"the key {prefix}{name} is missing")
    types = get_type_hints(options_class)
    return options_class(**{name: _convert_value(types[name], table[name], prefix + name) for name in table})


def _convert_value(annotation: Any, value: Any, key: str) -> Any:
    nested_class: Any = next(filter(is_dataclass, get_args(annotation)), None)
    if nested_class is None:
        try:
            return TypeAdapter(annotation).validate_python(value)
        except ValidationError as error:  # the value is omitted, because it may be a secret
            raise WetreadError(f"{key}: {error.errors()[0]['msg']}") from None
    if type(None) in get_args(annotation):
        if value is not None and not isinstance(value, Mapping):
            raise WetreadError(f"{key} must be a table: [{key}]")
        return None if value is None else _build_options(nested_class, value, f"{key}.")
    if not isinstance(value, Sequence) or not all(isinstance(item, Mapping) for item in value):
        raise WetreadError(f"{key} must be an array of tables: [[{key}]]")
    return tuple(_build_options(nested_class, item, f"{key}[{index}].") for index, item in enumerate(value))
