"""DICOM networking (DIMSE): the storage receiver, and the client that delivery and retrieval use."""

from wetread.service.dimse.options import DicomOptions

__all__ = ["DicomOptions"]
