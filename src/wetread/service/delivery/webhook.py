"""Send JSON events that are signed by the Standard Webhooks specification."""

import base64
import hmac
import json
import time
from dataclasses import asdict
from typing import Any

from wetread.errors import WetreadError
from wetread.formats.clinical.content import DocumentContent
from wetread.records.chest import NOTICE
from wetread.service.delivery.destination import Destination
from wetread.service.delivery.sender import HttpSender, OutgoingDocument

_BASE64_SECRET_PREFIX = "whsec_"


class WebhookSender(HttpSender):
    """Posts one event for each document. Its `webhook-id` is the same on every attempt."""

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._key = _decode_secret(destination)

    def send(self, document: OutgoingDocument) -> None:
        """Sign and post the event."""
        body = json.dumps(_create_event(document.content), ensure_ascii=False, allow_nan=False).encode()
        message_id = "msg_" + document.content.uid.rpartition(".")[2]  # An ID must not contain a period.
        timestamp = str(int(time.time()))
        signature = hmac.digest(self._key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
        headers = {
            "Content-Type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": timestamp,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        with self.client.request("POST", "", headers, body=body):
            pass


def _decode_secret(destination: Destination) -> bytes:
    secret = destination.secret or ""
    if not secret.startswith(_BASE64_SECRET_PREFIX):
        return secret.encode()
    try:
        return base64.b64decode(secret.removeprefix(_BASE64_SECRET_PREFIX), validate=True)
    except ValueError:
        cause = f"a secret that starts with {_BASE64_SECRET_PREFIX} must continue in base64"
        raise WetreadError(f'destination "{destination.name}": {cause}') from None


def _create_event(content: DocumentContent) -> dict[str, Any]:
    sources = content.sources
    findings = content.coded_findings
    return {
        "type": f"report.{content.status}",
        "timestamp": content.time.isoformat(timespec="seconds"),
        "data": {
            "document_uid": content.uid,
            "predecessor_uids": content.predecessor_uids,
            "study_id": content.study,
            "study_uid": sources.study_uid if sources.is_dicom_study else None,
            "accession_number": sources.accession or None,
            "patient_id": sources.patient_id or None,
            "patient_id_issuer": sources.issuer or None,
            "priority": asdict(content.priority) if content.priority else None,
            "report": asdict(content.report),
            "findings": {name: asdict(finding) for name, finding in findings.items()},
            "cardiothoracic_ratio": content.cardiothoracic_ratio,
            "view": content.view,
            "warnings": content.warnings,
            "reviewer": content.reviewer,
            "model": asdict(content.model),
            "notice": NOTICE,
        },
    }
