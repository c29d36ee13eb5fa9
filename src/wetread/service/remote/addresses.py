"""Parse the addresses of remote systems."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

from wetread.errors import WetreadError

MAX_PORT = 65535

_AE_TITLE = re.compile(r"[ -\[\]-~]{1,16}")
_SOCKET_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[0-9a-fA-F:.]+)\]|(?P<host>[\w.-]+)):(?P<port>[0-9]{1,5})")


class NodeAddress(NamedTuple):
    """The address of a DICOM application entity."""

    ae_title: str
    host: str
    port: int


def parse_ae_title(text: str, option_name: str) -> str:
    """Return `text` without padding, or raise a `WetreadError` about `option_name` if it is no AE title."""
    if not _AE_TITLE.fullmatch(text.strip()):
        raise WetreadError(
            f"{option_name}: {text!r} is not an AE title of 1 to 16 ASCII characters without a backslash"
        )
    return text.strip()


def parse_socket_address(text: str, option_name: str) -> tuple[str, int]:
    """Return the host and port of `HOST:PORT`, or raise a `WetreadError` about `option_name`."""
    match = _SOCKET_ADDRESS.fullmatch(text)
    if not match or not 1 <= int(match["port"]) <= MAX_PORT:
        raise WetreadError(f"{option_name}: {text!r} is not HOST:PORT, such as 192.0.2.7:2575")
    return match["ipv6"] or match["host"], int(match["port"])


def parse_node_address(text: str, option_name: str) -> NodeAddress:
    """Return the parts of `AE@HOST:PORT`, or raise a `WetreadError` about `option_name`."""
    ae_title, _, socket_address = text.rpartition("@")
    try:
        return NodeAddress(parse_ae_title(ae_title, ""), *parse_socket_address(socket_address, ""))
    except WetreadError:
        raise WetreadError(
            f"{option_name}: {text!r} is not AE@HOST:PORT, such as PACS@192.0.2.7:104"
        ) from None


def is_url(text: str) -> bool:
    """Return whether `text` has an HTTP scheme."""
    return text.startswith(("http://", "https://"))


def check_url(text: str, option_name: str) -> None:
    """Raise a `WetreadError` about `option_name` unless `text` is an HTTP URL without credentials."""
    try:
        url = urlsplit(text)
        is_valid = is_url(text) and text.isprintable() and bool(url.hostname) and url.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:  # The URL is not quoted, since it may contain a secret.
        raise WetreadError(f"{option_name} must be an http or https URL with a valid host and port")
    if url.username is not None:
        raise WetreadError(f"{option_name} must not contain credentials; set a username and a password")
