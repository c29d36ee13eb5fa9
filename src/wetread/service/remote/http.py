"""An HTTP client whose failures are `RemoteError`s."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus

import httpx2

from wetread.service.remote.errors import RejectedError, RemoteError, UnreachableError
from wetread.service.remote.options import RemoteOptions

_TRANSIENT_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_EARLY, HTTPStatus.TOO_MANY_REQUESTS)


class HttpClient:
    """Sends requests to the server of `options`, and to no other: it uses no proxy and no redirect."""

    def __init__(self, options: RemoteOptions) -> None:
        self._url = httpx2.URL(options.address)
        self._client = httpx2.Client(
            auth=(options.username, options.password or "") if options.username else None,
            headers={"Authorization": f"Bearer {options.token}"} if options.token else None,
            verify=options.create_tls_context(),
            timeout=options.timeout,
            trust_env=False,
        )

    @contextmanager
    def request(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str],
        *,
        query: Mapping[str, str | int] | None = None,
        body: bytes | None = None,
    ) -> Iterator[httpx2.Response]:
        """Send a request.

        Args:
            method: The HTTP method.
            path: A path below the configured URL, or an empty string for that URL itself.
            headers: The request's headers.
            query: Parameters to add to those of the configured URL.
            body: The request's body.

        Yields:
            A response with a 2xx status, whose body has not been read.

        Raises:
            UnreachableError: The connection failed or timed out.
            RemoteError: The status is 5xx, 408, 425 or 429.
            RejectedError: The status is any other outside 2xx.
        """
        url = self._url.copy_with(path=f"{self._url.path.rstrip('/')}/{path}") if path else self._url
        if query:
            url = url.copy_merge_params(query)
        try:
            with self._client.stream(method, url, headers=headers, content=body) as response:
                if response.is_server_error or response.status_code in _TRANSIENT_STATUSES:
                    raise RemoteError(f"the server answered HTTP {response.status_code}")
                if not response.is_success:
                    raise RejectedError(f"the server answered HTTP {response.status_code}")
                yield response
        except httpx2.RequestError as error:
            # Other messages may quote the response. A ConnectError's comes from the socket or from TLS.
            cause = str(error) if isinstance(error, httpx2.ConnectError) else type(error).__name__
            raise UnreachableError(f"the connection to the server failed: {cause}") from None

    def close(self) -> None:
        """Close the open connections."""
        self._client.close()
