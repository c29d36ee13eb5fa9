"""Read an archive on a Ray cluster, from a shared directory or from object storage."""

from wetread.errors import require_extra

with require_extra("Reading on a Ray cluster", "cluster"):
    import pyarrow  # noqa: F401
    import ray.data  # noqa: F401

from wetread.cluster.discovery import find_studies
from wetread.cluster.executor import connect
from wetread.cluster.inference import read_studies

__all__ = ["connect", "find_studies", "read_studies"]
