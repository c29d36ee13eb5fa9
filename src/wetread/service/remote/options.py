"""The settings of a connection to a remote system."""

import math
import ssl
from dataclasses import dataclass, field
from pathlib import Path

from wetread.errors import InputError, WetreadError


@dataclass(frozen=True, kw_only=True)
class RemoteOptions:
    """How to connect to a remote system.

    Attributes:
        address: `AE@HOST:PORT` for DICOM, `HOST:PORT` for HL7, and a URL for the HTTP protocols.
        ae_title: The calling AE title for DICOM.
        tls: Whether DICOM or HL7 uses TLS. For HTTP, the URL's scheme decides.
        ca_file: PEM certificates that verify the server, in place of the system's.
        cert_file: A PEM client certificate.
        key_file: Its key, unless `cert_file` contains it.
        token: An HTTP bearer token.
        username: The user name for HTTP basic authentication.
        password: Its password.
        timeout: Seconds to wait for each answer.
    """

    address: str
    ae_title: str = "WETREAD"
    tls: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    token: str | None = field(default=None, repr=False)
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    timeout: float = 60.0

    def __post_init__(self) -> None:
        if not 0 < self.timeout < math.inf:
            raise WetreadError(f"timeout must be a positive number of seconds; got {self.timeout}")
        if self.token is not None and not (self.token.isascii() and self.token.isprintable() and self.token):
            raise WetreadError("token must consist of printable ASCII characters")
        if (self.username is None) != (self.password is None):
            raise WetreadError("username and password must be set together")
        if (self.ca_file or self.cert_file) and not (self.tls or self.address.startswith("https://")):
            raise WetreadError("ca_file and cert_file require tls = true or an https address")

    def create_tls_context(self) -> ssl.SSLContext:
        """Return the client's TLS context.

        Raises:
            InputError: A certificate or key file cannot be loaded.
        """
        return create_tls_context(ssl.Purpose.SERVER_AUTH, self.ca_file, self.cert_file, self.key_file)


def create_tls_context(
    purpose: ssl.Purpose, ca_file: Path | None, cert_file: Path | None, key_file: Path | None
) -> ssl.SSLContext:
    """Create a TLS context.

    Args:
        purpose: `SERVER_AUTH` for a client, and `CLIENT_AUTH` for a server.
        ca_file: PEM certificates that verify the peer. With these, a server requires a client certificate.
        cert_file: The PEM certificate to present.
        key_file: Its unencrypted key, unless `cert_file` contains it.

    Returns:
        The context.

    Raises:
        InputError: A file cannot be loaded.
    """
    try:
        context = ssl.create_default_context(purpose, cafile=ca_file)
    except OSError:
        raise InputError(str(ca_file), "not a readable PEM certificate") from None
    if ca_file:
        context.verify_mode = ssl.CERT_REQUIRED
    if cert_file:
        try:
            context.load_cert_chain(cert_file, key_file, password="")
        except OSError:
            cause = "not a readable PEM certificate with a matching unencrypted key"
            raise InputError(cert_file, cause) from None
    return context
