"""Pull studies from a PACS: once for a date range, or repeatedly beside the service."""

from wetread.service.pacs.backfill import backfill_studies
from wetread.service.pacs.options import PacsOptions, PollingOptions
from wetread.service.pacs.polling import run_polling
from wetread.service.pacs.puller import PullResult

__all__ = ["PacsOptions", "PollingOptions", "PullResult", "backfill_studies", "run_polling"]
