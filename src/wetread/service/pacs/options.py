"""The settings of a PACS that studies are pulled from."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from wetread.errors import WetreadError
from wetread.service.remote.addresses import check_url, is_url, parse_ae_title, parse_node_address
from wetread.service.remote.options import RemoteOptions

_MAX_LOOKBACK_DAYS = 36_500


@dataclass(frozen=True, kw_only=True)
class PacsOptions(RemoteOptions):
    """A PACS, at `AE@HOST:PORT` or a DICOMweb URL. An invalid value raises `WetreadError`.

    The connection's settings are those of `RemoteOptions`.

    Attributes:
        retrieve: `get` for C-GET, or `move` for C-MOVE to `ae_title`. DICOMweb uses WADO-RS.
        modalities: The modalities of the series to retrieve.
        page_size: The most matches to expect from one query. It must not exceed the limit of the PACS.
        rate: The most studies to retrieve in a minute, or 0 for no limit.
    """

    retrieve: Literal["get", "move"] = "get"
    modalities: Sequence[str] = ("CR", "DX")
    page_size: int = 100
    rate: float = 120.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if is_url(self.address):
            check_url(self.address, "the PACS's address")
            if self.tls and not self.address.startswith("https://"):
                raise WetreadError("tls requires an https address")
        else:
            parse_node_address(self.address, "the PACS's address")
            parse_ae_title(self.ae_title, "ae_title")
        if self.retrieve not in ("get", "move"):
            raise WetreadError(f'retrieve must be "get" or "move"; got {self.retrieve!r}')
        if self.retrieve == "move" and is_url(self.address):
            raise WetreadError("C-MOVE requires the PACS's address as AE@HOST:PORT, not a URL")
        if not self.modalities or not all(re.fullmatch(r"[A-Z]{2,16}", name) for name in self.modalities):
            raise WetreadError(f"modalities must be codes such as CR and DX; got {list(self.modalities)}")
        if self.page_size < 2:
            raise WetreadError(f"page_size must be at least 2; got {self.page_size}")
        if not 0 <= self.rate < math.inf:
            raise WetreadError(
                f"rate must be a number of studies a minute, or 0 for no limit; got {self.rate}"
            )


@dataclass(frozen=True, kw_only=True)
class PollingOptions(PacsOptions):
    """A PACS that the service polls.

    Attributes:
        interval: Seconds between two polls.
        lookback_days: A poll covers the study dates from this many days before the last complete poll.
    """

    interval: float = 60.0
    lookback_days: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.interval < math.inf:
            raise WetreadError(f"interval must be a positive number of seconds; got {self.interval}")
        if not 0 <= self.lookback_days <= _MAX_LOOKBACK_DAYS:
            raise WetreadError(f"lookback_days must be 0 to {_MAX_LOOKBACK_DAYS}; got {self.lookback_days}")
