"""Read the rejection notes of IHE Imaging Object Change Management (IOCM)."""

import os

from pydicom import Dataset, dcmread
from pydicom.uid import KeyObjectSelectionDocumentStorage

from wetread.imaging.codecs.warning_filter import suppress_decoder_warnings

# The document titles of DICOM CID 7010 that IOCM uses. All have the coding scheme DCM.
_REJECTION_TITLES = {
    "113001": "Rejected for Quality Reasons",
    "113037": "Rejected for Patient Safety Reasons",
    "113038": "Incorrect Modality Worklist Entry",
}


def read_rejected_uids(path: str | os.PathLike[str]) -> frozenset[str]:
    """Return the SOP Instance UIDs that a rejection note rejects.

    "Data Retention Policy Expired" rejects nothing: it ends the sender's storage of valid images.

    Args:
        path: A DICOM file that is not an image.

    Returns:
        The UIDs, or none if the file is not a readable rejection note.
    """
    with suppress_decoder_warnings():
        try:
            return _get_rejected_uids(dcmread(path, stop_before_pixels=True, force=True))
        except Exception:  # pydicom raises exceptions of many types on damaged bytes.
            return frozenset()


def _get_rejected_uids(dataset: Dataset) -> frozenset[str]:
    if dataset.get("SOPClassUID") != KeyObjectSelectionDocumentStorage:
        return frozenset()
    title = dataset.ConceptNameCodeSequence[0]
    if title.CodingSchemeDesignator != "DCM" or title.CodeValue not in _REJECTION_TITLES:
        return frozenset()
    # A conformant note lists its instances in both sequences.
    evidence = dataset.get("CurrentRequestedProcedureEvidenceSequence", ())
    series_items = [series for study in evidence for series in study.get("ReferencedSeriesSequence", ())]
    return frozenset(
        str(reference.ReferencedSOPInstanceUID)
        for item in [*series_items, *dataset.get("ContentSequence", ())]
        for reference in item.get("ReferencedSOPSequence", ())
        if reference.get("ReferencedSOPInstanceUID")
    )
