"""The settings of the DICOM receiver."""

import math
import re
import socket
import ssl
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path

from wetread.errors import WetreadError
from wetread.service.auth.origin import is_loopback
from wetread.service.remote.addresses import MAX_PORT, parse_ae_title, parse_node_address
from wetread.service.remote.options import create_tls_context

DEFAULT_MAX_BYTES = 256 * 2**20

_Network = IPv4Network | IPv6Network


@dataclass(frozen=True)
class AllowedCaller:
    """An entry of the allow list.

    Attributes:
        ae_title: The calling AE title, or None for any.
        networks: The networks that it may call from, or none for any.
    """

    ae_title: str | None
    networks: tuple[_Network, ...]

    def matches_address(self, address: str) -> bool:
        """Return whether the IP address `address` is allowed."""
        parsed_address = ip_address(address)
        unmapped_address = getattr(parsed_address, "ipv4_mapped", None) or parsed_address
        return not self.networks or any(unmapped_address in network for network in self.networks)

    def matches(self, ae_title: str, address: str) -> bool:
        """Return whether `ae_title` may call from the IP address `address`."""
        return self.ae_title in (None, ae_title) and self.matches_address(address)


@dataclass(frozen=True)
class DicomOptions:
    """The settings of the DICOM receiver. An invalid value raises `WetreadError`.

    Attributes:
        port: The port to listen on, or 0 for any free one.
        host: The address to listen on.
        ae_title: This node's AE title.
        allow: The allowed callers, each as `AE@ADDRESS`, `ADDRESS` or `AE`. Required except on loopback.
        send_to: The `AE@HOST:PORT` of a destination named `pacs`, which gets every result.
        settle: Seconds between a study's latest new image and its reading.
        max_bytes: The size limit of an object.
        certificate: A PEM certificate. With it, the receiver accepts only TLS.
        key: Its key, unless `certificate` contains it.
        authority: PEM certificates that verify the callers and `send_to`.
        send_tls: Whether to use TLS with `send_to`.
        idle: Seconds of inactivity after which a connection is closed.
    """

    port: int
    host: str = "127.0.0.1"
    ae_title: str = "WETREAD"
    allow: Sequence[str] = ()
    send_to: str | None = None
    settle: float = 5.0
    max_bytes: int = DEFAULT_MAX_BYTES
    certificate: Path | None = None
    key: Path | None = None
    authority: Path | None = None
    send_tls: bool = False
    idle: float = 60.0

    def __post_init__(self) -> None:
        parse_ae_title(self.ae_title, "--ae-title")
        if not 0 <= self.port <= MAX_PORT:
            raise WetreadError(f"--dicom-port must be from 0 to {MAX_PORT}; got {self.port}")
        if not 0 <= self.settle < math.inf:
            raise WetreadError(f"--settle must be a number of seconds, 0 or more; got {self.settle}")
        if not self.allow and not is_loopback(self.host):
            raise WetreadError(f"on {self.host}, the DICOM receiver needs --allow-caller AE@ADDRESS")
        if self.send_to is not None:
            parse_node_address(self.send_to, "--send-to")
        elif self.send_tls:
            raise WetreadError("--send-tls needs --send-to")
        if self.authority and not (self.certificate or self.send_tls):
            raise WetreadError("--dicom-ca needs a TLS certificate for the receiver, or --send-tls")
        if self.send_tls:
            create_tls_context(ssl.Purpose.SERVER_AUTH, self.authority, self.certificate, self.key)
        _ = self.allowed_callers, self.tls_context  # Computing these validates them.

    @cached_property
    def allowed_callers(self) -> tuple[AllowedCaller, ...]:
        """The parsed allow list. An empty `allow`, which requires a loopback `host`, admits any caller."""
        return tuple(map(_parse_caller, self.allow)) or (AllowedCaller(None, ()),)

    @cached_property
    def tls_context(self) -> ssl.SSLContext | None:
        """The receiver's TLS context, if it has a certificate."""
        if not self.certificate:
            return None
        return create_tls_context(ssl.Purpose.CLIENT_AUTH, self.authority, self.certificate, self.key)


def resolve_networks(host: str) -> tuple[_Network, ...]:
    """Return the networks of an IP address, a CIDR range or a host name.

    Raises:
        WetreadError: `host` is none of these.
    """
    with suppress(ValueError):
        return (ip_network(host, strict=False),)
    if host:  # The resolver would take an empty name for this computer.
        with suppress(OSError, ValueError):
            return tuple(ip_network(address[0]) for *_, address in socket.getaddrinfo(host, None))
    raise WetreadError(f"the caller {host!r} is not an address, a network or a known host")


def _parse_caller(text: str) -> AllowedCaller:
    ae_title, separator, host = text.rpartition("@")
    if separator:
        return AllowedCaller(parse_ae_title(ae_title, "--allow-caller"), resolve_networks(host))
    with suppress(ValueError):
        return AllowedCaller(None, (ip_network(text, strict=False),))
    if re.fullmatch(r"[0-9]+(\.[0-9]+){3}\S*", text):
        raise WetreadError(f"--allow-caller: {text!r} is not an address or a network")
    return AllowedCaller(parse_ae_title(text, "--allow-caller"), ())
