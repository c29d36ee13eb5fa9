"""Deliver results to a PACS, a RIS, a FHIR server or a webhook, from the store's durable queue."""

from wetread.service.delivery.destination import Destination
from wetread.service.delivery.worker import register_destinations, run_delivery

__all__ = ["Destination", "register_destinations", "run_delivery"]
