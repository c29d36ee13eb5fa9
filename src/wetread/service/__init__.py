"""The hospital service: the worklist page, the HTTP API, the store and the connections to a PACS."""

from wetread.errors import require_extra

with require_extra("The service", "serve"):
    from wetread.service.auth.oidc import OidcOptions
    from wetread.service.delivery import Destination
    from wetread.service.dimse import DicomOptions
    from wetread.service.operations.backup import backup_store, restore_store
    from wetread.service.operations.rereading import reread_studies
    from wetread.service.operations.users import (
        add_user,
        create_token,
        list_users,
        revoke_token,
        update_user,
    )
    from wetread.service.options import Options, load_options
    from wetread.service.pacs import PacsOptions, PollingOptions, PullResult, backfill_studies
    from wetread.service.server import Service, running, serve

__all__ = [
    "Destination",
    "DicomOptions",
    "OidcOptions",
    "Options",
    "PacsOptions",
    "PollingOptions",
    "PullResult",
    "Service",
    "add_user",
    "backfill_studies",
    "backup_store",
    "create_token",
    "list_users",
    "load_options",
    "reread_studies",
    "restore_store",
    "revoke_token",
    "running",
    "serve",
    "update_user",
]
