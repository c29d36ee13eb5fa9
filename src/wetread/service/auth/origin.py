"""Checks of where a request comes from."""

import ipaddress
from collections.abc import Mapping


def is_loopback(host: str) -> bool:
    """Return whether `host`, a name or an IP address without a port, denotes this machine."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_cross_site(headers: Mapping[str, str]) -> bool:
    """Return whether a browser sent the request with these `headers` on behalf of another origin.

    Browsers send Sec-Fetch-Site over TLS and to loopback, and Origin with every state-changing request.
    """
    if fetch_site := headers.get("sec-fetch-site"):
        return fetch_site not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
