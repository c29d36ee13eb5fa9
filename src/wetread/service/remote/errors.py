"""Failures of a remote system. No message quotes its answer, which may name a patient."""

from wetread.errors import WetreadError


class RemoteError(WetreadError):
    """A request failed, and may succeed if it is repeated."""


class UnreachableError(RemoteError):
    """The connection failed or timed out, so other requests would fail too."""


class RejectedError(RemoteError):
    """A request failed, and will fail again until a configuration or the data changes."""
