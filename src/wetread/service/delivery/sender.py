"""The interface between the delivery worker and a protocol."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wetread.formats.clinical.content import DocumentContent
from wetread.records.chest import Reading
from wetread.service.delivery.destination import Destination
from wetread.service.remote.http import HttpClient


@dataclass(frozen=True)
class OutgoingDocument:
    """A document, and the reading and the images that it was built from. A withdrawal has neither."""

    content: DocumentContent
    reading: Reading | None = None
    source_paths: Sequence[Path] = ()


class Sender(ABC):
    """Sends documents to one destination, from one thread."""

    def __init__(self, destination: Destination) -> None:
        self.destination = destination

    @abstractmethod
    def send(self, document: OutgoingDocument) -> None:
        """Send `document`, with the same identifiers on every attempt.

        Raises:
            RemoteError: The destination did not confirm it.
        """

    def disconnect(self) -> None:  # noqa: B027
        """Close a connection that was kept for further documents. `send` opens a new one."""

    def close(self) -> None:  # noqa: B027
        """Make the current attempt and all later ones fail. Any thread may call this."""


class HttpSender(Sender):
    """A sender with an HTTP client."""

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self.client = HttpClient(destination)

    def close(self) -> None:
        """Close the client."""
        self.client.close()
