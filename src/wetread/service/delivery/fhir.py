"""Send DiagnosticReports to a FHIR server."""

import json

from wetread.formats.clinical.identifiers import derive_uid
from wetread.formats.fhir import create_diagnostic_report
from wetread.service.delivery.sender import HttpSender, OutgoingDocument

_HEADERS = {"Content-Type": "application/fhir+json; charset=utf-8", "Accept": "application/fhir+json"}


class FhirSender(HttpSender):
    """Keeps one resource for each study and patient. Each document is a new version of it."""

    def send(self, document: OutgoingDocument) -> None:
        """Create or update the resource with PUT, so that a retry cannot create a second one."""
        content, sources = document.content, document.content.sources
        resource = create_diagnostic_report(
            content, self.destination.patient_id_system, self.destination.accession_system
        )
        resource["id"] = derive_uid("fhir resource", content.study, sources.patient_id, sources.issuer)
        body = json.dumps(resource, ensure_ascii=False, allow_nan=False).encode()
        with self.client.request("PUT", f"DiagnosticReport/{resource['id']}", _HEADERS, body=body):
            pass
