"""The settings of a destination."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self, get_args

from wetread.errors import WetreadError
from wetread.service.dimse.options import DicomOptions
from wetread.service.remote.addresses import check_url, parse_node_address, parse_socket_address
from wetread.service.remote.options import RemoteOptions
from wetread.service.storage.deliveries import DeliveryRule, Subscription

DestinationKind = Literal["dicom", "dicomweb", "hl7", "fhir", "webhook"]
DicomObjectKind = Literal["sr", "sc", "pr"]

SEND_TO_NAME = "pacs"


@dataclass(frozen=True, kw_only=True)
class Destination(RemoteOptions):
    """A system that gets results. An invalid value raises `WetreadError`.

    The connection's settings are those of `RemoteOptions`.

    Attributes:
        name: The key of its queue, which the worklist and the log show.
        kind: The protocol.
        rule: `all`, `urgent` or `signed`.
        uploads: Whether it also gets studies from the page and the upload API. By default only a webhook
            does, since the other systems may not know those patients.
        objects: For `dicom` and `dicomweb`, the objects that it must accept. By default it must accept the
            SR, and gets the Secondary Capture and the presentation state if it accepts them.
        secret: For `webhook`, the signing key.
        sending_facility: For `hl7`, MSH-4.
        receiving_application: For `hl7`, MSH-5.
        receiving_facility: For `hl7`, MSH-6.
        patient_id_system: For `fhir`, the system of patient IDs whose header names no issuer by OID or URI.
        accession_system: The same for accession numbers.
    """

    name: str
    kind: DestinationKind
    rule: Literal["all", "urgent", "signed"] = "all"
    uploads: bool | None = None
    objects: Sequence[DicomObjectKind] | None = None
    secret: str | None = field(default=None, repr=False)
    sending_facility: str = ""
    receiving_application: str = ""
    receiving_facility: str = ""
    patient_id_system: str | None = None
    accession_system: str | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w.-]{1,64}", self.name):
            raise WetreadError(
                f"a destination's name must be 1 to 64 letters, digits or _.-; got {self.name!r}"
            )
        try:
            super().__post_init__()
            self._validate()
        except WetreadError as error:
            raise WetreadError(f'destination "{self.name}": {error}') from None

    def _validate(self) -> None:
        _check_choice("kind", self.kind, get_args(DestinationKind))
        _check_choice("rule", self.rule, tuple(DeliveryRule))
        if self.kind == "dicom":
            parse_node_address(self.address, "address")
        elif self.kind == "hl7":
            parse_socket_address(self.address, "address")
        else:
            check_url(self.address, "address")
            if self.tls and not self.address.startswith("https://"):
                raise WetreadError("tls = true requires an https address")
        if self.objects is not None:
            if self.kind not in ("dicom", "dicomweb") or not self.objects:
                raise WetreadError('objects requires kind "dicom" or "dicomweb", and at least one entry')
            for object_kind in self.objects:
                _check_choice("objects", object_kind, get_args(DicomObjectKind))
        if (self.kind == "webhook") != bool(self.secret):
            raise WetreadError('secret is required for kind "webhook", and is not used by any other')

    @classmethod
    def from_dicom_options(cls, options: DicomOptions) -> Self | None:
        """Return the destination that `options.send_to` stands for, if that is set."""
        if options.send_to is None:
            return None
        return cls(
            name=SEND_TO_NAME,
            kind="dicom",
            address=options.send_to,
            ae_title=options.ae_title,
            tls=options.send_tls,
            ca_file=options.authority if options.send_tls else None,
            cert_file=options.certificate if options.send_tls else None,
            key_file=options.key,
            timeout=options.idle,
        )

    def to_subscription(self) -> Subscription:
        """Return what the queue needs to know of this destination."""
        includes_uploads = self.kind == "webhook" if self.uploads is None else self.uploads
        return Subscription(self.name, DeliveryRule(self.rule), includes_uploads)


def _check_choice(name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise WetreadError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
