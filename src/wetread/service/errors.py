"""The service's errors. No message contains a patient's name or a report's text."""

from wetread.errors import InputError, WetreadError


class BusyError(WetreadError):
    """A queue is full. The same request can be retried later."""


class StorageError(WetreadError):
    """The disk is full or not writable. Nothing of the request was stored."""


class NotFoundError(WetreadError):
    """The study, image, heat map, account or token does not exist."""


class ConflictError(WetreadError):
    """The resource has changed since the caller fetched it, or its state does not allow the operation."""


class StoreInUseError(InputError):
    """Another process has opened the store exclusively."""


class AuthenticationError(WetreadError):
    """The credentials are missing, wrong or expired."""


class AccessDeniedError(WetreadError):
    """The caller is not allowed to make the request."""


class RateLimitError(WetreadError):
    """Too many sign-in attempts have failed. The next is allowed in `retry_seconds`."""

    def __init__(self, retry_seconds: int) -> None:
        super().__init__(f"too many failed sign-in attempts; try again in {retry_seconds} seconds")
        self.retry_seconds = retry_seconds
